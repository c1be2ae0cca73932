"""Checks that hold only in an operating mode, and the healthy samples that they learn from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ground.arrays import Floats
from ground.export import ops, signal_ops
from ground.export.program import Op, Signal
from ground.monitor.bench import Bench
from ground.monitor.check import CheckSpec
from ground.monitor.healthy import HealthyData
from ground.monitor.schema import BlockError, Seconds, Section
from ground.words import quantity

_PIECES, _PROBED_ROWS = 8, 20_000

Bound = Annotated[float, Field(ge=-3e38, le=3e38)]


class Range(Section):
    min: Bound | None = None
    max: Bound | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("no limits. Give min, max or both")
        if self.low > self.high:
            raise ValueError("min is above max. Swap them")
        return self

    # Samples are binary32, so a sample equal to a limit must meet the limit's binary32.
    @property
    def low(self) -> float:
        return -math.inf if self.min is None else float(np.float32(self.min))

    @property
    def high(self) -> float:
        return math.inf if self.max is None else float(np.float32(self.max))

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.min, self.max) if limit is not None]

    def in_words(self, unit: str) -> str:
        sides = [("at least", self.min), ("at most", self.max)]
        return " and ".join(f"{word} {quantity(v, unit)}" for word, v in sides if v is not None)


@dataclass(frozen=True)
class Watched:
    """A channel as a check sees it: `outside` whenever the plant is not in the check's mode."""

    name: str
    signal: Signal


class ModalCheck(CheckSpec):
    when: dict[str, Range] = Field(default={})
    hold_off_s: Seconds = 0

    def declared_values(self) -> Mapping[str, Sequence[float]]:
        return {name: wanted.limits for name, wanted in self.when.items()}

    def in_mode(self, bench: Bench, signal: Signal) -> Signal:
        """The signal, once every condition has held for the hold-off time."""
        program, hold_off = bench.program, bench.ticks(self.hold_off_s)
        if not self.when:
            return signal_ops.settle(program, signal, hold_off)
        ranges = [(bench.signal(name), r.low, r.high) for name, r in self.when.items()]
        mode = signal_ops.settle(program, ops.guard(program, ranges[0][0], ranges), hold_off)
        if np.isnan(bench.read([mode], bench.fit_rows(_PROBED_ROWS))).all():
            raise BlockError(
                "its conditions under `when` hardly ever hold for hold_off_s. Widen them, or give"
                " logs that pass through that mode more than once"
            )
        return ops.guard(program, signal, [(mode, -math.inf, math.inf)])

    def watch(self, bench: Bench, name: str) -> Watched:
        return Watched(name, self.in_mode(bench, bench.signal(name)))

    def mode_notes(self, bench: Bench) -> list[str]:
        channels = bench.data.channels
        parts = [f"{name} is {r.in_words(channels[name].unit)}" for name, r in self.when.items()]
        wait = f", after {quantity(self.hold_off_s, 's')}" if self.hold_off_s else ""
        return [f"Only while {'; '.join(parts)}{wait}."] if parts else []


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
