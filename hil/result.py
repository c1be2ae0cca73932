"""What a run on the rig found."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np

from ground.arrays import Floats


class Verdict(StrEnum):
    """Invalid says nothing of the target: the rig itself didn't keep time."""

    PASS = "pass"
    FAIL = "fail"
    INVALID = "invalid"


@dataclass(frozen=True)
class Timing:
    """Microseconds, measured on the host. Each percentile is a time that really occurred."""

    samples: int
    p50: float
    p99: float
    max: float

    @classmethod
    def of(cls, seconds: Floats) -> Self | None:
        if len(seconds) == 0:
            return None
        quantiles = np.quantile(seconds * 1e6, [0.5, 0.99, 1], method="inverted_cdf")
        return cls(len(seconds), *quantiles.round(1).tolist())


@dataclass(frozen=True)
class Result:
    """ticks: those answered. mismatches: answers that differ from replay in any signal.

    latency_us: from starting to send a tick to the end of its reply.
    rig_lateness_us: how long after it was free and due the rig sent each tick, when pacing.
    """

    verdict: Verdict
    reasons: list[str]
    link: str
    target: str
    ticks: int
    mismatches: int
    first_mismatch_tick: int | None
    deadline_us: float
    deadline_misses: int
    bad_frames: int
    latency_us: Timing | None
    rig_lateness_us: Timing | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
