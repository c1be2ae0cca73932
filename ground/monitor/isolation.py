"""Ranks everything that a monitor can name, so that its diagnosis fits a frame or two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ground.export.program import Signal
from ground.export.reasoning_ops import rank
from ground.monitor.bench import Bench
from ground.monitor.check import Armed
from ground.monitor.suspects import suspects
from onboard.diagnosis import Answer

MATRIX_PLACES, RANKED_PLACES = 6, 4


@dataclass(frozen=True)
class Isolation:
    places: list[Signal]
    answers: list[Answer]


def isolate(
    bench: Bench, checks: Mapping[str, Armed], sensors: Mapping[str, Sequence[str]]
) -> Isolation | None:
    """sensors: for each check whose channels may be blamed, those channels, the watched first."""
    scored = [pair for armed in checks.values() for pair in armed.answers]
    # Only a matrix names faults that are present together. Its answers have symptoms.
    places = MATRIX_PLACES if any(answer.symptoms for answer, _ in scored) else RANKED_PLACES
    scored += suspects(bench, checks, sensors) if sensors else []
    if not scored:
        return None
    ranked = rank(bench.program, [score for _, score in scored], min(places, len(scored)))
    return Isolation(ranked, [answer for answer, _ in scored])
