"""Installing, swapping and rolling back, and the bundles that are refused on the way."""

import os
import shutil
import tracemalloc
import zipfile
from itertools import count

import pytest

from benchmarks.endurance import faulty_rows, kill_at_random
from benchmarks.sensors import pump_bundle
from ground.export.bundle import write_bundle
from ground.recorder import read_recording
from hil.session import Sealer
from onboard import InputError, read_bundle
from onboard._core import ffi, lib
from onboard.engine import Engine, TableError
from onboard.main import main
from onboard.ports import fill_frame, new_frame
from onboard.update import install, previous_path
from tests.onboard.flight import Flight, notes_of
from tests.support import faultwing


@pytest.fixture
def installed(pump, tmp_path):
    install(pump, tmp_path / "etc" / "model.fwb")
    return tmp_path / "etc" / "model.fwb"


def crc(path):
    return read_bundle(path).crc


def test_install_keeps_the_last_good_bundle_and_rollback_returns_to_it(installed, pump, latching):
    assert main([str(installed), "--rollback"]) == 2
    for _ in range(2):
        assert main([str(installed), "--install", str(latching)]) == 0
        assert (crc(installed), crc(previous_path(installed))) == (crc(latching), crc(pump))
    assert main([str(installed), "--rollback"]) == 0
    assert installed.read_bytes() == pump.read_bytes()


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"unit": "gal/min"}, '"flow" in "gal/min", where'), ({"rate_hz": 50}, "a rate of 50")],
)
def test_a_bundle_for_other_sensors_is_refused(installed, pump, tmp_path, change, reason):
    with pytest.raises(InputError, match=reason):
        install(pump_bundle(tmp_path / "other.fwb", **change), installed)
    assert [file.read_bytes() for file in installed.parent.glob("model*")] == [pump.read_bytes()]


@pytest.mark.parametrize("failing", range(4))
def test_a_failure_at_any_sync_leaves_a_whole_bundle(
    installed, pump, latching, monkeypatch, failing
):
    calls = iter(range(9))

    def fsync(descriptor):
        if next(calls) == failing:
            raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)
    assert main([str(installed), "--install", str(latching)]) == 2
    assert crc(installed) == crc(latching if failing == 3 else pump)


def test_install_never_writes_over_a_file_that_is_no_bundle(pump, tmp_path):
    (tmp_path / "monitor.toml").write_text("mine")
    assert main([str(tmp_path / "monitor.toml"), "--install", str(pump)]) == 2
    assert (tmp_path / "monitor.toml").read_text() == "mine"


def test_a_swap_loses_no_tick_and_each_run_replays(installed, pump, latching):
    rows, record = faulty_rows(400), installed.parent
    with Flight(installed, record=record, record_inputs=True) as flight:
        flight.fly(rows[:200])
        install(latching, installed)
        flight.runtime.reload()
        flight.hear(BundleCrc=crc(latching))
        flight.fly(rows[200:])
        flight.hear(Ticks=400, Accepted=1200, Lost=0, OldestFault=1)
    for bundle, run in [(pump, "boot1-run0"), (latching, "boot1-run1")]:
        replays = faultwing("events", record, "--replay", bundle, "--json").json["replays"]
        assert "200 ticks, all identical" in replays[run]


def test_a_refused_update_leaves_the_monitor_and_its_faults_alone(installed, bundle, tmp_path):
    with Flight(installed, record=tmp_path) as flight:
        flight.fly(faulty_rows(60))
        running = flight.loop.monitor
        shutil.copy(bundle, installed)
        flight.runtime.reload()
        flight.hear(UpdateRefused=1, Faults=2, BundleCrc=running.bundle.crc)
    assert "The update was refused" in notes_of(read_recording(tmp_path))


def test_a_damaged_bundle_starts_on_the_previous_one_and_says_so(installed, pump, latching):
    install(latching, installed)
    installed.write_bytes(installed.read_bytes()[:-1])
    with Flight(installed) as flight:
        flight.hear(RolledBack=1, BundleCrc=crc(pump))
    install(latching, installed)
    assert crc(previous_path(installed)) == crc(pump)


def test_no_frame_loads_a_bundle_or_clears_a_latch(latching, pump, tmp_path):
    path = shutil.copy(latching, tmp_path / "model.fwb")
    with Flight(path) as flight:
        flight.fly(faulty_rows(140))
        running = flight.loop.monitor
        shutil.copy(pump, path)
        base, frame, counters = running.engine.table.header.base_id, new_frame(), count()
        for identifier in range(0x800):
            number = (identifier - base) % 0x800
            for word in (0, 1, 2**32 - 1):
                payload = ffi.new("fw_payload_t *", {"word": word, "counter": next(counters) % 256})
                lib.fw_frame_seal(frame, identifier, number, payload)
                flight.sensors.port.send(frame)
            flight.end.incoming.append(new_frame())
            fill_frame(flight.end.incoming[-1], identifier, b"PK\3\4\0\0\0\0")
        flight.sensors.port.send(Sealer(running.engine).frame(lib.FW_ID_HELLO, 0))
        flight.hear(Ticks=143, BundleCrc=crc(latching), OldestFault=1)
        assert flight.loop.monitor is running


def test_kills_in_mid_update_lose_no_committed_event(pump, latching, tmp_path):
    kills = kill_at_random(tmp_path, [pump, latching], count=4)
    assert (kills.lost, kills.bad_starts, kills.wrong_runs) == (0, 0, 0)
    assert kills.committed >= 4


def test_every_truncation_and_bit_flip_of_a_table_is_refused(pump):
    table = read_bundle(pump).table
    for at, byte in enumerate(table):
        flips = [table[:at] + bytes([byte ^ 1 << bit]) + table[at + 1 :] for bit in range(8)]
        for damaged in [table[:at], *flips]:
            with pytest.raises(TableError):
                Engine(damaged)


def huge_file(path, members):
    path.touch()
    os.truncate(path, 1 << 32)


def huge_manifest(path, members):
    write_bundle(path, members | {"manifest.json": members["manifest.json"].ljust(9 << 20)})


def many_members(path, members):
    write_bundle(path, members | {f"models/m{k}.onnx": b"" for k in range(10_000)})


def bomb(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.bin", bytes(20 << 20))


def stray(path, members):
    write_bundle(path, members | {"models/../../x.onnx": bytes(4 << 20)})


def twins(path, members):
    write_bundle(path, members | {"table.bim": b""})
    path.write_bytes(path.read_bytes().replace(b"table.bim", b"table.bin"))


def damaged_model(path, members):
    write_bundle(path, members | {"models/m.onnx": b"the model"})
    path.write_bytes(path.read_bytes().replace(b"the model", b"the motel"))


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (huge_file, "more than 256 MiB"),
        (huge_manifest, "larger than 8 MiB"),
        (many_members, "too many members"),
        (bomb, "compressed"),
        (stray, "doesn't belong"),
        (twins, "one name"),
        (damaged_model, "fails its CRC"),
    ],
)
def test_an_oversized_or_misnamed_member_is_refused_unread(pump, tmp_path, write, reason):
    with zipfile.ZipFile(pump) as archive:
        write(tmp_path / "bad.fwb", {name: archive.read(name) for name in archive.namelist()})
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=reason):
            read_bundle(tmp_path / "bad.fwb")
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()
