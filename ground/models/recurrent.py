"""A time-lagged recurrent network: a state-space model whose states are tanh units."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np

from ground.arrays import Floats, Ints
from ground.models.base import Affine
from ground.models.dynamic import DynamicModel, Series, Tap
from ground.models.mlp import Mlp, layers_of

Training: TypeAlias = Literal["ekf", "bptt"]

MOST_STATES = 16
_PASSES, _LONG_ROWS = {"ekf": 10, "bptt": 300}, 20_000
_RUN_IN, _STRAND_ROWS, _STRANDS_A_BATCH = 30, 60, 16
_LEARNING_RATE, _LARGEST_SLOPE = 0.05, 1.0
_FIRST_VARIANCE, _WANDER, _LEAST_NOISE = 0.01, 1e-6, 1e-6


class Recurrent(DynamicModel):
    """x(t) = tanh(V u(t) + W x(t-1) + b) and y(t) = c . x(t) + d. It always runs free.

    training: "ekf" treats the weights as the state of an extended Kalman filter, and "bptt" is
    backpropagation through time, with Adam. The best of the `passes` through the data is kept,
    and `losses_` holds each one's mean squared error, as a share of the output's variance.
    """

    def __init__(
        self,
        states: int = 4,
        training: Training = "ekf",
        passes: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.states, self.training = states, training
        self.passes, self.random_state = passes, random_state

    def _fit(self, series: Series) -> None:
        count = series.u.shape[1]
        if not (count and 1 <= self.states <= MOST_STATES and self.training in _PASSES):
            raise ValueError(
                f'it needs inputs, 1 to {MOST_STATES} states, and training by "ekf" or "bptt"'
            )
        rng = np.random.default_rng(self.random_state)
        network = _Network(series, self.states)
        passes = self.passes or _usual_passes(self.training, len(series.y))
        start = network.first_weights(rng)
        way = network.kalman(start) if self.training == "ekf" else network.adam(start, passes, rng)
        tried = [(network.loss(weights), weights) for weights in islice(way, passes)]
        self.losses_ = [loss for loss, _ in tried]
        self._weights = min(tried, key=lambda pair: pair[0])[1]
        update, read_out = network.layers(self._weights)
        # The step gives its states too, so that they can be fed back.
        both = Affine(
            np.hstack([read_out.weights, np.eye(self.states)]),
            np.append(read_out.bias, np.zeros(self.states)),
        )
        taps = [Tap("input", k, 0) for k in range(count)]
        taps += [Tap("state", 1 + k, 1) for k in range(self.states)]
        self._adopt(taps, Mlp.of([update, both]), 1 + self.states)

    def _simulate(self, series: Series) -> Floats:
        return _Network(series, self.states).run(self._weights, series.u[:, None])[1][:, 0]

    _predict = _simulate


def _usual_passes(training: Training, rows: int) -> int:
    """Both methods learn as they go, so a long log needs fewer."""
    return max(2, round(_PASSES[training] * min(1, _LONG_ROWS / rows)))


class _Network:
    def __init__(self, series: Series, states: int) -> None:
        self._series, self._states, self._inputs = series, states, series.u.shape[1]
        rows, self._scored = series.strands(_STRAND_ROWS, _RUN_IN)
        self._u, self._y = series.u[rows], series.y[rows]
        self._long_rows, self._long_scored = series.strands(10 * _STRAND_ROWS, 10 * _RUN_IN)

    def layers(self, weights: Floats) -> list[Affine]:
        return layers_of([self._inputs + self._states, self._states, 1], weights)

    def first_weights(self, rng: np.random.Generator) -> Floats:
        """Leaky units with a range of time constants, in the straight part of the tanh."""
        leaks = np.linspace(0.3, 0.9, self._states)
        driven = rng.normal(0, 0.3, (self._inputs, self._states)) * (1 - leaks)
        coupled = np.diag(leaks) + rng.normal(0, 0.05, (self._states, self._states))
        rest = rng.normal(0, 0.1, 2 * self._states + 1)
        return np.concatenate([driven.ravel(), coupled.ravel(), rest])

    def run(self, weights: Floats, u: Floats) -> tuple[Floats, Floats]:
        """For u (steps, strands, inputs): the states, the start included, and the outputs."""
        update, read_out = self.layers(weights)
        driven = u @ update.weights[: self._inputs] + update.bias
        coupling, x = update.weights[self._inputs :], np.zeros((len(u) + 1, *driven.shape[1:]))
        for t, drive in enumerate(driven):
            np.tanh(drive + x[t] @ coupling, out=x[t + 1])
        return x, read_out(x[1:])[..., 0]

    def loss(self, weights: Floats) -> float:
        rows, series = self._long_rows, self._series
        errors = series.y[rows] - self.run(weights, series.u[rows])[1]
        return float(np.mean(errors[self._long_scored] ** 2))

    def slope(self, weights: Floats, strands: Ints) -> Floats:
        """The gradient of half the mean squared error, by backpropagation through time."""
        update, read_out = self.layers(weights)
        u, scored = self._u[:, strands], self._scored[:, strands]
        x, outputs = self.run(weights, u)
        errors = (outputs - self._y[:, strands]) * scored / max(scored.sum(), 1)
        sums, slopes = errors[..., None] * read_out.weights[:, 0], 1 - x[1:] ** 2
        later = np.zeros_like(sums[0])
        for t in reversed(range(len(u))):
            later = sums[t] = (sums[t] + later @ update.weights[self._inputs :].T) * slopes[t]
        given = np.concatenate([u, x[:-1], np.ones((*errors.shape, 1))], axis=2)
        by_update = np.einsum("tsg,tsx->gx", given, sums)
        return np.concatenate([by_update.ravel(), np.tensordot(errors, x[1:]), [errors.sum()]])

    def adam(self, weights: Floats, passes: int, rng: np.random.Generator) -> Iterator[Floats]:
        mean, square, steps = np.zeros_like(weights), np.zeros_like(weights), 0
        strands = self._y.shape[1]
        for done in range(passes):
            rate = _LEARNING_RATE * (1 + np.cos(np.pi * done / passes)) / 2
            for batch in np.array_split(rng.permutation(strands), -(-strands // _STRANDS_A_BATCH)):
                slope, steps = self.slope(weights, batch), steps + 1
                slope /= max(1.0, float(np.linalg.norm(slope)) / _LARGEST_SLOPE)
                mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
                size = np.sqrt(square / (1 - 0.99**steps)) + 1e-8
                weights = weights - rate * mean / (1 - 0.9**steps) / size
            yield weights

    def kalman(self, weights: Floats) -> Iterator[Floats]:
        """The noise is taken to be the last pass's error, and the weights wander ever less."""
        covariance, noise = _FIRST_VARIANCE * np.eye(len(weights)), 0.1
        while True:
            weights = weights.copy()
            self._kalman_pass(weights, covariance, noise)
            noise = float(np.clip(self.loss(weights), _LEAST_NOISE, 0.1))
            yield weights

    def _kalman_pass(self, weights: Floats, covariance: Floats, noise: float) -> None:
        """In place. The states' derivatives by the weights are carried forward exactly."""
        series, count = self._series, self._states
        update, read_out = self.layers(weights)  # views, which follow the weights
        coupling, output = update.weights[self._inputs :].T, read_out.weights[:, 0]
        given = np.append(np.zeros(self._inputs + count), 1.0)
        x, table = given[self._inputs : -1], weights[: -count - 1].reshape(len(given), count)
        by_weight, own = np.zeros((count, table.size)), np.arange(count)
        row, diagonal = np.ones(len(weights)), np.einsum("ii->i", covariance)
        for u, y, scored in zip(series.u, series.y, series.settled(_RUN_IN), strict=True):
            given[: self._inputs] = u
            by_weight = coupling @ by_weight
            by_weight.reshape(count, len(given), count)[own, :, own] += given
            x[:] = np.tanh(given @ table)
            by_weight *= (1 - x * x)[:, None]
            if scored:
                row[: table.size], row[table.size : -1] = output @ by_weight, x
                along = covariance @ row
                variance = noise + row @ along
                weights += along * ((y - output @ x - weights[-1]) / variance)
                covariance -= along[:, None] * along / variance
                diagonal += _WANDER * noise
