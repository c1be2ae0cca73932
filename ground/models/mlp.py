"""A small tanh network, trained by Levenberg-Marquardt."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import numpy as np

from ground.arrays import Floats
from ground.models.base import Affine, Regressor
from ground.models.evidence import FIRST_DECAY, next_decay
from ground.models.levenberg import descend

MAX_WEIGHTS = 5000
_JACOBIAN_CELLS = 1 << 18
_WORTHWHILE_GAIN = 0.999
_STEPS_PER_DECAY = 6


class Mlp(Regressor):
    """A multilayer perceptron with tanh hidden layers and a linear output.

    hidden: the size of each hidden layer.
    validation_fraction: the share of rows held out, at random, for early stopping.
    patience: stop after this many steps with no gain on those rows, and keep the best.
    bayesian: in place of early stopping, use all rows, and a weight decay set by the evidence.
    restarts: train this many times, from other weights and rows, and keep the closest fit.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (6, 3),
        max_iterations: int = 300,
        validation_fraction: float = 0.15,
        patience: int = 12,
        random_state: int | None = 0,
        bayesian: bool = False,
        restarts: int = 1,
    ) -> None:
        self.hidden = hidden
        self.max_iterations = max_iterations
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.random_state = random_state
        self.bayesian = bayesian
        self.restarts = restarts

    @classmethod
    def of(cls, layers: list[Affine]) -> Self:
        """A model with these layers in standard units, which lacks only its scalings."""
        model = cls(tuple(len(layer.bias) for layer in layers[:-1]))
        model.layers_ = layers
        return model

    def _fit(self, x: Floats, y: Floats) -> None:
        sizes = [x.shape[1], *self.hidden, y.shape[1]]
        self._check(sizes)
        rng = np.random.default_rng(self.random_state)
        train = self._regularised if self.bayesian else self._stopped_early
        tries = [train(sizes, x, y, rng) for _ in range(self.restarts)]
        best = min(map(_Rows(sizes, x, y).at, tries), key=lambda point: point.cost)
        self.layers_ = layers_of(sizes, best.weights)

    def _regularised(
        self, sizes: list[int], x: Floats, y: Floats, rng: np.random.Generator
    ) -> Floats:
        weights, decay, self.n_iter_ = first_weights(sizes, rng), FIRST_DECAY, 0
        for _ in range(0, self.max_iterations, _STEPS_PER_DECAY):
            rows = _Rows(sizes, x, y, decay)
            path = [rows.at(weights)]
            path += islice(descend(path[0], rows.linearise, rows.move), _STEPS_PER_DECAY)
            weights, self.n_iter_ = path[-1].weights, self.n_iter_ + len(path) - 1
            curvature = rows.linearise(path[-1])[0] - decay * np.eye(len(weights))
            decay = next_decay(decay, curvature, weights, path[-1].errors)
        return weights

    def _stopped_early(
        self, sizes: list[int], x: Floats, y: Floats, rng: np.random.Generator
    ) -> Floats:
        held, kept = np.split(rng.permutation(len(x)), [int(self.validation_fraction * len(x))])
        training = _Rows(sizes, x[kept], y[kept])
        validation = _Rows(sizes, x[held], y[held]) if len(held) else training
        start = training.at(first_weights(sizes, rng))
        best, stalled, self.n_iter_ = validation.at(start.weights), 0, 0
        for point in islice(descend(start, training.linearise, training.move), self.max_iterations):
            self.n_iter_ += 1
            tried = validation.at(point.weights)
            stalled = 0 if tried.cost < _WORTHWHILE_GAIN * best.cost else stalled + 1
            best = tried if tried.cost < best.cost else best
            if stalled >= self.patience:
                break
        return best.weights

    def _check(self, sizes: list[int]) -> None:
        if min(sizes) < 1:
            raise ValueError(f"every hidden layer needs at least one unit, not {self.hidden}")
        if self.restarts < 1:
            raise ValueError("restarts must be at least 1")
        if not 0 <= self.validation_fraction < 1:
            raise ValueError("validation_fraction must be at least 0 and below 1")
        weights = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
        if weights > MAX_WEIGHTS:
            raise ValueError(
                f"{weights} weights are too many for Levenberg-Marquardt, whose limit here is"
                f" {MAX_WEIGHTS}; use smaller hidden layers"
            )

    def _predict(self, x: Floats) -> Floats:
        return forward(self.layers_, x.T)[-1].T

    def in_own_units(self) -> list[Affine]:
        """The layers, with the scaling folded into the first and the last."""
        layers = [self.layers_[0].taking(self.x_scaling_), *self.layers_[1:]]
        return [*layers[:-1], layers[-1].giving(self.y_scaling_)]


def first_weights(sizes: list[int], rng: np.random.Generator) -> Floats:
    return np.concatenate(
        [
            rng.normal(0, 1 / np.sqrt(inputs + 1), (inputs + 1) * outputs)
            for inputs, outputs in pairwise(sizes)
        ]
    )


def layers_of(sizes: list[int], weights: Floats) -> list[Affine]:
    layers, at = [], 0
    for inputs, outputs in pairwise(sizes):
        block = weights[at : at + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        layers.append(Affine(block[:-1], block[-1]))
        at += block.size
    return layers


def forward(layers: list[Affine], x: Floats) -> list[Floats]:
    """Every layer's activations, the input first. Rows run along the last axis, for speed."""
    activations = [x]
    for layer in layers:
        summed = layer.weights.T @ activations[-1] + layer.bias[:, None]
        activations.append(summed if layer is layers[-1] else np.tanh(summed, out=summed))
    return activations


def weight_jacobian(layers: list[Affine], activations: list[Floats], output: int) -> Floats:
    """One output's derivative by every weight, (weights, rows)."""
    rows = activations[0].shape[1]
    jacobian = np.empty((sum(layer.weights.size + layer.bias.size for layer in layers), rows))
    delta = np.zeros_like(activations[-1])
    delta[output] = 1
    end = len(jacobian)
    for layer, below in zip(layers[::-1], activations[-2::-1], strict=True):
        start = end - (len(below) + 1) * len(delta)
        block = jacobian[start:end].reshape(len(below) + 1, len(delta), rows)
        np.multiply(below[:, None], delta, out=block[:-1])
        block[-1] = delta
        if start > 0:
            delta = (layer.weights @ delta) * (1 - below**2)
        end = start
    return jacobian


@dataclass(frozen=True)
class _Point:
    weights: Floats
    activations: list[Floats]
    errors: Floats
    cost: float


class _Rows:
    def __init__(self, sizes: list[int], x: Floats, y: Floats, decay: float = 0.0) -> None:
        self._sizes, self._decay = sizes, decay
        self._x, self._y = np.ascontiguousarray(x.T), np.ascontiguousarray(y.T)

    def at(self, weights: Floats) -> _Point:
        activations = forward(layers_of(self._sizes, weights), self._x)
        errors = self._y - activations[-1]
        cost = np.vdot(errors, errors) + self._decay * weights @ weights
        return _Point(weights, activations, errors, float(cost))

    def move(self, point: _Point, step: Floats) -> _Point:
        return self.at(point.weights + step)

    def linearise(self, point: _Point) -> tuple[Floats, Floats]:
        layers, count = layers_of(self._sizes, point.weights), len(point.weights)
        curvature, slope = self._decay * np.eye(count), -self._decay * point.weights
        chunk = max(512, _JACOBIAN_CELLS // count)
        for first in range(0, self._x.shape[1], chunk):
            rows = slice(first, first + chunk)
            for output, errors in enumerate(point.errors):
                jacobian = weight_jacobian(layers, [a[:, rows] for a in point.activations], output)
                curvature += jacobian @ jacobian.T
                slope += jacobian @ errors[rows]
        return curvature, slope
