"""On the ground, the samples that the onboard host would supply to a table from its forecasts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from ground.arrays import Floats
from ground.export.program import Input, Program, Signal
from ground.export.table import Table, assemble, run_chunks
from ground.logs import Ticks
from onboard import Bundle
from onboard.bundle import damaged
from onboard.engine import Engine
from onboard.errors import InputError
from onboard.forecast import MAX_FORECASTS, Forecast, Pick, Source, Window
from onboard.hosting import Host, Request

if TYPE_CHECKING:
    from onboard.inference import Inference


# Weak, since training makes short-lived copies of a log, whose answers should go with them.
Answers = WeakKeyDictionary[Ticks, Floats]


class _InProcess:
    """Stands in for a worker, and is never late."""

    def __init__(self, bundle: Bundle, forecast: Forecast) -> None:
        from onboard.inference import Inference  # other bundles don't wait for onnxruntime

        name, self._picks = f"{bundle.path}: {forecast.graph}", forecast.picks
        self.graph = Inference(bundle.graphs[forecast.graph], name)
        try:
            self.ask(bytes(4 * forecast.history * len(forecast.sources)), 0)
        except (ValueError, IndexError):
            raise damaged(bundle.path, f"its manifest doesn't describe {forecast.graph}") from None

    def ask(self, window: bytes, wait_until: float) -> Request:
        answer = np.array(self.graph.answer(window, self._picks), np.float32)
        request = Request(window, wait_until, answer=answer.tobytes())
        request.done.set()
        return request

    def restart(self) -> None:
        raise AssertionError("it is never late")


def reference_hosts(bundle: Bundle, engine: Engine) -> list[Host]:
    """Hosts that give what the onboard ones must."""
    return [Host(f, _InProcess(bundle, f), engine, bundle.rate_hz) for f in bundle.forecasts]


def _answers(graph: "Inference", forecast: Forecast, engine: Engine, samples: Floats) -> Floats:
    """(ticks, picks), each row where it is due, and NaN where there is none."""
    window = Window(forecast.sources, forecast.history)
    answers = np.full((len(samples) + forecast.delay, len(forecast.picks)), np.nan, np.float32)
    for first, counts in run_chunks(engine, samples, [s.channel for s in forecast.sources]):
        for tick, row in enumerate(counts.tolist(), first):
            if past := window.push(row):
                answers[tick + forecast.delay] = graph.answer(past, forecast.picks)
    return answers[: len(samples)]


def with_forecasts(bundle: Bundle, ticks: Ticks) -> Ticks:
    """The sensors' samples, and after them a column for each channel that the host supplies."""
    if not bundle.forecasts:
        return ticks
    spare = len(bundle.channels) - len(bundle.sensors)
    samples = np.pad(ticks.samples, [(0, 0), (0, spare)], constant_values=np.nan)
    for forecast in bundle.forecasts:
        graph = _InProcess(bundle, forecast).graph
        samples[:, forecast.channels] = _answers(graph, forecast, Engine(bundle.table), samples)
    return replace(ticks, samples=samples)


@dataclass(frozen=True)
class Supply:
    """What one check takes from a graph, while a monitor is being trained.

    known: the answers for each stretch of ticks so far. They are the same on every fold.
    """

    graph: "Inference"
    inputs: Sequence[Signal]
    delay: int
    picks: dict[Input, Pick]
    known: Answers = field(default_factory=Answers)

    def samples(self, channel: Input, program: Program, ticks: Ticks) -> Floats:
        if ticks not in self.known:
            table = assemble(program, self.inputs)
            sensors = ticks.samples[:, [program.inputs.index(source) for source in table.inputs]]
            forecast = self.described("", table, ())
            self.known[ticks] = _answers(self.graph, forecast, Engine(table.content), sensors)
        return self.known[ticks][:, list(self.picks).index(channel)]

    def described(self, member: str, table: Table, channels: Sequence[int]) -> Forecast:
        sources = [Source(table.number(s), s.format.scale, s.format.offset) for s in self.inputs]
        history, picks = self.graph.shape.history, tuple(self.picks.values())
        return Forecast(member, history, self.delay, tuple(sources), picks, tuple(channels))


def packed(supplies: Iterable[Supply], table: Table) -> Iterator[tuple[Forecast, bytes]]:
    """A bundle's forecasts and their graphs. Checks that ask the same of a graph share a worker."""
    merged: dict[object, Supply] = {}
    for supply in supplies:
        key = supply.graph.content, tuple(supply.inputs), supply.delay
        picks = {channel: pick for channel, pick in supply.picks.items() if channel in table.inputs}
        if picks:
            merged.setdefault(key, replace(supply, picks={})).picks.update(picks)
    if len(merged) > MAX_FORECASTS:
        raise InputError(f"The spec runs {len(merged)} graphs. Use at most {MAX_FORECASTS}.")
    for k, supply in enumerate(merged.values()):
        channels = [table.first_signals[channel] for channel in supply.picks]
        yield supply.described(f"forecasts/{k + 1}.onnx", table, channels), supply.graph.content
