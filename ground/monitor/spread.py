"""Thresholds that follow the operating point: a statistic in units of its spread just now.

The spread is a curve of the model's expected value, plus a share of how unusually the model's
inputs have lately been moving. The watched channel has no part in it, so a fault there can't
widen its own threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ground.arrays import Floats
from ground.export import ops, signal_ops
from ground.export.program import Format, Signal
from ground.monitor.bench import Bench, Term
from ground.monitor.modes import read_complete

LEAST_SPREADS = 4
_MEAN_SAMPLES, _ACTIVITY_SAMPLES = (4, 16), (2, 8, 32)
_MOST_KNOTS, _REWEIGHTINGS = 8, 4
_DEVIATIONS_PER_MEAN_SIZE = 1.2533
_LEAST_SHARE = 0.2  # of the mean spread


@dataclass(frozen=True)
class OperatingPoint:
    level: Signal
    activities: list[Signal]

    @classmethod
    def of(
        cls, bench: Bench, level: Signal, inputs: Sequence[str], sample: int
    ) -> "OperatingPoint":
        moves = [_moves(bench, level, inputs, n * sample) for n in _MEAN_SAMPLES if inputs]
        activities = [
            signal_ops.norm(bench.program, [size], n * sample)
            for size in moves
            for n in _ACTIVITY_SAMPLES
        ]
        return cls(level, activities)

    def in_spreads(self, bench: Bench, statistic: Signal, floor: float) -> Signal:
        """floor: a size of the statistic that must never count as LEAST_SPREADS or more."""
        values = read_complete(bench, [statistic, self.level, *self.activities])
        format, sizes = self.level.format, _DEVIATIONS_PER_MEAN_SIZE * np.abs(values[:, 0])
        first, last = map(format.counts, np.quantile(values[:, 1], [0.001, 0.999]))
        step_bits = min(30, ((last - first) // _MOST_KNOTS).bit_length())
        knots = format.values(np.arange(first, last + 1 + (1 << step_bits), 1 << step_bits))
        hats = [np.interp(values[:, 1], knots, unit) for unit in np.eye(len(knots))]
        weights = _fit_sizes(np.column_stack([*hats, values[:, 2:]]), sizes)
        out = Format(statistic.format.scale / 16)
        (curve,) = ops.curve(
            bench.program,
            [self.level],
            lambda level: np.interp(level, knots, weights[: len(knots)]),
            (knots[0], knots[-1]),
            step_bits,
            out,
        )
        parts = [curve, *self.activities]
        spread = signal_ops.combine(bench.program, parts, [1, *weights[len(knots) :]], 0, out)
        least = max(floor / LEAST_SPREADS, _LEAST_SHARE * sizes.mean())
        return signal_ops.ratio(bench.program, statistic, spread, least)


def _moves(bench: Bench, level: Signal, inputs: Sequence[str], ticks: int) -> Signal:
    """The Mahalanobis distance of the inputs from their running means."""
    signals = [bench.term(Term(name, mean)) for mean in (0, ticks) for name in inputs]
    now, means = np.hsplit(read_complete(bench, [level, *signals])[:, 1:], 2)
    moves, channels = now - means, [bench.data.channels[name] for name in inputs]
    rounding = [max(c.step, 1e-3 * c.swing) ** 2 / 12 or 1.0 for c in channels]
    covariance = moves.T @ moves / len(moves) + np.diag(rounding)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T
    formats = [Format(2.0**-12)] * len(inputs)
    white = ops.affine(
        bench.program, signals, np.vstack([whiten, -whiten]), np.zeros(len(inputs)), formats
    )
    return signal_ops.norm(bench.program, white)


def _fit_sizes(features: Floats, sizes: Floats) -> Floats:
    """Weights, none negative, that give the least relative error in the sizes."""
    usual = sizes.mean() or 1.0
    fitted = np.full(len(sizes), usual)
    for _ in range(_REWEIGHTINGS):
        weights = nnls(features / fitted[:, None], sizes / fitted)[0]
        fitted = np.maximum(features @ weights, _LEAST_SHARE * usual)
    return np.asarray(weights)
