"""Puts samples on ticks, causally: a tick gets the latest sample since the tick before it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats, Ints
from ground.logs.log import Log
from onboard.errors import InputError

MAX_CELLS = 1 << 30
# Decimal times such as 0.3 aren't exact in binary, and must still land on their own tick.
_ON_TIME_TICKS = 1e-6
_PHASE_ROWS, _JITTER_TICKS = 32, 0.15


@dataclass(frozen=True, eq=False)
class Ticks:
    """samples: float32 (ticks, channels), with NaN where nothing new came."""

    start: float
    rate_hz: float
    samples: Floats

    def __len__(self) -> int:
        return len(self.samples)

    def part(self, start: int, stop: int) -> "Ticks":
        return Ticks(self.start + start / self.rate_hz, self.rate_hz, self.samples[start:stop])

    def time(self, ticks: Ints) -> Floats:
        """Computed from the tick's number, so that no error builds up."""
        return np.round(self.start + ticks / self.rate_hz, 9)


def align(log: Log, columns: Sequence[str], rate_hz: float) -> Ticks:
    """Ticks run from the log's first row, or just after it, to its last."""
    body, tail = align_pieces([log], columns, rate_hz)
    return Ticks(body.start, rate_hz, np.concatenate([body.samples, tail.samples]))


def align_pieces(pieces: Iterable[Log], columns: Sequence[str], rate_hz: float) -> Iterator[Ticks]:
    """As `align`, a stretch at a time, for a log that comes in pieces. All have the log's start."""
    grid, done, is_due = None, 0, False
    # The next piece may yet have samples for this one's last tick.
    open_tick = np.full((1, len(columns)), np.nan, np.float32)
    for log in pieces:
        grid = grid or _Grid.of(log, columns, rate_hz)
        ends = log.time[-1:]
        last, is_due = grid.ticks(ends)[0], grid.is_on_a_tick(ends)
        if (last + 1 - done) * len(columns) > MAX_CELLS:
            raise InputError(
                f"{log.path}: {log.end - grid.origin:g} s at {rate_hz:g} Hz over {len(columns)}"
                f" channels is more than {MAX_CELLS:,} samples. Lower rate_hz, or split the log."
            )
        samples = np.full((int(last) + 1 - done, len(columns)), np.nan, np.float32, order="F")
        samples[:1] = open_tick
        shared = grid.ticks(log.time).astype(np.int64) - done
        is_regular = len(shared) == len(samples) and bool(np.all(np.diff(shared) == 1))
        for column, name in zip(samples.T, columns, strict=True):
            values = log.channel(name)
            if name in log.clocks:
                _place(column, grid.ticks(log.clocks[name]).astype(np.int64) - done, values)
            elif is_regular:
                np.copyto(column, values, where=~np.isnan(values))
            else:
                _place(column, shared, values)
        open_tick, done = samples[-1:].copy(), int(last)
        yield Ticks(grid.start, rate_hz, samples[:-1])
    assert grid is not None
    yield Ticks(grid.start, rate_hz, open_tick[: int(is_due)])


def _place(column: Floats, ticks: Ints, values: Floats) -> None:
    rows = np.flatnonzero(~np.isnan(values))
    latest = rows[np.diff(ticks[rows], append=len(column)) > 0]
    column[ticks[latest]] = values[latest]


@dataclass(frozen=True)
class _Grid:
    origin: float
    rate_hz: float
    phase: float = 0.0

    @classmethod
    def of(cls, log: Log, columns: Sequence[str], rate_hz: float) -> "_Grid":
        plain, stamps = cls(log.start, rate_hz), log.times(columns[0])[:_PHASE_ROWS]
        return cls(log.start, rate_hz, _clear_phase(*plain._positions(stamps)))

    @property
    def start(self) -> float:
        return self.origin + self.phase / self.rate_hz

    def _positions(self, time: Floats) -> tuple[Floats, Floats]:
        slack = _ON_TIME_TICKS + 2 * np.spacing(np.abs(time).max(initial=0)) * self.rate_hz
        return (time - self.origin) * self.rate_hz - self.phase, slack

    def ticks(self, time: Floats) -> Floats:
        """The first tick at or after each time."""
        position, slack = self._positions(time)
        return np.maximum(np.ceil(position - slack), 0)

    def is_on_a_tick(self, time: Floats) -> bool:
        position, slack = self._positions(time)
        return bool(np.all(position + slack >= self.ticks(time)))


def _clear_phase(position: Floats, slack: Floats) -> float:
    """How far after the first row to put the first tick, as a share of the period.

    Stamps that jitter around the ticks would fall now before and now after them, and each change
    of side would lose a sample or repeat one. So the ticks move to where no stamp falls.
    """
    off_tick = np.abs(position - np.round(position))
    if len(position) < _PHASE_ROWS or not np.any((off_tick > slack) & (off_tick < _JITTER_TICKS)):
        return 0.0
    phases = np.sort(position % 1)
    gaps = np.diff(phases, append=phases[0] + 1)
    middle = round(float(phases[gaps.argmax()] + gaps.max() / 2), 1) % 1
    return middle if gaps.max() > 2 * _JITTER_TICKS and middle < position[-1] else 0.0
