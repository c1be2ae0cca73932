"""Flights on ticks, and the windows in them. A window is cut only when it is asked for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ground.arrays import Floats, Ints, runs, thin
from ground.logs import Log, Ticks, align
from onboard.errors import InputError

_HELD_INTERVALS, _FEWEST_HELD_TICKS = 3, 10
_VALIDATION_SHARE = 0.2
_CHUNK_VALUES, _SURVEYED_ROWS = 1 << 19, 20_000


@dataclass(frozen=True)
class Task:
    """`history` ticks of the inputs, up to now, give the next `horizon` ticks of the targets."""

    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    rate_hz: float
    history: int = 100
    horizon: int = 10

    @property
    def columns(self) -> list[str]:
        """The inputs, and then any targets that are not among them."""
        return list(dict.fromkeys([*self.inputs, *self.targets]))

    @property
    def target_columns(self) -> list[int]:
        return [self.columns.index(name) for name in self.targets]


@dataclass(frozen=True)
class Flight:
    """Ticks on which each channel has its latest sample, or NaN if that is too old."""

    name: str
    ticks: Ticks

    @classmethod
    def of(cls, log: Log, columns: Sequence[str], rate_hz: float) -> "Flight":
        ticks = align(log, columns, rate_hz)
        for column in ticks.samples.T:
            column[:] = hold(column, _longest_hold(column))
        return cls(log.name, ticks)

    def part(self, start: int, stop: int) -> "Flight":
        return Flight(self.name, self.ticks.part(start, stop))


def hold(values: Floats, most: int) -> Floats:
    """Each gap takes the sample before it, for `most` ticks. No later sample is used."""
    now = np.arange(len(values))
    latest = np.maximum.accumulate(np.where(np.isfinite(values), now, -most - 1))
    return np.where(now - latest <= most, values[np.maximum(latest, 0)], np.nan)


def _longest_hold(values: Floats) -> int:
    intervals = np.diff(np.flatnonzero(np.isfinite(values)))
    usual = int(np.median(intervals)) if len(intervals) else 1
    return max(_HELD_INTERVALS * usual, _FEWEST_HELD_TICKS)


def whole_windows(samples: Floats, before: int, after: int) -> Ints:
    """The rows that end `before` rows without a gap, and have `after` more to follow."""
    spans = runs(np.isfinite(samples).sum(axis=1) == samples.shape[1])
    rows = [np.arange(start + before - 1, stop - after) for start, stop in spans]
    return np.concatenate([np.zeros(0, np.int64), *rows])


def cut(samples: Floats, rows: Ints, history: int) -> Floats:
    """(rows, history, channels), each window ending on its row."""
    return samples[rows[:, None] + np.arange(1 - history, 1)]


def chunks(rows: Ints, values_each: int) -> Iterator[Ints]:
    """The rows, in runs short enough that their windows take a few megabytes."""
    step = max(1, _CHUNK_VALUES // values_each)
    return (rows[first : first + step] for first in range(0, len(rows), step))


class Windows:
    """Some flights end to end. A window is named by its row: the tick that it calls now."""

    def __init__(self, task: Task, flights: Iterable[Flight]) -> None:
        self.task, self.flights = task, list(flights)
        parts = [flight.ticks.samples for flight in self.flights]
        self.samples: Floats = np.ascontiguousarray(np.concatenate(parts))
        self.first_rows = np.cumsum([0, *map(len, parts)])
        self.rows: Ints = np.concatenate(
            [
                first + whole_windows(part, task.history, task.horizon)
                for first, part in zip(self.first_rows, parts, strict=False)
            ]
        )
        if len(self.rows) == 0:
            raise InputError(
                f"{self.names}: no stretch of {task.history + task.horizon} ticks at"
                f" {task.rate_hz:g} Hz has every channel. Give longer logs or a shorter --history,"
                " or leave out channels with long gaps."
            )

    @property
    def names(self) -> str:
        return ", ".join(dict.fromkeys(flight.name for flight in self.flights))

    @cached_property
    def targets(self) -> Floats:
        return self.samples[:, self.task.target_columns]

    @cached_property
    def usual_change(self) -> Floats:
        """Each target's root-mean-square change over the horizon, or 1 if it never moves."""
        change = self.change(thin(self.rows, _SURVEYED_ROWS)).astype(np.float64)
        rms = np.sqrt(np.mean(np.square(change), axis=(0, 1)))
        return np.where(rms > 0, rms, 1.0)

    def past(self, rows: Ints) -> Floats:
        """(rows, history, inputs)"""
        return cut(self.samples[:, : len(self.task.inputs)], rows, self.task.history)

    def future(self, rows: Ints) -> Floats:
        """(rows, horizon, targets)"""
        return cut(self.targets, rows + self.task.horizon, self.task.horizon)

    def change(self, rows: Ints) -> Floats:
        """The future less the present, which is the error of persistence."""
        return self.future(rows) - self.targets[rows, None]

    def chunks(self, rows: Ints) -> Iterator[Ints]:
        return chunks(rows, self.task.history * len(self.task.inputs))


def split(flights: Sequence[Flight]) -> tuple[list[Flight], list[Flight]]:
    """Training flights, and the last fifth for validation. A lone flight is cut in time."""
    if len(flights) == 1:
        length = len(flights[0].ticks)
        middle = round(length * (1 - _VALIDATION_SHARE))
        return [flights[0].part(0, middle)], [flights[0].part(middle, length)]
    held = max(1, round(_VALIDATION_SHARE * len(flights)))
    return list(flights[:-held]), list(flights[-held:])
