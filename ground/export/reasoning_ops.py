"""Adds the core's operations for windows and for reasoning to a program."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ground.export.ops import RangeError
from ground.export.program import Format, Program, Signal
from onboard._core import lib

MAX_BLOCK_TICKS, MAX_BLOCKS = 65_535, 1024
_WINDOW_STATE = 6
_RMS_BITS = 17  # of 23, so an RMS saturates at 64 times its usual peak
_OR, _END = 0, -(1 << 15)


def window(
    program: Program, signal: Signal, block_ticks: int, blocks: int, rms_peak: float | None = None
) -> Signal:
    """The mean over the latest whole blocks; or the RMS, given the signal's usual peak."""
    if block_ticks > MAX_BLOCK_TICKS or blocks > MAX_BLOCKS:
        raise RangeError(f"a window takes up to {MAX_BLOCKS} hops of {MAX_BLOCK_TICKS} ticks")
    format, offset, shift = signal.format, 0, 0
    if rms_peak is not None:
        offset = Format(format.scale).counts(format.offset)
        shift = max(0, math.ceil(math.log2(max(rms_peak / format.scale, 1))) - _RMS_BITS)
        format = Format(format.scale * 2**shift)
    params = [rms_peak is not None, block_ticks, offset, shift]
    op = program.add(lib.FW_OP_WINDOW, [signal], 1, params, state_words=_WINDOW_STATE + blocks)
    return op.output(0, format)


@dataclass(frozen=True)
class Condition:
    """That a signal lies within low..high. By default, that it is true. `~` negates it."""

    signal: Signal
    low: float = 1
    high: float = math.inf
    holds: bool = True

    def __invert__(self) -> "Condition":
        return replace(self, holds=not self.holds)


Clauses = Sequence[Sequence[Condition]]  # true if all the conditions of any one clause are


def logic(program: Program, outputs: Sequence[Clauses]) -> list[Signal]:
    """Each is one or zero, or a mark where missing inputs leave it open."""
    numbers: dict[Condition, int] = {}
    words = []
    for clauses in outputs:
        for clause in clauses:
            for condition in clause:
                number = numbers.setdefault(replace(condition, holds=True), len(numbers) + 1)
                words.append(number if condition.holds else -number)
            words.append(_OR)
        words[-1] = _END
    bounds = [(c.signal.format.counts(c.low), c.signal.format.counts(c.high)) for c in numbers]
    op = program.add(lib.FW_OP_LOGIC, [c.signal for c in numbers], len(outputs), bounds, words)
    return [op.output(port, Format()) for port in range(len(outputs))]


def episodes(
    program: Program, symptoms: Sequence[Signal], persistence_ticks: int, memory_ticks: int
) -> list[tuple[Signal, Signal]]:
    """For each symptom, whether it is steady, and whether it is intermittent."""
    count, params = len(symptoms), [persistence_ticks, memory_ticks]
    op = program.add(lib.FW_OP_EPISODES, symptoms, 2 * count, params, state_words=3 * count)
    return [(op.output(2 * k, Format()), op.output(2 * k + 1, Format())) for k in range(count)]


def rank(program: Program, scores: Sequence[Signal], places: int) -> list[Signal]:
    """One more than the number of each score above zero, best first; zero for an empty place."""
    op = program.add(lib.FW_OP_RANK, scores, places)
    return [op.output(port, Format()) for port in range(places)]
