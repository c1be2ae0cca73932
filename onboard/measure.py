"""Times the free-running loop on this board, with the self-test's samples and no link."""

import math
import os
import platform
import time
from array import array
from collections.abc import Iterator
from itertools import cycle
from typing import Any

from onboard._core import lib
from onboard.bundle import SELF_TEST_HEADER
from onboard.loop import FreeRunningLoop, Timing
from onboard.monitor import Monitor
from onboard.ports import Frame

FORMAT_VERSION = 1
MAX_TICKS = 10_000_000


class _NoLink:
    malformed = 0

    def receive(self, wait_s: float = 0) -> Iterator[Frame]:
        return iter(())

    def send(self, frame: Frame) -> None: ...

    def flush(self) -> None: ...

    def close(self) -> None: ...


class _EveryTick(Timing):
    def __init__(self, period_s: float) -> None:
        super().__init__(period_s)
        self.wakes_s, self.ticks_s = array("f"), array("f")

    def add(self, wake_s: float, tick_s: float) -> None:
        super().add(wake_s, tick_s)
        self.wakes_s.append(wake_s)
        self.ticks_s.append(tick_s)


def measure(monitor: Monitor, seconds: float) -> dict[str, Any]:
    """Runs at the bundle's rate, since a long sleep leaves caches cold and the CPU slow."""
    bundle, engine = monitor.bundle, monitor.engine
    rows = bundle.self_test[SELF_TEST_HEADER.size :]
    samples = cycle(array("I", rows[: len(rows) // 4 * 4]))
    loop = FreeRunningLoop(monitor, _NoLink(), lambda event: None)
    loop.timing = timing = _EveryTick(1 / bundle.rate_hz)
    wanted = min(math.ceil(seconds * bundle.rate_hz), MAX_TICKS)
    while timing.ticks + timing.skipped < wanted:
        wait_s = loop.advance()
        due = time.monotonic() + wait_s
        for channel in range(engine.channel_count):
            lib.fw_put(engine.monitor, channel, next(samples))
        time.sleep(max(0, due - time.monotonic()))
    return {
        "format": FORMAT_VERSION,
        "source": "target-measured",
        "bundle_crc": bundle.crc,
        "identity": engine.identity,
        "rate_hz": bundle.rate_hz,
        "ticks": timing.ticks,
        "overruns": timing.overruns,
        "skipped": timing.skipped,
        "tick_us": _spread(timing.ticks_s),
        "wake_us": _spread(timing.wakes_s),
        "board": {
            "machine": platform.machine(),
            "kernel": f"{platform.release()} {platform.version()}",
            "python": platform.python_version(),
            "cpus": sorted(os.sched_getaffinity(0)),
            "priority": os.sched_getparam(0).sched_priority,
        },
    }


def _spread(seconds: "array[float]") -> dict[str, float]:
    """By nearest rank, so each figure is a time that was seen."""
    ordered = sorted(seconds)
    ranks = {"p50": 0.5, "p99": 0.99, "max": 1}
    return {"count": len(ordered)} | {
        name: round(ordered[math.ceil(share * len(ordered)) - 1] * 1e6, 1)
        for name, share in ranks.items()
    }
