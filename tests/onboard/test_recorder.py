"""The flight recorder, and `faultwing events`."""

import csv
import errno
import os
import threading
import zlib

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.endurance import faulty_rows
from benchmarks.sensors import pump_rows
from ground.recorder import read_recording
from ground.recorder.inputs import samples_of
from onboard import InputError, Monitor, read_bundle, recorder, records
from onboard.records import Kind, Record, encode, scan
from onboard.store import Store
from tests.ground.test_diagnosis import supply, trained  # noqa: F401
from tests.onboard.flight import Flight, events_of, notes_of
from tests.support import as_log, build_bundle, faultwing, plant_columns


@pytest.fixture(scope="module")
def recorded(pump, tmp_path_factory):
    """300 ticks, with the flow 2 too high from tick 150 and past its limit from tick 250."""
    folder, rows = tmp_path_factory.mktemp("record"), pump_rows(300)
    rows[150:, 1] += 2
    rows[250:, 1] = 33
    with Flight(pump, record=folder, record_inputs=True) as flight:
        flight.fly(rows)
    return folder, rows


def sound(content):
    return [found for found in scan(content, "file") if isinstance(found, Record)]


@pytest.mark.parametrize("stream", ["events", "inputs"])
def test_damage_at_any_byte_costs_only_the_record_that_it_is_in(recorded, stream):
    content = (recorded[0] / f"000001-000000.{stream}.fwr").read_bytes()
    whole = sound(content)
    ends = np.cumsum([len(encode(record, 0)) for record in whole])
    assert ends[-1] == len(content)
    for at in range(len(content)):
        hit = int(np.searchsorted(ends, at, "right"))
        assert sound(content[:at]) == whole[:hit]
        assert sound(content[:at].ljust(len(content), b"\0"))[:hit] == whole[:hit]
        flipped = content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
        assert sound(flipped) == whole[:hit] + whole[hit + 1 :]


@given(st.binary(max_size=80), st.integers(1, 60))
def test_a_record_inside_another_is_never_taken_for_one(payload, cut):
    inner = encode(Record(Kind.EVENT, 1, 0, 0, 0, 0, 0.0, payload), 0)
    outer = encode(Record(Kind.INPUTS, 1, 0, 0, 0, 0, 0.0, inner + bytes(60)), 0)
    assert sound(outer[:-cut]) == []


def test_a_newer_format_and_a_stranger_are_refused_in_one_line(tmp_path, monkeypatch, pump):
    monkeypatch.setattr(records, "FORMAT_VERSION", 2)
    (tmp_path / "new.fwr").write_bytes(encode(Record(Kind.NOTE, 1, 0, 0, 0, 0, 0.0, b"{}"), 0))
    monkeypatch.undo()
    for path, reason in [
        (tmp_path / "new.fwr", "format 2"),
        (pump, "no records"),
        (tmp_path, "no"),
    ]:
        outcome = faultwing("events", path)
        (line,) = outcome.err.splitlines()
        assert (outcome.status, str(path) in line, reason in line) == (2, True, True)


def test_events_are_still_named_when_the_manifest_is_damaged(recorded, tmp_path):
    content = bytearray((recorded[0] / "000001-000000.events.fwr").read_bytes())
    content[100] ^= 1
    (tmp_path / "one.fwr").write_bytes(content)
    outcome = faultwing("events", tmp_path / "one.fwr", "--report", tmp_path / "r.html")
    assert "tick 251  fault      overflow" in outcome.out
    assert "from byte 0 are cut short or damaged" in outcome.err


def test_an_alarm_says_which_residual_how_far_and_which_rule(recorded, pump):
    folder, rows = recorded
    entries = faultwing("events", folder, "--json").json["entries"]
    residual, limit = (entry for entry in entries if entry["state"] == "fault")
    assert (limit["check"], limit["time"], limit["value"], limit["limit"]) == (
        "overflow",
        2.51,
        33,
        30,
    )
    assert "value was 33 l/min, 3 l/min above its limit of 30 l/min" in limit["text"]
    assert (residual["check"], residual["test"]) == ("pump", "residual")
    assert residual["limit"] < residual["value"] < 2.2
    assert rows[residual["tick"], 0] < 35
    assert "valve is low" in residual["rule"]
    assert {entry["bundle"] for entry in entries} == {f"{zlib.crc32(pump.read_bytes()):08X}"}


def test_a_freeze_frame_has_inputs_and_residuals_from_before_and_after(recorded, tmp_path):
    folder, rows = recorded
    assert faultwing("events", folder, "--freeze-frames", tmp_path).status == 0
    first, _ = sorted(tmp_path.iterdir())
    frame = pl.read_csv(first, infer_schema_length=None)
    np.testing.assert_allclose(frame["time"], np.arange(300) / 100)
    np.testing.assert_allclose(frame.select("valve", "flow"), rows, atol=1e-4)
    error = (frame["flow"] - frame["pump: expected"]).to_numpy()
    assert abs(error[:150]).max() < 0.3 < 1.7 < error[150:250].min()
    assert frame["pump: residual"][160] > 1.5


def test_alarms_close_together_each_get_their_window_and_no_tick_is_stored_twice(pump, tmp_path):
    rows = pump_rows(5000)
    for first in (1500, 1700, 4000):
        rows[first : first + 5, 1] = 33
    with Flight(pump, record=tmp_path) as flight:
        flight.fly(rows)
    (run,) = read_recording(tmp_path).runs
    alarms = [alarm for alarm in run.alarms if alarm.facts.check == "overflow"]
    for alarm, tick in zip(alarms, (1501, 1701, 4001), strict=True):
        assert run.freeze(alarm).ticks.tolist() == list(range(tick - 999, tick + 501))


def test_recorded_inputs_train_a_new_bundle(pump, tmp_path):
    rows = pump_rows(2000)
    rows[700, 0] = np.nan
    with Flight(pump, record=tmp_path / "record", record_inputs=True) as flight:
        flight.fly(rows)
    faultwing("events", tmp_path / "record", "--logs", tmp_path)
    (tmp_path / "m.toml").write_bytes(read_bundle(pump).member("monitor.toml"))
    words = tmp_path / "m.toml", tmp_path / "boot1-run0.csv", "-o", tmp_path / "new.fwb"
    assert faultwing("train", *words).status == 0
    assert Monitor(tmp_path / "new.fwb").bundle.channels == ("valve", "flow")


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=20))
def test_a_recorded_sample_gives_the_same_counts_again(pump, tmp_path_factory, values):
    folder, rows = tmp_path_factory.mktemp("r"), np.array([[1, 1]] + [[v, v] for v in values])
    with Flight(pump, record=folder, record_inputs=True) as flight:
        flight.fly(rows)
    (run,) = read_recording(folder).runs
    again = np.vstack([samples_of(block, run.manifest) for block in run.blocks()])
    flown, replayed = Monitor(pump), Monitor(pump)
    for row, same in zip(rows.tolist(), again.tolist(), strict=True):
        flown.step(row), replayed.step(same)
        assert flown.engine.signals == replayed.engine.signals


def test_logs_keep_the_specs_columns_and_split_when_the_sender_restarts(tmp_path):
    spec = """rate_hz = 1
    time_column = "time_ms"
    channels = { "=y" = { column = "y" } }
    checks = { "=<b>" = { kind = "limit", channel = "=y", max = 40 } }"""
    bundle, record = build_bundle(tmp_path / "m.fwb", spec, plant_columns(500)), tmp_path / "r"
    with Flight(bundle, record=record, record_inputs=True) as flight:
        for flight.next_tick in (0, 2):
            flight.fly(np.array([[20], [20], [41], [41]]))
    outputs = "--logs", tmp_path, "--csv", tmp_path / "e.csv", "--report", tmp_path / "e.html"
    outcome = faultwing("events", record, "--replay", bundle, *outputs)
    assert (outcome.status, "starts after the monitor did" in outcome.err) == (0, True)
    (log,) = faultwing("replay", bundle, tmp_path / "boot1-run0.csv", "--json").json["logs"]
    assert log["events"][-1] == {"time": 3, "check": "=<b>", "state": "fault"}
    assert pl.read_csv(tmp_path / "boot1-run0-2.csv")["time_ms"][0] == 2000
    with (tmp_path / "e.csv").open() as file:
        assert {row["check"] for row in csv.DictReader(file)} == {"", "'=<b>"}
    page = (tmp_path / "e.html").read_text()
    assert ("=&lt;b&gt;" in page, "=<b>" in page, page.count("data:image/png")) == (True, False, 1)


def test_a_replay_that_differs_fails_and_says_where(recorded, pump, latching, tmp_path):
    for file in recorded[0].iterdir():
        content = file.read_bytes().replace(b'"overflow", "state": "fault"', b" " * 28)
        (tmp_path / file.name).write_bytes(content)
    outcome = faultwing("events", tmp_path, "--replay", pump)
    assert outcome.status == 1
    assert "the replay has overflow fault at tick 251" in outcome.out
    assert "Give one that ran" in faultwing("events", tmp_path, "--replay", latching).err


def test_clearing_a_latch_is_recorded_and_replayed(latching, tmp_path):
    with Flight(latching, record=tmp_path, record_inputs=True) as flight:
        flight.fly(faulty_rows(140))
        flight.hear(OldestFault=1)
        flight.runtime.clear_latches()
        flight.now += 0.05
        flight.runtime.poll()
        flight.fly(pump_rows(145)[140:])
        assert flight.loop.monitor.states["overflow"] == "ok"
    outcome = faultwing("events", tmp_path, "--replay", latching, "--logs", tmp_path / "logs")
    assert (outcome.status, "Latched faults were cleared" in outcome.out) == (0, True)
    assert "may differ from the flight: latches were cleared" in outcome.err


def test_diagnoses_are_printed_and_recorded_as_replay_gives_them(trained, tmp_path, capfd):  # noqa: F811
    columns = supply(300, left=(np.s_[100:], 0), right=(np.s_[200:], 0))
    expected = [(round(t * 10), str(d)) for t, d in trained.replay(as_log(columns)).diagnoses]
    with Flight(trained.bundle.path, record=tmp_path) as flight:
        flight.fly(trained.align(as_log(columns)).samples)
        assert flight.loop.monitor.diagnosis.candidates == ["fuse"]
    out, entries = capfd.readouterr().out, faultwing("events", tmp_path, "--json").json["entries"]
    assert [(e["tick"], e["text"]) for e in entries if e["kind"] == "diagnosis"] == expected
    assert all(f"tick {tick}: cause: {text}" in out for tick, text in expected)


def test_a_matrixs_alarm_names_the_test_that_failed(trained, tmp_path):  # noqa: F811
    with Flight(trained.bundle.path, record=tmp_path) as flight:
        flight.fly(trained.align(as_log(supply(200, right=(np.s_[100:], 0)))).samples)
    entries = faultwing("events", tmp_path, "--json", "--report", tmp_path / "r.html").json[
        "entries"
    ]
    assert [entry["test"] for entry in entries if entry["state"] == "fault"] == ["right"]
    assert "Diagnosis: <b>right lamp" in (tmp_path / "r.html").read_text()


def test_the_store_keeps_to_its_budget_and_keeps_the_newest(tmp_path):
    manifest, budget = Record(Kind.MANIFEST, 0, 0, 0, 0, 0, 0.0, b"m"), 1 << 17
    (tmp_path / "notes.txt").write_text("not the recorder's")
    for boot in range(1, 4):
        store = Store(tmp_path, "events", boot, budget)
        for k in range(100):
            store.commit(manifest, [Record(Kind.NOTE, boot, 0, 0, k, k, 0.0, bytes(1000))])
            assert sum(file.stat().st_size for file in tmp_path.glob("*.fwr")) <= budget
        store.close()
    files = [sound(file.read_bytes()) for file in sorted(tmp_path.glob("*.fwr"))]
    assert all(file[0] == manifest for file in files)
    kept = [100 * record.boot + record.tick for file in files for record in file[1:]]
    assert kept == list(range(kept[0], 400))
    assert 60 < len(kept) < 130
    assert (tmp_path / "notes.txt").exists()


def test_only_what_was_synced_counts_as_committed(pump, tmp_path, monkeypatch):
    """As power loss may, throw away all that no fsync covered."""
    synced, fsync = {}, os.fsync

    def spy(descriptor):
        fsync(descriptor)
        synced[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size

    monkeypatch.setattr(os, "fsync", spy)
    with Flight(pump, record=tmp_path) as flight:
        flight.fly(faulty_rows(1000))
        flight.sensors.until(lambda: flight.runtime.recorder.committed)
        committed, sizes = flight.runtime.recorder.committed, dict(synced)
    (file,) = tmp_path.iterdir()
    os.truncate(file, sizes[file.stat().st_ino])
    assert tmp_path.stat().st_ino in sizes
    assert len(events_of(read_recording(tmp_path))) >= committed


def test_a_full_disk_is_counted_and_reported_while_monitoring_goes_on(pump, tmp_path, monkeypatch):
    def full(descriptor, content, offset, write=os.pwrite):
        write(descriptor, content[:20], offset)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with Flight(pump, record=tmp_path) as flight:
        flight.fly(pump_rows(40))
        flight.hear(Committed=2)
        monkeypatch.setattr(os, "pwrite", full)
        flight.fly(faulty_rows(60)[40:])
        flight.sensors.until(lambda: flight.runtime.recorder.unrecorded >= 3)
        flight.hear(RecorderFailing=1, Faults=2, Committed=2)
        monkeypatch.undo()
        flight.fly(faulty_rows(160)[60:])
        flight.hear(RecorderFailing=0)
    recording = read_recording(tmp_path)
    assert [tick for tick, check, state in events_of(recording) if check == "overflow"][-1] == 151
    assert recording.notes == []


def test_storage_that_hangs_stalls_no_tick_and_costs_bulk_first(pump, tmp_path, monkeypatch, capfd):
    release = threading.Event()
    monkeypatch.setattr(recorder, "_QUEUE_BYTES", 200_000)
    monkeypatch.setattr(recorder, "_KEPT_FOR_EVENTS", 100_000)
    monkeypatch.setattr(os, "fsync", lambda descriptor: release.wait())
    with Flight(pump, record=tmp_path, record_inputs=True) as flight:
        flight.fly(faulty_rows(3000))
        assert flight.loop.timing.ticks == 3000
        assert flight.runtime.recorder.unrecorded > 0
        release.set()
    recording = read_recording(tmp_path)
    assert len(events_of(recording)) == len(capfd.readouterr().out.splitlines()) > 60
    assert "Records lost so far" in notes_of(recording)


def test_boots_are_counted_and_a_folder_takes_one_recorder_at_a_time(pump, tmp_path):
    for boot in (1, 2):
        with Flight(pump, record=tmp_path) as flight:
            flight.hear(Boot=boot)
            with pytest.raises(InputError, match="another faultwing-onboard is recording"):
                Flight(pump, record=tmp_path)
    entries = faultwing("events", tmp_path, "--boot", 2, "--json").json["entries"]
    assert {entry["boot"] for entry in entries} == {2}
    assert "from 1 to 2" in faultwing("events", tmp_path, "--boot", 3).err


def test_alarms_on_a_tick_number_that_is_used_twice_each_keep_their_freeze_frame(pump, tmp_path):
    with Flight(pump, record=tmp_path / "record") as flight:
        for flight.next_tick in (0, 0):
            flight.fly(faulty_rows(100))
    faultwing("events", tmp_path / "record", "--freeze-frames", tmp_path)
    names = {path.name for path in tmp_path.glob("*tick51*")}
    assert names == {"boot1-run0-tick51.csv", "boot1-run0-tick51-2.csv"}


def test_inputs_without_their_events_are_not_said_to_differ(recorded, pump):
    outcome = faultwing("events", recorded[0] / "000001-000000.inputs.fwr", "--replay", pump)
    assert (outcome.status, "can't be replayed" in outcome.out) == (1, True)


def test_no_output_replaces_a_log_or_another_output(recorded, tmp_path):
    log, table = tmp_path / "flight.csv", tmp_path / "e.csv"
    log.write_text("time,flow")
    for options in [[log], [table, "--report", table], [table, "--logs", log]]:
        assert faultwing("events", recorded[0], "--csv", *options).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["time,flow"]
    assert [faultwing("events", recorded[0], "--csv", table).status for _ in range(2)] == [0, 0]
