"""NARMA and NARMAX: a tanh network of past outputs, inputs and errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ground.arrays import Floats
from ground.models.base import Affine
from ground.models.dynamic import Series, Tap
from ground.models.lagged import LaggedModel
from ground.models.levenberg import descend
from ground.models.mlp import Mlp, forward, layers_of, weight_jacobian

_RUN_IN, _STRAND_ROWS = 40, 200
_WORTHWHILE_GAIN, _PATIENCE = 0.999, 3


@dataclass(eq=False, repr=False)
class Narmax(LaggedModel):
    """Orders that are left as None are those of the best linear model. With no inputs it is NARMA.

    The network is first fitted on measured values. If anything is fed back, it is then refined by
    Levenberg-Marquardt on the errors of the recursion itself, with exact derivatives.
    """

    hidden: Sequence[int] = (6,)
    max_iterations: int = 40
    random_state: int | None = 0

    def _fit(self, series: Series) -> None:
        self.orders_ = self._best_linear(series).orders
        taps = self.orders_.taps(self.free_run)
        layers = self._fit_on_measured(series, taps)
        if any(tap.source in ("state", "error") for tap in taps):
            layers = _Recursion(series, taps, _STRAND_ROWS).refine(layers, self.max_iterations)
        self._layers = layers
        self._adopt(taps, Mlp.of(layers))

    def _fit_on_measured(self, series: Series, taps: list[Tap]) -> list[Affine]:
        """The errors' weights start at zero."""
        measured = [tap for tap in taps if tap.source != "error"]
        if not measured:
            raise ValueError("a network needs past outputs or inputs, as well as errors")
        whole = series.settled(max(tap.lag for tap in measured))
        x = np.column_stack([series.column(tap) for tap in measured])[whole]
        network = Mlp(self.hidden, 2 * self.max_iterations, random_state=self.random_state)
        first, *rest = network.fit(x, series.y[whole]).in_own_units()
        weights = np.pad(first.weights, [(0, len(taps) - len(measured)), (0, 0)])
        return [Affine(weights, first.bias), *rest]

    def _predict(self, series: Series) -> Floats:
        return _Recursion(series, self.taps_, len(series.y)).predictions(self._layers)

    def _simulate(self, series: Series) -> Floats:
        taps = self.orders_.taps(True)
        return _Recursion(series, taps, len(series.y), has_errors=False).predictions(self._layers)


@dataclass(frozen=True)
class _Run:
    """x: what the network was given, (taps, steps, strands). errors: (steps, strands)."""

    weights: Floats
    x: Floats
    errors: Floats
    cost: float


class _Recursion:
    """The series cut into overlapping strands, which run side by side."""

    def __init__(self, series: Series, taps: list[Tap], rows: int, has_errors: bool = True) -> None:
        self._rows, self._scored = series.strands(rows, _RUN_IN + max(tap.lag for tap in taps))
        self._y = series.y[self._rows]
        self._given = np.array(
            [series.column(t)[self._rows] * (t.source in ("input", "output")) for t in taps]
        )
        # A state is the output less its error, so either kind of tap is fed from the errors.
        self._fed = [
            (k, tap.lag, tap.source == "state")
            for k, tap in enumerate(taps)
            if tap.source == "state" or (tap.source == "error" and has_errors)
        ]

    def predictions(self, layers: list[Affine]) -> Floats:
        """For a series that is all one strand."""
        return (self._y - self._run(layers)[1])[:, 0]

    def _run(self, layers: list[Affine]) -> tuple[Floats, Floats]:
        x, errors = self._given.copy(), np.zeros_like(self._y)
        for t in range(len(errors)):
            for k, lag, is_state in self._fed:
                if t >= lag:
                    x[k, t] = self._y[t - lag] - errors[t - lag] if is_state else errors[t - lag]
            errors[t] = self._y[t] - forward(layers, x[:, t])[-1][0]
        return x, errors

    def refine(self, layers: list[Affine], most_steps: int) -> list[Affine]:
        self._sizes = [len(self._given), *(len(layer.bias) for layer in layers)]
        run = self._at(np.concatenate([np.append(layer.weights, layer.bias) for layer in layers]))
        stalled = 0
        steps = descend(run, self._linearise, lambda run, step: self._at(run.weights + step))
        for better in islice(steps, most_steps):
            run, stalled = better, stalled + 1 if better.cost > _WORTHWHILE_GAIN * run.cost else 0
            if stalled >= _PATIENCE:
                break
        return layers_of(self._sizes, run.weights)

    def _at(self, weights: Floats) -> _Run:
        x, errors = self._run(layers_of(self._sizes, weights))
        return _Run(weights, x, errors, float(np.sum(errors[self._scored] ** 2)))

    def _linearise(self, run: _Run) -> tuple[Floats, Floats]:
        layers = layers_of(self._sizes, run.weights)
        activations = forward(layers, run.x.reshape(len(run.x), -1))
        direct = weight_jacobian(layers, activations, 0)
        # The derivatives by the first layer's biases are those by its sums.
        first = layers[0].weights
        by_tap = (first @ direct[first.size : first.size + first.shape[1]]).reshape(run.x.shape)
        jacobian = direct.reshape(len(direct), *run.errors.shape)
        for t in range(len(run.errors)):
            for k, lag, is_state in self._fed:
                if t >= lag:
                    jacobian[:, t] += (1 if is_state else -1) * by_tap[k, t] * jacobian[:, t - lag]
        rows = jacobian[:, self._scored]
        return rows @ rows.T, rows @ run.errors[self._scored]
