"""The rig in real time, on the electrical monitor."""

import time
from dataclasses import replace
from pathlib import Path

import can
import numpy as np

from benchmarks.harness import Context, Rows, command
from ground.evaluate.replay import Replayer
from ground.logs import Log
from hil import Rig, Scenario
from hil.link_faults import LINK_FAULTS
from hil.result import Basis, Timing

RATE_HZ, SECONDS, PLAYER_SECONDS = 1000, 60, 10
_SPEC = Path(__file__).parent.parent / "examples" / "eps" / "monitor.toml"
_OPTIONS = {"delay": "delay_ms = 2", "babble": "rate_hz = 500"}


def measure(context: Context) -> Rows:
    runs, bundle = context.scratch / "runs", context.scratch / "eps.fwb"
    command("simulate", "eps", "-o", runs, "--fault", "all")
    command(
        "train", _SPEC, *sorted(runs.glob("*.csv")), "--labels", runs / "labels.csv", "-o", bundle
    )
    command("simulate", "eps", "-o", context.scratch / "unseen", "--runs", "1", "--seed", "77")
    (unseen,) = (context.scratch / "unseen").glob("eps_*.csv")
    healthy = Replayer(bundle).read(unseen)
    yield from under_link_faults(bundle, healthy)
    yield from paced(bundle, healthy, SECONDS)


def paced(bundle: Path, log: Log, seconds: float) -> Rows:
    """The log is repeated, and played fast enough to give the rate."""
    rate_hz, rows = Replayer(bundle).bundle.rate_hz, round(RATE_HZ * seconds)
    channels = {name: np.resize(values, rows) for name, values in log.channels.items()}
    long = replace(log, time=np.arange(rows) / rate_hz, channels=channels)
    result = Rig(bundle, speed=RATE_HZ / rate_hz).run(long)
    lost = result.unanswered + result.bad_frames + result.drops_reported
    yield (
        f"{RATE_HZ} Hz over serial for {seconds:g} s",
        f"{result.ticks:,} ticks, {lost} lost, {result.mismatches} mismatches, {result.verdict}",
    )
    yield "real-time priority", "yes" if result.real_time_priority else "not allowed"
    player = _player_lateness(min(seconds, PLAYER_SECONDS))
    for name, timing in (result.timings | {"python-can's player, lateness": player}).items():
        spread = f"p50 {timing.p50}, p99 {timing.p99}, max {timing.max}"
        yield f"{name}, us", f"{spread}; {timing.misses} of {timing.samples:,} over a period"


def _player_lateness(seconds: float) -> Timing:
    """`MessageSync` is what paces `can.player`. Its earliest frame is taken to be on time."""
    due = np.arange(round(RATE_HZ * seconds)) / RATE_HZ
    messages = [can.Message(timestamp=1 + stamp) for stamp in due.tolist()]
    late = np.array([time.perf_counter() for _ in can.MessageSync(messages)]) - due
    timing = Timing.of(late - late.min(), Basis.HOST, 1 / RATE_HZ)
    assert timing is not None
    return timing


def under_link_faults(bundle: Path, log: Log) -> Rows:
    """Each fault lasts for the middle half of a healthy run, against the onboard process."""
    quarter_s = (log.end - log.start) / 4
    for kind in LINK_FAULTS:
        settings = f"start_s = {quarter_s}\nduration_s = {2 * quarter_s}\n{_OPTIONS.get(kind, '')}"
        scenario = Scenario.parse(f'[faults.f]\nkind = "{kind}"\n{settings}')
        result = Rig(bundle, deadline_s=60, scenario=scenario).run(log)
        (fault,) = result.faults
        yield (
            f"{kind}, {fault.hits:,} hits shown by {fault.witnesses:,} replies",
            f"{result.mismatches} mismatches, {len(result.alarms)} alarms",
        )
