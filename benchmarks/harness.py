"""What benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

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


def command(*arguments: object) -> str:
    """Run `faultwing` as a user does, start-up included, and give its standard output."""
    words = [sys.executable, "-m", "faultwing", *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout
