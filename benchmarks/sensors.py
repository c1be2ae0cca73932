"""A small monitor, and the sensors' end of its link, for the runtime's benchmarks and tests."""

import os
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import status_mib
from ground.arrays import Floats
from ground.export.bundle import write_bundle
from ground.logs import Log
from ground.monitor.package import package
from ground.monitor.spec import parse_spec
from ground.monitor.train import train
from hil.ptys import Pty, SlcanAdapter
from hil.session import Sealer
from onboard import Bundle, Monitor, heartbeat
from onboard._core import ffi, lib
from onboard.ports import Port, SerialPort
from onboard.update import read_or_previous

SPEC = """
rate_hz = {rate_hz}
[channels]
valve = {{ unit = "%", max_age_s = {max_age_s} }}
flow = {{ unit = "{unit}", max_age_s = {max_age_s} }}
[checks]
overflow = {{ kind = "limit", channel = "flow", max = {limit}, latch = {latch} }}
pump = {{ kind = "residual", output = "flow", inputs = ["valve"], lags_s = [0], model = "anfis" }}
"""
PATIENCE_S = 30


def pump_rows(count: int, seed: int = 0) -> Floats:
    """float32 (count, 2): a valve's opening, and the flow of 15 to 25 that follows from it."""
    rng = np.random.default_rng(seed)
    valve = 50 + 40 * np.sin(np.arange(count) / 15 + seed)
    flow = 20 + 5 * np.tanh((valve - 50) / 25) + rng.normal(0, 0.05, count)
    return np.column_stack([valve, flow]).astype(np.float32)


def pump_bundle(
    path: Path, rate_hz: float = 100, limit: float = 30, unit: str = "l/min", latch: bool = False
) -> Path:
    spec = SPEC.format(
        rate_hz=rate_hz, max_age_s=5 / rate_hz, limit=limit, unit=unit, latch=str(latch).lower()
    )
    valve, flow = pump_rows(2000).T
    log = Log(Path("pump.csv"), np.arange(len(flow)) / rate_hz, {"valve": valve, "flow": flow})
    write_bundle(path, package(train(parse_spec(spec), [log], ())))
    return path


class Sensors:
    """Sends samples and syncs on a port. `heard` has each heartbeat field, and the last Tick."""

    def __init__(self, bundle: Bundle | Path, port: Port) -> None:
        engine = Monitor(bundle).engine
        self.port, self._sealer, self._base = port, Sealer(engine), engine.table.header.base_id
        self._payload = ffi.new("fw_payload_t *")
        self.heard: dict[str, int] = {}

    def sample(self, channel: int, value: float) -> None:
        (bits,) = struct.unpack("I", struct.pack("f", value))
        self.port.send(self._sealer.frame(channel, bits))

    def tick(self, tick: int, row: Sequence[float]) -> None:
        for channel, value in enumerate(row):
            self.sample(channel, value)
        self.port.send(self._sealer.frame(lib.FW_ID_SYNC, tick % (1 << 32)))

    def listen(self) -> None:
        self.port.flush()
        for frame in self.port.receive():
            number = frame.id - self._base
            if not lib.fw_frame_open(frame, number, self._payload):
                continue
            word = self._payload.word
            if number == lib.FW_ID_TICK and not self._payload.flags & lib.FW_FLAG_SILENT:
                self.heard["Tick"] = word
            elif 0 <= number - heartbeat.FIRST_ID < len(heartbeat.FRAMES):
                for field in heartbeat.FRAMES[number - heartbeat.FIRST_ID][2]:
                    word, self.heard[field.name] = divmod(word, 1 << field.bits)

    def until(self, happened: Callable[[], object]) -> None:
        give_up = time.monotonic() + PATIENCE_S
        while not happened():
            assert time.monotonic() < give_up, f"the monitor last said {self.heard}"
            self.listen()

    def hear(self, **values: int) -> None:
        self.until(lambda: values.items() <= self.heard.items())

    def run(self, first: int, rows: Floats) -> None:
        """Run these ticks, and wait for the last one's reply."""
        for tick, row in enumerate(rows.tolist(), first):
            self.tick(tick, row)
        self.hear(Tick=(first + len(rows) - 1) % (1 << 32))


@contextmanager
def onboard(
    bundle: Path, *options: object, can: bool = False, python: str = sys.executable, **popen: Any
) -> Iterator[tuple[subprocess.Popen[bytes], Sensors]]:
    """The onboard process on a pty, once it has been heard from. It is killed at the end."""
    with closing(Pty()) as pty:
        slcan = ["--can", f"slcan:{pty.device}", "--can-option", "sleep_after_open=0"]
        link = slcan if can else ["--serial", pty.device]
        words = [python, "-P", "-m", "onboard", bundle, *link, "--heartbeat-s", 0.02, *options]
        sensors = Sensors(
            read_or_previous(bundle)[0], SlcanAdapter(pty) if can else SerialPort(pty)
        )
        popen = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **popen}
        with subprocess.Popen(list(map(str, words)), **popen) as process:
            try:
                sensors.until(lambda: "BundleCrc" in sensors.heard or process.poll() is not None)
                yield process, sensors
            finally:
                process.kill()


def memory_mib(key: str = "VmRSS", pid: int | None = None) -> float:
    """VmRSS is what is resident now, and VmHWM the most that ever was."""
    return status_mib(Path(f"/proc/{pid or os.getpid()}/status").read_text(), key)
