"""Scores alarms against labels, event by event.

A fault is detected by the first alarm from its start until LATE_S past its end. An alarm is
false outside every fault and the settling time after it, and false alarms close together count
once. Nothing is scored by the tick, which would flatter an alarm that fires at random.
"""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ground.evaluate.rates import judge_rate, rate_bound
from ground.evaluate.replay import Replay, TimedEvent
from ground.export.manifest import Manifest
from ground.logs import Label
from onboard.diagnosis import Diagnosis

LATE_S, MERGE_S = 10, 10
UNKNOWN, MISSED = "(unknown)", "(missed)"


def burst_starts(times: Sequence[float]) -> list[int]:
    """The index of the first of each burst, among rising times."""
    return [k for k, time in enumerate(times) if k == 0 or time - times[k - 1] > MERGE_S]


def count_separate(times: Sequence[float]) -> int:
    return len(burst_starts(times))


@dataclass(frozen=True)
class Detection:
    """diagnosis: the last word on it. together: how many faults were present, itself included."""

    label: Label
    alarm: TimedEvent | None
    diagnosis: Diagnosis | None = None
    together: int = 1

    @property
    def named(self) -> list[str]:
        """The likeliest candidates, as many as there were faults."""
        return self.diagnosis.candidates[: self.together] if self.diagnosis else []

    @property
    def delay_s(self) -> float | None:
        return self.alarm and self.alarm.time - self.label.start


@dataclass(frozen=True)
class LogScore:
    """detections: one for each labelled event. isolations: one for each label."""

    replay: Replay
    detections: list[Detection]
    stray: list[TimedEvent]
    healthy_s: float
    isolations: list[Detection]

    @property
    def false_alarms(self) -> int:
        return count_separate([alarm.time for alarm in self.stray])


def score_log(replay: Replay, labels: Sequence[Label], settle_s: float = 0) -> LogScore:
    """`labels` are this log's. Those with the same start and end are one event."""
    alarms, isolations = replay.alarms, [_judge(replay, label, labels) for label in labels]
    windows = sorted({(d.label.start, d.label.end): d for d in isolations}.items())
    detections = [detection for _, detection in windows]
    excused = [(start, min(replay.end, end + max(settle_s, LATE_S))) for (start, end), _ in windows]
    stray = [a for a in alarms if not any(start <= a.time <= end for start, end in excused)]
    healthy_s, covered = replay.end - replay.start, replay.start
    for start, end in excused:
        healthy_s -= max(0, end - max(start, covered))
        covered = max(covered, end)
    return LogScore(replay, detections, stray, healthy_s, isolations)


def _judge(replay: Replay, label: Label, labels: Sequence[Label]) -> Detection:
    alarm = next((a for a in replay.alarms if label.start <= a.time <= label.end + LATE_S), None)
    # A diagnosis given during a fault is about it. Failing that, so is the first one after it.
    until = min([label.end + LATE_S, *(o.start for o in labels if o.start > label.end)])
    during = [d for time, d in replay.diagnoses if label.start <= time <= label.end]
    after = [d for time, d in replay.diagnoses if label.end < time <= until]
    together = len({o.fault for o in labels if o.start <= label.end <= o.end})
    return Detection(label, alarm, next(iter(during[-1:] + after), None), together)


def _detected(detections: Sequence[Detection]) -> dict[str, Any]:
    delays = [d.delay_s for d in detections if d.delay_s is not None]
    return {
        "faults": len(detections),
        "detected": len(delays),
        "median_delay_s": round(statistics.median(delays), 2) if delays else None,
    }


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
    def isolations(self) -> list[Detection]:
        return [detection for log in self.logs for detection in log.isolations]

    @property
    def names_faults(self) -> bool:
        """Whether the monitor knows any label's name. One that only names sensors may not."""
        answers = self.manifest.diagnoser.answers if self.manifest.diagnoser else ()
        return bool({a.fault for a in answers} & {found.label.fault for found in self.isolations})

    def confusion(self) -> dict[str, Counter[str]]:
        """For each labelled fault, how often it was given each name."""
        table: dict[str, Counter[str]] = {}
        for found in self.isolations:
            otherwise = UNKNOWN if found.alarm or found.diagnosis else MISSED
            fault = found.label.fault
            given = fault if fault in found.named else next(iter(found.named[-1:]), otherwise)
            table.setdefault(fault, Counter())[given] += 1
        return table

    def by_fault(self) -> dict[str, dict[str, Any]]:
        """For each labelled fault: its labels, those detected, how soon, and those named."""
        table = {}
        for fault in sorted({found.label.fault for found in self.isolations}):
            own = [found for found in self.isolations if found.label.fault == fault]
            named = sum(fault in found.named for found in own)
            table[fault] = _detected(own) | {"named": named if self.names_faults else None}
        return table

    @property
    def false_alarms(self) -> int:
        return sum(log.false_alarms for log in self.logs)

    @property
    def healthy_hours(self) -> float:
        return sum(log.healthy_s for log in self.logs) / 3600

    @property
    def watched_hours(self) -> float:
        """Healthy time in which the monitor had an opinion: only that bounds its false alarms."""
        shares = (monitored_share(self.manifest, [log.replay]) for log in self.logs)
        return sum(log.healthy_s * s for log, s in zip(self.logs, shares, strict=True)) / 3600

    @property
    def rate_verdict(self) -> str:
        budget = self.manifest.calibration.budget_per_hour
        return judge_rate(self.false_alarms, self.watched_hours, budget)

    @property
    def caveats(self) -> list[str]:
        """Where faults lie so close together that the count of detections misleads."""
        credited = [(d.label.log, d.alarm) for d in self.detections if d.alarm]
        shared = len(credited) - len(set(credited))
        masked = sum(not d.alarm and d.label.fault in d.named for d in self.isolations)
        said = {
            f"Detections that share their alarm with another fault: {shared}.": shared,
            f"Misses that were named, under an alarm that already stood: {masked}.": masked,
        }
        return [sentence for sentence, count in said.items() if count]

    def to_json(self) -> dict[str, Any]:
        totals = _detected(self.detections)
        alarms = totals["detected"] + self.false_alarms
        replays = [log.replay for log in self.logs]
        named = sum(found.label.fault in found.named for found in self.isolations)
        isolation = {"labels": len(self.isolations), "named": named, "confusion": self.confusion()}
        return {
            **totals,
            "false_alarms": self.false_alarms,
            "healthy_hours": round(self.healthy_hours, 2),
            "monitored_share": round(monitored_share(self.manifest, replays), 4),
            "false_alarms_per_hour_bound": rate_bound(self.false_alarms, self.watched_hours),
            "precision": totals["detected"] / alarms if alarms else None,
            "recall": totals["detected"] / totals["faults"] if totals["faults"] else None,
            "by_fault": self.by_fault(),
            "isolation": isolation if self.names_faults else None,
            "detections": [
                {
                    "log": d.label.log,
                    "fault": d.label.fault,
                    "start": d.label.start,
                    "delay_s": d.delay_s,
                    "check": d.alarm and d.alarm.check,
                    "candidates": d.diagnosis.candidates if d.diagnosis else [],
                }
                for d in self.detections
            ],
        }
