"""The C engine with a table loaded, and the memory that both live in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from onboard._core import ffi, lib
from onboard.errors import InputError

_REFUSALS = {
    lib.FW_BAD_MAGIC: "is not a faultwing table",
    lib.FW_BAD_VERSION: "has a format version that this faultwing can't read",
    lib.FW_BAD_LENGTH: "has the wrong length",
    lib.FW_BAD_CRC: "fails its CRC",
    lib.FW_BAD_TABLE: "has a size, index or parameter out of range",
    lib.FW_UNSUPPORTED: "needs an operation that this faultwing lacks",
}


class TableError(InputError):
    """The core's loader refused a table."""


class Operation(NamedTuple):
    opcode: int
    inputs: list[int]
    outputs: range


class Engine:
    """Signals are known here by number only. `Monitor` adds the names.

    `signals` and `ages` are live views of the core's, valid for as long as the engine is.
    """

    def __init__(self, table: bytes) -> None:
        self._table = ffi.new("uint32_t[]", len(table) // 4 + 1)
        ffi.memmove(self._table, table, len(table))
        self.table = ffi.new("fw_table_t *")
        status = lib.fw_inspect(self.table, self._table, len(table))
        if status != lib.FW_OK:
            raise TableError(f"the table {_REFUSALS[status]}")
        self._memory = ffi.new("int32_t[]", self.table.memory_words + 1)
        self.monitor = ffi.new("fw_monitor_t *")
        status = lib.fw_load(
            self.monitor, self._table, len(table), self._memory, self.table.memory_words
        )
        assert status == lib.FW_OK
        self.channel_count: int = self.table.header.channels.count
        self.identity: int = self.table.header.crc
        self.signals = _view(self.monitor.signals, self.table.signal_count)
        self.ages = _view(self.monitor.ages, self.channel_count)

    def operations(self) -> Iterator[Operation]:
        """The table's graph, in running order."""
        wire, signal = 0, self.channel_count
        for op in self.table.ops[0 : self.table.header.ops.count]:
            inputs = list(self.table.wires[wire : wire + op.inputs])
            yield Operation(op.opcode, inputs, range(signal, signal + op.outputs))
            wire, signal = wire + op.inputs, signal + op.outputs

    def reset(self) -> None:
        lib.fw_reset(self.monitor)

    @contextmanager
    def rewinding(self) -> Iterator[None]:
        """Whatever runs within leaves no trace."""
        parts = [ffi.buffer(self._memory), ffi.buffer(self.monitor)]
        saved = [part[:] for part in parts]
        try:
            yield
        finally:
            for part, content in zip(parts, saved, strict=True):
                part[:] = content

    def run(
        self, samples: Any, ticks: int, taps: Sequence[int], values: Any, digests: Any = None
    ) -> None:
        """Run the next ticks, on contiguous buffers such as numpy arrays.

        samples: float32 (ticks, channels), with NaN for no new sample.
        values: int32 (ticks, taps), filled with the tapped signals.
        digests: uint32 (ticks,), filled if given.
        """
        tap_numbers = ffi.new("uint16_t[]", list(taps))
        trace = ffi.new("fw_trace_t *", {"taps": tap_numbers, "tap_count": len(taps)})
        trace.values = _words("int32_t[]", values, ticks * len(taps))
        if digests is not None:
            trace.digests = _words("uint32_t[]", digests, ticks)
        rows = _words("uint32_t[]", samples, ticks * self.channel_count)
        if lib.fw_run(self.monitor, rows, ticks, trace) != lib.FW_OK:
            raise TableError("the table lacks a signal that was asked for")

    def exercise(self, samples: bytes, ticks: int) -> int:
        """The self-test's hash for these float32 rows. Resets the engine."""
        words = ffi.new("uint32_t[]", len(samples) // 4 + 1)
        ffi.memmove(words, samples, len(samples))
        rows = len(samples) // (4 * max(1, self.channel_count))
        return lib.fw_exercise(self.monitor, words, rows, ticks)


def _view(words: Any, count: int) -> memoryview:
    return memoryview(ffi.buffer(words, 4 * count)).cast("i").toreadonly()


def _words(kind: str, buffer: Any, count: int) -> Any:
    words = ffi.from_buffer(kind, buffer)
    if len(words) != count:
        raise ValueError(f"expected a buffer of {count} 32-bit words, not {len(words)}")
    return words
