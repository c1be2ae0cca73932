"""Reads monitor.toml. docs/spec.md is its reference."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from ground.export.table import DEFAULT_BASE_ID
from ground.firmware.limits import Limits
from ground.logs import LogFormat, TimeUnit
from ground.monitor.blocks import CHECK_KINDS, FEATURE_KINDS
from ground.monitor.check import CheckSpec
from ground.monitor.feature import FeatureSpec
from ground.monitor.schema import BlockError, ChannelSpec, Positive, Section
from ground.tomlfile import parse_toml, read_blocks, read_section, read_text
from onboard._core import lib
from onboard.errors import InputError, closest

if TYPE_CHECKING:
    from ground.export import bus

DEFAULT_FALSE_ALARMS_PER_HOUR = 0.1
MAX_RATE_HZ, MAX_CHECKS = 100_000, 1024


class Settings(Section):
    rate_hz: Annotated[float, Field(ge=1e-6, le=MAX_RATE_HZ)]
    false_alarms_per_hour: Positive = DEFAULT_FALSE_ALARMS_PER_HOUR
    time_column: str | None = None
    time_unit: TimeUnit | None = None
    row_rate_hz: Annotated[float, Field(ge=1e-6, le=1e9)] | None = None
    log_dbc: str | None = None
    can_base_id: Annotated[int, Field(ge=0, le=lib.FW_MAX_BASE_ID)] = DEFAULT_BASE_ID
    dbc: str | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    name_sensors: bool = False
    firmware: Limits = Limits()
    features: Annotated[dict[str, dict[str, Any]], Field(max_length=MAX_CHECKS)] = Field(default={})
    channels: Annotated[dict[str, Any], Field(max_length=lib.FW_MAX_CHANNELS)]
    checks: Annotated[dict[str, dict[str, Any]], Field(min_length=1, max_length=MAX_CHECKS)]


@dataclass(frozen=True)
class Spec:
    """`channels` holds only those that some check uses, and `suspects` those each may blame."""

    path: Path
    text: str
    settings: Settings
    channels: dict[str, ChannelSpec]
    features: dict[str, FeatureSpec]
    checks: dict[str, CheckSpec]
    suspects: dict[str, list[str]]

    @property
    def log_format(self) -> LogFormat:
        keys = self.settings
        dbc = None
        if keys.log_dbc:
            from ground.export.bus import dbc_text  # cantools is slow to load

            dbc = dbc_text(self.path.parent / keys.log_dbc)
        return LogFormat(keys.time_column, keys.time_unit, keys.row_rate_hz, dbc)

    def bus_fields(self) -> list["bus.Field"]:
        from ground.export import bus

        signals = {name: channel.signal for name, channel in self.channels.items()}
        return bus.find_fields(self.path, self.settings.dbc, signals, self.settings.can_base_id)


def read_spec(path: Path) -> Spec:
    return parse_spec(read_text(path, "a spec"), path)


def parse_spec(text: str, path: Path = Path("monitor.toml")) -> Spec:
    settings = read_section(Settings, parse_toml(text, path), path, "")
    channels = {
        name: read_section(ChannelSpec, table, path, f"channels.{name}.")
        for name, table in settings.channels.items()
    }
    features = read_blocks(FEATURE_KINDS, settings.features, path, "features")
    checks = read_blocks(CHECK_KINDS, settings.checks, path, "checks")
    for name, check in checks.items():
        try:
            checks[name] = check.located(path.parent)
        except BlockError as error:
            raise InputError(f"{path}: checks.{name}: {error}.") from None
    sources: dict[str, list[str]] = {name: [name] for name in channels}
    for name, feature in features.items():
        if name in channels:
            raise InputError(f"{path}: features.{name}: a channel has this name. Rename one.")
        try:
            features[name] = feature = feature.bound(checks, path.parent)
        except BlockError as error:
            raise InputError(f"{path}: features.{name}: {error}.") from None
        sources[name] = _sources(feature.channels_used(), sources, f"{path}: features.{name}")
    behind = {
        name: _sources(check.channels_used(), sources, f"{path}: checks.{name}")
        for name, check in checks.items()
    }
    used = {channel for names in behind.values() for channel in names}
    channels = {name: channel for name, channel in channels.items() if name in used}
    features = {name: f for name, f in features.items() if used.issuperset(sources[name])}
    suspects = {name: _sources(c.suspects(), sources, "") for name, c in checks.items()}
    return Spec(path, text, settings, channels, features, checks, suspects)


def _sources(names: list[str], known: Mapping[str, list[str]], place: str) -> list[str]:
    """The logged channels behind some channels and features."""
    for name in names:
        if name not in known:
            raise InputError(
                f'{place}: no channel "{name}". {closest(name, known)}; correct the name, or add'
                " it under [channels]."
            )
    return list(dict.fromkeys(source for name in names for source in known[name]))
