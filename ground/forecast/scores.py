"""Scores forecasts on every window of some flights, a few megabytes at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ground.arrays import Floats, Ints, Mask
from ground.forecast.baselines import Predict, persistence
from ground.forecast.windows import Windows, cut

_TRANSITION_CHANGES = 1.0


@dataclass(frozen=True)
class Errors:
    """Sums of squared errors, and the windows in each sum.

    by_state: (2, horizon, targets), steady and then transition.
    by_offset: (horizon, targets). An offset's windows are a horizon apart, so they tile a flight.
    """

    by_state: Floats
    by_offset: Floats
    windows: Ints


@dataclass(frozen=True)
class Score:
    """Ratios are of a mean squared error to that of persistence, averaged over the targets."""

    errors: Errors
    persistence: Errors

    @property
    def mse(self) -> Floats:
        """(horizon, targets), in the log's units squared."""
        return self.errors.by_state.sum(axis=0) / self.errors.windows.sum()

    @property
    def ratio(self) -> float:
        return float(self._ratio("by_state", (0, 1)).mean())

    @property
    def by_step(self) -> Floats:
        return self._ratio("by_state", (0,))

    @property
    def by_state(self) -> Floats:
        return self._ratio("by_state", (1,)).mean(axis=1)

    @property
    def by_offset(self) -> Floats:
        return self._ratio("by_offset", ()).mean(axis=1)

    def to_json(self) -> dict[str, Any]:
        steady, transition = self.by_state.tolist()
        return {
            "relative_mse": self.ratio,
            "steady": steady,
            "transition": transition,
            "by_offset": self.by_offset.tolist(),
            "mse": self.mse.tolist(),
        }

    def _ratio(self, part: str, axes: tuple[int, ...]) -> Floats:
        """One where persistence is exact, as on a target that never moves."""
        ours, base = (getattr(e, part).sum(axis=axes) for e in (self.errors, self.persistence))
        return np.divide(ours, base, out=np.ones_like(ours), where=base > 0)


def in_transition(windows: Windows, rows: Ints) -> Mask:
    """Some target spans more than its usual change, from a horizon ago to a horizon ahead."""
    task = windows.task
    span = min(task.horizon, task.history - 1) + 1 + task.horizon
    around = cut(windows.targets, rows + task.horizon, span)
    return (np.ptp(around, axis=1) > _TRANSITION_CHANGES * windows.usual_change).any(axis=1)


def score(predict: Predict, windows: Windows) -> Score:
    return Score(_errors(predict, windows), _errors(persistence, windows))


def coverage(run: Callable[[Floats], Floats], windows: Windows) -> Floats:
    """For each target, the share of its values that lie within the intervals that `run` gives."""
    inside = np.zeros(len(windows.task.targets))
    for rows in windows.chunks(windows.rows):
        (_, low, high), future = run(windows.past(rows)), windows.future(rows)
        inside += ((low <= future) & (future <= high)).mean(axis=1).sum(axis=0)
    return inside / len(windows.rows)


def _errors(predict: Predict, windows: Windows) -> Errors:
    shape = windows.task.horizon, len(windows.task.targets)
    sums = Errors(np.zeros((2, *shape)), np.zeros(shape), np.zeros(2, np.int64))
    for rows in windows.chunks(windows.rows):
        squares = np.square(predict(windows, rows) - windows.future(rows), dtype=np.float64)
        states = in_transition(windows, rows).astype(int)
        np.add.at(sums.by_state, states, squares)
        np.add.at(sums.by_offset, rows % shape[0], squares.sum(axis=1))
        np.add.at(sums.windows, states, 1)
    return sums
