"""A tick in lockstep through `Rig.run` on each link, for a narrow and a wide monitor.

The baseline sends as many bytes over a pty to a pyserial loop, which only answers.
"""

import os
import subprocess
import sys
from contextlib import closing
from functools import partial
from shutil import which

from benchmarks.harness import Context, Race, Rows, seconds, trained
from benchmarks.signals import write_log
from ground.logs import read_log
from hil import Rig
from hil.ptys import Pty
from hil.rig import Target
from hil.targets import Link

_TICKS, _FRAME_BYTES = 5000, 12
_ECHO = """
import serial, sys
line = serial.Serial(sys.argv[1])
while line.write(b"\\0"):
    line.read(int(sys.argv[2]))
"""


def measure(context: Context) -> Rows:
    links: list[tuple[Link, Target]] = [("serial", "process"), ("can", "process")]
    links += [("serial", "cortex-m4")] if which("qemu-system-arm") else []
    for channels in (4, 64):
        path = write_log(context.scratch / "log.csv", _TICKS, channels)
        log = read_log(path)
        lines = ["rate_hz = 1", "[channels]", *(f"{name} = {{}}" for name in log.channels)]
        lines += [f'[checks.{n}]\nkind = "limit"\nchannel = "{n}"\nmax = 3' for n in log.channels]
        bundle = trained("\n".join(lines), [log], (), context.scratch).bundle
        for link, target in links:
            tick_s = seconds(partial(_run, Rig(bundle, link, target), path)) / _TICKS
            what = f"{channels} channels over {link} to {target}: a tick, start-up included"
            yield Race(what, tick_s, "a bare echo", _echo_s(_FRAME_BYTES * (channels + 1)))


def _run(rig: Rig, log: os.PathLike[str]) -> None:
    result = rig.run(log)
    assert (result.ticks, result.mismatches) == (_TICKS, 0)


def _echo_s(size: int) -> float:
    with closing(Pty()) as pty:

        def exchange(count: int) -> None:
            for _ in range(count):
                while not pty.read(1.0):
                    pass
                pty.write(bytes(size))

        with subprocess.Popen([sys.executable, "-c", _ECHO, pty.device, str(size)]) as process:
            try:
                exchange(1)
                return seconds(partial(exchange, _TICKS)) / _TICKS
            finally:
                process.kill()
