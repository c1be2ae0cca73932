"""Real time for real targets, and virtual time for simulated ones."""

import gc
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from hil.wire.frames import NS

_RIG_PRIORITY, _TARGET_PRIORITY = 20, 10


class Clock(Protocol):
    def now(self) -> float: ...

    def early_s(self, wait_s: float) -> float:
        """How much of this wait to spend polling, since a sleep ends late."""


class HostClock:
    def now(self) -> float:
        return time.perf_counter()

    def early_s(self, wait_s: float) -> float:
        return min(250e-6, wait_s / 3)


class VirtualClock:
    """Moves only when a simulated port waits."""

    def __init__(self) -> None:
        self.ns = 0

    def now(self) -> float:
        return self.ns / NS

    def early_s(self, wait_s: float) -> float:
        return 0

    def after(self, wait_s: float) -> int:
        """A wait always ends later than it began, so that no loop can stall on rounding."""
        return self.ns + math.ceil(wait_s * NS)


def _raise_priority(thread: int, priority: int) -> bool:
    """SCHED_FIFO, if the system allows it. Children don't inherit it."""
    with suppress(OSError):
        policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
        os.sched_setscheduler(thread, policy, os.sched_param(priority))
        return True
    return False


def favour_target(pid: int) -> None:
    """Puts every thread of a target's process just below the rig, as it would be run in flight."""
    for task in Path(f"/proc/{pid}/task").glob("*"):
        _raise_priority(int(task.name), _TARGET_PRIORITY)


@contextmanager
def real_time() -> Iterator[bool]:
    """No garbage collection, and real-time priority where that is allowed. Says if it was."""
    with ExitStack() as stack:
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        usual = 0, os.sched_getscheduler(0) | os.SCHED_RESET_ON_FORK, os.sched_getparam(0)
        if raised := _raise_priority(0, _RIG_PRIORITY):
            stack.callback(os.sched_setscheduler, *usual)
        yield raised
