"""What a log holds, in brief."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ground.arrays import Floats
from ground.logs.log import Log

_GAP_INTERVALS, _JUMP_INTERVALS, _JUMPS_LISTED = 2.5, 10, 20
_SAME_INTERVAL, _USUAL_SHARE = 0.02, 0.8
_FROZEN_SAMPLES, _FROZEN_RATIO = 20, 10


@dataclass(frozen=True)
class ChannelSummary:
    """frozen_s: its longest spell on one value, if that is far longer than it usually rests."""

    unit: str
    samples: int
    rate_hz: float | None
    min: float | None
    max: float | None
    gaps: int
    longest_gap_s: float
    frozen_s: float


@dataclass(frozen=True)
class Summary:
    """clock_jumps: the start and end of times in which no channel has a sample."""

    log: str
    start: float
    end: float
    channels: dict[str, ChannelSummary]
    clock_jumps: list[tuple[float, float]]
    text: list[str]
    flaws: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def sample_rate(intervals: Floats) -> float:
    """The usual interval's rate. Stamps that jitter or come in bursts have no usual interval, and
    get the mean rate between gaps."""
    usual = np.abs(intervals / np.median(intervals) - 1) < _SAME_INTERVAL
    if usual.mean() < _USUAL_SHARE:
        usual = intervals <= _GAP_INTERVALS * np.quantile(intervals, 0.95)
    return 1 / float(np.mean(intervals[usual]))


def summarise(log: Log) -> Summary:
    channels = {name: _channel(log, name) for name in log.channels}
    flaws = [*log.flaws.values()]
    return Summary(log.name, log.start, log.end, channels, _jumps(log), [*log.text], flaws)


def _channel(log: Log, name: str) -> ChannelSummary:
    valid, intervals = np.isfinite(log.channels[name]), log.sample_intervals(name)
    values, time = log.channels[name][valid], log.times(name)[valid]
    # By way of text, which gives 36.4 for the binary32 nearest to 36.4.
    low, high = (float(str(f(values))) if len(values) else None for f in (np.min, np.max))
    rate_hz, gaps = None, intervals
    if len(intervals):
        rate_hz = float(f"{sample_rate(intervals):.6g}")
        silences = np.diff(time, prepend=log.start, append=log.end)
        gaps = silences[silences > _GAP_INTERVALS / rate_hz]
    longest = round(float(gaps.max(initial=0)), 6)
    unit, frozen_s = log.units.get(name, ""), _frozen_s(time, values)
    return ChannelSummary(unit, len(values), rate_hz, low, high, len(gaps), longest, frozen_s)


def _frozen_s(time: Floats, values: Floats) -> float:
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(values))
    if len(starts) < _FROZEN_SAMPLES:
        return 0.0
    longest = int(lengths.argmax())
    if lengths[longest] < max(_FROZEN_SAMPLES, _FROZEN_RATIO * np.quantile(lengths, 0.95)):
        return 0.0
    return round(float(time[starts[longest] + lengths[longest] - 1] - time[starts[longest]]), 6)


def _jumps(log: Log) -> list[tuple[float, float]]:
    clocks = {id(clock): clock for clock in log.clocks.values()}.values()
    time = np.unique(np.concatenate([log.time, *clocks]))
    steps = np.diff(time)
    if len(steps) == 0:
        return []
    rows = np.flatnonzero(steps > _JUMP_INTERVALS * np.quantile(steps, 0.99, method="lower"))
    return [(float(time[k]), float(time[k + 1])) for k in rows[:_JUMPS_LISTED]]
