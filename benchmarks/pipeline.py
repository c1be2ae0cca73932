"""The main job's speed and memory, on a made-up plant."""

import re
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from benchmarks.harness import Context, Rows, best_seconds, command
from ground.evaluate.replay import Replayer
from hil.ptys import Pty
from hil.session import Session
from hil.targets import Connection
from onboard import Monitor
from onboard.ports import SerialPort


def write_log(path: Path, rows: int, channels: int) -> Path:
    """Groups of four channels: a source, and a lagged, a curved and a smoothed copy."""
    rng, columns = np.random.default_rng(rows), {"time": np.arange(rows, dtype=float)}
    for group in range(channels // 4):
        source = lfilter([0.3], [1, -0.95], rng.normal(size=rows))
        copies = [source, np.roll(source, 3), np.tanh(source), lfilter([0.2], [1, -0.8], source)]
        for name, copy in zip(("source", "lagged", "curved", "smooth"), copies, strict=True):
            columns[f"{name}_{chr(97 + group // 26)}{chr(97 + group % 26)}"] = (
                copy + rng.normal(0, 0.02, rows)
            ).round(4)
    pl.DataFrame(columns).write_csv(path)
    return path


def measure(context: Context) -> Rows:
    spec, bundle = context.scratch / "m.toml", context.scratch / "m.fwb"
    for channels in (200, 4):
        log = write_log(context.scratch / "log.csv", 50_000, channels)
        init_s = best_seconds(partial(command, "init", log, "-o", spec), 1)
        train_s = best_seconds(partial(command, "train", spec, log, "-o", bundle), 1)
        yield f"init + train, 50,000 rows of {channels} channels", f"{init_s:.1f} + {train_s:.1f} s"
    replayer = Replayer(bundle)
    long = replayer.read(write_log(context.scratch / "long.csv", 1_000_000, 4))
    seconds = best_seconds(lambda: replayer.replay(long), 3)
    checks = len(replayer.bundle.checks)
    yield f"replay of those {checks} checks, reading aside", f"{1 / seconds:.2f} million ticks/s"
    monitor, rows = Monitor(bundle), replayer.align(long).samples[:100_000].tolist()
    seconds = best_seconds(lambda: [monitor.step(row) for row in rows], 3)
    yield "Monitor.step from Python", f"{seconds / len(rows) * 1e6:.2f} us"
    yield "faultwing-onboard on serial, peak resident", f"{_resident_mib(replayer):.1f} MiB"
    yield "faultwing --help", f"{best_seconds(lambda: command('--help')) * 1000:.0f} ms"


def _resident_mib(replayer: Replayer) -> float:
    with closing(Pty()) as pty:
        words = [sys.executable, "-m", "onboard", str(replayer.bundle.path), "--serial", pty.device]
        with subprocess.Popen(
            words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            try:
                session = Session(replayer.engine, Connection(SerialPort(pty)))
                session.identify(30)
                for tick in range(20_000):
                    session.send_tick(tick, [(0, tick)])
                    assert session.await_reply(tick, 5)
                status = Path(f"/proc/{process.pid}/status").read_text()
            finally:
                process.terminate()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024
