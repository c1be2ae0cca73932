"""`init` and `train`, unedited, on the engines of NASA's DASHlink flights, leaving one out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import NO_DATA, Context, Rows, trained
from ground.arrays import Floats
from ground.evaluate.replay import Replay, Replayer
from ground.evaluate.score import count_separate
from ground.logs import Log, LogFormat, read_log
from ground.monitor.spec_text import spec_text
from ground.monitor.suggest import suggest
from onboard import State

CHANNELS = [f"{name}_{engine}" for name in ("N1", "N2", "EGT", "FF") for engine in "1234"]
BIASED, BIASES, IN_TIME_S, DRIFT_PER_S = CHANNELS[8:], (0.05, 0.08), 30, 0.01 / 60
_RUN_IN_S = 500


@dataclass
class Totals:
    """caught: by measurement and bias, whether each trial was. drifts: how far each had got."""

    false_alarms: int = 0
    hours: float = 0.0
    monitored_in_air: list[float] = field(default_factory=list)
    caught: dict[tuple[str, float], list[bool]] = field(default_factory=lambda: defaultdict(list))
    drifts: list[float] = field(default_factory=list)

    def share_caught(self, bias: float) -> float:
        return float(np.mean([hits for (_, size), hits in self.caught.items() if size == bias]))


def leave_one_out(data: Path, scratch: Path, trials: int, seed: int = 0) -> Totals:
    """trials: for each flight, channel and size of bias."""
    paths, totals = sorted(data.glob("dashlink/*.parquet")), Totals()
    logs, rng = [_engines(read_log(path)) for path in paths], np.random.default_rng(seed)
    for path, log in zip(paths, logs, strict=True):
        others = [other for other in logs if other is not log]
        monitor = trained(spec_text(suggest(others), LogFormat()), others, (), scratch)
        air = log.time[pl.read_parquet(path, columns=["WOW"])["WOW"].eq_missing("AIR").to_numpy()]
        healthy = monitor.replay(log)
        totals.false_alarms += count_separate([alarm.time for alarm in healthy.alarms])
        totals.hours += (log.end - log.start) / 3600
        totals.monitored_in_air.append(float(np.mean(list(_watching(healthy, air)))))
        for channel in BIASED:
            for bias in BIASES:
                starts = rng.uniform(air[0], air[-1] - IN_TIME_S, trials)
                totals.caught[channel[:-2], bias] += [
                    _is_caught(monitor, log, channel, start, bias * rng.choice([-1, 1]))
                    for start in starts
                ]
            totals.drifts.append(_drift_caught(monitor, log, channel, air[0], rng.choice([-1, 1])))
    return totals


def _engines(log: Log) -> Log:
    return replace(log, channels={name: log.channel(name) for name in CHANNELS}, text=(), flaws={})


def _watching(replay: Replay, times: Floats) -> Iterator[float]:
    for check in replay.monitored_ticks:
        events = [event for event in replay.events if event.check == check]
        awake = np.array([False, *(e.state in (State.OK, State.FAULT) for e in events)])
        yield awake[np.searchsorted([event.time for event in events], times, "right")].mean()


def _scaled(log: Log, channel: str, gain: Floats, rows: slice = slice(None)) -> Log:
    channels = {**log.channels, channel: (log.channels[channel] * gain).astype(np.float32)}
    return replace(log, time=log.time[rows], channels={n: v[rows] for n, v in channels.items()})


def _is_caught(monitor: Replayer, log: Log, channel: str, start: float, bias: float) -> bool:
    """In time, and with the first alarm on the right engine."""
    first, last = np.searchsorted(log.time, [start - _RUN_IN_S, start + IN_TIME_S])
    faulty = _scaled(log, channel, 1 + bias * (log.time >= start), slice(first // 16 * 16, last))
    alarms = [alarm for alarm in monitor.replay(faulty).alarms if alarm.time >= start]
    return {a.check[-1] for a in alarms if a.time == alarms[0].time} == {channel[-1]}


def _drift_caught(monitor: Replayer, log: Log, channel: str, start: float, sign: int) -> float:
    gain = 1 + sign * DRIFT_PER_S * np.maximum(log.time - start, 0)
    alarms = monitor.replay(_scaled(log, channel, gain)).alarms
    times = (a.time for a in alarms if a.time >= start and a.check == channel)
    return (next(times, np.inf) - start) * DRIFT_PER_S


def measure(context: Context) -> Rows:
    if context.data is None:
        yield NO_DATA
        return
    totals = leave_one_out(context.data, context.scratch, trials=10)
    yield "false alarms", f"{totals.false_alarms} in {totals.hours:.1f} h"
    yield "time in the air monitored", f"{np.mean(totals.monitored_in_air):.1%}"
    for bias in BIASES:
        each = ", ".join(f"{n} {np.mean(totals.caught[n, bias]):.1%}" for n in ("EGT", "FF"))
        what = f"{bias:.0%} biases caught in {IN_TIME_S} s, on the right engine"
        yield what, f"{totals.share_caught(bias):.1%} ({each})"
    found = [drift for drift in totals.drifts if np.isfinite(drift)]
    what = f"{len(found)} of {len(totals.drifts)}, at a median of {np.median(totals.drifts):.1%}"
    yield "drifts of 1% a minute caught", what
