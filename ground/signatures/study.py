"""Cuts one channel of some logs into windows, and clusters the windows' signatures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ground.arrays import Floats, Ints
from ground.logs import Log
from ground.signatures.clusters import SignatureClusters
from ground.signatures.energy import band_energies, scalogram
from ground.signatures.pseudo import pseudo_power_signature
from onboard.errors import InputError

Method = Literal["wavelet", "fourier"]

MIN_WINDOWS, ENOUGH_WINDOWS, MAX_SAMPLES = 8, 30, 2_000_000
_BAND_RATIO, SLICES = 2 ** (1 / 3), 8
_LOWEST_CYCLES, _HIGHEST_OF_RATE, _GAP_INTERVALS = 8, 0.4, 5
_USUAL_SAMPLES, _FEWEST_SAMPLES, _MOST_SAMPLES = 512, 64, 32_768


@dataclass(frozen=True)
class Windows:
    """One log's windows. energy: in slices of each, (windows, bands, slices)."""

    log: Log
    starts: Floats
    ends: Floats
    energy: Floats
    signatures: Floats


@dataclass(frozen=True)
class Study:
    """clusters: of each window, for each log. left_out: logs that have no whole window."""

    channel: str
    window_s: float
    hertz: Floats
    logs: Sequence[Windows]
    clusters: Sequence[Ints]
    centres: Floats
    left_out: Sequence[str]

    def stretches(self, k: int) -> list[tuple[float, float, int]]:
        """The start, end and cluster of each unbroken stretch of log k."""
        log, clusters = self.logs[k], self.clusters[k]
        breaks = (np.diff(clusters) != 0) | (log.starts[1:] != log.ends[:-1])
        edges = [0, *(np.flatnonzero(breaks) + 1), len(clusters)]
        return [
            (float(log.starts[first]), float(log.ends[stop - 1]), int(clusters[first]))
            for first, stop in pairwise(edges)
        ]

    def to_json(self) -> dict[str, Any]:
        logs = [
            {
                "log": log.log.name,
                "windows": [
                    {"start": start, "end": end, "cluster": int(cluster), "signature": s.tolist()}
                    for start, end, cluster, s in zip(
                        log.starts, log.ends, clusters, log.signatures, strict=True
                    )
                ],
            }
            for log, clusters in zip(self.logs, self.clusters, strict=True)
        ]
        header = {"channel": self.channel, "window_s": self.window_s, "hertz": self.hertz.tolist()}
        return {**header, "centres": self.centres.tolist(), "logs": logs, "left_out": self.left_out}


def study(
    logs: Sequence[Log],
    channel: str,
    window_s: float | None = None,
    method: Method = "wavelet",
    max_clusters: int = 8,
    valid: tuple[float, float] | None = None,
) -> Study:
    """Bands are thirds of an octave, from eight cycles a window up to 0.4 of the slowest rate.

    valid: the lowest and highest value that is real. Others count as missing.
    """
    if valid:
        logs = [_within(log, channel, *valid) for log in logs]
    rates = [_rate_hz(log, channel) for log in logs]
    window_s = _usual_window_s(logs, min(rates)) if window_s is None else window_s
    shortest_s, longest_s = _FEWEST_SAMPLES / min(rates), _MOST_SAMPLES / max(rates)
    if not 0.999 * shortest_s <= window_s <= 1.001 * longest_s:
        raise InputError(
            f"--window: give {shortest_s:.4g} to {longest_s:.4g} s, which is {_FEWEST_SAMPLES} to"
            f' {_MOST_SAMPLES:,} samples of "{channel}" in each log.'
        )
    lowest = _LOWEST_CYCLES / window_s
    bands = 1 + int(math.log(_HIGHEST_OF_RATE * min(rates) / lowest, _BAND_RATIO))
    hertz = lowest * _BAND_RATIO ** np.arange(bands)
    found = [
        _windows(log, channel, rate_hz, window_s, hertz, method)
        for log, rate_hz in zip(logs, rates, strict=True)
    ]
    kept = [windows for windows in found if len(windows.starts)]
    if (count := sum(len(windows.starts) for windows in kept)) < MIN_WINDOWS:
        raise InputError(
            f'--window: "{channel}" fills {count} of the {MIN_WINDOWS} windows of {window_s:.4g} s'
            " that are needed. Add logs, or shorten the window."
        )
    fit = SignatureClusters(max_clusters).fit(np.concatenate([w.signatures for w in kept]))
    clusters = [fit.predict(windows.signatures) for windows in kept]
    left_out = [windows.log.name for windows in found if not len(windows.starts)]
    return Study(channel, window_s, hertz, kept, clusters, fit.centres_, left_out)


def band_edges(hertz: Floats) -> Floats:
    return np.append(hertz, hertz[-1] * _BAND_RATIO) / np.sqrt(_BAND_RATIO)


def _usual_window_s(logs: Sequence[Log], rate_hz: float) -> float:
    """Halved on short logs, until there are enough windows to cluster."""
    samples, total = _USUAL_SAMPLES, rate_hz * sum(log.end - log.start for log in logs)
    while samples > _FEWEST_SAMPLES and total < ENOUGH_WINDOWS * samples:
        samples //= 2
    return samples / rate_hz


def _within(log: Log, channel: str, low: float, high: float) -> Log:
    values = log.channel(channel)
    real = (low <= values) & (values <= high)
    if not real.any():
        raise InputError(
            f'{log.path}: "{channel}" is never from {low:g} to {high:g}. Widen --valid.'
        )
    return replace(log, channels={channel: np.where(real, values, np.nan)})


def _rate_hz(log: Log, channel: str) -> float:
    intervals = log.sample_intervals(channel)
    if not 0 < len(intervals) < MAX_SAMPLES:
        raise InputError(
            f'{log.path}: "{channel}" must have 2 to {MAX_SAMPLES:,} samples.'
            f" {'Split the log' if len(intervals) else 'Leave the log out'}."
        )
    return float(f"{1 / np.median(intervals):.4g}")


def _windows(
    log: Log, channel: str, rate_hz: float, window_s: float, hertz: Floats, method: Method
) -> Windows:
    starts, ends, slices, signatures = [], [], [], []
    for edges, samples in _cut(log, channel, rate_hz, round(window_s * rate_hz)):
        energy = _energy(samples, rate_hz, hertz, method)
        starts += list(edges[:-1])
        ends += list(edges[1:])
        parts = np.array_split(energy, SLICES, axis=2)
        slices += list(np.stack([part.mean(axis=2) for part in parts], axis=2))
        signatures += list(pseudo_power_signature(energy))
    return Windows(log, np.array(starts), np.array(ends), np.array(slices), np.array(signatures))


def _cut(log: Log, channel: str, rate_hz: float, length: int) -> Iterator[tuple[Floats, Floats]]:
    """For each stretch between gaps, its windows' edges in time, and (windows, length) samples.

    Samples are taken as evenly spaced, and only missing ones are interpolated. Resampling them all
    on a jittery clock would smooth some stretches more than others.
    """
    seen = np.isfinite(log.channel(channel))
    time, values = log.times(channel)[seen], log.channel(channel)[seen]
    steps = np.maximum(np.round(np.diff(time) * rate_hz), 1)
    for first, stop in pairwise([0, *(np.flatnonzero(steps > _GAP_INTERVALS) + 1), len(time)]):
        places = np.append(0, np.cumsum(steps[first : stop - 1]))
        if count := int(places[-1] + 1) // length:
            even = np.arange(count * length + 1)
            after = time[stop - 1] + 1 / rate_hz
            edges = np.interp(even[::length], places, time[first:stop], right=after)
            samples = np.interp(even[:-1], places, values[first:stop])
            yield edges.round(9), samples.reshape(count, length)


def _energy(windows: Floats, rate_hz: float, hertz: Floats, method: Method) -> Floats:
    """From (windows, samples) to (windows, bands, frames)."""
    count, length = windows.shape
    if method == "wavelet":
        whole = scalogram(windows.ravel(), rate_hz, hertz)
        energy = whole.reshape(len(hertz), count, length).swapaxes(0, 1)
    else:
        edges, segment_s = band_edges(hertz), length // 4 / rate_hz
        energy = np.array([band_energies(row, rate_hz, edges, segment_s)[0] for row in windows])
    # All that a constant window holds is rounding, and what leaks in from its neighbours.
    energy[np.ptp(windows, axis=1) == 0] = 0
    return energy
