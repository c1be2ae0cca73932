"""Ranks everything that a monitor can name, so that its diagnosis fits a frame or two."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ground.export import ops
from ground.export.program import Format, Signal
from ground.export.reasoning_ops import Condition, logic, rank
from ground.monitor.bench import Bench
from ground.monitor.check import Armed
from onboard._core import lib
from onboard.diagnosis import Answer

MATRIX_PLACES, RANKED_PLACES = 6, 4
# Explaining one more failing check outweighs all else. Ties go to the channel that the check
# watches, and then to the one that fewer other checks would have noticed.
_FOR_A_CHECK, _FOR_BEING_WATCHED, _MOST_AGAINST = 4096, 64, 32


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
    scored += _suspect_sensors(bench, checks, sensors) if sensors else []
    if not scored:
        return None
    ranked = rank(bench.program, [score for _, score in scored], min(places, len(scored)))
    return Isolation(ranked, [answer for answer, _ in scored])


def _suspect_sensors(
    bench: Bench, checks: Mapping[str, Armed], sensors: Mapping[str, Sequence[str]]
) -> list[tuple[Answer, Signal]]:
    """A bad sensor fails the checks that use it, so it is the channel that explains the most."""
    fault = lib.FW_STATE_FAULT
    in_fault = [[[Condition(checks[name].verdict.state, fault, fault)]] for name in sensors]
    failing = dict(zip(sensors, logic(bench.program, in_fault), strict=True))
    suspects = []
    for channel, uses in Counter(c for channels in sensors.values() for c in channels).items():
        names = [name for name, channels in sensors.items() if channel in channels]
        watched = np.array([[sensors[name][0] == channel] for name in names])
        weights = _FOR_A_CHECK + _FOR_BEING_WATCHED * watched - float(min(uses, _MOST_AGAINST))
        inputs = [failing[name] for name in names]
        (score,) = ops.affine(bench.program, inputs, weights, np.zeros(1), [Format()])
        suspects.append((Answer(channel, symptoms=tuple(names)), score))
    return suspects
