"""`faultwing-onboard` as a process: signals, the heartbeat, systemd, lost links and its size."""

import configparser
import json
import os
import resource
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import cantools
import pytest

import onboard.main
from benchmarks.endurance import faulty_rows, soak_core, soak_process
from benchmarks.runtime import peak_mib
from benchmarks.sensors import PATIENCE_S, Sensors, memory_mib, pump_rows
from benchmarks.sensors import onboard as started
from ground.recorder import read_recording
from hil.ptys import Pty
from onboard import heartbeat, read_bundle
from onboard.main import main
from onboard.ports import SerialPort, frame_data
from tests.onboard.flight import Flight, events_of, notes_of
from tests.onboard.test_loop import crc


def test_the_bundles_dbc_decodes_the_whole_heartbeat(pump):
    dbc, said = cantools.database.load_string(read_bundle(pump).member("link.dbc").decode()), {}
    with Flight(pump) as flight:
        flight.fly(faulty_rows(60))
        flight.sensors.sample(0, 1)
        flight.end.incoming[-1].data[0] ^= 1
        for _ in range(50):
            flight.now += 0.05
            flight.runtime.poll()
    for frame in flight.end.outgoing:
        message, data = dbc.get_message_by_frame_id(frame.id), frame_data(frame)
        said |= {name: str(value) for name, value in message.decode(data).items()}
        assert int(said["Crc"]) == crc(message, data)
    assert {field.name for *_, fields in heartbeat.FRAMES for field in fields} <= set(said)
    wanted = {"State": "fault", "Faults": 2, "OldestFault": "overflow", "Silent": 1, "Ticks": 60}
    wanted |= {"Accepted": 180, "Refused": 1, "BundleCrc": read_bundle(pump).crc}
    assert {name: said[name] for name in wanted} == {k: str(v) for k, v in wanted.items()}


def test_counters_wrap_and_times_saturate_without_touching_their_neighbours(pump):
    with Flight(pump) as flight:
        timing = flight.loop.timing
        timing.ticks, timing.overruns, timing.worst_tick_s = 2**32 + 5, 2**16 + 3, 1e6
        flight.hear(Ticks=5, Overruns=3, Skipped=0, WorstTick=2**32 - 1)


def test_silence_never_reads_as_healthy(pump):
    with Flight(pump) as flight:
        flight.fly(pump_rows(50))
        flight.sensors.hear(State=1)
        flight.hear(State=0)


@pytest.mark.parametrize("can", [False, True])
def test_signals_swap_clear_and_stop(pump, latching, tmp_path, can):
    path, record = shutil.copy(pump, tmp_path / "model.fwb"), tmp_path / "record"
    with started(path, "--record", record, can=can, stdout=subprocess.PIPE) as (process, sensors):
        assert main([str(path), "--install", str(latching)]) == 0
        process.send_signal(signal.SIGHUP)
        sensors.hear(BundleCrc=read_bundle(latching).crc)
        sensors.run(0, faulty_rows(140))
        process.send_signal(signal.SIGUSR1)
        sensors.until(lambda: "cleared" in notes_of(read_recording(record)))
        sensors.run(140, pump_rows(141)[140:])
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
        assert process.stdout.read().endswith(b"tick 140: overflow ok\n")
    recording = read_recording(record)
    assert events_of(recording)[-1] == (140, "overflow", "ok")
    assert "Stopped. Ticks: 141 run" in notes_of(recording)


def test_a_link_that_is_unplugged_comes_back_and_ticks_never_stop(pump, tmp_path):
    device, first = tmp_path / "ttyUSB0", Pty()
    device.symlink_to(first.device)
    options = "--serial", device, "--free-running", "--heartbeat-s", "0.1"
    words = [sys.executable, "-m", "onboard", pump, *options]
    with (
        closing(Pty()) as second,
        subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process,
    ):
        try:
            before, after = Sensors(pump, SerialPort(first)), Sensors(pump, SerialPort(second))
            before.until(lambda: "Tick" in before.heard)
            device.unlink()
            first.close()
            assert any(b"The link was lost" in line for line in process.stderr)
            device.symlink_to(second.device)
            after.hear(Reconnects=1)
            after.until(lambda: {"Ticks", "Unsent", "Skipped"} <= after.heard.keys())
            assert after.heard["Ticks"] + after.heard["Skipped"] > before.heard["Tick"] + 1
            assert after.heard["Unsent"] > 0
        finally:
            process.kill()


def test_readers_that_are_stuck_stop_neither_ticks_nor_sigterm(pump):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    with started(pump, stdout=writer, stderr=writer) as (process, sensors):
        for first in range(0, 1000, 100):
            sensors.run(first, faulty_rows(100))
        sensors.hear(Ticks=1000)
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
    os.close(reader), os.close(writer)


def test_a_disk_that_takes_no_more_is_reported(pump, tmp_path):
    with started(pump, "--record", tmp_path, stderr=subprocess.PIPE) as (process, sensors):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))
        sensors.run(0, faulty_rows(60))
        sensors.hear(RecorderFailing=1, Faults=2)
        assert any(b"Records lost so far" in line for line in process.stderr)


def test_systemd_hears_ready_the_watchdog_and_stopping(pump, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("s") / "notify")
    env = os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(PATIENCE_S)
        with started(pump, env=env) as (process, _):
            heard = iter(lambda: systemd.recv(200), None)
            assert all(word in heard for word in [b"READY=1", *[b"WATCHDOG=1"] * 12])
            process.terminate()
            assert b"STOPPING=1" in heard


def test_the_units_command_line_is_one_that_the_parser_takes():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(Path(onboard.main.__file__).with_name("faultwing-onboard.service"))
    service = unit["Service"]
    link = service["Environment"].strip('"').removeprefix("LINK=")
    words = shlex.split(service["ExecStart"].replace("$LINK", link).replace("\\\n", " "))
    arguments = onboard.main._parser().parse_args(words[1:])
    assert arguments.priority <= int(service["LimitRTPRIO"])


def test_a_thread_that_dies_stops_the_process(pump, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", lambda death: None)
    monkeypatch.setattr(onboard.main.FreeRunningLoop, "keep_time", lambda self: 1 / 0)
    assert main([str(pump), "--serial", "loop://", "--free-running"]) == 1


def test_pinning_priority_and_locking_take_effect_or_are_refused_in_one_line(pump):
    cpu = max(os.sched_getaffinity(0))
    for option, is_in_effect in [
        (["--cpu", cpu], lambda pid: os.sched_getaffinity(pid) == {cpu}),
        (["--priority", 2], lambda pid: os.sched_getparam(pid).sched_priority == 2),
        (["--lock-memory"], lambda pid: memory_mib("VmLck", pid) > 10),
        (["--cpu", 9999], lambda pid: False),
    ]:
        with started(pump, *option, stderr=subprocess.PIPE) as (process, sensors):
            if sensors.heard:
                assert is_in_effect(process.pid)
            else:
                assert process.returncode == 2
                assert process.stderr.read().decode().splitlines()[-1].startswith(option[0])


def test_measure_writes_the_boards_times(pump, tmp_path):
    assert main([str(pump), "--measure", str(tmp_path / "b.json"), "--measure-s", "0.3"]) == 0
    board = json.loads((tmp_path / "b.json").read_text())
    assert board["ticks"] + board["skipped"] >= 30
    assert board["identity"] == read_bundle(pump).manifest["identity"]
    for times in (board["tick_us"], board["wake_us"]):
        assert times["count"] == board["ticks"]
        assert 0 < times["p50"] <= times["p99"] <= times["max"]


def test_measure_writes_over_no_log_and_leaves_nothing_when_interrupted(
    pump, tmp_path, monkeypatch
):
    (tmp_path / "flight.csv").write_text("mine")
    assert main([str(pump), "--measure", str(tmp_path / "flight.csv")]) == 2
    monkeypatch.setattr("time.sleep", lambda _: signal.default_int_handler(signal.SIGINT, None))
    assert main([str(pump), "--measure", str(tmp_path / "b.json")]) == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_short_soaks_cross_the_wrap_in_flat_memory(pump, tmp_path):
    core, process = soak_core(pump, 1_000_000), soak_process(pump, tmp_path, 90_000)
    assert (core.alarms, process.alarms) == (10_000, 300)
    assert process.mib[-1] - process.mib[0] < 3


@pytest.fixture(scope="module")
def small_python(tmp_path_factory):
    """A new venv that holds only onboard, cffi's back end and pyserial, copied from this one."""
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for name in ("onboard", "serial"):
        shutil.copytree(Path(__import__(name).__file__).parent, packages / name)
    shutil.copy(__import__("_cffi_backend").__file__, packages)
    (packages / "onnxruntime.py").write_text("raise ImportError('illegal instruction')")
    return str(folder / "bin" / "python")


def test_a_venv_with_only_cffi_and_pyserial_runs_a_bundle(pump, small_python, tmp_path):
    assert peak_mib(pump, tmp_path, small_python, can=False) < 24
    assert len(events_of(read_recording(tmp_path))) > 100


def test_on_can_a_full_install_loads_no_reader_of_logs(pump, tmp_path):
    pytest.importorskip("asammdf")
    assert peak_mib(pump, tmp_path, sys.executable, can=True) < 40


def test_a_link_whose_library_is_missing_gives_one_line(pump, small_python):
    words = [small_python, "-P", "-m", "onboard", pump, "--can", "x:0", "--can-option", "a=1"]
    done = subprocess.run(words, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, line.endswith("pip install python-can")) == (2, True)
