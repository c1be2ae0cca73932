"""What benchmarks share."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ground.evaluate.replay import Replayer
from ground.export.bundle import write_bundle
from ground.logs import Label, Log
from ground.monitor.package import package
from ground.monitor.spec import parse_spec
from ground.monitor.train import train
from ground.words import quantity

NO_DATA = ("skipped", "set FAULTWING_DATA to the folder of real recordings")
NO_PEERS = ("peers skipped", "`make bench` installs them")
ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
_PEAK = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
"""


@dataclass(frozen=True)
class Race:
    """Ours beside a peer or a baseline. Less is better.

    target: how many times ours the other should take. A baseline, which does less, has none.
    """

    what: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    unit: Literal["s", "MiB"] = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def is_missed(self) -> bool:
        return self.ratio < (self.target or 0)


Figures: TypeAlias = Iterator[tuple[str, str]]  # what was measured, and the figure
Rows: TypeAlias = Iterator[Race | tuple[str, str]]


@dataclass(frozen=True)
class Context:
    """peers: a folder with a venv for each file in benchmarks/peers."""

    scratch: Path
    data: Path | None
    peers: Path | None

    def ask_peer(self, venv: str, module: str, *arguments: object) -> Any:
        """Run a module of benchmarks/peers on one thread, and read the JSON that it prints."""
        assert self.peers is not None
        words = [self.peers / venv / "bin/python", "-m", f"benchmarks.peers.{module}", *arguments]
        return json.loads(subprocess.check_output([*map(str, words)], env=os.environ | ONE_THREAD))


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    return min(seconds(job) for _ in range(repeats))


def side_by_side(*jobs: Callable[[], object], rounds: int = 7) -> list[float]:
    """Each job's best time. They take turns, so a busy spell of the machine hits them alike."""
    times = [[seconds(job) for job in jobs] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def duration(time_s: float) -> str:
    scale, unit = next(
        pair
        for pair in [(1, "s"), (1e3, "ms"), (1e6, "us"), (1e9, "ns")]
        if time_s * pair[0] >= 1 or pair[1] == "ns"
    )
    return quantity(time_s * scale, unit, 3)


def trained(spec: str, logs: Iterable[Log], labels: Sequence[Label], scratch: Path) -> Replayer:
    write_bundle(scratch / "trained.fwb", package(train(parse_spec(spec), logs, labels)))
    return Replayer(scratch / "trained.fwb")


def command(*arguments: object) -> str:
    """Run `faultwing` as a user does, start-up included, and give its standard output."""
    words = [sys.executable, "-m", "faultwing", *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def status_mib(status: str, key: str) -> float:
    """From the text of /proc/PID/status."""
    return int(re.findall(rf"{key}:\s+(\d+)", status)[-1]) / 1024


def measured(program: str, *arguments: object) -> tuple[float, float]:
    """A Python program's seconds, start-up included, and its own process's peak MiB."""
    start, words = time.perf_counter(), [sys.executable, "-c", _PEAK + program, *arguments]
    run = subprocess.run([*map(str, words)], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr.partition("Name:\t")[0]
    return time.perf_counter() - start, status_mib(run.stderr, "VmHWM")


def measured_command(*arguments: object) -> tuple[float, float]:
    return measured("from faultwing.cli import main; main()", *arguments)
