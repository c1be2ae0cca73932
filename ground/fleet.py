"""Runs many jobs: on this machine's cores or on a Dask cluster, by the same code."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

from ground.extras import require
from onboard.errors import InputError, one_line

Job = TypeVar("Job")
Result = TypeVar("Result")

# Starting a worker takes about a second, in which one core gets through about this much.
_WORTH_WORKERS_BYTES = 64 << 20
WORTH_WORKERS_S, _MOST_WORKERS, _BATCHES_A_WORKER = 5.0, 8, 8
_CONNECT_S = 10


@dataclass(frozen=True)
class Outcomes(Generic[Job, Result]):
    """done: each job that worked, in order, with its result. errors: a line for each other."""

    done: list[tuple[Job, Result]]
    errors: list[str]


def is_heavy(paths: Sequence[Path]) -> bool:
    return sum(path.stat().st_size for path in paths if path.is_file()) > _WORTH_WORKERS_BYTES


def run_all(
    work: Callable[[Any], Result],
    jobs: Sequence[Job],
    scheduler: str | None = None,
    parallel: bool = True,
) -> Outcomes[Job, Result]:
    """Bad input to one job doesn't stop the others. Workers must see the same files."""
    if scheduler is None and (len(jobs) < 2 or not parallel):
        results = [_attempt(work, job) for job in jobs]
    else:
        # A worker may have another working directory.
        sent = [job.absolute() if isinstance(job, Path) else job for job in jobs]
        results = list(spread(partial(_attempt, work), sent, scheduler))
    pairs = list(zip(jobs, results, strict=True))
    done = [(job, result) for job, result in pairs if not isinstance(result, InputError)]
    errors = (str(result) for result in results if isinstance(result, InputError))
    return Outcomes(done, list(dict.fromkeys(errors)))


def spread(
    work: Callable[[Any], Result], jobs: Iterable[Any], scheduler: str | None, workers: int = -1
) -> Iterator[Result]:
    """Each job's result, in order. Local ones come as they are ready, and a cluster's together.

    workers: local processes, or -1 for one a core. A cluster uses all of its own.
    """
    import joblib

    with _backend(scheduler):
        # Asked for one worker, joblib would run the jobs here, whatever its backend.
        run = joblib.Parallel(-1) if scheduler else joblib.Parallel(workers, return_as="generator")
        yield from run(joblib.delayed(work)(job) for job in jobs)


def spread_if_slow(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Each job's result, in order. They run here until their pace shows that workers would pay."""
    import joblib

    workers, spent_s = min(joblib.cpu_count(), _MOST_WORKERS), 0.0
    for done, job in enumerate(jobs, 1):
        start, left = time.monotonic(), jobs[done:]
        yield work(job)
        latest_s = time.monotonic() - start
        spent_s += latest_s  # one slow job may only have been loading a library
        if min(workers, len(left)) > 1 and min(2 * spent_s, latest_s * len(left)) > WORTH_WORKERS_S:
            # In batches, since each takes with it a copy of whatever `work` holds.
            size = math.ceil(len(left) / (workers * _BATCHES_A_WORKER))
            batches = (left[first : first + size] for first in range(0, len(left), size))
            yield from chain.from_iterable(spread(partial(_each, work), batches, None, workers))
            return


def _each(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    return list(map(work, jobs))


def _attempt(work: Callable[[Job], Result], job: Job) -> Result | InputError:
    try:
        return work(job)
    except (InputError, OSError) as error:
        return InputError(one_line(error))


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    require("fleet", "distributed", "--scheduler")
    import joblib
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{scheduler}: no Dask scheduler answers ({error}). Give one as tcp://HOST:PORT."
        ) from None
    with client, joblib.parallel_config(backend="dask"):
        yield
