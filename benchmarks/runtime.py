"""The onboard process in its small install: memory, start-up and the time of a tick."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.endurance import faulty_rows
from benchmarks.harness import Context, Race, Rows, measured
from benchmarks.nets import SIZES, Net
from benchmarks.sensors import Sensors, memory_mib, onboard, pump_bundle
from hil.ptys import Pty
from onboard.ports import SerialPort

_PROJECT = Path(__file__).parent.parent
_PEER_LOOP = """
import numpy, onnxruntime, serial
session, line = onnxruntime.InferenceSession(sys.argv[1]), serial.serial_for_url("loop://")
for _ in range(5000):
    line.write(bytes(16))
    session.run(None, {"x": numpy.frombuffer(line.read(16), numpy.float32)[None]})
"""


def small_install(folder: Path, *libraries: str) -> str:
    """A new venv as docs/deployment.md makes it, and its Python."""
    ignored = shutil.ignore_patterns(".*", "build", "*.so", "*.egg-info")
    source = shutil.copytree(_PROJECT, folder / "source", ignore=ignored)
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    python = str(folder / "bin" / "python")
    for words in (["cffi", *libraries], ["--no-deps", str(source)]):
        subprocess.run([python, "-m", "pip", "install", *words], check=True, capture_output=True)
    return python


def peak_mib(bundle: Path, folder: Path, python: str, can: bool) -> float:
    """With faults, the recorder and its inputs."""
    options, rows = ("--record", folder, "--record-inputs"), faulty_rows(100)
    with onboard(bundle, *options, can=can, python=python) as (process, sensors):
        for first in range(0, 5000, len(rows)):
            sensors.run(first, rows)
        return memory_mib("VmHWM", process.pid)


def first_tick_s(bundle: Path, folder: Path, python: str) -> float:
    with closing(Pty()) as pty:
        sensors, command = (
            Sensors(bundle, SerialPort(pty)),
            f"{Path(python).parent}/faultwing-onboard",
        )
        options = ["--serial", pty.device, "--free-running", "--record", str(folder)]
        start = time.perf_counter()
        with subprocess.Popen([command, str(bundle), *options], stderr=subprocess.PIPE) as process:
            try:
                sensors.until(lambda: "Tick" in sensors.heard)
                return time.perf_counter() - start
            finally:
                process.kill()


def measure(context: Context) -> Rows:
    scratch = context.scratch
    bundle, record = pump_bundle(scratch / "pump.fwb", rate_hz=1000), scratch / "record"
    python = small_install(scratch / "venv", "pyserial", "python-can")
    (graph := scratch / "net.onnx").write_bytes(Net.drawn(SIZES[0], 1).onnx())
    peer = "a numpy, onnxruntime and pyserial loop", measured(_PEER_LOOP, graph)[1]
    for name, can in [("serial", False), ("CAN", True)]:
        what = f"faultwing-onboard on {name}, recording, peak resident"
        yield Race(what, peak_mib(bundle, record, python, can), *peer, None if can else 3, "MiB")
    starts = sorted(1000 * first_tick_s(bundle, record, python) for _ in range(11))
    yield (
        "start to first tick on serial, median and worst of 11",
        "{:.0f}, {:.0f} ms".format(*starts[5::5]),
    )
    options = ["--measure", str(scratch / "board.json"), "--measure-s", "10"]
    subprocess.run(
        [python, "-P", "-m", "onboard", bundle, *options], check=True, capture_output=True
    )
    board = json.loads((scratch / "board.json").read_text())
    for name, key in [("tick time", "tick_us"), ("wake-up delay", "wake_us")]:
        yield f"{name} at 1 kHz: p50, p99, max", "{p50}, {p99}, {max} us".format(**board[key])
