"""What a run on the rig found."""

from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np

from ground.arrays import Floats


class Verdict(StrEnum):
    """Invalid says nothing of the target: the rig itself didn't do what the test needs."""

    PASS = "pass"
    FAIL = "fail"
    INVALID = "invalid"


class Basis(StrEnum):
    """Where a figure comes from."""

    SIMULATED = "simulated"
    HOST = "host-measured"
    TARGET = "target-measured"
    ANALYSED = "analysed"
    STATED = "stated"


@dataclass(frozen=True)
class Timing:
    """Microseconds. Each percentile is a time that really occurred. misses: those over `limit`."""

    source: Basis
    samples: int
    p50: float
    p99: float
    max: float
    limit: float
    misses: int

    @classmethod
    def of(cls, seconds: Floats, source: Basis, limit_s: float) -> Self | None:
        seconds = seconds[~np.isnan(seconds)]
        if len(seconds) == 0:
            return None
        p50, p99, most = np.quantile(seconds * 1e6, [0.5, 0.99, 1], method="inverted_cdf").round(1)
        misses, limit = count_over(seconds, limit_s), round(limit_s * 1e6, 3)
        return cls(source, len(seconds), float(p50), float(p99), float(most), limit, misses)


def count_over(seconds: Floats, limit_s: float) -> int:
    """To the nanosecond, so that rounding never turns a time on the limit into a miss."""
    return int(np.count_nonzero(np.round(seconds - limit_s, 9) > 0))


@dataclass(frozen=True)
class Finding:
    """A requirement, and how the run stood against it."""

    id: str
    requires: str
    verdict: Verdict
    found: str
    source: Basis


@dataclass(frozen=True)
class Injected:
    """A fault. hits: samples or frames that it changed. witnesses: replies that show it."""

    name: str
    kind: str
    start_s: float
    end_s: float | None
    on_link: bool
    hits: int
    witnesses: int
    evidence: str


@dataclass(frozen=True)
class Alarm:
    """A check went to `fault` on the tick `at_s` after the start, and its frame came later."""

    check: str
    at_s: float
    latency_us: float


@dataclass(frozen=True)
class MessageBound:
    name: str
    id: str
    period_us: float
    frame_us: float
    response_us: float | None


@dataclass(frozen=True)
class AlarmBound:
    """From a statistic crossing its threshold, and staying across, to the alarm's frame."""

    check: str
    sampling_us: float
    persistence_us: float
    bound_us: float | None


@dataclass(frozen=True)
class Analysis:
    """Worst cases on the stated wire, at the monitor's own rate. None: there is no bound.

    tick_source: None if the tick's time isn't known, and was taken as zero.
    reply_bound_us: from the start of a tick's samples to the end of its reply.
    """

    wire: str
    load_percent: float
    tick_us: float
    tick_source: Basis | None
    reply_bound_us: float | None
    messages: list[MessageBound]
    alarms: list[AlarmBound]


@dataclass(frozen=True)
class Series:
    """Seconds. The first three have one entry for each answer, and the last two for each send."""

    at: Floats
    latency: Floats
    compute: Floats
    sent_at: Floats
    lateness: Floats


@dataclass(frozen=True)
class Result:
    """ticks: those answered. mismatches: answers that differ from replay in any signal.

    latency_us: from starting to send a tick to the end of its reply. It is the sum of compute_us,
    which the target reports, and link_delay_us.
    rig_lateness_us: how long after it was due the rig sent each burst of frames, when pacing.
    drops_reported: replies in which the target says that it refused or missed a frame.
    """

    verdict: Verdict
    reasons: list[str]
    scenario: str
    bundle: str
    identity: int
    source: str
    link: str
    target: str
    speed: float | None
    real_time_priority: bool
    ticks: int
    unanswered: int
    mismatches: int
    first_mismatch_tick: int | None
    deadline_us: float
    deadline_misses: int
    bad_frames: int
    drops_reported: int
    latency_us: Timing | None
    link_delay_us: Timing | None
    compute_us: Timing | None
    rig_lateness_us: Timing | None
    requirements: list[Finding]
    faults: list[Injected]
    alarms: list[Alarm]
    analysis: Analysis
    series: Series | None = field(repr=False, compare=False)

    @property
    def timings(self) -> dict[str, Timing]:
        named = {
            "Latency": self.latency_us,
            "Link delay": self.link_delay_us,
            "Target compute": self.compute_us,
            "Rig lateness": self.rig_lateness_us,
        }
        return {name: timing for name, timing in named.items() if timing}

    def to_json(self) -> dict[str, Any]:
        document = asdict(replace(self, series=None))
        del document["series"]
        return document
