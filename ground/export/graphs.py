"""Fitted models as ONNX graphs: float32 (batch, inputs) to (batch, outputs), in their own units.

The arithmetic inside is float64, so that an input such as 12,000.003 loses nothing.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ground.models import Anfis, Linear, Mlp, Regressor
from ground.models.base import Affine
from ground.models.premises import MAX_SQUARED
from ground.models.signatures import SignatureAnfis

_OPSET, _IR_VERSION = 17, 8


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, kind: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node on named values or constants, and name its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def affine(self, x: str, layer: Affine) -> str:
        return self.node("Add", self.node("MatMul", x, layer.weights), layer.bias)


def to_onnx(model: Regressor, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> bytes:
    """The names, if given, are kept in the graph's metadata."""
    graph = _Graph()
    y = _body(graph, model, graph.node("Cast", "inputs", to=TensorProto.DOUBLE))
    graph.node("Cast", y, output="outputs", to=TensorProto.FLOAT)
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", len(scaling.mean)])]
        for name, scaling in [("inputs", model.x_scaling_), ("outputs", model.y_scaling_)]
    ]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, type(model).__name__, ends[0], ends[1], graph.constants),
        producer_name="faultwing",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(proto, {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs)})
    return proto.SerializeToString()


def _body(graph: _Graph, model: Regressor, x: str) -> str:
    match model:
        case Linear():
            return graph.affine(x, model.in_own_units())
        case Mlp():
            *hidden, last = model.in_own_units()
            for layer in hidden:
                x = graph.node("Tanh", graph.affine(x, layer))
            return graph.affine(x, last)
        case Anfis():
            return _anfis(graph, model, x)
        case SignatureAnfis():
            return graph.node("Concat", *(_anfis(graph, part, x) for part in model.parts_), axis=1)
    raise TypeError(f"{type(model).__name__} has no ONNX form")


def _anfis(graph: _Graph, model: Anfis, x: str) -> str:
    premises, consequents = model.in_own_units()
    chosen = graph.node("Gather", x, premises.inputs.astype(np.int64), axis=1)
    z = graph.node("Div", graph.node("Sub", chosen, premises.centres), premises.widths)
    squared = graph.node("Mul", z, z)
    if premises.slopes is None:
        costs = graph.node("Mul", squared, 0.5)
    else:
        power = graph.node("Pow", graph.node("Min", squared, MAX_SQUARED), premises.slopes)
        costs = graph.node("Log", graph.node("Add", power, 1.0))
    strengths = graph.node("Softmax", graph.node("MatMul", costs, -premises.incidence.T), axis=1)
    every_rule = Affine(
        np.hstack([rule.weights for rule in consequents]),
        np.hstack([rule.bias for rule in consequents]),
    )
    outputs = len(consequents[0].bias)
    spread = graph.node(
        "Gather", strengths, np.repeat(np.arange(len(consequents)), outputs), axis=1
    )
    weighted = graph.node("Mul", spread, graph.affine(x, every_rule))
    return graph.node("MatMul", weighted, np.tile(np.eye(outputs), (len(consequents), 1)))
