"""Where blocks are built: a program under construction, and the data to run it on."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ground.arrays import Floats, Ints, robust_spread, thin
from ground.export import ops
from ground.export.manifest import ModelInfo
from ground.export.program import Input, Program, Signal
from ground.export.table import assemble, run_chunks
from ground.logs import Ticks
from ground.models import Regressor
from ground.monitor.healthy import HealthyData
from ground.monitor.schema import BlockError
from ground.words import quantity
from onboard.engine import Engine

if TYPE_CHECKING:
    from ground.forecast.supply import Supply
    from ground.monitor.check import CheckSpec, Draft

_DECLARED_HEADROOM = 512
_SPREAD_ROWS = 20_000


@dataclass(frozen=True, order=True)
class Term:
    """A model input: a channel `lag` ticks ago, or its running mean with that time constant."""

    channel: str
    mean: int = 0
    lag: int = 0

    def describe(self, rate_hz: float) -> str:
        past = f"{self.channel}(t-{quantity(self.lag / rate_hz)})" if self.lag else self.channel
        return f"mean({past}, {quantity(self.mean / rate_hz, 's')})" if self.mean else past


@dataclass(frozen=True)
class Learned:
    """The model behind a feature."""

    model: Regressor
    info: ModelInfo


class Bench:
    """Blocks read their inputs from here, so they are fitted to what the core really outputs.

    held_out: rows that nothing may be fitted to.
    declared: for a channel, values that its fixed-point range must take in.
    checks: those whose open choices have been made.
    """

    def __init__(
        self,
        data: HealthyData,
        held_out: slice = slice(0, 0),
        declared: Mapping[str, Sequence[float]] | None = None,
        seed: int = 0,
        checks: Mapping[str, "CheckSpec"] | None = None,
    ) -> None:
        self.data, self.held_out, self.seed = data, held_out, seed
        self.rate_hz = data.rate_hz
        self.program = Program()
        self.learned: dict[Signal, Learned] = {}
        self.supplies: dict[Input, Supply] = {}
        self.notes: dict[Signal, str] = {}  # on features, for the checks that use them
        self.shared: dict[Hashable, dict[int, list[Signal]]] = {}  # a model's forms, as lowered
        self._checks = checks or {}
        self._drafts: dict[str, Draft] = {}
        self._terms: dict[Term, Signal] = {}
        for name, channel in data.logged.items():
            reaches = [abs(value - channel.centre) for value in (declared or {}).get(name, ())]
            swing = max(channel.swing, max(reaches, default=0) / _DECLARED_HEADROOM)
            ages = channel.due_age_ticks, channel.max_age_ticks
            self._terms[Term(name)] = self.program.add_channel(
                name, channel.unit, channel.centre, swing, ages
            )

    def signal(self, name: str) -> Signal:
        """A channel, or a feature, which is built when first asked for."""
        feature = self.data.channels[name].feature
        if feature is not None and Term(name) not in self._terms:
            try:
                self._terms[Term(name)] = feature.build(self)
            except (BlockError, ops.RangeError) as error:
                raise BlockError(f"features.{name}: {error}") from None
        return self._terms[Term(name)]

    def draft(self, name: str) -> "Draft":
        """Each check is fitted once, however many features read its model."""
        if name not in self._checks:
            raise BlockError(f"checks.{name} must come before the checks that use it. Move it up")
        if name not in self._drafts:
            self._drafts[name] = self._checks[name].draft(self)
        return self._drafts[name]

    def labelled(self) -> "Bench":
        """The same program, to be read over the logs that have labelled faults."""
        bench = copy(self)
        bench.data = replace(self.data, stretches=self.data.labelled)
        return bench

    def term(self, term: Term) -> Signal:
        """Each term is computed once, however many checks use it."""
        if term not in self._terms:
            signal = ops.delay(self.program, self.signal(term.channel), term.lag)
            if term.mean:
                signal = ops.lowpass(self.program, signal, term.mean, warm_up=term.mean)
            self._terms[term] = signal
        return self._terms[term]

    def ticks(self, seconds: float | None, default: int = 0) -> int:
        return default if seconds is None else min(round(seconds * self.rate_hz), 1 << 30)

    def fit_rows(self, most: int) -> Ints:
        return thin(np.delete(np.arange(self.data.rows), self.held_out), most)

    def held_out_rows(self) -> Ints:
        return np.arange(self.held_out.start, self.held_out.stop)

    def spread(self, signal: Signal) -> float:
        """The usual size of a signal that rests at zero, over the fit rows."""
        return robust_spread(self.read([signal], self.fit_rows(_SPREAD_ROWS)))

    def read(self, signals: Sequence[Signal], rows: Ints) -> Floats:
        """Run the core, and give (rows, signals) in physical units, with NaN for no value.

        `rows` must rise.
        """
        table = assemble(self.program, signals)
        engine, taps = Engine(table.content), [table.number(signal) for signal in signals]
        counts = np.empty((len(rows), len(signals)), np.int32)
        for stretch in self.data.stretches:
            start, stop = np.searchsorted(rows, [stretch.rows.start, stretch.rows.stop])
            if start == stop:
                continue
            local = rows[start:stop] - stretch.first_row
            columns = [self._samples(channel, stretch.ticks) for channel in table.inputs]
            samples = np.column_stack([column[: local[-1] + 1] for column in columns])
            for first, chunk in run_chunks(engine, samples, taps):
                low, high = np.searchsorted(local, [first, first + len(chunk)])
                counts[start + low : start + high] = chunk[local[low:high] - first]
        return np.column_stack([s.format.values(counts[:, k]) for k, s in enumerate(signals)])

    def _samples(self, channel: Input, ticks: Ticks) -> Floats:
        if channel in self.supplies:
            return self.supplies[channel].samples(channel, self.program, ticks)
        return ticks.samples[:, self.program.inputs.index(channel)]
