"""A forecast's ONNX graph in onnxruntime. Onboard, only the worker process imports this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from onboard.errors import InputError
from onboard.forecast import Pick

MAX_GRAPH_BYTES = 64 << 20
_FLOAT32, _QUIET = "tensor(float)", 4


class Shape(NamedTuple):
    history: int
    inputs: int
    horizon: int
    targets: int


class Inference:
    """One float32 input (batch, history, inputs), and a first output (batch, horizon, targets).

    Outputs named `low` and `high`, of that same shape, are the forecast's interval.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.content = content
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _QUIET
        try:
            # Its fallback would try the same provider again, and say so on standard output.
            self._session = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"], enable_fallback=False
            )
            self._describe()
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(
                f"{name}: not a usable forecast: {str(error).rstrip('.'):.200}. Give an ONNX graph"
                " from float32 (batch, history, inputs) to (batch, horizon, targets)."
            ) from None
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, past: Any) -> Any:
        """(1 or 3, batch, horizon, targets): the forecast, and then low and high if it has them."""
        if len(past) > 1 and not self._takes_batches:
            return np.hstack([self.run(window[None]) for window in past])
        return np.array(self._session.run(self._outputs, {self._input: past}), np.float32)

    def answer(self, window: bytes, picks: Sequence[Pick]) -> list[float]:
        """One window at a time, since the size of a batch can change a result's last bit."""
        past = np.frombuffer(window, np.float32).reshape(1, self.shape.history, self.shape.inputs)
        outputs = self.run(past)[:, 0]
        return [pick.of(outputs) for pick in picks]

    def _describe(self) -> None:
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1 or inputs[0].type != _FLOAT32 or len(inputs[0].shape) != 3:
            raise ValueError("its inputs are of another kind")
        self._input, (batch, history, channels) = inputs[0].name, inputs[0].shape
        if not isinstance(history, int) or not isinstance(channels, int):
            raise ValueError("its history or its number of inputs is not fixed")
        self._takes_batches = not isinstance(batch, int)
        self.has_interval = {"low", "high"} <= {output.name for output in outputs[1:]}
        self._outputs = [outputs[0].name, *["low", "high"] * self.has_interval]
        trial = self.run(np.zeros((1, history, channels), np.float32))
        if trial.ndim != 4 or trial.shape[1] != 1 or trial.size == 0:
            raise ValueError(f"its output has the shape {trial.shape[1:]}")
        self.shape = Shape(history, channels, *trial.shape[2:])
