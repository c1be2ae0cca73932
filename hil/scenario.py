"""Reads a scenario: the wire, the faults to inject and the requirements. docs/scenarios.md is its
reference."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ground.export.bus import frame_id, read_dbc
from ground.faults import SENSOR_FAULTS, Fault
from ground.monitor.schema import Positive, Section
from ground.tomlfile import parse_toml, read_blocks, read_section, read_text
from hil.link_faults import LINK_FAULTS
from hil.requirements import REQUIREMENTS, Requirement
from hil.wire import BitTiming, Stream
from hil.wire.frames import FD_SIZES, id_text
from onboard._core import lib
from onboard.errors import InputError

MAX_FAULTS, MAX_TRAFFIC = 64, 1024
BUILT_IN_IDS = ("rig", "answers", "equivalence", "injection")
_NS_PER_MS = 1_000_000

Milliseconds = Annotated[float, Field(ge=0, le=1e7)]
Interval = Annotated[float, Field(ge=0.01, le=1e7)]
Tables = dict[str, dict[str, Any]]


class Recorded(Fault):
    """A fault that is in the source already. Nothing is injected."""


_FAULTS: dict[str, type[Fault]] = {**SENSOR_FAULTS, **LINK_FAULTS, "recorded": Recorded}


class WireSpec(Section):
    bit_rate: Annotated[int, Field(ge=1000, le=1_000_000)] = 500_000
    data_bit_rate: Annotated[int, Field(le=20_000_000)] | None = None
    fd: bool = False
    error_interval_ms: Interval | None = None
    dbc: str | None = None
    baud: Annotated[int, Field(ge=50, le=100_000_000)] | None = None
    adapter_latency_ms: Milliseconds = 0.0

    @model_validator(mode="after")
    def _is_faster_in_the_data_phase(self) -> Self:
        if self.data_bit_rate is not None and self.data_bit_rate < self.bit_rate:
            raise ValueError("data_bit_rate is below bit_rate. Swap them")
        return self

    @property
    def timing(self) -> BitTiming:
        return BitTiming(self.bit_rate, self.data_bit_rate)

    @property
    def error_interval_ns(self) -> int | None:
        return None if self.error_interval_ms is None else _ns(self.error_interval_ms)

    @property
    def adapter_latency_ns(self) -> int:
        return _ns(self.adapter_latency_ms)


class TargetSpec(Section):
    tick_us: Annotated[float, Field(ge=0, le=1e10)] | None = None
    measured: str | None = None
    clock_mhz: Annotated[float, Field(ge=1e-3)] | None = None
    cycles_per_instruction: Annotated[float, Field(gt=0, le=1000)] | None = None
    instructions: Annotated[int, Field(gt=0, le=1 << 40)] | None = None

    @model_validator(mode="after")
    def _is_stated_once(self) -> Self:
        by_count = self.clock_mhz or self.cycles_per_instruction or self.instructions
        if by_count and not (self.clock_mhz and self.cycles_per_instruction):
            raise ValueError("give both clock_mhz and cycles_per_instruction")
        if sum(way is not None for way in (self.tick_us, self.measured, by_count)) > 1:
            raise ValueError("give only one of tick_us, measured and clock_mhz")
        return self


class _Traffic(Section):
    id: Annotated[int, Field(ge=0, lt=lib.FW_EXTENDED)]
    extended: bool = False
    bytes: int = 8
    period_ms: Interval
    jitter_ms: Milliseconds = 0.0
    fd: bool = False

    @model_validator(mode="after")
    def _is_a_frame(self) -> Self:
        if self.id > 0x7FF and not self.extended:
            raise ValueError("the id has over 11 bits. Add extended = true")
        if self.bytes not in (FD_SIZES if self.fd else range(lib.FW_FRAME_BYTES + 1)):
            raise ValueError(f"bytes is 0 to 8, or with fd = true one of {FD_SIZES[9:]} too")
        return self

    def stream(self, name: str) -> Stream:
        identifier = self.id | (lib.FW_EXTENDED if self.extended else 0)
        return Stream(
            name, identifier, self.bytes, _ns(self.period_ms), _ns(self.jitter_ms), self.fd
        )


class _Document(Section):
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    duration_s: Positive | None = None
    wire: dict[str, Any] = Field(default_factory=dict)
    target: dict[str, Any] = Field(default_factory=dict)
    traffic: Tables = Field(default_factory=dict)
    faults: Tables = Field(default_factory=dict, max_length=MAX_FAULTS)
    requirements: Tables = Field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    """With no arguments: no faults, and only the requirements that every run has."""

    path: Path = Path("scenario")
    seed: int = 0
    duration_s: float | None = None
    wire: WireSpec = field(default_factory=WireSpec)
    target: TargetSpec = field(default_factory=TargetSpec)
    traffic: list[Stream] = field(default_factory=list)
    faults: Mapping[str, Fault] = field(default_factory=dict)
    requirements: Mapping[str, Requirement] = field(default_factory=dict)

    @classmethod
    def read(cls, source: str | PathLike[str]) -> Self:
        return cls.parse(read_text(Path(source), "a scenario"), Path(source))

    @classmethod
    def parse(cls, text: str, path: Path = Path("scenario")) -> Self:
        document = read_section(_Document, parse_toml(text, path), path, "")
        if not document.model_fields_set:
            raise InputError(f"{path}: it is empty, so it would require nothing. Fill it in.")
        if taken := set(document.requirements) & set(BUILT_IN_IDS):
            raise InputError(
                f"{path}: requirements.{min(taken)}: every run has this ID. Use another."
            )
        wire = read_section(WireSpec, document.wire, path, "wire.")
        return cls(
            path,
            document.seed,
            document.duration_s,
            wire,
            read_section(TargetSpec, document.target, path, "target."),
            _traffic(document.traffic, wire.dbc, path),
            read_blocks(_FAULTS, document.faults, path, "faults"),
            read_blocks(REQUIREMENTS, document.requirements, path, "requirements"),
        )


def _ns(milliseconds: float) -> int:
    return round(milliseconds * _NS_PER_MS)


def _traffic(tables: Tables, dbc: str | None, path: Path) -> list[Stream]:
    """Listed traffic takes the place of the DBC's message with that identifier."""
    streams: dict[int, Stream] = {}
    for name, table in tables.items():
        stream = read_section(_Traffic, table, path, f"traffic.{name}.").stream(name)
        if streams.setdefault(stream.id, stream) is not stream:
            raise InputError(
                f"{path}: traffic.{name}: id {id_text(stream.id)} is taken. Use another."
            )
    for message in read_dbc(path.parent / dbc).messages if dbc else []:
        if frame_id(message) in streams:
            continue
        if not message.cycle_time or message.length not in FD_SIZES:
            raise InputError(
                f"{path}: wire.dbc: {message.name} has no cycle time, or no valid length."
                f" Add [traffic.{message.name}] with its id and its shortest period_ms."
            )
        fd = message.is_fd or message.length > lib.FW_FRAME_BYTES
        stream = Stream(
            message.name, frame_id(message), message.length, _ns(message.cycle_time), 0, fd
        )
        streams[stream.id] = stream
    if len(streams) > MAX_TRAFFIC:
        raise InputError(f"{path}: over {MAX_TRAFFIC:,} messages of traffic. Describe one bus.")
    return list(streams.values())
