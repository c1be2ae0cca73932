"""What benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ground.evaluate.replay import Replayer
from ground.export.bundle import write_bundle
from ground.logs import Label, Log
from ground.monitor.package import package
from ground.monitor.spec import parse_spec
from ground.monitor.train import train

Rows: TypeAlias = Iterator[tuple[str, str]]  # what was measured, and the figure

NO_DATA = ("skipped", "set FAULTWING_DATA to the folder of real recordings")


@dataclass(frozen=True)
class Context:
    scratch: Path
    data: Path | None
    peers: Path | None


def best_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def trained(spec: str, logs: Iterable[Log], labels: Sequence[Label], scratch: Path) -> Replayer:
    write_bundle(scratch / "trained.fwb", package(train(parse_spec(spec), logs, labels)))
    return Replayer(scratch / "trained.fwb")


def command(*arguments: object) -> str:
    """Run `faultwing` as a user does, start-up included, and give its standard output."""
    words = [sys.executable, "-m", "faultwing", *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout
