"""Wide logs, long logs and many logs, of a made-up plant."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import (
    Context,
    Race,
    Rows,
    best_seconds,
    command,
    measured_command,
    side_by_side,
)
from benchmarks.signals import write_log
from ground.evaluate.replay import Replayer
from ground.logs import read_log

CHANNELS, MILLION = 20, 1_000_000


def measure(context: Context) -> Rows:
    spec, bundle = context.scratch / "m.toml", context.scratch / "m.fwb"
    for channels in (4, 200):
        log = write_log(context.scratch / "wide.csv", 50_000, channels)
        for name, *words in [("init", log, "-o", spec), ("train", spec, log, "-o", bundle)]:
            figures = "{:.1f} s, {:.0f} MiB".format(*measured_command(name, *words))
            yield f"{name}, 50,000 rows of {channels} channels", figures
        replayer = Replayer(bundle)
        seconds = best_seconds(partial(replayer.replay, replayer.read(log)), 3)
        what = f"replay of those {len(replayer.bundle.checks)} checks, reading aside"
        yield what, f"{50_000 / seconds:,.0f} ticks/s"
    short = write_log(context.scratch / "short.csv", 20_000, CHANNELS)
    command("init", short, "-o", spec)
    command("train", spec, short, "-o", bundle)
    million = write_log(context.scratch / "million.csv", MILLION, CHANNELS)
    ours, polars = side_by_side(partial(read_log, million), partial(pl.read_csv, million))
    yield Race(f"read_log, a million rows of {CHANNELS} channels", ours, "polars", polars, 0.67)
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
    return "{:.1f} s, {:.0f} MiB".format(*measured_command("replay", bundle, logs))
