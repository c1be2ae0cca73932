"""Forecasts written by hand, as a user's own graph would come."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

HISTORY, HORIZON = 4, 5


def linear_graph(weights, batch="batch", half_width=None):
    """weights: (history, inputs, horizon, targets)."""
    history, inputs, horizon, targets = weights.shape
    constants = {
        "weights": weights.reshape(history * inputs, -1).astype(np.float32),
        "shape": np.array([-1, horizon, targets]),
    }
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["sums"]),
        helper.make_node("Reshape", ["sums", "shape"], ["y"]),
    ]
    outputs = ["y"]
    if half_width:
        constants["half"] = np.float32(half_width)
        nodes.append(helper.make_node("Sub", ["y", "half"], ["low"]))
        nodes.append(helper.make_node("Add", ["y", "half"], ["high"]))
        outputs += ["low", "high"]
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, history, inputs])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def straight_line(**options):
    """Reads (a, y), and carries y on at its latest slope."""
    weights, ahead = np.zeros((HISTORY, 2, HORIZON, 1)), np.arange(1, HORIZON + 1)
    weights[-1, 1, :, 0], weights[-2, 1, :, 0] = 1 + ahead, -ahead
    return linear_graph(weights, **options)
