"""A small network that imitates one number from a forecast, for a monitor with no worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats, is_whole, thin
from ground.export import ops
from ground.export.program import Format, Signal
from ground.models import Linear, Mlp, Regressor
from ground.monitor.bench import Bench, Term
from ground.monitor.quantise import lower_within, trusted_ranges
from ground.monitor.schema import BlockError

HIDDEN, MOST_TERMS, LAGS = (12,), 20, (1, 2, 4, 8, 16)
_FIT_ROWS, _FEWEST_ROWS, _ITERATIONS = 8000, 100, 80
_CHECKED_ROWS, _HEADROOM, _TOLERANCE = 2000, 2.0, 0.05


@dataclass(frozen=True)
class Student:
    """It gives the teacher's distance from `start`, the target's present value if that is an input.

    terms: a channel as it is or, with a lag, its change since then.
    x: the inputs' least and greatest values. spread: its usual distance from the teacher.
    """

    model: Regressor
    terms: Sequence[Term]
    start: str | None
    x: Floats
    spread: float

    def build(self, bench: Bench, like: Signal) -> tuple[Signal, float]:
        """Its output in the format of `like`, and the most that fixed point adds to its error."""
        inputs = [_signal(bench, term) for term in self.terms]
        rows = bench.fit_rows(_CHECKED_ROWS)
        x = bench.read(inputs, rows)
        whole = is_whole(x)
        exact = self.model.predict(x[whole])
        output, error = lower_within(
            bench.program,
            self.model,
            trusted_ranges(inputs, self.x, _HEADROOM),
            Format(like.format.scale) if self.start else like.format,
            lambda signal: float(np.abs(bench.read([signal], rows[whole])[:, 0] - exact).max()),
            max(_TOLERANCE * self.spread, 16 * like.format.scale),
        )
        if self.start:
            parts = [output, bench.signal(self.start)]
            (output,) = ops.affine(
                bench.program, parts, np.ones((2, 1)), np.zeros(1), [like.format]
            )
        return output, error


def distil(bench: Bench, inputs: Sequence[str], target: str, teacher: Floats, lag: int) -> Student:
    """teacher: its answer to the window that ends on each row, or NaN. lag: the longest to use.

    The last fold is left out, so that the two can be compared on it.
    """
    rows = thin(np.flatnonzero(~np.isnan(teacher[: bench.data.folds()[-1].start])), _FIT_ROWS)
    terms = [Term(name, lag=k) for name in inputs for k in (0, *LAGS) if k <= lag]
    x = bench.read([_signal(bench, term) for term in terms], rows)
    start = target if target in inputs else None
    y = teacher[rows] - (x[:, terms.index(Term(target))] if start else 0)
    whole = is_whole(x)
    if whole.sum() < _FEWEST_ROWS:
        raise BlockError("the logs hold too few whole windows to distil it. Give longer logs")
    x, y = x[whole], y[whole]
    chosen = _most_telling(x, y)
    x, cut = x[:, chosen], len(y) * 3 // 4

    def error(model: Regressor) -> float:
        model.fit(x[:cut], y[:cut])
        return float(np.sqrt(np.mean(np.square(model.predict(x[cut:]) - y[cut:]))))

    errors = {model: error(model) for model in (Linear(), Mlp(HIDDEN, _ITERATIONS))}
    best = min(errors, key=errors.__getitem__)
    ends = np.array([x.min(axis=0), x.max(axis=0)])
    return Student(best.fit(x, y), [terms[k] for k in chosen], start, ends, errors[best])


def _signal(bench: Bench, term: Term) -> Signal:
    now = bench.signal(term.channel)
    return ops.difference(bench.program, now, bench.term(term)) if term.lag else now


def _most_telling(x: Floats, y: Floats) -> list[int]:
    """Forward selection: each column in turn explains the most of what the others have left."""
    x, y = x - x.mean(axis=0), y - y.mean()
    least = 1e-9 * np.square(x).sum(axis=0)
    chosen: list[int] = []
    for _ in range(MOST_TERMS):
        sizes = np.square(x).sum(axis=0)
        if not (useful := sizes > least).any():
            break
        best = int(np.argmax(np.where(useful, np.square(y @ x) / np.where(useful, sizes, 1), -1)))
        direction = x[:, best] / np.sqrt(sizes[best])
        x = x - np.outer(direction, direction @ x)
        chosen.append(best)
    return chosen or [0]
