"""Thresholds that follow the operating point: a statistic in units of its spread just now.

The spread is a curve of the model's expected value, plus a share of how unusually the model's
inputs have lately been moving. The watched channel has no part in it, so a fault there can't
widen its own threshold.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.optimize import nnls

from ground.arrays import Floats
from ground.export import ops, signal_ops
from ground.export.program import Format, Signal
from ground.monitor.bench import Bench, Term
from ground.monitor.check import Statistic
from ground.monitor.modes import read_complete

_LEAST_SPREADS = 6
_MEAN_SAMPLES, _ACTIVITY_SAMPLES = (4, 16), (4, 24)
_LEAD_SAMPLES = 20
_MOST_KNOTS, _REWEIGHTINGS = 8, 4
_DEVIATIONS_PER_MEAN_SIZE = 1.2533
_LEAST_SHARE = 0.2  # of the mean spread


def in_spreads(
    bench: Bench, tests: Sequence[Statistic], level: Signal, inputs: Sequence[str], sample: int
) -> list[Statistic]:
    """level: the expected value. sample: ticks between the watched channel's samples.

    Tests are judged a little late, because the watched channel may be the first to move, as fuel
    flow is when an engine is shut down.
    """
    program, lead = bench.program, _LEAD_SAMPLES * sample
    moves = _moves(bench, level, inputs, sample) if inputs else []
    now = [
        signal_ops.norm(program, [size], n * sample) for size in moves for n in _ACTIVITY_SAMPLES
    ]
    guides = [level, *now, *(ops.delay(program, size, lead) for size in now)]
    tests = [replace(test, signal=ops.delay(program, test.signal, lead)) for test in tests]
    values = read_complete(bench, [*guides, *(test.signal for test in tests)])
    return [
        _scaled(bench, test, guides, values[:, : len(guides)], column)
        for test, column in zip(tests, values.T[len(guides) :], strict=True)
    ]


def _scaled(
    bench: Bench, test: Statistic, guides: list[Signal], guide_values: Floats, values: Floats
) -> Statistic:
    """guides: the level, and then the activities."""
    format, levels = guides[0].format, guide_values[:, 0]
    first, last = map(format.counts, np.quantile(levels, [0.001, 0.999]))
    step_bits = min(30, ((last - first) // _MOST_KNOTS).bit_length())
    knots = format.values(np.arange(first, last + 1 + (1 << step_bits), 1 << step_bits))
    hats = [np.interp(levels, knots, unit) for unit in np.eye(len(knots))]
    sizes = _DEVIATIONS_PER_MEAN_SIZE * np.abs(values)
    weights = _fit_sizes(np.column_stack([*hats, guide_values[:, 1:]]), sizes)
    heights, shares = np.split(weights, [len(knots)])
    out, span = Format(test.signal.format.scale / 16), (knots[0], knots[-1])
    curve = ops.curve(
        bench.program, guides[:1], lambda x: np.interp(x, knots, heights), span, step_bits, out
    )
    spread = signal_ops.combine(bench.program, curve + guides[1:], [1, *shares], 0, out)
    least = max(test.floor / _LEAST_SPREADS, _LEAST_SHARE * sizes.mean())
    scaled = signal_ops.ratio(bench.program, test.signal, spread, least)
    return replace(test, signal=scaled, unit="spreads", floor=_LEAST_SPREADS)


def _moves(bench: Bench, level: Signal, inputs: Sequence[str], sample: int) -> list[Signal]:
    """The Mahalanobis distance of the inputs from each of their running means."""
    now, *means = ([bench.term(Term(c, n * sample)) for c in inputs] for n in (0, *_MEAN_SAMPLES))
    values = read_complete(bench, [level, *now, *chain(*means)])[:, 1:]
    present, *pasts = np.hsplit(values, 1 + len(means))
    channels = [bench.data.channels[name] for name in inputs]
    rounding = np.diag([max(c.step, 1e-3 * c.swing) ** 2 / 12 or 1.0 for c in channels])
    formats, distances = [Format(2.0**-12)] * len(inputs), []
    for mean, past in zip(means, pasts, strict=True):
        covariance = (present - past).T @ (present - past) / len(past) + rounding
        whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T
        weights = np.vstack([whiten, -whiten])
        white = ops.affine(bench.program, now + mean, weights, np.zeros(len(inputs)), formats)
        distances.append(signal_ops.norm(bench.program, white))
    return distances


def _fit_sizes(features: Floats, sizes: Floats) -> Floats:
    """Weights, none negative, that give the least relative error in the sizes."""
    usual = sizes.mean() or 1.0
    fitted = np.full(len(sizes), usual)
    for _ in range(_REWEIGHTINGS):
        weights = nnls(features / fitted[:, None], sizes / fitted)[0]
        fitted = np.maximum(features @ weights, _LEAST_SHARE * usual)
    return np.asarray(weights)
