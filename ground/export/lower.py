"""Lowers fitted models to core operations."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ground.arrays import Floats
from ground.export import ops
from ground.export.network import network
from ground.export.program import Format, Program, Signal
from ground.models import Anfis, Linear, Mlp, Regressor
from onboard._core import lib

Lowering = Callable[[Program, Sequence[Signal], Sequence[Format]], list[Signal]]

_Q20 = Format(1 / ops.Q20)
_TANH_SPAN, _TANH_BITS = (-8.0, 8.0), 11


def lowerings(model: Regressor, reach: Floats) -> list[Lowering]:
    """Ways to lower a model, cheapest first. Each takes the inputs and the outputs' formats.

    reach: how far each input can lie from its format's offset and still be trusted.
    """
    match model:
        case Linear():
            return [partial(_linear, model)]
        case Mlp():
            return [partial(_narrow_mlp, model, reach), partial(_wide_mlp, model)]
        case Anfis():
            return [partial(_anfis, model)]
    raise TypeError(f"{type(model).__name__} has no fixed-point form")


def _linear(
    model: Linear, program: Program, inputs: Sequence[Signal], out: Sequence[Format]
) -> list[Signal]:
    layer = model.in_own_units()
    return ops.affine(program, inputs, layer.weights, layer.bias, out)


def _narrow_mlp(
    model: Mlp, reach: Floats, program: Program, inputs: Sequence[Signal], out: Sequence[Format]
) -> list[Signal]:
    layers = model.in_own_units()
    return network(program, inputs, reach, layers, [None] * (len(layers) - 1), out)


def _wide_mlp(
    model: Mlp, program: Program, inputs: Sequence[Signal], out: Sequence[Format]
) -> list[Signal]:
    *hidden, last = model.in_own_units()
    for layer in hidden:
        sums = ops.affine(program, inputs, layer.weights, layer.bias, [_Q20] * len(layer.bias))
        inputs = ops.curve(program, sums, np.tanh, _TANH_SPAN, _TANH_BITS, Format(1 / ops.Q30))
    return ops.affine(program, inputs, last.weights, last.bias, out)


def _anfis(
    model: Anfis, program: Program, inputs: Sequence[Signal], out: Sequence[Format]
) -> list[Signal]:
    """The operation has one more output after those returned: the strongest rule's number."""
    premises, consequents = model.in_own_units()
    # The core's Gaussian is 2^-z^2, where the model's is exp(-z^2 / 2).
    stretch = math.sqrt(math.log2(math.e) / 2) if premises.slopes is None else 1.0
    sets = []
    for k, index in enumerate(premises.inputs):
        format = inputs[index].format
        gain = ops.multiplier(stretch * format.scale / premises.widths[k] * ops.Q20)
        power = 0 if premises.slopes is None else _Q20.counts(2 * premises.slopes[k])
        sets.append([format.counts(premises.centres[k]), *gain, power])
    graded = program.add(
        lib.FW_OP_MEMBERSHIP, [inputs[k] for k in premises.inputs], len(sets), sets
    )
    costs = [graded.output(k, _Q20) for k in range(len(sets))]
    params = [len(inputs), premises.rules.shape[1]]
    for j, format in enumerate(out):
        for rule in consequents:
            params += ops.row(inputs, rule.weights[:, j], rule.bias[j], format)
    rules = program.add(
        lib.FW_OP_RULES,
        [*inputs, *costs],
        len(out) + 1,
        params,
        premises.rules + len(inputs),
        state_words=len(consequents),
    )
    return [rules.output(j, format) for j, format in enumerate(out)]
