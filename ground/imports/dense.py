"""A dense network that was made elsewhere, and its lowering to core operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from ground.arrays import Floats
from ground.export import ops
from ground.export.lower import Lowering
from ground.export.network import network
from ground.export.program import Format, Program, Signal
from ground.export.signal_ops import UNIT
from ground.models.base import Affine

MAX_UNITS = 256
SQUASHES = {"Tanh": (np.tanh, 8, 14), "Sigmoid": (expit, 16, 15)}  # its reach, and step in bits
_RAMP_BITS = 29


@dataclass(frozen=True)
class Activation:
    """kind: an ONNX operator. leak: a rectifier's slope below zero."""

    kind: str
    leak: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        if self.kind in SQUASHES:
            return np.asarray(SQUASHES[self.kind][0](x))
        return np.where(x > 0, x, self.leak * x)


@dataclass(frozen=True)
class DenseNetwork:
    """Each layer but the last is followed by an activation."""

    layers: Sequence[Affine]
    activations: Sequence[Activation]

    def predict(self, x: Floats) -> Floats:
        for layer, activation in zip(self.layers, self.activations, strict=False):
            x = activation(layer(x))
        return self.layers[-1](x)

    def lowerings(self, x: Floats, reach: Floats) -> list[Lowering]:
        """As for a model of our own, cheapest first. x: typical rows."""
        if all(a.kind in ("Tanh", "Relu") for a in self.activations):
            return [partial(self._narrow, reach), partial(self._wide, x)]
        return [partial(self._wide, x)]

    def _narrow(
        self, reach: Floats, program: Program, inputs: Sequence[Signal], out: Sequence[Format]
    ) -> list[Signal]:
        """By interval arithmetic, no input within reach takes a rectifier past its ceiling."""
        middle, half = np.array([signal.format.offset for signal in inputs]), reach
        ceilings: list[float | None] = []
        for layer, activation in zip(self.layers, self.activations, strict=False):
            middle, half = layer(middle), half @ np.abs(layer.weights)
            low, high = activation(middle - half), activation(middle + half)
            middle, half = (high + low) / 2, (high - low) / 2
            ceilings.append(None if activation.kind == "Tanh" else float(high.max()))
        return network(program, inputs, reach, self.layers, ceilings, out)

    def _wide(
        self, x: Floats, program: Program, inputs: Sequence[Signal], out: Sequence[Format]
    ) -> list[Signal]:
        """The rectified layers take their scales from x."""
        for layer, activation in zip(self.layers, self.activations, strict=False):
            if activation.kind in SQUASHES:
                _, reach, bits = SQUASHES[activation.kind]
                format, span = UNIT, float(reach)
            else:
                format, bits = Format.spanning(0, np.abs(layer(x)).max()), _RAMP_BITS
                span = format.scale * 2**bits
            sums = ops.affine(
                program, inputs, layer.weights, layer.bias, [format] * len(layer.bias)
            )
            inputs = ops.curve(program, sums, activation, (-span, span), bits, format)
            x = activation(layer(x))
        return ops.affine(program, inputs, self.layers[-1].weights, self.layers[-1].bias, out)
