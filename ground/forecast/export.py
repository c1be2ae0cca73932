"""A forecaster as one ONNX graph, which is held against torch before it is given out."""

import json
import logging
import warnings
from copy import deepcopy
from dataclasses import asdict

import numpy as np
import onnx
import torch

from ground.arrays import thin
from ground.forecast.forecaster import Forecaster
from ground.forecast.graph import TASK_KEY, Graph
from ground.forecast.windows import Windows

_CHECKED_WINDOWS = 256
_TOLERANCE = 1e-3


def export(forecaster: Forecaster, windows: Windows) -> tuple[bytes, float]:
    """The graph, and its largest difference from torch on some windows, in usual changes."""
    model = deepcopy(forecaster).cpu().eval()
    past = windows.past(thin(windows.rows, _CHECKED_WINDOWS))
    proto = _trace(model, torch.as_tensor(past[[0, -1]]))
    onnx.helper.set_model_props(proto, {TASK_KEY: json.dumps(asdict(windows.task))})
    content, expected = proto.SerializeToString(), model.predict(past)
    differences = np.abs(Graph(content, "the exported graph").run(past) - expected)
    rounding = 4 * np.spacing(np.abs(expected))
    change = model.scaling.change.numpy()
    assert (differences <= _TOLERANCE * change + rounding).all(), "the graph differs from torch"
    return content, float((differences / change).max())


def _trace(model: Forecaster, example: torch.Tensor) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        proto = torch.onnx.export(
            model,
            (example,),
            input_names=["past"],
            output_names=["forecast", "low", "high"],
            dynamic_shapes=[{0: "batch"}],
            verbose=False,
        ).model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that trained it.
    graph = proto.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]:
        del part.metadata_props[:]
    return proto
