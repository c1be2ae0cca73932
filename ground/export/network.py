"""Lowers a dense network to the core's one 16-bit operation."""

from collections.abc import Sequence

import numpy as np

from ground.arrays import Floats
from ground.export.ops import Q20, bias_counts, shift_for
from ground.export.program import Format, Program, Signal
from ground.models.base import Affine
from onboard._core import lib

NARROW = 32_767
_WEIGHT_TOTAL = (2**31 - 1) // NARROW
_LINEAR, _RECTIFIER, _TANH = range(3)


def network(
    program: Program,
    inputs: Sequence[Signal],
    reach: Floats,
    layers: Sequence[Affine],
    ceilings: Sequence[float | None],
    out: Sequence[Format],
) -> list[Signal]:
    """reach: each input saturates this far from its format's offset.

    ceilings: for each hidden layer, where its rectifier saturates; or None for tanh.
    """
    reach_counts = np.maximum(reach / [signal.format.scale for signal in inputs], 1)
    shifts = np.maximum(np.ceil(np.log2(reach_counts / NARROW)), 0).tolist()
    below = [
        Format(signal.format.scale * 2**shift, signal.format.offset)
        for signal, shift in zip(inputs, shifts, strict=True)
    ]
    parts = []
    for layer, ceiling in zip(layers[:-1], ceilings, strict=True):
        result = Format((ceiling or 1) / NARROW)
        activation, sums = (_TANH, Format(1 / Q20)) if ceiling is None else (_RECTIFIER, result)
        parts.append(_layer(layer, below, activation, [sums] * len(layer.bias)))
        below = [result] * len(layer.bias)
    parts.append(_layer(layers[-1], below, _LINEAR, out))
    params, weights = (np.hstack(column) for column in zip(*parts, strict=True))
    words = sum(len(layer.weights) for layer in layers)
    op = program.add(lib.FW_OP_NETWORK, inputs, len(out), [*shifts, *params], weights, words)
    return [op.output(j, format) for j, format in enumerate(out)]


def _layer(
    layer: Affine, below: Sequence[Format], activation: int, sums: Sequence[Format]
) -> tuple[Floats, Floats]:
    """Its parameters and its weights. Each unit's weights are as large as its sum allows."""
    gains = layer.weights.T * [f.scale for f in below] / [[f.scale] for f in sums]
    room = _WEIGHT_TOTAL - len(below) / 2  # rounding can add half a count to each weight
    steps = np.maximum(np.abs(gains).sum(axis=1) / room, np.abs(gains).max(axis=1) / NARROW)
    shift = shift_for(float(steps.max()))
    multipliers = np.maximum(np.ceil(steps * 2.0**shift), 1)
    biases = [bias_counts(below, layer.weights[:, j], layer.bias[j], f) for j, f in enumerate(sums)]
    units = np.column_stack([multipliers, biases]).ravel()
    weights = np.rint(gains * 2.0**shift / multipliers[:, None])
    return np.hstack([len(sums), activation, shift, units]), weights.ravel()
