"""Linear least squares."""

from typing import Self

import numpy as np

from ground.arrays import Floats
from ground.models.base import Affine, Regressor, solve_damped


class Linear(Regressor):
    """Least squares, with a `ridge` for each row that tames collinear inputs such as lags."""

    def __init__(self, ridge: float = 1e-9) -> None:
        self.ridge = ridge

    @classmethod
    def of(cls, layer: Affine) -> Self:
        """A model with these weights in standard units, which lacks only its scalings."""
        model = cls()
        model.layer_ = layer
        return model

    def _fit(self, x: Floats, y: Floats) -> None:
        weights = solve_damped(x.T @ x, x.T @ y, self.ridge * len(x))
        self.layer_ = Affine(weights, np.zeros(y.shape[1]))

    def _predict(self, x: Floats) -> Floats:
        return self.layer_(x)

    def in_own_units(self) -> Affine:
        return self.layer_.taking(self.x_scaling_).giving(self.y_scaling_)
