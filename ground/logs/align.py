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
    """Ticks run from the log's first row to its last."""
    channels = [log.channel(column) for column in columns]
    position = (log.time - log.start) * rate_hz
    slack = _ON_TIME_TICKS + 2 * np.spacing(np.abs(log.time)) * rate_hz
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
    return Ticks(log.start, rate_hz, samples)
