"""Runs a forecast's ONNX graph on the ground, without torch."""

from pathlib import Path

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from ground.arrays import Floats, Ints
from ground.forecast.windows import Flight, Task, chunks, cut, whole_windows
from onboard.errors import InputError
from onboard.inference import MAX_GRAPH_BYTES, Inference

TASK_KEY = "faultwing.task"
_ENDS = ("", " low", " high")
_HEADER = b"time,ahead_s,"


class Graph(Inference):
    @classmethod
    def read(cls, path: Path) -> "Graph":
        if path.stat().st_size > MAX_GRAPH_BYTES:
            raise InputError(f"{path}: over {MAX_GRAPH_BYTES >> 20} MiB. Give a smaller graph.")
        return cls(path.read_bytes(), str(path))

    @property
    def task(self) -> Task | None:
        """The channels and rate that it was trained on, if it says and they fit its shape."""
        try:
            task = TypeAdapter(Task).validate_json(self.metadata.get(TASK_KEY, ""))
        except ValidationError:
            return None
        shape = task.history, len(task.inputs), task.horizon, len(task.targets)
        return task if shape == self.shape and 0 < task.rate_hz < np.inf else None

    def run_rows(self, samples: Floats, rows: Ints) -> Floats:
        """(outputs, rows, horizon, targets), for windows of (ticks, inputs) that end on rows."""
        history, inputs = self.shape.history, self.shape.inputs
        parts = chunks(rows, history * inputs)
        return np.hstack([self.run(cut(samples, part, history)) for part in parts])


def predict(graph: Graph, task: Task, flight: Flight) -> pl.DataFrame:
    """A row for each tick that ends a whole window, and each step ahead of it."""
    samples = flight.ticks.samples
    rows = whole_windows(samples, task.history, 0)
    if len(rows) == 0:
        raise InputError(
            f"{flight.name}: no stretch of {task.history} ticks at {task.rate_hz:g} Hz has every"
            " input. Give a longer log."
        )
    columns = {
        "time": np.repeat(flight.ticks.time(rows), task.horizon),
        "ahead_s": np.tile(np.arange(1, task.horizon + 1) / task.rate_hz, len(rows)),
    }
    outputs = graph.run_rows(samples, rows)
    for k, target in enumerate(task.targets):
        for end, values in zip(_ENDS, outputs, strict=False):
            columns[target + end] = values[:, :, k].ravel()
    return pl.DataFrame(columns)


def holds_forecasts(path: Path) -> bool:
    """Whether this is a CSV file of what `predict` gives, and so not a log."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER
