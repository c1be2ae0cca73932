"""Finds the smallest network that fits about as well as the largest allowed."""

from collections.abc import Iterator

import numpy as np

from ground.arrays import Floats
from ground.models.base import Affine, solve_damped
from ground.models.mlp import Mlp

_AS_GOOD, _HELD_OUT = 1.1, 0.2  # the first is a ratio of mean squared errors

Layers = list[Affine]


class PrunedMlp(Mlp):
    """`hidden` is the largest architecture. Each depth up to it is trained, and then pruned one
    unit at a time. The fewest weights that are as good as the best, on held-out rows, win."""

    def _fit(self, x: Floats, y: Floats) -> None:
        order = np.random.default_rng(self.random_state).permutation(len(x))
        held, kept = np.split(order, [max(1, int(_HELD_OUT * len(x)))])
        tried: list[Layers] = []
        for depth in range(1, len(self.hidden) + 1):
            network = Mlp(**self.get_params() | {"hidden": self.hidden[:depth]})
            tried += _ever_smaller(network.fit(x[kept], y[kept]).in_own_units(), x[kept], y[kept])
        errors = [_error(layers, x[held], y[held]) for layers in tried]
        good = [
            n for n, error in zip(tried, errors, strict=True) if error <= _AS_GOOD * min(errors)
        ]
        self.layers_ = min(good, key=lambda layers: sum(layer.weights.size for layer in layers))


def _ever_smaller(layers: Layers, x: Floats, y: Floats) -> Iterator[Layers]:
    yield layers
    while smaller := list(_less_one_unit(layers, x)):
        layers = min(smaller, key=lambda candidate: _error(candidate, x, y))
        yield layers


def _less_one_unit(layers: Layers, x: Floats) -> Iterator[Layers]:
    """The next layer is refitted to get its old sums from the units that are left."""
    for depth, layer in enumerate(layers[:-1]):
        x = np.tanh(layer(x))
        for unit in range(x.shape[1] if x.shape[1] > 1 else 0):
            rest = np.column_stack([np.delete(x, unit, axis=1), np.ones(len(x))])
            fit = solve_damped(rest.T @ rest, rest.T @ layers[depth + 1](x), 1e-6 * len(x))
            thinner = Affine(np.delete(layer.weights, unit, axis=1), np.delete(layer.bias, unit))
            yield [*layers[:depth], thinner, Affine(fit[:-1], fit[-1]), *layers[depth + 2 :]]


def _error(layers: Layers, x: Floats, y: Floats) -> float:
    for layer in layers[:-1]:
        x = np.tanh(layer(x))
    return float(np.mean((layers[-1](x) - y) ** 2))
