"""Scores alarms against labels, event by event.

A fault is detected by the first alarm from its start until LATE_S past its end. An alarm is
false outside every fault and the settling time after it, and false alarms close together count
once. Nothing is scored by the tick, which would flatter an alarm that fires at random.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from scipy.special import gammaincinv

from ground.evaluate.replay import Replay, TimedEvent
from ground.export.manifest import Manifest
from ground.logs import Label
from ground.words import counted, duration, quantity

LATE_S, MERGE_S = 10, 10


def count_separate(times: Sequence[float]) -> int:
    """How many bursts these rising times make."""
    return len(times[:1]) + sum(later - earlier > MERGE_S for earlier, later in pairwise(times))


def rate_bound(alarms: int, hours: float) -> float | None:
    """The one-sided 95% upper bound on a Poisson rate, for each hour."""
    return float(gammaincinv(alarms + 1, 0.95)) / hours if hours > 0 else None


def judge_rate(alarms: int, hours: float, budget: float) -> str:
    """What a count of false alarms does and doesn't show."""
    bound = rate_bound(alarms, hours)
    if bound is None:
        return "There is no healthy time, so the false-alarm rate is unknown."
    seen = (
        f"{counted(alarms, 'false alarm')} in {duration(hours)}: with 95% confidence the rate is"
        f" under {quantity(bound, digits=2)} an hour"
    )
    if bound <= budget:
        return f"{seen}, within the budget of {budget:g}."
    if alarms and gammaincinv(alarms, 0.05) / hours > budget:
        return f"{seen}. It is clearly over the budget of {budget:g}."
    needed = duration(bound * hours / budget)
    return (
        f"{seen}. The hours are too few to show the budget of {budget:g}; that would take {needed}"
        " with no further alarm."
    )


@dataclass(frozen=True)
class Detection:
    label: Label
    alarm: TimedEvent | None

    @property
    def delay_s(self) -> float | None:
        return self.alarm and self.alarm.time - self.label.start


@dataclass(frozen=True)
class LogScore:
    replay: Replay
    detections: list[Detection]
    stray: list[TimedEvent]
    healthy_s: float

    @property
    def false_alarms(self) -> int:
        return count_separate([alarm.time for alarm in self.stray])


def score_log(replay: Replay, labels: Sequence[Label], settle_s: float = 0) -> LogScore:
    """`labels` are this log's. Those with the same start and end are one event."""
    windows = sorted({(label.start, label.end): label for label in labels}.items())
    alarms = replay.alarms
    detections = [
        Detection(label, next((a for a in alarms if start <= a.time <= end + LATE_S), None))
        for (start, end), label in windows
    ]
    excused = [(start, min(replay.end, end + max(settle_s, LATE_S))) for (start, end), _ in windows]
    stray = [a for a in alarms if not any(start <= a.time <= end for start, end in excused)]
    healthy_s, covered = replay.end - replay.start, replay.start
    for start, end in excused:
        healthy_s -= max(0, end - max(start, covered))
        covered = max(covered, end)
    return LogScore(replay, detections, stray, healthy_s)


def monitored_share(manifest: Manifest, replays: Sequence[Replay]) -> float:
    """The mean share of ticks in `ok` or `fault`, over model-based checks if there are any."""
    checks = [check for check in manifest.checks if check.model] or manifest.checks
    watched = sum(replay.monitored_ticks[check.name] for replay in replays for check in checks)
    return watched / (len(checks) * sum(replay.ticks for replay in replays))


@dataclass(frozen=True)
class Evaluation:
    manifest: Manifest
    logs: list[LogScore]

    @property
    def detections(self) -> list[Detection]:
        return [detection for log in self.logs for detection in log.detections]

    @property
    def false_alarms(self) -> int:
        return sum(log.false_alarms for log in self.logs)

    @property
    def healthy_hours(self) -> float:
        return sum(log.healthy_s for log in self.logs) / 3600

    @property
    def rate_verdict(self) -> str:
        budget = self.manifest.calibration.budget_per_hour
        return judge_rate(self.false_alarms, self.healthy_hours, budget)

    def to_json(self) -> dict[str, Any]:
        delays = [d.delay_s for d in self.detections if d.delay_s is not None]
        replays = [log.replay for log in self.logs]
        return {
            "faults": len(self.detections),
            "detected": len(delays),
            "median_delay_s": round(statistics.median(delays), 2) if delays else None,
            "false_alarms": self.false_alarms,
            "healthy_hours": round(self.healthy_hours, 2),
            "monitored_share": round(monitored_share(self.manifest, replays), 4),
            "false_alarms_per_hour_bound": rate_bound(self.false_alarms, self.healthy_hours),
            "detections": [
                {
                    "log": d.label.log,
                    "fault": d.label.fault,
                    "start": d.label.start,
                    "delay_s": d.delay_s,
                    "check": d.alarm and d.alarm.check,
                }
                for d in self.detections
            ],
        }
