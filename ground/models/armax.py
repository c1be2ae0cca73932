"""Linear input-output models: ARMA, ARX, ARMAX and output error, with their orders chosen."""

from dataclasses import replace

import numpy as np

from ground.arrays import Floats
from ground.models.base import Affine
from ground.models.dynamic import Series, Tap
from ground.models.lagged import LaggedModel
from ground.models.linear import Linear
from ground.models.prediction_error import Problem, polynomials


class Armax(LaggedModel):
    """y(t) = a . past outputs + b . inputs + c . past errors + a constant.

    With errors=0 it is ARX. With no inputs it is ARMA, which is also the model of a plant whose
    input is unmeasured coloured noise: its poles are the plant's and the noise's together.
    """

    def _fit(self, series: Series) -> None:
        fit = self._best_linear(series)
        self.orders_, self._weights = fit.orders, fit.weights
        layer = Affine(fit.weights[1:, None], fit.weights[:1])
        self._adopt(fit.orders.taps(self.free_run), Linear.of(layer))
        self.poles_ = np.roots(polynomials(fit.orders, fit.weights)[0])

    def coefficients(self) -> dict[Tap, float]:
        """In the data's own units."""
        return dict(zip(self.taps_, self._in_own_units().weights[:, 0].tolist(), strict=True))

    def constant(self) -> float:
        return float(self._in_own_units().bias[0])

    def _in_own_units(self) -> Affine:
        assert isinstance(self.step_, Linear)
        return self.step_.in_own_units()

    def _predict(self, series: Series) -> Floats:
        return series.y - Problem(series, self.orders_, self.free_run).errors(self._weights)

    def _simulate(self, series: Series) -> Floats:
        orders, weights = replace(self.orders_, errors=0), self._weights
        kept = weights[: len(weights) - self.orders_.errors]
        return series.y - Problem(series, orders, True).errors(kept)
