"""Adds core operations to a program, from parameters in physical units.

docs/formats.md gives each operation's integer parameters. The core's loader checks them all
again, and proves from the weights that no sum can overflow.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ground.arrays import Floats
from ground.export.program import Format, Input, Op, Program, Signal
from onboard._core import lib

Q20, Q30 = 1 << 20, 1 << 30
MAX_LAG_TICKS = 60_000
_CUSUM_SHIFT = 6


class RangeError(ArithmeticError):
    """A parameter doesn't fit the core's integers."""


def multiplier(gain: float) -> tuple[int, int]:
    """A number of at most 30 bits and a shift, whose quotient is `gain`."""
    shift = shift_for(abs(gain))
    return round(gain * 2.0**shift), shift


def shift_for(total: float) -> int:
    """The largest shift that leaves `total` within 30 bits."""
    if not total < Q30:
        raise RangeError("a weight is too large")
    return min(62, math.floor(math.log2(Q30 / total))) if total > 1e-30 else 0


def bias_counts(inputs: Sequence[Format], weights: Floats, bias: float, out: Format) -> int:
    counts = out.counts(bias + float(weights @ [format.offset for format in inputs]))
    if abs(counts) >= lib.FW_MAX:
        raise RangeError("a bias is too large")
    return counts


def row(inputs: Sequence[Signal], weights: Floats, bias: float, out: Format) -> list[int]:
    """The core's form of `bias + weights . inputs`."""
    gains = weights * [signal.format.scale for signal in inputs] / out.scale
    shift = shift_for(float(np.abs(gains).sum()))
    whole = np.rint(gains * 2.0**shift).astype(np.int64).tolist()
    return [shift, bias_counts([s.format for s in inputs], weights, bias, out), *whole]


def affine(
    program: Program, inputs: Sequence[Signal], weights: Floats, bias: Floats, out: Sequence[Format]
) -> list[Signal]:
    """inputs @ weights + bias, with 32-bit weights (inputs, outputs)."""
    rows = [row(inputs, weights[:, j], bias[j], format) for j, format in enumerate(out)]
    op = program.add(lib.FW_OP_AFFINE, inputs, len(out), rows)
    return [op.output(j, format) for j, format in enumerate(out)]


def difference(program: Program, left: Signal, right: Signal) -> Signal:
    out = Format(left.format.scale)
    return affine(program, [left, right], np.array([[1.0], [-1.0]]), np.zeros(1), [out])[0]


def curve(
    program: Program,
    inputs: Sequence[Signal],
    function: Callable[[Floats], Floats],
    span: tuple[float, float],
    step_bits: int,
    out: Format,
) -> list[Signal]:
    """`function` of each input, from points 2^step_bits counts apart. Inputs share a format."""
    format = inputs[0].format
    first, last = map(format.counts, span)
    points = function(format.values(np.arange(first, last + (1 << step_bits), 1 << step_bits)))
    params = [first, step_bits, *map(out.counts, points)]
    op = program.add(lib.FW_OP_CURVE, inputs, len(inputs), params)
    return [op.output(j, out) for j in range(len(inputs))]


def delay(program: Program, signal: Signal, ticks: int) -> Signal:
    """The signal as it was. All delays of one signal share a line."""
    if ticks == 0:
        return signal
    if ticks > MAX_LAG_TICKS:
        raise RangeError(f"a lag of {ticks} ticks is over the limit of {MAX_LAG_TICKS}")
    lines = (op for op in program.ops if op.opcode == lib.FW_OP_DELAY and op.inputs == [signal])
    line = next(lines, None) or program.add(lib.FW_OP_DELAY, [signal])
    if ticks not in line.params:
        line.params.append(ticks)
        line.outputs, line.state_words = len(line.params), 2 + max(line.params)
    return line.output(line.params.index(ticks), signal.format)


def lowpass(
    program: Program,
    signal: Signal,
    time_constant: float,
    warm_up: int = 1,
    reach: float = math.inf,
) -> Signal:
    """A first-order filter, with times in ticks. It starts afresh after a gap of half its time
    constant, since what it remembers by then no longer describes the plant.

    reach: an input further than this from the filter's level pulls on it no harder, unless
    towards zero.
    """
    gain = max(1, round(-math.expm1(-1 / time_constant) * Q30))
    times = np.minimum([warm_up, max(2, time_constant / 2)], lib.FW_MAX)
    params = [gain, *times, Format(signal.format.scale).counts(reach)]
    op = program.add(lib.FW_OP_LOWPASS, [signal], 1, params, state_words=4)
    return op.output(0, signal.format)


def despike(program: Program, signal: Signal, spacing: int) -> Signal:
    """The median of three values `spacing` ticks apart, which no lone sample can move."""
    taps = [delay(program, signal, k * spacing) for k in range(3)]
    return program.add(lib.FW_OP_MEDIAN, taps).output(0, signal.format)


def unchanged(program: Program, signal: Signal, rate_hz: float) -> Signal:
    """Seconds since the signal last changed."""
    op = program.add(lib.FW_OP_UNCHANGED, [signal], state_words=2)
    return op.output(0, Format(1 / rate_hz))


def guard(
    program: Program, signal: Signal, ranges: Sequence[tuple[Signal, float, float]]
) -> Signal:
    """The signal while each other signal is within its range, and `outside` otherwise."""
    if not ranges:
        return signal
    bounds = [(s.format.counts(low), s.format.counts(high)) for s, low, high in ranges]
    op = program.add(lib.FW_OP_GUARD, [signal, *(s for s, _, _ in ranges)], 1, bounds)
    return op.output(0, signal.format)


def cusum(program: Program, signal: Signal, slack: float, rate_hz: float) -> Signal:
    """The two-sided sum of a zero-offset signal beyond `slack`, in its unit times seconds."""
    step = Format(signal.format.scale * 2**_CUSUM_SHIFT)
    params = [max(1, step.counts(slack)), lib.FW_MAX, _CUSUM_SHIFT]
    op = program.add(lib.FW_OP_CUSUM, [signal], 1, params, state_words=2)
    return op.output(0, Format(step.scale / rate_hz))


def cap_cusum(total: Signal, ceiling: float) -> None:
    assert isinstance(total.source, Op)
    total.source.params[1] = total.format.counts(ceiling)


@dataclass(frozen=True)
class Band:
    """A signal fails outside low..high, and clears once back within clear_low..clear_high."""

    low: float
    high: float
    clear_low: float
    clear_high: float


class Verdict(NamedTuple):
    state: Signal
    cause: Signal
    calm: Signal


def _longest_wait(program: Program, signals: Sequence[Signal]) -> int:
    """For how long one late sample can leave these signals overdue, by way of delay lines."""
    sources = program.sources_of(signals)
    age = max(s.max_age_ticks - s.due_age_ticks for s in sources if isinstance(s, Input))
    lines = [s for s in sources if isinstance(s, Op) and s.opcode == lib.FW_OP_DELAY]
    windows = [s for s in sources if isinstance(s, Op) and s.opcode == lib.FW_OP_WINDOW]
    longest_window = max((op.params[1] * op.state_words for op in windows), default=0)
    return min(age + longest_window + sum(max(line.params) for line in lines), lib.FW_MAX)


def check(
    program: Program,
    tests: Sequence[tuple[Signal, Band]],
    raise_ticks: int,
    clear_ticks: int,
    slow_tests: int = 0,
) -> Verdict:
    """The slow tests come last. A fault that one of them raises leaves `calm` on.

    With no `clear_ticks` a fault latches.
    """
    signals = [signal for signal, _ in tests]
    params = [raise_ticks, clear_ticks, _longest_wait(program, signals), len(tests) - slow_tests]
    for signal, band in tests:
        params += map(signal.format.counts, (band.low, band.high, band.clear_low, band.clear_high))
    op = program.add(lib.FW_OP_CHECK, signals, 3, params, state_words=3)
    return Verdict(*(op.output(port, Format()) for port in range(3)))
