"""Reading and replaying long logs, and many."""

import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Context, Rows, best_seconds, command
from benchmarks.pipeline import write_log
from ground.logs import read_log

CHANNELS, MILLION = 20, 1_000_000
_MEASURED = """
import atexit, faultwing.cli, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
faultwing.cli.main()
"""


def measure(context: Context) -> Rows:
    spec, bundle = context.scratch / "m.toml", context.scratch / "m.fwb"
    short = write_log(context.scratch / "short.csv", 20_000, CHANNELS)
    command("init", short, "-o", spec)
    command("train", spec, short, "-o", bundle)
    million = write_log(context.scratch / "million.csv", MILLION, CHANNELS)
    ours, polars = (best_seconds(partial(read, million), 3) for read in (read_log, pl.read_csv))
    yield (
        f"read 1 million rows of {CHANNELS} channels",
        f"{ours:.2f} s, {ours / polars:.2f} times polars",
    )
    for rows, log in [(1, million), (10, _repeated(million, 10, context.scratch / "long.csv"))]:
        yield f"replay {rows} million rows", _replay(bundle, log)
    for count in (20, 200):
        folder = context.scratch / f"fleet{count}"
        folder.mkdir()
        for k in range(count):
            (folder / f"{k}.csv").hardlink_to(short)
        yield f"replay {count} logs of 20,000 rows", _replay(bundle, folder)


def _repeated(log: Path, times: int, path: Path) -> Path:
    table = pl.read_csv(log)
    with path.open("wb") as file:
        for k in range(times):
            later = table.with_columns(time=np.arange(MILLION) + k * MILLION)
            later.write_csv(file, include_header=k == 0)
    return path


def _replay(bundle: Path, logs: Path) -> str:
    """The memory is the command's own process; each worker takes about what one log does."""
    start, words = time.perf_counter(), [sys.executable, "-c", _MEASURED, "replay", bundle, logs]
    run = subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True)
    peak_kib = int(re.findall(r"VmHWM:\s+(\d+)", run.stderr)[-1])
    return f"{time.perf_counter() - start:.1f} s, {peak_kib / 1024:.0f} MiB"
