"""Which channels tell which faults apart, and a smallest set that does.

Logs are cut into windows that lie wholly within one condition: healthy, a fault, or several at
once. A channel separates two conditions when the ranges of its windows' means, or of their
spreads, don't overlap.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from ground.arrays import Floats, Ints
from ground.evaluate.cover import smallest_cover
from ground.logs import Label, Log
from ground.logs.labels import labels_of
from ground.words import natural_order
from onboard.errors import InputError, closest

HEALTHY, STATISTICS = "healthy", ("mean", "spread")
MIN_WINDOWS, MIN_HEALTHY_WINDOWS, MAX_CONDITIONS, MAX_SEPARATION = 3, 10, 100, 1000.0
_TAIL, _WINDOWS_PER_LABEL = 0.01, 8
_MIN_SAMPLES_FOR_SPREAD = 5
_RESOLUTION = 1e-7  # of a channel's size: logs often hold float32

Pair = tuple[str, str]


@dataclass(frozen=True)
class Factor:
    """separation: the distance between two conditions' medians, over their reach towards each
    other, so above 1. higher: whether the second condition's is the higher."""

    channel: str
    statistic: str
    separation: float
    higher: bool


@dataclass(frozen=True)
class Factors:
    """windows: how many each condition had. pairs: what separates each, best first."""

    window_s: float
    windows: Mapping[str, int]
    too_short: Sequence[str]
    pairs: Mapping[Pair, Sequence[Factor]]
    smallest_set: Sequence[str]

    @property
    def inseparable(self) -> list[Pair]:
        return [pair for pair, factors in self.pairs.items() if not factors]

    def to_json(self) -> dict[str, Any]:
        pairs = [
            {"between": pair, "channels": [asdict(factor) for factor in factors]}
            for pair, factors in self.pairs.items()
        ]
        return {**vars(self), "pairs": pairs, "inseparable": self.inseparable}


def find_factors(
    logs: Sequence[Log],
    labels: Sequence[Label],
    channels: Sequence[str] | None = None,
    window_s: float | None = None,
) -> Factors:
    """By default, over every channel, with windows of an eighth of the median label."""
    own = [labels_of(log, labels) for log in logs]
    channels = _chosen(logs, channels)
    window_s = _checked_window(logs, own, window_s)
    parts: dict[str, list[Floats]] = defaultdict(list, {HEALTHY: []})
    for log, its_labels in zip(logs, own, strict=True):
        for condition, start, end in _stretches(log, its_labels):
            parts[condition].append(_measure(log, channels, start, end, window_s))
    counts = Counter({name: sum(map(len, part)) for name, part in parts.items()})
    kept = sorted((name for name in parts if counts[name] >= MIN_WINDOWS), key=_reading_order)
    _check_enough(counts, kept, window_s)
    separations = _separations({name: np.concatenate(parts[name]) for name in kept})
    cover = smallest_cover(np.abs(list(separations.values())).max(axis=2))
    return Factors(
        window_s,
        {name: counts[name] for name in kept},
        [name for name in parts if name not in kept],
        {pair: _ranked(signed, channels) for pair, signed in separations.items()},
        [channels[k] for k in cover],
    )


def _reading_order(name: str) -> tuple[bool, str]:
    """Healthy first, and F2 before F10."""
    return name != HEALTHY, natural_order(name)


def _chosen(logs: Sequence[Log], channels: Sequence[str] | None) -> list[str]:
    known = list(dict.fromkeys(name for log in logs for name in (*log.channels, *log.flaws)))
    for name in channels or ():
        if name not in known:
            raise InputError(
                f'--channels: no log has numbers for "{name}". {closest(name, known)}.'
            )
    if not known:
        raise InputError(f"{logs[0].path}: no column but the time holds numbers. Give another log.")
    return list(dict.fromkeys(channels or known))


def _checked_window(
    logs: Sequence[Log], own: Sequence[Sequence[Label]], window_s: float | None
) -> float:
    lengths = [
        min(label.end, log.end) - max(label.start, log.start)
        for log, labels in zip(logs, own, strict=True)
        for label in labels
    ]
    if not any(lengths):
        raise InputError("--labels: no fault lasts for any time in these logs. Give faulty logs.")
    if window_s is None:
        return float(f"{np.median([n for n in lengths if n]) / _WINDOWS_PER_LABEL:.2g}")
    if not 1e-6 <= window_s < math.inf:
        raise InputError("--window: give a time in seconds, of a microsecond or more.")
    return window_s


def _check_enough(counts: Counter[str], kept: Sequence[str], window_s: float) -> None:
    if counts[HEALTHY] < MIN_HEALTHY_WINDOWS:
        raise InputError(
            f"--window: the healthy time makes {counts[HEALTHY]} of the {MIN_HEALTHY_WINDOWS}"
            f" windows of {window_s:g} s that are needed. Add healthy logs, or shorten the window."
        )
    if len(kept) < 2:
        raise InputError(
            f"--window: no fault lasts for {MIN_WINDOWS + 1} windows of {window_s:g} s. Shorten it."
        )
    if len(kept) > MAX_CONDITIONS:
        raise InputError(
            f"--labels: {len(kept):,} faults and combinations are over the limit of"
            f" {MAX_CONDITIONS}. Give each kind of fault one name, or give fewer logs."
        )


def _stretches(log: Log, labels: Sequence[Label]) -> Iterator[tuple[str, float, float]]:
    """The condition, start and end of each stretch between two labels' edges."""
    for label in labels:
        if label.fault == HEALTHY:
            raise InputError(f"{label.place}: unlabelled time is healthy already. Remove the row.")
    edges = {time for label in labels for time in (label.start, label.end)}
    inner = sorted(time for time in edges if log.start < time < log.end)
    for start, end in pairwise([log.start, *inner, log.end]):
        present = {label.fault for label in labels if label.start <= start and end <= label.end}
        yield "+".join(sorted(present)) or HEALTHY, start, end


def _measure(log: Log, channels: Sequence[str], start: float, end: float, width: float) -> Floats:
    """(windows, channels, statistics), or NaN. The stretch's first window is left for settling."""
    whole = math.floor((end - start) / width + 1e-9)
    span = [start + width, min(start + whole * width, end)]
    samples, numbers = {}, np.zeros(0)
    for k, name in enumerate(channels):
        if name in log.channels or name in log.flaws:
            rows = slice(*np.searchsorted(log.times(name), span))
            values = log.channel(name)[rows]
            seen = np.isfinite(values)
            windows = (log.times(name)[rows] - start) // width
            samples[k], numbers = (values[seen], windows[seen]), np.union1d(numbers, windows)
    measured = np.full((len(numbers), len(channels), len(STATISTICS)), np.nan)
    for k, (values, window) in samples.items():
        measured[:, k] = _moments(values, np.searchsorted(numbers, window), len(numbers))
    return measured


def _moments(values: Floats, window: Ints, windows: int) -> Floats:
    count = np.bincount(window, minlength=windows)
    mean = np.bincount(window, values, windows) / np.where(count, count, np.nan)
    squares = np.bincount(window, (values - mean[window]) ** 2, windows)
    variance = squares / np.where(count >= _MIN_SAMPLES_FOR_SPREAD, count - 1, np.nan)
    return np.column_stack([mean, np.sqrt(variance)])


def _separations(windows: Mapping[str, Floats]) -> dict[Pair, Floats]:
    """For each pair, (channels, statistics): positive where the second is higher, 0 if unknown."""
    ranges = {name: _range(values) for name, values in windows.items()}
    # A few runs of a fault show little of the scatter between runs, and would seem to differ from
    # another few by chance. So no condition is taken to be narrower than health, seen in every log.
    size = np.fmax.reduce([np.abs(middle[:, :1]) for middle, _, _ in ranges.values()])
    floor = np.fmax(np.maximum(*ranges[HEALTHY][1:]), _RESOLUTION * size + 1e-100)
    separations = {}
    for first, second in combinations(ranges, 2):
        (one, one_down, one_up), (two, two_down, two_up) = ranges[first], ranges[second]
        facing = np.where(two > one, [one_up, two_down], [one_down, two_up])
        ratio = (two - one) / np.maximum(facing, floor).sum(axis=0)
        separations[first, second] = np.nan_to_num(ratio.clip(-MAX_SEPARATION, MAX_SEPARATION))
    return separations


def _range(windows: Floats) -> Floats:
    """The median, and its reach down and up, (3, channels, statistics). NaN on too few windows."""
    enough = (~np.isnan(windows)).sum(axis=0) >= MIN_WINDOWS
    shares = [_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL]
    quantiles = np.nanquantile(np.where(enough, windows, 0), shares, axis=0)
    low, quarter, middle, three_quarters, high = np.where(enough, quantiles, np.nan)
    # A small sample has no tails of its own, so it gets at least a Gaussian's.
    gaussian = (three_quarters - quarter) / 2 * ndtri(_TAIL) / ndtri(0.25)
    return np.array([middle, *np.maximum([middle - low, high - middle], gaussian)])


def _ranked(signed: Floats, channels: Sequence[str]) -> list[Factor]:
    factors = [
        Factor(channel, STATISTICS[k], float(abs(row[k])), bool(row[k] > 0))
        for channel, row, k in zip(channels, signed, np.abs(signed).argmax(axis=1), strict=True)
        if abs(row[k]) > 1
    ]
    return sorted(factors, key=lambda factor: -factor.separation)
