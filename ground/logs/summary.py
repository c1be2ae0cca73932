"""What a log holds, in brief."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ground.arrays import Floats
from ground.logs.log import Log

_GAP_INTERVALS = 2.5


@dataclass(frozen=True)
class ChannelSummary:
    unit: str
    samples: int
    rate_hz: float | None
    min: float | None
    max: float | None


@dataclass(frozen=True)
class Summary:
    log: str
    start: float
    end: float
    channels: dict[str, ChannelSummary]
    text: list[str]
    flaws: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def sample_rate(intervals: Floats) -> float:
    """The rate between gaps. A mean, since stamps rounded to a coarse clock mislead a median."""
    return 1 / float(np.mean(intervals[intervals <= _GAP_INTERVALS * np.median(intervals)]))


def summarise(log: Log) -> Summary:
    channels = {}
    for name, values in log.channels.items():
        valid, intervals = values[np.isfinite(values)], log.sample_intervals(name)
        # By way of text, which gives 36.4 for the binary32 nearest to 36.4.
        low, high = (float(str(f(valid))) if len(valid) else None for f in (np.min, np.max))
        rate_hz = float(f"{sample_rate(intervals):.6g}") if len(intervals) else None
        channels[name] = ChannelSummary(log.units.get(name, ""), len(valid), rate_hz, low, high)
    return Summary(log.name, log.start, log.end, channels, [*log.text], [*log.flaws.values()])
