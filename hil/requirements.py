"""What a scenario can require, and how each kind is judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ground.arrays import Floats
from ground.monitor.schema import Positive, Section
from ground.words import counted, quantity
from hil.result import Alarm, Analysis, Basis, Finding, Verdict, count_over

_KIB = 1024


@dataclass(frozen=True)
class Evidence:
    """All that requirements are judged on.

    least_s: each latency, less any time in which the rig may have left the reply unread.
    onsets: for each fault in a sensor or the plant, the seconds after the start.
    unconfirmed: faults with no sign that they reached the target.
    ended_s: the time of the last tick that was answered.
    rig_sound: the rig kept time and lost nothing.
    """

    basis: Basis
    latency_s: Floats
    least_s: Floats
    compute_s: Floats
    alarms: Sequence[Alarm]
    onsets: Mapping[str, float]
    unconfirmed: frozenset[str]
    ended_s: float
    rig_sound: bool
    analysis: Analysis
    monitor_bytes: int
    resident_bytes: int | None


class _Outcome(NamedTuple):
    verdict: Verdict
    found: str
    source: Basis


def _met(met: bool, otherwise: Verdict = Verdict.FAIL) -> Verdict:
    return Verdict.PASS if met else otherwise


def _ms(seconds: float) -> str:
    return quantity(seconds * 1000, "ms", 4)


class Requirement(Section, ABC):
    kind: str = ""
    needs_pacing: ClassVar[bool] = False

    def judge(self, name: str, evidence: Evidence) -> Finding:
        return Finding(name, self.describe(), *self.outcome(evidence))

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def outcome(self, evidence: Evidence) -> _Outcome: ...


class Deadline(Requirement):
    max_ms: Positive
    misses: Annotated[int, Field(ge=0)] = 0

    def describe(self) -> str:
        allowance = f", but for {self.misses:,}" if self.misses else ""
        return f"Every reply within {quantity(self.max_ms, 'ms')}{allowance}"

    def outcome(self, evidence: Evidence) -> _Outcome:
        limit_s, latency = self.max_ms / 1000, evidence.latency_s
        if len(latency) == 0:
            return _Outcome(Verdict.INVALID, "No reply to time", evidence.basis)
        misses = count_over(latency, limit_s)
        # A late rig sends ticks in a heap, so then only the target's own clock can convict it.
        certain = count_over(
            evidence.least_s if evidence.rig_sound else evidence.compute_s, limit_s
        )
        verdict = _met(
            misses <= self.misses, Verdict.FAIL if certain > self.misses else Verdict.INVALID
        )
        found = (
            f"{counted(misses, 'tick')} missed the deadline; the slowest took {_ms(latency.max())}"
        )
        doubt = ", while the rig itself was held up" if verdict is Verdict.INVALID else ""
        return _Outcome(verdict, found + doubt, evidence.basis)


class Jitter(Requirement):
    needs_pacing = True
    max_ms: Positive

    def describe(self) -> str:
        return f"The slowest reply within {quantity(self.max_ms, 'ms')} of the quickest"

    def outcome(self, evidence: Evidence) -> _Outcome:
        if len(evidence.latency_s) == 0:
            return _Outcome(Verdict.INVALID, "No reply to time", evidence.basis)
        quickest, limit_s = evidence.latency_s.min(), self.max_ms / 1000
        certain = evidence.rig_sound and count_over(evidence.least_s - quickest, limit_s)
        met = not count_over(evidence.latency_s - quickest, limit_s)
        verdict = _met(met, Verdict.FAIL if certain else Verdict.INVALID)
        return _Outcome(
            verdict, f"Jitter was {_ms(float(np.ptp(evidence.latency_s)))}", evidence.basis
        )


class BusLoad(Requirement):
    max_percent: Annotated[float, Field(gt=0, le=100)]

    def describe(self) -> str:
        return f"Bus load at most {quantity(self.max_percent, '%')}"

    def outcome(self, evidence: Evidence) -> _Outcome:
        load, wire = evidence.analysis.load_percent, evidence.analysis.wire
        found = f"{quantity(load, '%', 3)} at worst, on {wire}"
        return _Outcome(_met(load <= self.max_percent), found, Basis.ANALYSED)


class Detection(Requirement):
    """An alarm that was already standing when the fault began is not a detection."""

    fault: str
    within_ms: Positive
    check: str | None = None

    def describe(self) -> str:
        by = f" by {self.check}" if self.check else ""
        return f"{self.fault} detected{by} within {quantity(self.within_ms, 'ms')}"

    def outcome(self, evidence: Evidence) -> _Outcome:
        if self.fault in evidence.unconfirmed:
            return _Outcome(Verdict.INVALID, "The fault never reached the target", evidence.basis)
        onset, limit_s = evidence.onsets[self.fault], self.within_ms / 1000
        alarms = (a for a in evidence.alarms if a.at_s >= onset and self.check in (None, a.check))
        alarm = next(alarms, None)
        if alarm is None and evidence.ended_s < onset + limit_s:
            return _Outcome(Verdict.INVALID, "The run ended too soon to tell", evidence.basis)
        if alarm is None:
            return _Outcome(Verdict.FAIL, "No alarm was raised", evidence.basis)
        delay_s = alarm.at_s - onset + alarm.latency_us / 1e6
        certain = evidence.rig_sound or alarm.at_s - onset > limit_s
        verdict = _met(
            round(delay_s - limit_s, 9) <= 0, Verdict.FAIL if certain else Verdict.INVALID
        )
        return _Outcome(verdict, f"{alarm.check} alarmed after {_ms(delay_s)}", evidence.basis)


class NoFalseAlarm(Requirement):
    """A fault on the link excuses no alarm."""

    def describe(self) -> str:
        return "No alarm before a sensor or the plant has a fault"

    def outcome(self, evidence: Evidence) -> _Outcome:
        if len(evidence.latency_s) == 0:
            return _Outcome(Verdict.INVALID, "No reply to look at", evidence.basis)
        first = min(evidence.onsets.values(), default=math.inf)
        if early := [alarm for alarm in evidence.alarms if alarm.at_s < first]:
            found = f"{counted(len(early), 'alarm')}, from {early[0].check} at {early[0].at_s:g} s"
            return _Outcome(Verdict.FAIL, found, evidence.basis)
        return _Outcome(Verdict.PASS, f"None in {min(first, evidence.ended_s):g} s", evidence.basis)


class AlarmTime(Requirement):
    max_ms: Positive
    check: str | None = None

    def describe(self) -> str:
        subject = self.check or "Every check"
        return f"{subject} bound to alarm within {quantity(self.max_ms, 'ms')} of a crossing"

    def outcome(self, evidence: Evidence) -> _Outcome:
        analysis = evidence.analysis
        if analysis.tick_source is None:
            found = "The tick's time isn't known; state it under [target]"
            return _Outcome(Verdict.INVALID, found, Basis.ANALYSED)
        bounds = [bound for bound in analysis.alarms if self.check in (None, bound.check)]
        worst = max(bounds, key=lambda bound: bound.bound_us or 0)
        if worst.bound_us is None:
            return _Outcome(Verdict.FAIL, f"There is no bound on {analysis.wire}", Basis.ANALYSED)
        found = f"{worst.check} takes at most {_ms(worst.bound_us / 1e6)}"
        return _Outcome(_met(worst.bound_us <= self.max_ms * 1000), found, Basis.ANALYSED)


class Memory(Requirement):
    """of: the monitor's working memory, or the peak resident size of the onboard process."""

    max_kib: Positive
    of: Literal["monitor", "process"] = "monitor"

    def describe(self) -> str:
        return f"The {self.of} in at most {quantity(self.max_kib, 'KiB', 9)}"

    def outcome(self, evidence: Evidence) -> _Outcome:
        used, basis = evidence.monitor_bytes, Basis.ANALYSED
        if self.of == "process":
            if evidence.resident_bytes is None:
                return _Outcome(Verdict.INVALID, "The rig can't measure this target's", Basis.HOST)
            used, basis = evidence.resident_bytes, Basis.HOST
        return _Outcome(_met(used <= self.max_kib * _KIB), quantity(used / _KIB, "KiB"), basis)


REQUIREMENTS: dict[str, type[Requirement]] = {
    "deadline": Deadline,
    "jitter": Jitter,
    "bus_load": BusLoad,
    "detection": Detection,
    "no_false_alarm": NoFalseAlarm,
    "alarm_bound": AlarmTime,
    "memory": Memory,
}
