"""Injects sensor faults of growing size into healthy logs, to find what a monitor would catch."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ground import faults, fleet
from ground.arrays import Ints, runs
from ground.evaluate.replay import Replayer
from ground.export.manifest import ChannelInfo
from ground.export.table import run_on, run_whole
from ground.logs import Label, Log, Ticks
from ground.logs.labels import labels_of
from ground.logs.log import file_digest
from onboard import State
from onboard.errors import InputError
from onboard.monitor import STATE_CODES

CAVEAT = (
    "Injected faults change only the logged value. They lack the reaction of any controller that"
    " reads the sensor, which can hide a real fault or magnify it."
)
KINDS = ("bias", "gain", "drift", "noise", "intermittent", "stuck", "dropout")
RELIABLE = 0.9
DEFAULT_TRIALS, DEFAULT_WITHIN_TICKS = 10, 100
_SWINGS = [2.0**k for k in range(-7, 4)]
_GAINS = [0.005 * 2**k for k in range(8)]
_LEAD_TICKS = 1500  # healthy time replayed before each fault, for filters to settle

Case = tuple[str, str, float]  # channel, kind, size
Delays = dict[Case, list[float | None]]


@dataclass(frozen=True)
class Point:
    size: float
    trials: int
    detected: int
    median_delay_s: float | None

    @property
    def is_reliable(self) -> bool:
        return self.detected >= RELIABLE * self.trials


@dataclass(frozen=True)
class Curve:
    """Sizes are in `unit`: a bias, a drift's size at the time limit, or a noise's deviation."""

    channel: str
    kind: str
    unit: str
    points: list[Point]

    @property
    def smallest(self) -> Point | None:
        """The first point from which on detection is reliable. With none, this is a blind spot."""
        misses = [k for k, point in enumerate(self.points) if not point.is_reliable]
        return next(iter(self.points[max(misses, default=-1) + 1 :]), None)


@dataclass(frozen=True)
class Campaign:
    within_s: float
    curves: list[Curve]
    errors: list[str]

    @property
    def blind_spots(self) -> list[Curve]:
        return [curve for curve in self.curves if curve.smallest is None]

    def to_json(self) -> dict[str, Any]:
        curves = [asdict(c) | {"smallest": c.smallest and c.smallest.size} for c in self.curves]
        blind = [{"channel": curve.channel, "kind": curve.kind} for curve in self.blind_spots]
        return asdict(self) | {"curves": curves, "blind_spots": blind, "caveat": CAVEAT}


def run_campaign(
    replayer: Replayer,
    paths: Sequence[Path],
    labels: Sequence[Label] = (),
    trials: int = DEFAULT_TRIALS,
    within_s: float | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> Campaign:
    """trials: times at which each fault is tried, shared among the logs, and at least one each."""
    manifest = replayer.manifest
    window = max(2, round(within_s * manifest.rate_hz)) if within_s else DEFAULT_WITHIN_TICKS
    work = partial(_try_log, replayer, labels, -(-trials // len(paths)), window, seed)
    outcomes = fleet.run_all(work, paths, scheduler)
    delays: Delays = defaultdict(list)
    for _, found in outcomes.done:
        for case, some in found.items():
            delays[case] += some
    if not delays:
        raise InputError(outcomes.errors[0])
    curves = [
        Curve(channel.name, kind, "%" if kind == "gain" else channel.unit, points)
        for channel in replayer.sensors
        for kind in KINDS
        if (points := _points(delays, channel, kind))
    ]
    return Campaign(window / manifest.rate_hz, curves, outcomes.errors)


def refuse_if_seen(replayer: Replayer, path: Path) -> str:
    """Gives the log's SHA-256."""
    digest = file_digest(path)
    if digest in replayer.manifest.calibration.logs.values():
        raise InputError(
            f"{path}: the bundle was trained on this log. Give logs that it never saw."
        )
    return digest


def _sizes(channel: ChannelInfo, kind: str) -> list[float]:
    if kind in ("stuck", "dropout"):
        return [0.0]
    sizes = [100 * g for g in _GAINS] if kind == "gain" else [s * channel.swing for s in _SWINGS]
    return [float(f"{size:.2g}") for size in sizes]


def _points(delays: Delays, channel: ChannelInfo, kind: str) -> list[Point]:
    points = []
    for size in _sizes(channel, kind):
        if tried := delays.get((channel.name, kind, size)):
            caught = [delay for delay in tried if delay is not None]
            median = round(statistics.median(caught), 6) if caught else None
            points.append(Point(size, len(tried), len(caught), median))
    return points


def _try_log(
    replayer: Replayer, labels: Sequence[Label], trials: int, window: int, seed: int, path: Path
) -> Delays:
    digest, log = refuse_if_seen(replayer, path), replayer.read(path)
    rng, delays = np.random.default_rng([seed, int(digest[:8], 16)]), defaultdict(list)
    pieces = _quiet_pieces(replayer, log, labels_of(log, labels), window, rng)
    window_s = window / replayer.bundle.rate_hz
    for trial, piece in zip(range(trials), pieces, strict=False):
        onset_s = piece.end - window_s
        # Every fault starts from the same healthy lead, so that is run once.
        run_whole(replayer.engine, replayer.align(piece).samples[: -window - 1], [0])
        for channel in replayer.sensors:
            for kind in KINDS:
                for size in _sizes(channel, kind):
                    signed = size if (trial + int(digest[0], 16)) % 2 else -size
                    fault = _fault(kind, channel.column, onset_s, signed, window_s)
                    delay = _delay(replayer, fault.inject(piece, rng), window, kind)
                    delays[channel.name, kind, size].append(delay)
    if not delays:
        raise InputError(
            f"{path}: it has no {window_s:g} s of healthy, monitored time to inject into. Give a"
            " longer log, or a shorter --within."
        )
    return dict(delays)


def _quiet_pieces(
    replayer: Replayer, log: Log, labels: Sequence[Label], window: int, rng: np.random.Generator
) -> Iterator[Log]:
    """Stretches in whose last `window` ticks the monitor, left alone, watches and is quiet."""
    ticks = replayer.align(log)
    time = ticks.time(np.arange(len(ticks)))
    healthy, lead_in = np.ones(len(ticks), bool), np.full(len(ticks), -1)
    for label in labels:
        healthy &= (time < label.start) | (time > label.end)
    for start, stop in runs(healthy):
        onsets = np.arange(start + min(_LEAD_TICKS, (stop - start) // 3), stop - window)
        lead_in[onsets] = np.maximum(start, onsets - _LEAD_TICKS)
    for onset in rng.permutation(np.flatnonzero(lead_in >= 0))[:1000]:
        rows = np.arange(lead_in[onset], onset + window + 1)
        piece = _as_log(replayer, log.path, ticks, rows)
        replay, onset_s = replayer.replay(piece), piece.end - window / ticks.rate_hz
        states = {e.check: e.state for e in replay.events if e.time < onset_s}.values()
        changes = [event for event in replay.events if event.time >= onset_s]
        if State.OK in states and State.FAULT not in states and not changes:
            yield piece


def _as_log(replayer: Replayer, path: Path, ticks: Ticks, rows: Ints) -> Log:
    columns = [channel.column for channel in replayer.sensors]
    channels = {column: ticks.samples[rows, k] for k, column in enumerate(columns)}
    return Log(path, (rows - rows[0]) / ticks.rate_hz, channels)


def _fault(
    kind: str, column: str, onset_s: float, size: float, window_s: float
) -> faults.SensorFault:
    settings: dict[str, dict[str, float]] = {
        "bias": {"amount": size},
        "gain": {"factor": 1 + size / 100},
        "drift": {"per_s": size / window_s},
        "noise": {"sigma": abs(size)},
        "intermittent": {"amount": size, "period_s": window_s / 5},
    }
    keys = {"channel": column, "start_s": round(onset_s, 9), **settings.get(kind, {})}
    return faults.SENSOR_FAULTS[kind].model_validate(keys)


def _delay(replayer: Replayer, piece: Log, window: int, kind: str) -> float | None:
    """The engine stands just before the onset. The right answer to a dropout is `stale`, and to
    all else an alarm."""
    engine, wanted = replayer.engine, STATE_CODES[State.STALE if kind == "dropout" else State.FAULT]
    taps = [check.signal for check in replayer.bundle.checks]
    before, samples = [engine.signals[tap] for tap in taps], replayer.align(piece).samples
    with engine.rewinding():
        states = np.vstack([before, *(c for _, c in run_on(engine, samples[-window - 1 :], taps))])
    entered = np.flatnonzero(((states[1:] == wanted) & (states[:-1] != wanted)).any(axis=1))
    return float(entered[0] / replayer.bundle.rate_hz) if len(entered) else None
