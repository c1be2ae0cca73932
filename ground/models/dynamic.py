"""What every model with a memory shares: rows in time order, gaps, and a one-step map."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ground.arrays import Floats, Ints, Mask
from ground.models.base import Regressor, Scaling, one_thread

_FEWEST_ROWS = 20


class Tap(NamedTuple):
    """An input of a model's one-step map, `lag` samples old.

    A state is one of the map's own outputs, of which number 0 is the prediction. An error is the
    output less the prediction.
    """

    source: Literal["input", "output", "state", "error"]
    column: int
    lag: int


@dataclass(frozen=True)
class Series:
    """u (rows, inputs) and y (rows,), with gaps closed up. age: rows since the last gap."""

    u: Floats
    y: Floats
    age: Ints

    def settled(self, rows: int) -> Mask:
        """Rows this long after a gap, or the older half where gaps are too close for that."""
        return self.age >= min(rows, np.median(self.age))

    def strands(self, length: int, run_in: int) -> tuple[Ints, Mask]:
        """Row numbers (steps, strands) of overlapping pieces that can run side by side, and
        which of them to score: each row once, and none until its piece has run in."""
        count = len(self.y)
        starts = np.arange(0, max(count - run_in, 1), length)
        steps = np.arange(min(length + run_in, count))[:, None]
        rows = np.minimum(starts + steps, count - 1)
        is_new = ((steps >= run_in) | (starts == 0)) & (starts + steps < count)
        return rows, is_new & self.settled(run_in)[rows]

    def column(self, tap: Tap) -> Floats:
        return shifted(self.u[:, tap.column] if tap.source == "input" else self.y, tap.lag)


def shifted(values: Floats, lag: int) -> Floats:
    return np.concatenate([np.zeros(lag), values])[: len(values)]


class DynamicModel(BaseEstimator, ABC):
    """Rows are evenly spaced samples, oldest first. A row with a NaN is a gap, through which the
    model stands still, as it does in the core. X may be None, for a model with no inputs.

    After fitting, `step_` is a static model from the values of `taps_` to the states.
    """

    taps_: list[Tap]
    step_: Regressor

    def fit(self, X: ArrayLike | None, y: ArrayLike) -> Self:
        u, targets, whole = _checked(X, y)
        if whole.sum() < _FEWEST_ROWS:
            raise ValueError(f"{whole.sum()} whole rows are too few; give {_FEWEST_ROWS} or more")
        self.u_scaling_, self.y_scaling_ = Scaling.of(u[whole]), Scaling.of(targets[whole, None])
        with one_thread():
            self._fit(self._series(u, targets, whole))
        return self

    def predict(self, X: ArrayLike | None, y: ArrayLike) -> Floats:
        """Each row of y from its inputs and the rows before it. NaN in the gaps."""
        return self._run(X, y, self._predict)

    def simulate(self, X: ArrayLike) -> Floats:
        """The output from the inputs alone, starting at rest: a free run."""
        return self._run(X, np.zeros(len(np.asarray(X))), self._simulate)

    def _run(self, X: ArrayLike | None, y: ArrayLike, way: Callable[[Series], Floats]) -> Floats:
        check_is_fitted(self)
        u, targets, whole = _checked(X, y)
        if u.shape[1] != len(self.u_scaling_.mean):
            raise ValueError(f"X has {u.shape[1]} columns, not {len(self.u_scaling_.mean)}")
        outputs = np.full(len(whole), np.nan)
        outputs[whole] = self.y_scaling_.undo(way(self._series(u, targets, whole)))
        return outputs

    def _series(self, u: Floats, y: Floats, whole: Mask) -> Series:
        rows = np.arange(len(whole))
        age = rows - np.maximum.accumulate(np.where(whole, -1, rows)) - 1
        return Series(self.u_scaling_.apply(u[whole]), self.y_scaling_.apply(y[whole]), age[whole])

    def _adopt(self, taps: list[Tap], step: Regressor, states: int = 1) -> None:
        """Take a step that works in standard units. Any states but the first stay in them."""
        inputs, (mean,), (spread,) = self.u_scaling_, self.y_scaling_.mean, self.y_scaling_.spread
        by_state = [(mean, spread), *[(0.0, 1.0)] * (states - 1)]
        scalings = {
            "input": list(zip(inputs.mean, inputs.spread, strict=True)),
            "output": by_state,
            "state": by_state,
            "error": [(0.0, spread)],
        }
        step.x_scaling_ = Scaling(*np.array([scalings[t.source][t.column] for t in taps]).T)
        step.y_scaling_ = Scaling(*np.array(by_state).T)
        self.taps_, self.step_ = taps, step

    @abstractmethod
    def _fit(self, series: Series) -> None: ...

    @abstractmethod
    def _predict(self, series: Series) -> Floats: ...

    @abstractmethod
    def _simulate(self, series: Series) -> Floats: ...


def _checked(X: ArrayLike | None, y: ArrayLike) -> tuple[Floats, Floats, Mask]:
    targets = np.asarray(y, np.float64)
    u = np.empty((len(targets), 0)) if X is None else np.asarray(X, np.float64)
    u = u[:, None] if u.ndim == 1 else u
    if targets.ndim != 1 or u.ndim != 2 or len(u) != len(targets):
        raise ValueError(f"X must be (rows, inputs) and y (rows,), not {u.shape}, {targets.shape}")
    return u, targets, np.isfinite(u).all(axis=1) & np.isfinite(targets)
