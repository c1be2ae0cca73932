"""Lays a program out as the bytes that the core loads, and runs such a table on arrays."""

import binascii
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ground.arrays import Floats, Ints
from ground.export.program import Input, Op, Program, Signal
from onboard._core import ffi, lib
from onboard.engine import Engine

if TYPE_CHECKING:
    from ground.export.bus import Field

DEFAULT_BASE_ID = 0x400
_CRC_END = ffi.offsetof("fw_header_t", "base_id")
_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True)
class Report:
    """One outgoing frame, with each field's name and signal, and what its values mean if coded."""

    name: str
    fields: Sequence[tuple[str, Signal]]
    bits: int
    meanings: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    content: bytes
    inputs: list[Input]
    ops: list[Op]
    first_signals: dict[Input | Op, int]

    def number(self, signal: Signal) -> int:
        return self.first_signals[signal.source] + signal.port


def assemble(
    program: Program,
    wanted: Sequence[Signal],
    reports: Sequence[Report] = (),
    base_id: int = DEFAULT_BASE_ID,
    fields: Sequence["Field"] = (),
) -> Table:
    """A table with only what the wanted and reported signals depend on."""
    needed = program.sources_of([*wanted, *(s for r in reports for _, s in r.fields)])
    inputs = [channel for channel in program.inputs if channel in needed]
    ops = [op for op in program.ops if op in needed]
    first_signals: dict[Input | Op, int] = {channel: k for k, channel in enumerate(inputs)}
    count = len(inputs)
    for op in ops:
        first_signals[op] = count
        count += op.outputs
    if count > lib.FW_MAX_SIGNALS:
        raise OverflowError(f"{count} signals are over the limit of {lib.FW_MAX_SIGNALS}")
    layout = Table(b"", inputs, ops, first_signals)
    numbers = {channel.name: k for k, channel in enumerate(inputs)}
    records = [field.record(numbers[field.channel]) for field in fields]
    sections = _sections(layout, reports) | {"fields": ffi.new("fw_field_t[]", records)}
    return Table(_seal(sections, base_id), inputs, ops, first_signals)


class _Pool:
    """Constants, with each distinct run stored once."""

    def __init__(self) -> None:
        self.values: list[int] = []
        self._starts: dict[tuple[int, ...], int] = {}

    def place(self, run: list[int]) -> tuple[int, int]:
        if tuple(run) not in self._starts:
            self._starts[tuple(run)] = len(self.values)
            self.values += run
        return self._starts[tuple(run)], len(run)


def _sections(table: Table, reports: Sequence[Report]) -> dict[str, Any]:
    params, weights = _Pool(), _Pool()
    wires = [table.number(signal) for op in table.ops for signal in op.inputs]
    ops = [
        (
            op.opcode,
            op.period,
            lib.FW_ALWAYS if op.enable is None else table.number(op.enable),
            len(op.inputs),
            op.outputs,
            op.state_words,
            *params.place(op.params),
            *weights.place(op.weights),
        )
        for op in table.ops
    ]
    meanings = [f"{channel.name} [{channel.unit}]" for channel in table.inputs]
    meanings += [
        "\n".join([report.name, *(n for n, _ in report.fields), *report.meanings])
        for report in reports
    ]
    data_ids = _data_ids(meanings)
    channels = [
        (c.offset, c.exponent, next(data_ids), c.due_age_ticks, c.max_age_ticks)
        for c in table.inputs
    ]
    frames = []
    for report in reports:
        frames.append((len(wires), next(data_ids), len(report.fields), report.bits))
        wires += [table.number(signal) for _, signal in report.fields]
    return {
        "channels": ffi.new("fw_channel_t[]", channels),
        "ops": ffi.new("fw_op_t[]", ops),
        "reports": ffi.new("fw_report_t[]", frames),
        "params": ffi.new("int32_t[]", params.values),
        "wires": ffi.new("uint16_t[]", wires),
        "weights": ffi.new("int16_t[]", weights.values),
    }


def _data_ids(meanings: list[str]) -> Iterator[int]:
    """A frame's data ID follows from what it means, so retraining leaves it alone, and a node
    that has another meaning for the identifier fails the CRC."""
    taken = set(range(lib.FW_ID_SYNC, lib.FW_ID_DIGEST + 1))
    for meaning in meanings:
        data_id = binascii.crc_hqx(meaning.encode(), 0xFFFF)
        while data_id in taken:
            data_id = (data_id + 1) % 0x10000
        taken.add(data_id)
        yield data_id


def _seal(sections: dict[str, Any], base_id: int) -> bytes:
    header = ffi.new("fw_header_t *", (lib.FW_TABLE_MAGIC, lib.FW_TABLE_VERSION))
    body = b""
    for name, records in sections.items():
        setattr(header, name, (ffi.sizeof("fw_header_t") + len(body), len(records)))
        body += ffi.buffer(records)[:]
        body += bytes(-len(body) % 4)
    header.base_id, header.length = base_id, ffi.sizeof("fw_header_t") + len(body)
    header.crc = zlib.crc32(ffi.buffer(header)[_CRC_END:] + body)
    return ffi.buffer(header)[:] + body


def run_chunks(engine: Engine, samples: Floats, taps: Sequence[int]) -> Iterator[tuple[int, Ints]]:
    """From reset, yield the first tick and the tapped counts (ticks, taps) of each stretch."""
    engine.reset()
    return run_on(engine, samples, taps)


def run_on(engine: Engine, samples: Floats, taps: Sequence[int]) -> Iterator[tuple[int, Ints]]:
    """The same from where the engine is."""
    step = _CHUNK_VALUES // max(len(taps), 16)
    for first in range(0, len(samples), step):
        chunk = np.ascontiguousarray(samples[first : first + step], np.float32)
        counts = np.empty((len(chunk), len(taps)), np.int32)
        engine.run(chunk, len(chunk), taps, counts)
        yield first, counts


def run_whole(engine: Engine, samples: Floats, taps: Sequence[int]) -> Ints:
    return np.vstack([counts for _, counts in run_chunks(engine, samples, taps)])
