"""Compares estimated envelopes with what can really be flown."""

from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats, Mask
from ground.envelope.aircraft import Aircraft, Limits
from ground.envelope.boundary import turn_reach
from ground.envelope.dynamics import Airframe
from ground.envelope.trim import trim

_BATCH_POINTS = 4096


@dataclass(frozen=True)
class Score:
    """Intersection over union is of the cases that have a flyable state, true or claimed.

    unflyable_share: of the states called flyable. missed_share: of the flyable ones, not called so.
    """

    cases: int
    empty_cases: int
    median_iou: float
    fifth_percentile_iou: float
    unflyable_share: float
    missed_share: float


def probes(limits: Limits, count: int) -> tuple[Floats, Floats]:
    """Speeds and turn rates, (1, count), spread evenly but in no rows that an edge could follow."""
    along, across = (np.arange(count)[None] + 0.5) / count, np.arange(count)[None] * 0.618034 % 1
    return np.interp(along, [0, 1], limits.speed_kt), turn_reach(limits) * (2 * across - 1)


def flyable(aircraft: Aircraft, cases: Floats, speed_kt: Floats, turn_deg_s: Floats) -> Mask:
    """(cases, points), by trimming each point, and testing those within limits for control."""
    batches = min(len(cases), -(-len(cases) * speed_kt.size // _BATCH_POINTS))
    frames = (Airframe(aircraft, some) for some in np.array_split(cases, batches))
    return np.vstack([trim(frame, speed_kt, turn_deg_s).flyable() for frame in frames])


def score(claimed: Mask, true: Mask) -> Score:
    """Both are (cases, points)."""
    both, either = (claimed & true).sum(axis=1), (claimed | true).sum(axis=1)
    iou = both[either > 0] / either[either > 0] if either.any() else np.ones(1)
    return Score(
        cases=len(true),
        empty_cases=int((either == 0).sum()),
        median_iou=float(np.median(iou)),
        fifth_percentile_iou=float(np.percentile(iou, 5)),
        unflyable_share=float((claimed & ~true).sum() / max(claimed.sum(), 1)),
        missed_share=float((true & ~claimed).sum() / max(true.sum(), 1)),
    )
