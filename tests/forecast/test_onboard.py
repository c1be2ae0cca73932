"""The ONNX checks on a graph whose answers are known, with no torch."""

import json
import os
import signal
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.evaluate.replay import Replayer
from ground.export.bundle import write_bundle
from ground.export.program import Program
from ground.forecast.graph import Graph
from ground.forecast.supply import Supply
from ground.logs import Ticks
from onboard import Monitor, State, read_bundle
from onboard._core import lib
from onboard.errors import InputError
from onboard.forecast import Pick, Source, Window
from onboard.loop import FreeRunningLoop
from tests.forecast.graphs import HISTORY, straight_line
from tests.support import (
    alarms_of,
    as_log,
    build_bundle,
    events_of,
    faultwing,
    raw_channel,
    write_csv,
)

SPEC = """
rate_hz = 1
[channels]
a = {{ max_age_s = 3 }}
y = {{ unit = "mm", max_age_s = 3 }}
[checks]
travel = {{ kind = "limit", channel = "y", max = 30 }}
soon = {{ kind = "crossing", channel = "y", max = 30, min = -30, {graph} }}
course = {{ kind = "forecast", channel = "y", ahead_s = 3, {graph} }}
"""


def spec(folder, extra="", **options):
    (folder / "line.onnx").write_bytes(straight_line(**options))
    names = 'inputs = ["a", "y"], targets = ["y"]'
    return SPEC.format(graph=f"graph = '{folder / 'line.onnx'}', {names}{extra}")


def swings(rows, seed=0):
    time = np.arange(float(rows))
    noise = np.random.default_rng(seed).normal(0, 0.01, (2, rows))
    return {"time": time, "a": np.cos(time / 7) + noise[0], "y": 10 * np.sin(time / 40) + noise[1]}


def runaway():
    """From 100 s, y climbs at 1 a second. It passes 30 at 125 s."""
    columns = swings(160, seed=1)
    columns["y"][100:] = 5.5 + np.arange(60)
    return columns


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosted")
    return build_bundle(folder / "line.fwb", spec(folder, half_width=0.2), swings(1500))


def test_a_crossing_is_announced_a_horizon_early_less_the_delay(hosted):
    assert alarms_of(hosted, runaway(), "soon") == [125 - 5 + 1]
    assert alarms_of(hosted, runaway(), "travel") == [126]


def test_the_forecast_is_compared_with_the_tick_that_it_was_made_for(hosted):
    replayer, columns = Replayer(hosted), swings(60)
    names, samples = replayer.bundle.channels, replayer.align(as_log(columns)).samples
    (value,) = [k for k, name in enumerate(names) if "value" in name]
    y = columns["y"]
    assert np.isnan(samples[:HISTORY, value]).all()
    expected = y[HISTORY - 1 : -1] + 3 * np.diff(y)[HISTORY - 2 : -1]
    assert samples[HISTORY:, value] == pytest.approx(expected, abs=1e-3)
    assert alarms_of(hosted, swings(1500, seed=2)) == []
    columns = swings(300, seed=3)
    columns["y"][200:] += 2
    assert 200 <= alarms_of(hosted, columns, "course")[0] <= 203


def test_a_stale_input_empties_the_window_and_an_odd_one_is_outside(hosted):
    columns = swings(200)
    columns["a"][50:60], columns["a"][150:] = np.nan, 9
    states = events_of(hosted, columns, "soon")
    assert states == [(HISTORY, "ok"), (53, "stale"), (60 + HISTORY, "ok"), (150, "outside")]


def test_in_training_a_forecast_is_of_the_ticks_given_and_not_of_earlier_ones():
    """Naming sensors runs short-lived copies of a log, and one may take another's address."""
    program = Program()
    inputs, picked = [raw_channel(program) for _ in "ay"], raw_channel(program).source
    supply = Supply(Graph(straight_line(), "line.onnx"), inputs, 1, {picked: Pick("value", 0, 1)})
    forecasts = [
        supply.samples(picked, program, Ticks(0, 1, np.full((9, 2), level, np.float32)))[-1]
        for level in range(20)
    ]
    assert forecasts == list(range(20))


def test_checks_share_a_worker_and_the_link_has_only_the_sensors(hosted):
    bundle = read_bundle(hosted)
    assert (len(bundle.forecasts), bundle.sensors, len(bundle.channels)) == (1, ("a", "y"), 6)
    assert b"forecast" not in bundle.member("link.dbc")


@pytest.mark.parametrize("target", ["process", "simulated"])
def test_every_tick_on_the_rig_equals_replay(hosted, tmp_path, target):
    columns = runaway()
    columns["a"][30:32] = columns["a"][50:60] = np.nan
    log = write_csv(tmp_path / "log.csv", columns)
    result = json.loads(faultwing("hil", hosted, log, "--target", target, "--json").out)
    assert (result["ticks"], result["mismatches"]) == (160, 0)


def test_a_monitor_gives_the_events_of_replay(hosted):
    monitor, columns = Monitor(hosted), runaway()
    events = [e for row in zip(columns["a"], columns["y"], strict=True) for e in monitor.step(row)]
    assert [(e.tick, str(e.state)) for e in events] == events_of(hosted, columns)


def test_the_free_running_loop_supplies_its_forecasts(hosted):
    monitor, columns, now, events = Monitor(hosted), runaway(), [0.0], []
    port = SimpleNamespace(send=lambda frame: None, flush=lambda: None)
    loop = FreeRunningLoop(monitor, port, events.append, lambda: now[0])
    for now[0], *row in zip(*columns.values(), strict=True):
        for channel, bits in enumerate(np.float32(row).view(np.uint32).tolist()):
            lib.fw_put(monitor.engine.monitor, channel, bits)
        loop.advance()
    assert [(e.tick, str(e.state)) for e in events] == events_of(hosted, columns)


@pytest.mark.parametrize("mishap", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_late_worker_leaves_its_checks_stale_and_is_restarted(hosted, mishap):
    monitor, columns = Monitor(hosted), swings(100)
    rows, worker = list(zip(columns["a"], columns["y"], strict=True)), monitor.hosts[0].worker
    for row in rows[:40]:
        monitor.step(row)
    assert monitor.state is State.OK
    first = worker.process
    os.kill(first.pid, mishap)
    events = [event for row in rows[40:48] for event in monitor.step(row)]
    assert {(e.check, str(e.state)) for e in events} == {("soon", "stale"), ("course", "stale")}
    assert worker.ready.wait(120)
    assert first.poll() is not None
    for row in rows[48:]:
        monitor.step(row)
    assert monitor.state is State.OK
    del monitor
    assert worker.process.wait(60) is not None


def test_a_worker_that_cannot_start_leaves_the_other_checks_running(hosted, capfd):
    bundle = read_bundle(hosted)
    monitor = Monitor(replace(bundle, graphs=dict.fromkeys(bundle.graphs, b"junk")))
    for _ in range(20):
        monitor.step([0.0, 0.0])
    assert monitor.states == {"travel": "ok", "soon": "stale", "course": "stale"}
    assert "its checks stay stale" in capfd.readouterr().err


def test_a_distilled_check_needs_no_worker_and_only_it_becomes_firmware(hosted, tmp_path):
    refusal = faultwing("firmware", hosted, "-o", tmp_path / "project")
    assert refusal.status == 2
    assert "forecast of soon, course. Set distil = true" in refusal.err
    path = build_bundle(tmp_path / "small.fwb", spec(tmp_path, ", distil = true"), swings(600))
    replayer = Replayer(path)
    assert (replayer.bundle.forecasts, replayer.bundle.graphs) == ((), {})
    assert "the graph's is" in replayer.manifest.checks[2].notes[0]
    assert alarms_of(path, runaway(), "soon") == [121]
    assert alarms_of(path, swings(600, seed=2)) == []


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('inputs = ["a", "y"]', 'inputs = ["y"]', "has 2 inputs and 1 targets"),
        ('targets = ["y"]', 'targets = ["a"]', 'doesn\'t forecast "y"'),
        ("ahead_s = 3", "ahead_s = 6", "ahead_s from 1 to 5"),
        ("ahead_s = 3", "delay_s = 9", "Lower delay_s"),
    ],
)
def test_a_spec_that_does_not_fit_its_graph_is_refused(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        build_bundle(tmp_path / "x.fwb", spec(tmp_path).replace(old, new), swings(200))


@pytest.mark.parametrize(
    ("key", "value"),
    [("delay", 0), ("channels", [0, 1, 2, 3]), ("graph", "forecasts/x.onnx"), ("history", 9)],
)
def test_a_manifest_that_misdescribes_its_forecast_is_refused(hosted, tmp_path, key, value):
    with zipfile.ZipFile(hosted) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    manifest["forecasts"][0][key] = value
    write_bundle(tmp_path / "x.fwb", members | {"manifest.json": json.dumps(manifest).encode()})
    with pytest.raises(InputError, match="not a usable bundle"):
        events_of(tmp_path / "x.fwb", swings(20))


def test_every_truncated_graph_is_refused_and_a_fixed_batch_is_not():
    content = straight_line(batch=1)
    for length in range(0, len(content), 7):
        with pytest.raises(InputError, match="not a usable forecast"):
            Graph(content[:length], "line.onnx")
    past = np.arange(24, dtype=np.float32).reshape(3, HISTORY, 2)
    assert Graph(content, "line.onnx").run(past)[0, :, 0, 0].tolist() == [9, 17, 25]


@given(st.lists(st.sampled_from([1, 2, 3, lib.FW_MARK_OVERDUE, lib.FW_MARK_STALE]), max_size=30))
def test_a_window_holds_overdue_samples_and_never_spans_a_stale_one(counts):
    window, values = Window([Source(0, 0.5, 10)], 3), []
    for count in counts:
        held = values[-1] if values and count == lib.FW_MARK_OVERDUE else np.nan
        values.append(10 + count / 2 if count > 0 else held)
        is_whole = len(values) >= 3 and not np.isnan(values[-3:]).any()
        assert window.push([count]) == (np.float32(values[-3:]).tobytes() if is_whole else None)
