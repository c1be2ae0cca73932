"""Builders, like those of `ops`, for sizes, feedback, filters and adaptive models."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ground.arrays import Floats
from ground.export import ops
from ground.export.program import Format, Op, Program, Signal
from onboard._core import lib

MAX_KALMAN_ORDER, MAX_POLE_ORDER = 16, 8
UNIT = Format(1 / ops.Q20)
_COEFFICIENT = Format(2.0**-24)


def combine(
    program: Program, inputs: Sequence[Signal], weights: ArrayLike, bias: float, out: Format
) -> Signal:
    """bias + weights . inputs"""
    column = np.array(weights, float)[:, None]
    return ops.affine(program, inputs, column, np.array([bias]), [out])[0]


def clip(program: Program, signal: Signal, reach: float) -> Signal:
    """A signal with no offset, held within `reach` of zero rounded up to a power of two counts."""
    bits = min(29, max(signal.format.counts(reach) - 1, 0).bit_length())
    edge = signal.format.scale * 2**bits
    return ops.curve(program, [signal], lambda x: x, (-edge, edge), bits + 1, signal.format)[0]


def beyond(program: Program, signal: Signal, level: float) -> Signal:
    """How far a signal with no offset is above a level, and zero below it."""
    span = level, level + signal.format.scale * ops.Q30
    return ops.curve(program, [signal], lambda x: x - x[0], span, 30, signal.format)[0]


def norm(program: Program, signals: Sequence[Signal], time_constant: float = 0) -> Signal:
    """The length of a vector of signals that share a format with no offset. With a time constant
    in ticks, its running root mean square."""
    gain = max(1, round(-math.expm1(-1 / time_constant) * ops.Q30)) if time_constant else ops.Q30
    op = program.add(lib.FW_OP_NORM, signals, 1, [gain], state_words=3)
    return op.output(0, signals[0].format)


def ratio(program: Program, top: Signal, bottom: Signal, least: float) -> Signal:
    """top / max(bottom, least), for signals with no offset."""
    op = program.add(lib.FW_OP_RATIO, [top, bottom], 1, [max(1, bottom.format.counts(least))])
    return op.output(0, Format(top.format.scale / bottom.format.scale / ops.Q20))


def product(program: Program, left: Signal, right: Signal, divides: bool = False) -> Signal:
    """left * right, or left / right, for signals with no offset and peaks of about 24 bits."""
    a, b = left.format.scale, right.format.scale
    shift, scale = (20, a / b / 2**20) if divides else (24, a * b * 2**24)
    op = program.add(lib.FW_OP_PRODUCT, [left, right], 1, [divides, shift])
    return op.output(0, Format(scale))


def decibels(program: Program, signal: Signal, reference: float, least: float) -> Signal:
    """20 log10(max(signal, least) / reference), for a signal with no offset."""
    op = program.add(lib.FW_OP_LOG, [signal], 1, [max(1, signal.format.counts(least))])
    offset = 20 * math.log10(signal.format.scale / reference)
    level = op.output(0, Format(20 * math.log10(2) / ops.Q20, offset))
    return combine(program, [level], [1], 0, UNIT)


def settle(program: Program, signal: Signal, ticks: int, after_overdue: int = 0) -> Signal:
    """The signal, but still marked for so many ticks after the start and after each gap."""
    if ticks == 0:
        return signal
    op = program.add(lib.FW_OP_SETTLE, [signal], 1, [ticks, after_overdue], state_words=2)
    return op.output(0, signal.format)


class Feedback:
    """The past of a signal that is yet to be built. It stands still through the signal's gaps."""

    def __init__(self, program: Program, format: Format, start: float) -> None:
        self._program = program
        self._hold = program.add(lib.FW_OP_HOLD, [], 1, [format.counts(start)], state_words=2)
        self._last = self._hold.output(0, format)

    def ago(self, ticks: int) -> Signal:
        return ops.delay(self._program, self._last, ticks - 1)

    def close(self, signal: Signal) -> None:
        assert signal.format == self._last.format
        self._hold.inputs = [signal]


def biquads(
    program: Program, signal: Signal, sections: Floats, spacing: int, out: Format
) -> Signal:
    """A filter in scipy's second-order sections, on samples `spacing` ticks apart."""
    for b0, b1, b2, _, a1, a2 in sections:
        past = Feedback(program, out, 0)
        taps = [ops.delay(program, signal, k * spacing) for k in range(3)]
        taps += [past.ago(spacing), past.ago(2 * spacing)]
        signal = combine(program, taps, [b0, b1, b2, -a1, -a2], 0, out)
        past.close(signal)
    return signal


def every(signal: Signal, ticks: int) -> Signal:
    """Run the signal's operation only every so many ticks."""
    assert isinstance(signal.source, Op)
    if ticks > ops.MAX_LAG_TICKS:
        raise ops.RangeError(f"a period of {ticks} ticks is over the limit of {ops.MAX_LAG_TICKS}")
    signal.source.period = ticks
    return signal


def kalman(
    program: Program, signal: Signal, order: int, spacing: int, noise: float, memory: float
) -> tuple[Signal, list[Signal]]:
    """Track the autoregressive coefficients of a signal with no offset, whose samples are
    `spacing` ticks apart. Gives its predicted next sample, and the coefficients.

    noise: the usual size of what can't be predicted. memory: a time constant, in samples.
    """
    taps = [ops.delay(program, signal, k * spacing) for k in range(order + 1)]
    growth = round(math.expm1(0.5 / max(memory, 1)) * ops.Q30)
    params = [max(1, signal.format.counts(noise)), growth]
    op = program.add(lib.FW_OP_KALMAN, taps, order + 1, params, state_words=1 + order + order**2)
    predicted = every(op.output(0, signal.format), spacing)
    return predicted, [op.output(1 + k, _COEFFICIENT) for k in range(order)]


def pole_radius(program: Program, coefficients: Sequence[Signal]) -> Signal:
    """The size of the largest pole of `kalman`'s coefficients, up to 2."""
    return program.add(lib.FW_OP_POLE, coefficients).output(0, UNIT)
