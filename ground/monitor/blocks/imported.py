"""The output of a model that was made elsewhere: a dense ONNX graph, or a Sugeno .fis file."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from ground.arrays import Floats, is_whole
from ground.export import ops
from ground.export.lower import Lowering, lowerings
from ground.export.program import Format, Signal
from ground.imports.dense import MAX_UNITS, DenseNetwork
from ground.imports.fis import read_fis
from ground.models import Anfis
from ground.monitor.bench import Bench
from ground.monitor.check import CheckSpec
from ground.monitor.feature import FeatureSpec
from ground.monitor.healthy import Channel
from ground.monitor.quantise import reach_of, trusted_ranges
from ground.monitor.schema import BlockError, Positive
from ground.words import quantity

MAX_FILE_BYTES = 4 << 20
_ROWS, _RANGE_TOLERANCE = 5000, 1e-3


class ImportedFeature(FeatureSpec):
    file: str
    inputs: Annotated[list[str], Field(min_length=1, max_length=MAX_UNITS)]
    output: Annotated[int, Field(ge=1)] = 1
    unit: str = ""
    margin: Annotated[float, Field(ge=0)] = 0.25
    tolerance: Positive | None = None

    def bound(self, checks: Mapping[str, CheckSpec], folder: Path) -> "ImportedFeature":
        return self.model_copy(update={"file": str(folder / self.file)})

    def channels_used(self) -> list[str]:
        return self.inputs

    @cached_property
    def _model(self) -> DenseNetwork | Anfis:
        from ground.imports.onnx_dense import read_dense  # other specs don't wait for onnx

        path = Path(self.file)
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise ValueError(f"over {MAX_FILE_BYTES >> 20} MiB. Use a smaller model")
            read = read_fis if path.suffix.lower() == ".fis" else read_dense
            return read(path, len(self.inputs))
        except OSError as error:
            raise BlockError(f"{path}: {error.strerror}. Give a path from the spec") from None
        except ValueError as error:
            raise BlockError(f"{path}: {error}") from None

    def describe(self, name: str, known: Mapping[str, Channel], rate_hz: float) -> Channel:
        sources = [known[source] for source in self.inputs]
        anywhere = np.random.default_rng(0).uniform(-1, 1, (_ROWS, len(sources)))
        y = self._model.predict(anywhere * [c.swing for c in sources] + [c.centre for c in sources])
        if self.output > y.shape[1]:
            raise BlockError(f"output is {self.output}, and {self.file} has {y.shape[1]}")
        centre, swing = _span(y[:, self.output - 1])
        slowest = max(sources, key=lambda channel: channel.memory_ticks)
        return replace(
            slowest, name=name, unit=self.unit, feature=self, centre=centre, swing=swing, step=0
        )

    def build(self, bench: Bench) -> Signal:
        inputs, rows = [bench.signal(name) for name in self.inputs], bench.fit_rows(_ROWS)
        x = bench.read(inputs, rows)
        defined = is_whole(x)
        if not defined.any():
            raise BlockError("no healthy tick has all its inputs at once. Give longer logs")
        y = self._model.predict(x[defined])
        ranges, wanted = trusted_ranges(inputs, x[defined], self.margin), y[:, self.output - 1]
        formats = [Format.spanning(*_span(column)) for column in y.T]
        allowed = self.tolerance or _RANGE_TOLERANCE * (np.ptp(wanted) or 1)
        shared = bench.shared.setdefault((self.file, self.margin, *self.inputs), {})
        for k, lowering in enumerate(self._lowerings(x[defined], reach_of(ranges))):
            if k not in shared:
                # A mark on one input reaches every output, so one guard serves them all.
                guarded = [ops.guard(bench.program, inputs[0], ranges), *inputs[1:]]
                shared[k] = lowering(bench.program, guarded, formats)
            signal = shared[k][self.output - 1]
            error = float(np.abs(bench.read([signal], rows[defined])[:, 0] - wanted).max())
            off = quantity(error, self.unit, 2)
            if error <= allowed:
                bench.notes[signal] = f"{Path(self.file).name}: fixed-point error at most {off}."
                return signal
        raise BlockError(f"in fixed point it is off by {off}. Raise tolerance to accept that")

    def _lowerings(self, x: Floats, reach: Floats) -> list[Lowering]:
        if isinstance(self._model, DenseNetwork):
            return self._model.lowerings(x, reach)
        return lowerings(self._model, reach)


def _span(values: Floats) -> tuple[float, float]:
    return float(values.min() + values.max()) / 2, float(np.ptp(values)) / 2
