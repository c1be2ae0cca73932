"""Checks that hold only in an operating mode, and the healthy samples that they learn from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from ground.arrays import Floats, whole_rows
from ground.export import ops, signal_ops
from ground.export.program import Op, Signal
from ground.monitor.bench import Bench
from ground.monitor.check import Armed, CheckSpec, Draft, Statistic
from ground.monitor.healthy import HealthyData
from ground.monitor.schema import BlockError, Range, Seconds
from ground.words import quantity

_PIECES, _PROBED_ROWS, _FEWEST_ROWS = 8, 20_000, 20


@dataclass(frozen=True)
class Watched:
    """A channel as a check sees it: `outside` whenever the plant is not in the check's mode."""

    name: str
    signal: Signal


@dataclass(frozen=True)
class Anchored(Statistic):
    """levels: running means that it is measured from, which pause while the check is in fault."""

    levels: Sequence[Signal] = ()


class ModalCheck(CheckSpec):
    """Subclasses end `channels_used` with the channels of `when`."""

    when: dict[str, Range] = Field(default={})
    hold_off_s: Seconds = 0

    def declared_values(self) -> Mapping[str, Sequence[float]]:
        return {name: wanted.limits for name, wanted in self.when.items()}

    def suspects(self) -> list[str]:
        """A channel that only sets the mode can't be the cause of an alarm."""
        used = self.channels_used()
        return used[: len(used) - len(self.when)]

    def mode(self, bench: Bench) -> Signal | None:
        """A signal that has a value once every condition has held for the hold-off time."""
        program, hold_off = bench.program, bench.ticks(self.hold_off_s)
        if not self.when and not hold_off:
            return None
        ranges = [(bench.signal(name), r.low, r.high) for name, r in self.when.items()]
        carrier = bench.signal(next(iter(self.when), self.channels_used()[0]))
        mode = signal_ops.settle(program, ops.guard(program, carrier, ranges), hold_off)
        if np.isnan(bench.read([mode], bench.fit_rows(_PROBED_ROWS))).all():
            raise BlockError(
                "its conditions under `when` hardly ever hold for hold_off_s. Widen them, or give"
                " logs that pass through that mode more than once"
            )
        return mode

    def watch(self, bench: Bench, name: str) -> Watched:
        return Watched(name, gated(bench, bench.signal(name), self.mode(bench)))

    def arm(self, bench: Bench, draft: Draft, thresholds: Mapping[str, float]) -> Armed:
        armed = super().arm(bench, draft, thresholds)
        for test in draft.statistics:
            for level in test.levels if isinstance(test, Anchored) else ():
                assert isinstance(level.source, Op)
                level.source.enable = armed.verdict.calm
        return armed

    def mode_notes(self, bench: Bench) -> list[str]:
        channels = bench.data.channels
        parts = [f"{name} is {r.in_words(channels[name].unit)}" for name, r in self.when.items()]
        wait = f", after {quantity(self.hold_off_s, 's')}" if self.hold_off_s else ""
        return [f"Only while {'; '.join(parts)}{wait}."] if parts else []


def gated(bench: Bench, signal: Signal, mode: Signal | None) -> Signal:
    return ops.guard(bench.program, signal, [(mode, -math.inf, math.inf)] if mode else [])


def read_complete(bench: Bench, signals: Sequence[Signal], fewest: int = 0) -> Floats:
    """Fit rows in which every signal has a value, (rows, signals)."""
    values = whole_rows(bench.read(signals, bench.fit_rows(_PROBED_ROWS)))
    if len(values) < max(fewest, _FEWEST_ROWS):
        raise BlockError(
            f"only {len(values)} healthy ticks are left once it has warmed up. Give longer logs,"
            " shorter times, or a larger max_age_s"
        )
    return values


def within_mode(bench: Bench, watched: Signal) -> HealthyData:
    """The healthy data, with no samples wherever a watched signal is `outside`."""
    if not isinstance(watched.source, Op):
        return bench.data
    absent = np.isnan(bench.read([watched], np.arange(bench.data.rows)))
    stretches = [
        replace(
            s, ticks=replace(s.ticks, samples=np.where(absent[s.rows], np.nan, s.ticks.samples))
        )
        for s in bench.data.stretches
    ]
    return replace(bench.data, stretches=stretches)


def read_series(bench: Bench, signals: Sequence[Signal], spacing: int, most: int) -> Floats:
    """Fit samples in time order, (samples, signals), with a row of NaN at each break.

    Past `most` samples it takes a few unbroken pieces, spread evenly.
    """
    rows = bench.fit_rows(bench.data.rows)[::spacing]
    if len(rows) > most:
        starts = np.linspace(0, len(rows) - most // _PIECES, _PIECES).astype(int)
        rows = rows[np.unique(starts[:, None] + np.arange(most // _PIECES))]
    stretch = np.searchsorted([s.first_row for s in bench.data.stretches], rows, side="right")
    breaks = np.flatnonzero((np.diff(rows) != spacing) | (np.diff(stretch) != 0)) + 1
    return np.insert(bench.read(signals, rows), breaks, np.nan, axis=0)
