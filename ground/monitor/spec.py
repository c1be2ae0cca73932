"""Reads monitor.toml. docs/spec.md is its reference."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from ground.export import bus
from ground.export.table import DEFAULT_BASE_ID
from ground.firmware.limits import Limits
from ground.logs import TimeFormat, TimeUnit
from ground.monitor.blocks import CHECK_KINDS, FEATURE_KINDS
from ground.monitor.check import CheckSpec
from ground.monitor.feature import FeatureSpec
from ground.monitor.schema import BlockError, ChannelSpec, Positive, Section
from onboard._core import lib
from onboard.errors import InputError, closest

DEFAULT_FALSE_ALARMS_PER_HOUR = 0.1
MAX_RATE_HZ, MAX_CHECKS, MAX_SPEC_BYTES = 100_000, 1024, 1 << 20

SectionT = TypeVar("SectionT", bound=Section)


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
    def time_format(self) -> TimeFormat:
        keys = self.settings
        dbc = bus.dbc_text(self.path.parent / keys.log_dbc) if keys.log_dbc else None
        return TimeFormat(keys.time_column, keys.time_unit, keys.row_rate_hz, dbc)

    def bus_fields(self) -> list[bus.Field]:
        signals = {name: channel.signal for name, channel in self.channels.items()}
        return bus.find_fields(self.path, self.settings.dbc, signals, self.settings.can_base_id)


def read_spec(path: Path) -> Spec:
    if path.stat().st_size > MAX_SPEC_BYTES:
        raise InputError(f"{path}: too large to be a spec. Give the spec first, then the logs.")
    try:
        return parse_spec(path.read_text("utf-8-sig"), path)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save the spec as UTF-8.") from None


def parse_spec(text: str, path: Path = Path("monitor.toml")) -> Spec:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}. Correct the TOML there.") from None
    settings = read_section(Settings, document, path, "")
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


def read_blocks(
    kinds: Mapping[str, type[SectionT]], tables: dict[str, dict[str, Any]], path: Path, group: str
) -> dict[str, SectionT]:
    blocks = {}
    for name, table in tables.items():
        kind = table.get("kind")
        if not isinstance(kind, str) or kind not in kinds:
            raise InputError(f"{path}: {group}.{name}.kind: give one of {', '.join(kinds)}.")
        blocks[name] = read_section(kinds[kind], table, path, f"{group}.{name}.")
    return blocks


def _sources(names: list[str], known: Mapping[str, list[str]], place: str) -> list[str]:
    """The logged channels behind some channels and features."""
    for name in names:
        if name not in known:
            raise InputError(
                f'{place}: no channel "{name}". {closest(name, known)}; correct the name, or add'
                " it under [channels]."
            )
    return list(dict.fromkeys(source for name in names for source in known[name]))


def read_section(kind: type[SectionT], table: Any, path: Path, prefix: str) -> SectionT:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the better clue.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        place = (prefix + ".".join(str(p) for p in first["loc"] if _is_key(p))).rstrip(".")
        raise InputError(f"{path}: {place}: {_explain(first, kind)}.") from None


def _is_key(part: str | int) -> bool:
    """pydantic's paths also name the branches of a union, which mean nothing to the user."""
    return isinstance(part, str) and "[" not in part and not part.startswith("constrained-")


def _explain(error: ErrorDetails, kind: type[Section]) -> str:
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key. {closest(str(error['loc'][-1]), kind.model_fields)}"
        case "missing":
            return "missing. Add it"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return "should be a table, such as { key = value }"
        case "too_short":
            return "empty. Add at least one"
    return f"{error['msg'].removeprefix('Input ')}, not {error['input']!r:.40}"
