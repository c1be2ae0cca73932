"""What every estimator shares: checked input, and fitting in standard units."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from ground.arrays import Floats


@dataclass(frozen=True)
class Scaling:
    """standard = (value - mean) / spread, by column."""

    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        varies = np.ptp(values, axis=0) > 0
        return cls(values.mean(axis=0), np.where(varies, values.std(axis=0), 1.0))

    def apply(self, values: Floats) -> Floats:
        return (values - self.mean) / self.spread

    def undo(self, standard: Floats) -> Floats:
        return standard * self.spread + self.mean


@dataclass(frozen=True)
class Affine:
    """y = x @ weights + bias, with weights (inputs, outputs)."""

    weights: Floats
    bias: Floats

    def __call__(self, x: Floats) -> Floats:
        return x @ self.weights + self.bias

    def taking(self, inputs: Scaling) -> "Affine":
        """The same map for inputs that are not yet standardised."""
        weights = self.weights / inputs.spread[:, None]
        return Affine(weights, self.bias - inputs.mean @ weights)

    def giving(self, outputs: Scaling) -> "Affine":
        """The same map with its outputs back in their own units."""
        return Affine(self.weights * outputs.spread, outputs.undo(self.bias))


_thread_pools = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """numpy and scipy each bring a pool of BLAS threads, and on matrices of this size the two
    pools' spinning costs several times what they gain. One thread is also repeatable."""
    return _thread_pools().limit(limits=1)


def solve_damped(gram: Floats, right: Floats, damping: float) -> Floats:
    """Solve (gram + damping I) x = right, for a positive semi-definite `gram`."""
    # Rounding leaves a singular Gram matrix slightly indefinite, by about this much.
    damping = max(damping, 1e-13 * float(np.trace(gram)))
    damped = gram.copy()
    damped.flat[:: len(gram) + 1] += damping
    factor = cho_factor(damped, overwrite_a=True, check_finite=False)
    return cho_solve(factor, right, check_finite=False)


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):
    """Subclasses see only standardised float64 arrays: x (rows, inputs) and y (rows, outputs)."""

    x_scaling_: Scaling
    y_scaling_: Scaling
    _flat = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to X (rows, inputs) and y (rows,) or (rows, outputs)."""
        inputs, targets = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        self._flat = targets.ndim == 1
        targets = targets.reshape(len(targets), -1).astype(np.float64)
        self.x_scaling_, self.y_scaling_ = Scaling.of(inputs), Scaling.of(targets)
        with one_thread():
            self._fit(self.x_scaling_.apply(inputs), self.y_scaling_.apply(targets))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        inputs = validate_data(self, X, dtype=np.float64, reset=False)
        outputs = self.y_scaling_.undo(self._predict(self.x_scaling_.apply(inputs)))
        return outputs[:, 0] if self._flat else outputs

    @abstractmethod
    def _fit(self, x: Floats, y: Floats) -> None: ...

    @abstractmethod
    def _predict(self, x: Floats) -> Floats: ...
