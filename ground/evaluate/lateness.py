"""Explains checks that read stale although no sample was older than its `max_age_s`.

A sample stands for as long as the training logs' did. Held any longer beside other channels' new
samples, it would look like a fault, so checks wait for the next. If every sample is late, a check
with any memory never has all that it needs.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ground.evaluate.replay import Replay, Replayer
from ground.logs.align import align_pieces
from ground.logs.read import read_pieces
from ground.words import quantity
from onboard import State

# Shares of a log. In the training logs themselves, one interval in a hundred may be late.
_STALE_SHARE, _LATE_SHARE = 0.05, 0.03


def late_channels(replayer: Replayer, path: Path, replay: Replay) -> Iterator[str]:
    """A note on each channel that often came late. Only a log with much stale time is reread."""
    if _longest_stale_s(replay) <= _STALE_SHARE * (replay.end - replay.start):
        return
    rate_hz, sensors = replayer.bundle.rate_hz, replayer.sensors
    ages = [replayer.engine.table.channels[k] for k in range(len(sensors))]
    late_ticks, late_samples = np.zeros((2, len(sensors)), int)
    columns = [channel.column for channel in sensors]
    for ticks in align_pieces(read_pieces(path, replayer.log_format), columns, rate_hz):
        for k, age in enumerate(ages):
            intervals = np.diff(np.flatnonzero(~np.isnan(ticks.samples[:, k])))
            late = intervals[(intervals > age.due_age + 1) & (intervals <= age.max_age + 1)]
            late_ticks[k] += late.sum()
            late_samples[k] += len(late)
    for k in np.flatnonzero(late_ticks > _LATE_SHARE * replay.ticks).tolist():
        now = quantity(late_ticks[k] / late_samples[k] / rate_hz, "s", 3)
        trained = quantity((ages[k].due_age + 1) / rate_hz, "s", 3)
        yield (
            f'{replay.log}: for {late_ticks[k] / replay.ticks:.0%} of the time, "{columns[k]}" came'
            f" {now} apart, and in training within {trained}. Checks on it may read stale, even"
            " within max_age_s, since an old sample would look like a fault. Restore its rate, or"
            " train on logs that have this one."
        )


def _longest_stale_s(replay: Replay) -> float:
    """The time in all, for the check that has the most."""
    since = dict.fromkeys(replay.monitored_ticks, replay.start)
    totals = dict.fromkeys(since, 0.0)
    for event in replay.events:
        if event.state is State.STALE:
            since[event.check] = event.time
        elif event.check in since:
            totals[event.check] += event.time - since.pop(event.check)
    return max(total + replay.end - since.get(name, replay.end) for name, total in totals.items())
