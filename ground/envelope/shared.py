"""One network for every failure and boundary point.

The edge is the least of several smooth limits, which rectifiers fit better than sigmoids do.
Each point is trained to a quantile on its safe side, so it is drawn in most where it is least sure.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from ground.arrays import Floats
from ground.envelope.boundary import INWARDS
from ground.envelope.sweep import Sweep
from ground.models.base import Affine, Scaling
from ground.progress import Progress

_BATCH, _RATE, _WARM_UP, _DECAY = 128, 6e-3, 0.03, 0.02
_QUANTILE, _EXISTENCE_WEIGHT, _TURN_WEIGHT = 0.7, 0.1, 6.0
_MOMENTUM, _MEMORY = 0.9, 0.99


def forward(layers: Sequence[Affine], x: Floats) -> list[Floats]:
    """Every layer's activations, the input first."""
    activations = [x]
    for layer in layers[:-1]:
        activations.append(np.maximum(layer(activations[-1]), 0))
    return [*activations, layers[-1](activations[-1])]


def fit_shared(
    data: Sweep, hidden: Sequence[int], epochs: int, seed: int, progress: Progress
) -> list[Affine]:
    """Layers from a case to its edge, and last to the log odds that it has one. By AdamW."""
    rng, edges = np.random.default_rng(seed), data.edges[~data.empty]
    x_scaling, y_scaling = Scaling.of(data.cases), Scaling.of(edges)
    x, y = x_scaling.apply(data.cases).astype("f4"), y_scaling.apply(data.edges).astype("f4")
    sizes = [x.shape[1], *hidden, y.shape[1] + 1]
    weights, slope, mean, square = np.zeros((4, sum((a + 1) * b for a, b in pairwise(sizes))), "f4")
    layers, slopes = _views(weights, sizes), _views(slope, sizes)
    for layer in layers:
        layer.weights[:] = rng.normal(0, len(layer.weights) ** -0.5, layer.weights.shape)
    batches = -(-len(x) // _BATCH)
    for epoch in range(epochs):
        progress("Training", epoch, epochs)
        for k, rows in enumerate(np.array_split(rng.permutation(len(x)), batches)):
            activations = forward(layers, x[rows])
            _backward(layers, activations, _loss_slope(activations[-1], y[rows]), slopes)
            mean += (1 - _MOMENTUM) * (slope - mean)
            square += (1 - _MEMORY) * (slope * slope - square)
            # Idle units' averages would sink into denormal numbers, which are slow.
            mean += 1e-20
            square += 1e-20
            done = (epoch * batches + k + 1) / (epochs * batches)
            rate = _RATE * min(done / _WARM_UP, 1 - done)
            weights -= rate * (mean / (np.sqrt(square) + 1e-7) + _DECAY * weights)
    outputs = Scaling(np.r_[y_scaling.mean, 0], np.r_[y_scaling.spread, 1])
    return [layers[0].taking(x_scaling), *layers[1:-1], layers[-1].giving(outputs)]


def _views(flat: Floats, sizes: list[int]) -> list[Affine]:
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)])
    blocks = [b.reshape(-1, n) for b, n in zip(np.split(flat, ends[:-1]), sizes[1:], strict=True)]
    return [Affine(block[:-1], block[-1]) for block in blocks]


def _loss_slope(outputs: Floats, wanted: Floats) -> Floats:
    """Of the pinball loss on the edges that exist, and the cross-entropy of their existing."""
    exists, slope = ~np.isnan(wanted[:, :1]), np.empty_like(outputs)
    safe = (outputs[:, :-1] - wanted) * INWARDS > 0
    slope[:, :-1] = (safe - _QUANTILE) * exists * (INWARDS / len(INWARDS))
    slope[:, :2] *= _TURN_WEIGHT
    slope[:, -1:] = _EXISTENCE_WEIGHT * (expit(outputs[:, -1:]) - exists)
    return slope / len(slope)


def _backward(
    layers: list[Affine], activations: list[Floats], delta: Floats, slopes: list[Affine]
) -> None:
    for layer, below, slope in zip(layers[::-1], activations[-2::-1], slopes[::-1], strict=True):
        slope.weights[:], slope.bias[:] = below.T @ delta, delta.sum(axis=0)
        delta = (delta @ layer.weights.T) * (below > 0)
