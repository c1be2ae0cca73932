"""What checks on a forecast share: its graph, the channels that the host supplies from it, and
with `distil`, the small fixed-point network that stands in for it."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, PrivateAttr

from ground.arrays import Floats
from ground.export import ops
from ground.export.manifest import ModelInfo
from ground.export.program import Input, Signal
from ground.forecast.supply import Answers, Supply
from ground.monitor.bench import Bench
from ground.monitor.check import CheckSpec
from ground.monitor.quantise import trusted_ranges
from ground.monitor.schema import BlockError, Seconds
from ground.words import quantity
from onboard.errors import closest
from onboard.forecast import MAX_DELAY_TICKS, MAX_WINDOW_VALUES, Kind, Pick

if TYPE_CHECKING:
    from ground.forecast.distil import Student
    from ground.forecast.graph import Graph

DELAY_S = 0.1
_RANGE_ROWS = 20_000


@dataclass
class _Loaded:
    """The graph, and what has been worked out from it that is the same on every fold."""

    graph: "Graph"
    answers: Answers = field(default_factory=Answers)
    student: "Student | None" = None
    notes: list[str] = field(default_factory=list)


class OnForecast(CheckSpec):
    channel: str
    graph: str
    inputs: list[str] = Field(default=[])
    targets: list[str] = Field(default=[])
    delay_s: Seconds = DELAY_S
    margin: Annotated[float, Field(ge=0)] = 0.5
    distil: bool = False
    _loaded: _Loaded = PrivateAttr()

    @abstractmethod
    def _wanted(self, bench: Bench) -> tuple[list[Kind], int]:
        """What it picks from each forecast, and from how many ticks ahead."""

    def located(self, folder: Path) -> Self:
        from ground.forecast.graph import Graph

        graph = Graph.read(folder / self.graph)
        task, shape = graph.task, graph.shape
        inputs = self.inputs or list(task.inputs if task else ())
        targets = self.targets or list(task.targets if task else ())
        if (len(inputs), len(targets)) != (shape.inputs, shape.targets):
            raise BlockError(
                f"{self.graph} has {shape.inputs} inputs and {shape.targets} targets. Name that"
                " many channels, in its order, in inputs and in targets"
            )
        if shape.history * shape.inputs > MAX_WINDOW_VALUES:
            raise BlockError(f"its window is over {MAX_WINDOW_VALUES:,} values. Shorten it")
        if self.channel not in targets:
            advice = closest(self.channel, targets)
            raise BlockError(f'{self.graph} doesn\'t forecast "{self.channel}". {advice}')
        check = self.model_copy(update={"inputs": inputs, "targets": targets})
        check._loaded = _Loaded(graph)
        return check

    def channels_used(self) -> list[str]:
        return [self.channel, *self.inputs]

    def settled(self, bench: Bench) -> Self:
        task = self._loaded.graph.task
        if task and not math.isclose(task.rate_hz, bench.rate_hz):
            raise BlockError(
                f"{self.graph} was trained at {task.rate_hz:g} Hz. Set rate_hz to that, or train"
                f" it again with --rate {bench.rate_hz:g}"
            )
        if features := [name for name in self.inputs if name not in bench.data.logged]:
            raise BlockError(f'"{features[0]}" is a feature. Give a graph only channels')
        check = self.model_copy()
        check._loaded = _Loaded(self._loaded.graph)
        rows = np.arange(bench.data.rows)
        answers = bench.read(check._supplied(bench), rows)
        if np.isnan(answers).all():
            raise BlockError(
                f"the logs never have {self._loaded.graph.shape.history} ticks in a row on which"
                " the graph's inputs are fresh. Give longer logs, or raise max_age_s"
            )
        if self.distil:
            check._distil(bench, answers[:, 0])
        return check

    def _delay(self, bench: Bench) -> int:
        delay = max(1, math.ceil(self.delay_s * bench.rate_hz - 1e-9))
        if delay > min(self._loaded.graph.shape.horizon, MAX_DELAY_TICKS):
            raise BlockError("a result would come after the graph's horizon. Lower delay_s")
        return delay

    def _supplied(self, bench: Bench) -> list[Signal]:
        """A new channel for each pick, with the watched one's resolution."""
        (kinds, ahead), loaded = self._wanted(bench), self._loaded
        like, picks, signals = bench.signal(self.channel), {}, []
        assert isinstance(like.source, Input)
        for kind in kinds:
            name = f"{self.channel} forecast {kind} {len(bench.program.inputs)}"
            offset = 0 if kind == "width" else like.source.offset
            source = Input(name, like.source.unit, like.source.exponent, offset, 0, 0)
            bench.program.inputs.append(source)
            picks[source] = Pick(kind, self.targets.index(self.channel), ahead)
            signals.append(Signal(source, 0, source.format))
        inputs, delay = [bench.signal(name) for name in self.inputs], self._delay(bench)
        supply = Supply(loaded.graph, inputs, delay, picks, loaded.answers)
        bench.supplies |= dict.fromkeys(picks, supply)
        return signals

    def _picked(self, bench: Bench) -> tuple[list[Signal], float]:
        """The picks as they arrive, from the worker or the student, and any fixed-point error."""
        if student := self._loaded.student:
            signal, error = student.build(bench, bench.signal(self.channel))
            signals = [ops.delay(bench.program, signal, self._delay(bench))]
        else:
            signals, error = self._supplied(bench), 0.0
        others = [bench.signal(name) for name in self.inputs if name != self.channel]
        if others:
            values = bench.read(others, bench.fit_rows(_RANGE_ROWS))
            ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
            if np.isnan(ends).any():
                raise BlockError("an input has samples in only one part of the logs. Add logs")
            ranges = trusted_ranges(others, ends, self.margin)
            signals[0] = ops.guard(bench.program, signals[0], ranges)
        return signals, error

    def _aligned(self, bench: Bench) -> tuple[list[Signal], float]:
        """The picks, on the tick that they are about."""
        signals, error = self._picked(bench)
        rest = self._wanted(bench)[1] - self._delay(bench)
        return [ops.delay(bench.program, signal, rest) for signal in signals], error

    def _distil(self, bench: Bench, arriving: Floats) -> None:
        from ground.forecast.distil import distil

        teacher, loaded = np.roll(arriving, -self._delay(bench)), self._loaded
        longest = loaded.graph.shape.history - 1
        loaded.student = distil(bench, self.inputs, self.channel, teacher, longest)
        fold, ahead = bench.data.folds()[-1], self._wanted(bench)[1]
        signals = [bench.signal(self.channel), self._aligned(bench)[0][0]]
        measured, student = bench.read(signals, np.arange(fold.start, fold.stop)).T
        errors = np.array([student, np.roll(teacher, ahead)[fold]]) - measured
        errors = errors[:, ~np.isnan(errors).any(axis=0)]
        if errors.size:
            unit = bench.data.channels[self.channel].unit
            ours, theirs = (quantity(np.sqrt(np.mean(row**2)), unit, 3) for row in errors)
            loaded.notes.append(
                f"Distilled, its RMS error on held-out time is {ours}; the graph's is {theirs}."
            )

    def _info(self, spread: float, error: float) -> ModelInfo:
        return ModelInfo(
            kind="distilled forecast" if self.distil else "ONNX forecast",
            inputs=self.inputs,
            rules=[],
            residual_spread=spread,
            fixed_point_error=error,
        )
