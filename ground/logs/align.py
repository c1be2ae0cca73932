"""Puts samples on ticks, causally: a tick gets the latest sample since the tick before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats, Ints
from ground.logs.log import Log
from onboard.errors import InputError

MAX_CELLS = 1 << 30
# Decimal times such as 0.3 aren't exact in binary, and must still land on their own tick.
_ON_TIME_TICKS = 1e-6
_PHASE_ROWS, _JITTER_TICKS = 32, 0.15


@dataclass(frozen=True)
class Ticks:
    """samples: float32 (ticks, channels), with NaN where nothing new came."""

    start: float
    rate_hz: float
    samples: Floats

    def __len__(self) -> int:
        return len(self.samples)

    def time(self, ticks: Ints) -> Floats:
        """Computed from the tick's number, so that no error builds up."""
        return np.round(self.start + ticks / self.rate_hz, 9)


def align(log: Log, columns: Sequence[str], rate_hz: float) -> Ticks:
    """Ticks run from the log's first row, or just after it, to its last."""
    channels = [log.channel(column) for column in columns]
    position = (log.time - log.start) * rate_hz
    slack = _ON_TIME_TICKS + 2 * np.spacing(np.abs(log.time)) * rate_hz
    phase = _clear_phase(position[:_PHASE_ROWS], slack[:_PHASE_ROWS])
    position -= phase
    count = np.floor(position[-1] + slack[-1]) + 1
    if count * len(columns) > MAX_CELLS:
        raise InputError(
            f"{log.path}: {log.end - log.start:g} s at {rate_hz:g} Hz over {len(columns)} channels"
            f" is more than {MAX_CELLS:,} samples. Lower rate_hz, or split the log."
        )
    tick = np.maximum(np.ceil(position - slack), 0).astype(np.int64)
    samples = np.full((int(count), len(columns)), np.nan, np.float32)
    for index, values in enumerate(channels):
        rows = np.flatnonzero(~np.isnan(values) & (tick < count))
        latest = rows[np.diff(tick[rows], append=count) > 0]
        samples[tick[latest], index] = values[latest]
    return Ticks(log.start + phase / rate_hz, rate_hz, samples)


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
