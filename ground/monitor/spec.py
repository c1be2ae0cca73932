"""Reads monitor.toml. docs/spec.md is its reference."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from ground.export.table import DEFAULT_BASE_ID
from ground.logs import TimeFormat, TimeUnit
from ground.monitor.blocks import CHECK_KINDS
from ground.monitor.check import CheckSpec
from ground.monitor.schema import ChannelSpec, Positive, Section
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
    can_base_id: Annotated[int, Field(ge=0, le=lib.FW_MAX_BASE_ID)] = DEFAULT_BASE_ID
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    channels: Annotated[dict[str, Any], Field(max_length=lib.FW_MAX_CHANNELS)]
    checks: Annotated[dict[str, dict[str, Any]], Field(min_length=1, max_length=MAX_CHECKS)]

    @property
    def time_format(self) -> TimeFormat:
        return TimeFormat(self.time_column, self.time_unit)


@dataclass(frozen=True)
class Spec:
    """`channels` holds only those that some check uses."""

    path: Path
    text: str
    settings: Settings
    channels: dict[str, ChannelSpec]
    checks: dict[str, CheckSpec]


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
    settings = _section(Settings, document, path, "")
    channels = {
        name: _section(ChannelSpec, table, path, f"channels.{name}.")
        for name, table in settings.channels.items()
    }
    checks = {name: _check(table, path, name) for name, table in settings.checks.items()}
    used = set(_channels_used(checks, channels, path))
    return Spec(path, text, settings, {n: c for n, c in channels.items() if n in used}, checks)


def _check(table: dict[str, Any], path: Path, name: str) -> CheckSpec:
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in CHECK_KINDS:
        raise InputError(f"{path}: checks.{name}.kind: give one of {', '.join(CHECK_KINDS)}.")
    return _section(CHECK_KINDS[kind], table, path, f"checks.{name}.")


def _channels_used(
    checks: dict[str, CheckSpec], channels: dict[str, ChannelSpec], path: Path
) -> Iterator[str]:
    for name, check in checks.items():
        for channel in check.channels_used():
            if channel not in channels:
                raise InputError(
                    f'{path}: checks.{name}: no channel "{channel}". {closest(channel, channels)};'
                    " correct the name, or add it under [channels]."
                )
            yield channel


def _section(kind: type[SectionT], table: Any, path: Path, prefix: str) -> SectionT:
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
