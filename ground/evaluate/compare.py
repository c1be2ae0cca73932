"""What changes in the alarms when one bundle takes another's place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ground.evaluate.replay import Replay, TimedEvent
from ground.evaluate.score import burst_starts


@dataclass(frozen=True)
class Change:
    """An alarm as each bundle raises it. `before` is None for one gained, `after` for one lost."""

    log: str
    before: TimedEvent | None
    after: TimedEvent | None

    @property
    def kind(self) -> str:
        if self.before is None or self.after is None:
            return "lost" if self.before else "gained"
        return "same" if self.before == self.after else "moved"

    @property
    def time(self) -> float:
        return min(alarm.time for alarm in (self.before, self.after) if alarm)

    def to_json(self) -> dict[str, Any]:
        before, after = (alarm and alarm._asdict() for alarm in (self.before, self.after))
        return {"log": self.log, "before": before, "after": after}


def changes(before: Replay, after: Replay, within_s: float) -> list[Change]:
    """Pairs as many alarms as lie within that time of each other, the nearest first."""
    old, new = _bursts(before), _bursts(after)
    apart = np.abs(np.subtract.outer([a.time for a in old], [a.time for a in new]))
    too_far = 1 + within_s * (len(old) + 1)
    rows, columns = linear_sum_assignment(np.where(apart <= within_s, apart, too_far))
    partner = {i: j for i, j in zip(rows, columns, strict=True) if apart[i, j] <= within_s}
    found = [
        Change(before.log, a, new[partner[i]] if i in partner else None) for i, a in enumerate(old)
    ]
    taken = set(partner.values())
    found += [Change(before.log, None, alarm) for j, alarm in enumerate(new) if j not in taken]
    return sorted(found, key=lambda change: change.time)


def _bursts(replay: Replay) -> list[TimedEvent]:
    """Alarms close together count as their first, as in scoring."""
    alarms = replay.alarms
    return [alarms[k] for k in burst_starts([alarm.time for alarm in alarms])]
