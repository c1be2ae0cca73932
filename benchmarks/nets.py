"""The networks that inference is timed on, as tables and as float32 ONNX graphs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from ground.arrays import Floats
from ground.models import Mlp
from ground.models.base import Scaling
from ground.models.mlp import first_weights, layers_of

SIZES = [(4, 6, 3, 1), (32, 64, 32, 8)]


@dataclass(frozen=True)
class Net:
    """A tanh network with random weights, and float32 rows of inputs within +/-1."""

    name: str
    model: Mlp
    x: Floats

    @classmethod
    def drawn(cls, sizes: Sequence[int], rows: int) -> "Net":
        rng = np.random.default_rng(sum(sizes))
        model = Mlp.of(layers_of([*sizes], first_weights([*sizes], rng)))
        model.x_scaling_, model.y_scaling_ = (
            Scaling(np.zeros(size), np.ones(size)) for size in (sizes[0], sizes[-1])
        )
        x = rng.uniform(-1, 1, (rows, sizes[0])).astype(np.float32)
        return cls("-".join(map(str, sizes)), model, x)

    @property
    def arrays(self) -> list[Floats]:
        """Each layer's weights and then its bias."""
        layers = self.model.layers_
        return [a.astype(np.float32) for layer in layers for a in (layer.weights, layer.bias)]

    def onnx(self) -> bytes:
        """Plainer and faster than the graph that a bundle holds, which works in float64."""
        constants = [numpy_helper.from_array(a, f"c{k}") for k, a in enumerate(self.arrays)]
        nodes, flowing = [], "x"
        for k in range(0, len(constants), 2):
            is_last = k + 2 == len(constants)
            summed = "y" if is_last else f"sum{k}"
            nodes.append(helper.make_node("Gemm", [flowing, f"c{k}", f"c{k + 1}"], [summed]))
            flowing = f"tanh{k}"
            nodes += [] if is_last else [helper.make_node("Tanh", [summed], [flowing])]
        x, y = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])]
            for name, size in [("x", self.x.shape[1]), ("y", len(self.arrays[-1]))]
        )
        graph = helper.make_graph(nodes, "net", x, y, constants)
        opset = helper.make_opsetid("", 17)
        return helper.make_model(graph, ir_version=8, opset_imports=[opset]).SerializeToString()

    def session(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        return onnxruntime.InferenceSession(self.onnx(), options)
