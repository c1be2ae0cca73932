"""The runtime's long runs: kills at random moments, and soaks. `python -m benchmarks.endurance`"""

import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import Figures
from benchmarks.sensors import Sensors, memory_mib, onboard, pump_bundle, pump_rows
from ground.arrays import Floats
from ground.recorder import read_recording
from ground.recorder.inputs import compare_with_replay
from onboard import Monitor, read_bundle
from onboard._core import lib
from onboard.monitor import TICK_WRAP

_INSTALL_FOR_EVER = """
import itertools, pathlib, sys
from onboard.update import install
target, *sources = map(pathlib.Path, sys.argv[1:])
print(flush=True)
for source in itertools.cycle(sources):
    install(source, target)
"""
_BURST_TICKS = 100


def faulty_rows(count: int) -> Floats:
    """The flow leaps for 10 ticks in every 100."""
    rows = pump_rows(count)
    rows[np.arange(count) % 100 // 10 == 5, 1] += 25
    return rows


@dataclass(frozen=True)
class Kills:
    """bad_starts: on neither bundle, or on the fallback. wrong_runs: whose replay differs."""

    swaps: int
    committed: int
    lost: int
    bad_starts: int
    wrong_runs: int


def kill_at_random(scratch: Path, versions: list[Path], count: int, seed: int = 0) -> Kills:
    """SIGKILL the monitor and an updater, while one records and swaps and the other installs."""
    rng, folder = random.Random(seed), scratch / "record"
    target = Path(shutil.copy(versions[0], scratch / "model.fwb"))
    bundles = {bundle.crc: bundle for bundle in map(read_bundle, versions)}
    committed, bad_starts = {}, 0
    for _ in range(count):
        with onboard(target, "--record", folder, "--record-inputs") as (process, sensors):
            sensors.until(lambda: "Committed" in sensors.heard)
            bad_starts += sensors.heard["BundleCrc"] not in bundles or sensors.heard["RolledBack"]
            updater = [sys.executable, "-c", _INSTALL_FOR_EVER, *map(str, [target, *versions])]
            with subprocess.Popen(updater, stdout=subprocess.PIPE) as updating:
                try:
                    assert updating.stdout
                    updating.stdout.readline()
                    _stir(process, sensors, rng)
                finally:
                    process.kill()
                    updating.kill()
            assert process.wait() == updating.returncode == -signal.SIGKILL
            sensors.listen()
            committed[sensors.heard["Boot"]] = sensors.heard["Committed"]
    runs = read_recording(folder).runs
    found = dict.fromkeys(committed, 0)
    for run in runs:
        found[run.boot] += sum(entry.facts.state is not None for entry in run.entries)
    return Kills(
        sum(run.number > 0 for run in runs),
        sum(committed.values()),
        sum(max(0, committed[boot] - found[boot]) for boot in committed),
        bad_starts,
        sum(bool(compare_with_replay(run, bundles[run.bundle_crc]).difference) for run in runs),
    )


def _stir(process: subprocess.Popen[bytes], sensors: Sensors, rng: random.Random) -> None:
    """Ticks, faults and swaps until an event is committed, and then for a random while."""
    rows, tick, more = faulty_rows(_BURST_TICKS), 0, rng.randrange(30)
    while more >= 0:
        if rng.random() < 0.2:
            process.send_signal(signal.SIGHUP)
        sensors.run(tick, rows)
        tick, more = tick + len(rows), more - (sensors.heard["Committed"] > 0)
    for late, row in enumerate(rows.tolist(), tick):
        sensors.tick(late, row)
    sensors.port.flush()
    time.sleep(rng.uniform(0, 0.005))


@dataclass(frozen=True)
class Soak:
    """mib: what was resident after each tenth of the run."""

    mib: list[float]
    alarms: int


def soak_core(bundle: Path, ticks: int) -> Soak:
    """With the tick number's wrap in the middle."""
    monitor, chunk = Monitor(bundle), min(ticks // 10, 100_000)
    rows, codes = faulty_rows(chunk), np.empty((chunk, 1), np.int32)
    lib.fw_step(monitor.engine.monitor, TICK_WRAP - ticks // 2 - 1)
    alarms, memory = 0, []
    for _ in range(ticks // chunk):
        monitor.engine.run(rows, chunk, [monitor.bundle.checks[0].signal], codes)
        alarms += int(np.count_nonzero(np.diff(codes[:, 0] == lib.FW_STATE_FAULT))) // 2
        memory.append(memory_mib())
    assert monitor.tick == ticks // 2 - 1
    return Soak(_tenths(memory), alarms)


def soak_process(bundle: Path, folder: Path, frames: int) -> Soak:
    """Through a pty and across the wrap, while it records events and inputs."""
    rows, bursts = faulty_rows(_BURST_TICKS), -(-frames // (3 * _BURST_TICKS))
    first, memory, alarms = TICK_WRAP - bursts // 2 * _BURST_TICKS, [], 0
    options = "--record", folder, "--record-inputs"
    with (
        tempfile.TemporaryFile() as out,
        onboard(bundle, *options, stdout=out) as (process, sensors),
    ):
        for burst in range(bursts):
            sensors.run(first + burst * _BURST_TICKS, rows)
            memory.append(memory_mib(pid=process.pid))
        sensors.hear(Ticks=bursts * _BURST_TICKS, Refused=0, Lost=0)
        process.terminate()
        process.wait()
        out.seek(0)
        alarms = sum(line.endswith(b"overflow fault\n") for line in out)
    return Soak(_tenths(memory), alarms)


def _tenths(memory: list[float]) -> list[float]:
    return [round(memory[k * len(memory) // 10 - 1], 2) for k in range(1, 11)]


def endure(scratch: Path) -> Figures:
    versions = [pump_bundle(scratch / f"{limit}.fwb", limit=limit) for limit in (30, 31)]
    yield "200 kills", str(kill_at_random(scratch, versions, 200))
    yield "100 million core ticks", str(soak_core(versions[0], 100_000_000))
    yield "10 million frames", str(soak_process(versions[0], scratch / "soak", 10_000_000))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch_name:
        for what, figure in endure(Path(scratch_name)):
            print(f"{what:26} {figure}", flush=True)
