"""The free-running loop, on a clock that the test moves."""

import gc
import random
import threading

import numpy as np
import pytest

from benchmarks.endurance import faulty_rows
from ground.evaluate.replay import Replayer
from ground.recorder import read_recording
from onboard.lasting import QUEUED_FRAMES
from tests.onboard.flight import Flight, events_of, notes_of
from tests.support import faultwing


def test_deadlines_are_absolute_so_late_wake_ups_never_add_up(pump):
    with Flight(pump, free_running=True) as flight:
        for _ in range(5000):
            flight.now += flight.loop.advance() + 0.003
        assert flight.now == pytest.approx(50.003)
        timing = flight.loop.timing
        assert (timing.ticks, timing.overruns, timing.skipped) == (5000, 0, 0)
        assert timing.worst_wake_s == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("stall_s", "overruns", "skipped"), [(0.005, 0, 0), (0.055, 5, 0), (7.005, 0, 700)]
)
def test_one_stall_shows_in_the_counts_and_the_maximum(pump, stall_s, overruns, skipped):
    with Flight(pump, free_running=True) as flight:
        for k in range(10_000):
            flight.now += flight.loop.advance() + 1e-9 + stall_s * (k == 5000)
        assert flight.loop.monitor.tick + 1 == flight.loop.timing.ticks + skipped
        flight.hear(Overruns=overruns, Skipped=skipped, WorstWake=round(stall_s * 1e6))


def test_the_tick_number_wraps_and_the_record_counts_on(pump, tmp_path):
    with Flight(pump, free_running=True, record=tmp_path) as flight:
        flight.now = (2**32 - 20) / 100 + 1e-4
        for valve, flow in faulty_rows(60).tolist():
            flight.loop.advance()
            flight.sensors.sample(0, valve)
            flight.sensors.sample(1, flow)
            flight.runtime.poll()
            flight.now += 0.01
        assert flight.loop.monitor.tick == 39
    assert (2**32 + 32, "overflow", "fault") in events_of(read_recording(tmp_path))


def test_syncs_start_no_tick_and_silence_reads_stale(pump):
    with Flight(pump, free_running=True) as flight:
        flight.loop.advance()
        flight.sensors.tick(77, [50, 20])
        flight.runtime.poll()
        assert flight.loop.timing.ticks == 1
        flight.now += 0.011
        flight.loop.advance()
        assert flight.loop.monitor.states["overflow"] == "ok"
        flight.now += 0.2
        flight.loop.advance()
        assert flight.loop.monitor.states["overflow"] == "stale"


def test_ticks_run_on_time_in_the_middle_of_an_endless_flood(pump):
    with Flight(pump, free_running=True) as flight:
        flight.sensors.sample(0, 50)
        frame = flight.end.incoming.pop()

        def flood(wait_s):
            for _ in range(10_050):
                flight.now += 1e-4
                yield frame

        flight.end.receive = flood
        flight.loop.poll()
        assert (flight.loop.timing.ticks, flight.loop.timing.overruns) == (101, 0)


def test_a_stuck_reader_costs_replies_and_no_ticks(pump):
    release = threading.Event()
    with Flight(pump, free_running=True) as flight:
        flight.end.flush = release.wait
        for _ in range(3000):
            flight.now += flight.loop.advance() + 1e-9
        release.set()
        assert flight.loop.timing.ticks == 3000
        flight.hear(Tick=QUEUED_FRAMES // 3 - 1, Ticks=3000, Unread=0)
        assert flight.sensors.heard["Unsent"] >= 3 * 3000 - QUEUED_FRAMES


def fly_badly(flight, rng, stall_s):
    """Frames come early, late, twice in a tick or never. Some are wild, and wake-ups are late."""
    arrivals = [
        (k / 100 + rng.expovariate(200) + 0.08 * (rng.random() < 0.01), channel, value)
        for k, row in enumerate(faulty_rows(3000).tolist())
        for channel, value in enumerate(row)
        if rng.random() > 0.05 and not 1000 < k < 1030
    ]
    for k, (at, channel, value) in enumerate(sorted(arrivals)):
        flight.now = at + stall_s * (k > 4000)
        wild = rng.choice([np.nan, 1e30, -1e30])
        flight.sensors.sample(channel, wild if rng.random() < 0.01 else value)
        flight.runtime.poll()


@pytest.mark.parametrize("seed", range(3))
def test_jittered_lost_and_late_frames_replay_from_the_record(pump, tmp_path, seed):
    record, logs = tmp_path / "record", tmp_path / "logs"
    with Flight(pump, free_running=True, record=record, record_inputs=True) as flight:
        fly_badly(flight, random.Random(seed), stall_s=0.5)
    assert flight.loop.timing.overruns > 50
    outcome = faultwing("events", record, "--logs", logs, "--replay", pump)
    assert (outcome.status, "may differ" in outcome.err) == (0, False)
    replayer = Replayer(pump)
    replay = replayer.replay(replayer.read(logs / "boot1-run0.csv"))
    flown = events_of(read_recording(record))
    assert [(round(e.time * 100), e.check, e.state) for e in replay.events] == flown
    assert replay.saturated > 0
    assert {state for *_, state in flown} >= {"ok", "stale", "fault"}


def test_skipped_ticks_replay_exactly_and_the_log_says_why_it_may_not(pump, tmp_path):
    record = tmp_path / "record"
    with Flight(pump, free_running=True, record=record, record_inputs=True) as flight:
        fly_badly(flight, random.Random(0), stall_s=3)
    outcome = faultwing("events", record, "--logs", tmp_path, "--replay", pump)
    assert outcome.status == 0
    assert "all identical" in outcome.out
    assert "may differ from the flight: ticks were skipped" in outcome.err
    assert "Ticks skipped so far" in notes_of(read_recording(record))


def test_steady_ticks_never_start_the_garbage_collector(pump, tmp_path):
    rows, collections = faulty_rows(50).tolist(), []
    with Flight(pump, free_running=True, record=tmp_path, record_inputs=True) as flight:
        gc.collect()
        gc.callbacks.append(lambda phase, info: collections.append(info))
        try:
            for k in range(20_000):
                flight.now += flight.loop.advance() + 1e-9
                flight.sensors.tick(k, rows[k % 50])
                flight.runtime.poll()
                # Real ticks leave time for their replies to go out.
                if k % 50 == 0:
                    flight.sensors.hear(Tick=flight.loop.monitor.tick)
        finally:
            gc.callbacks.pop()
    assert collections == []
