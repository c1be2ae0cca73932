"""Reads a dense network from an ONNX graph."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ground.arrays import Floats
from ground.imports.dense import MAX_UNITS, SQUASHES, Activation, DenseNetwork
from ground.models.base import Affine

_RESHAPING = {"Cast", "Flatten", "Identity", "Reshape", "Squeeze"}
# Exporters leave these on constants: for weights that repeat, and for whitening.
_FOLDED: dict[str, Callable[[Floats], Floats]] = {"Identity": np.asarray, "Sqrt": np.sqrt}


def read_dense(path: Path, inputs: int) -> DenseNetwork:
    """Raises ValueError unless the graph is one chain of layers with this many inputs."""
    try:
        graph = onnx.load_model_from_string(path.read_bytes()).graph
    except DecodeError:
        raise ValueError("not an ONNX file. Export the model again") from None
    constants = {tensor.name: _array(tensor, path) for tensor in graph.initializer}
    flowing = [value.name for value in graph.input if value.name not in constants]
    if len(flowing) != 1 or not graph.output:
        raise ValueError("the graph needs one input, (batch, inputs), and an output")
    layers, activations, current = [_identity(inputs)], [], flowing[0]
    for node in graph.node:
        settings = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "Constant" and "value" in settings:
            constants[node.output[0]] = _array(settings["value"], path)
            continue
        if node.op_type in _FOLDED and node.input[0] in constants:
            constants[node.output[0]] = _FOLDED[node.op_type](constants[node.input[0]])
            continue
        if [name for name in node.input if name and name not in constants] != [current]:
            raise ValueError(f"its {node.op_type} is on a branch. Give one chain of dense layers")
        width = len(layers[-1].bias)
        if node.op_type in ("Relu", "LeakyRelu", *SQUASHES):
            leak = settings.get("alpha", 0.01) if node.op_type == "LeakyRelu" else 0.0
            activations.append(Activation(node.op_type, leak))
            layers.append(_identity(width))
        elif node.op_type not in _RESHAPING:
            step = _as_affine(node, settings, constants, width)
            layers[-1] = Affine(layers[-1].weights @ step.weights, step(layers[-1].bias))
        if (current := node.output[0]) == graph.output[0].name:
            return DenseNetwork(layers, activations)
    raise ValueError("no chain of nodes leads to the graph's output. Export the model again")


def _array(tensor: onnx.TensorProto, path: Path) -> Floats:
    """By default torch keeps the weights in a second file, beside the graph's."""
    if math.prod(tensor.dims) > MAX_UNITS**2:
        raise ValueError(f"its {tensor.name} is too large. Use up to {MAX_UNITS} units a layer")
    try:
        return onnx.numpy_helper.to_array(tensor, str(path.absolute().parent)).astype(np.float64)
    except onnx.checker.ValidationError:
        name = onnx.external_data_helper.ExternalDataInfo(tensor).location
        raise ValueError(f"its weights are in {name}. Put that file beside it") from None


def _identity(width: int) -> Affine:
    return Affine(np.eye(width), np.zeros(width))


def _as_affine(
    node: onnx.NodeProto, settings: dict[str, Any], constants: dict[str, Floats], width: int
) -> Affine:
    """The node's weights and bias, found by running it on zero and on each unit vector."""
    linear: dict[str, Callable[..., Floats]] = {
        "Add": np.add,
        "Sub": np.subtract,
        "Mul": np.multiply,
        "Div": np.divide,
        "MatMul": np.matmul,
        "Gemm": lambda x, weights, bias=0: (
            settings.get("alpha", 1) * x @ (weights.T if settings.get("transB") else weights)
            + settings.get("beta", 1) * bias
        ),
        "BatchNormalization": lambda x, gain, bias, mean, variance: (
            (x - mean) * gain / np.sqrt(variance + settings.get("epsilon", 1e-5)) + bias
        ),
        "Scaler": lambda x: (x - settings["offset"]) * settings["scale"],
        "LinearRegressor": lambda x: (
            x @ np.reshape(settings["coefficients"], (settings.get("targets", 1), -1)).T
            + settings.get("intercepts", 0)
        ),
    }
    is_reversed = node.input[0] in constants and node.op_type not in ("Add", "Sub", "Mul")
    if node.op_type not in linear or is_reversed or settings.get("transA"):
        raise ValueError(
            f"the core has no form of its {node.op_type}. Use dense layers with Relu, LeakyRelu,"
            " Tanh or Sigmoid"
        )
    probe = np.vstack([np.zeros(width), np.eye(width)])
    try:
        with np.errstate(all="ignore"):
            result = linear[node.op_type](*(constants.get(n, probe) for n in node.input if n))
    except ValueError:
        raise ValueError(
            f"its {node.op_type} doesn't take {width} values. List one input for each of its own"
        ) from None
    if result.ndim != 2 or result.shape[1] > MAX_UNITS or not np.isfinite(result).all():
        raise ValueError(f"its {node.op_type} must have finite weights and up to {MAX_UNITS} units")
    return Affine(result[1:] - result[0], result[0])
