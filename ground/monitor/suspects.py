"""With no fault examples: which sensor, or which relation, best explains the checks' states.

Each sensor is biased in turn, in the core, to learn which way it moves each residual and how far.
A sensor then scores for each failing check that uses it, more if they all moved as one bias would
move them, and less for each passing check that should have noticed.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from ground.export import ops
from ground.export.program import Format, Signal
from ground.export.reasoning_ops import Condition, logic
from ground.export.signal_ops import combine
from ground.monitor.bench import Bench
from ground.monitor.check import Armed
from ground.monitor.healthy import Stretch
from onboard._core import lib
from onboard.diagnosis import Answer

# In points. What passing checks can take away is less than any failing one gives, so a sensor is
# a candidate exactly while a check that uses it fails. A relation beats a sensor that a check
# two thirds as keen vouches for. Ties go to the watched channel, then to the least used.
_FOR_A_CHECK, _OF_WHICH_DIRECTION, _AGAINST_PASSING, _FOR_A_RELATION = 4096, 1200, 1400, 3750
_FOR_BEING_WATCHED, _MOST_FOR_USES = 64, 32
_PROBE_SAMPLES, _PROBE_BIAS, _STEADY = 200, 0.1, 0.8


@dataclass(frozen=True)
class _Response:
    """size: in thresholds. direction: 1 or -1, or 0 where the residual moves both ways."""

    size: float = 0.0
    direction: int = 0


@dataclass(frozen=True)
class _States:
    failing: Signal
    passing: Signal
    high: Signal
    low: Signal


def suspects(
    bench: Bench, checks: Mapping[str, Armed], sensors: Mapping[str, Sequence[str]]
) -> list[tuple[Answer, Signal]]:
    """sensors: for each check whose channels may be blamed, those channels, the watched first."""
    states = {name: _states(bench, checks[name]) for name in sensors}
    residuals = [name for name in sensors if checks[name].draft.expected]
    scored, vouched = [], set()
    for channel in dict.fromkeys(c for channels in sensors.values() for c in channels):
        names = [name for name in sensors if channel in sensors[name]]
        probed = {name: checks[name] for name in names if name in residuals}
        responses = _probe(bench, channel, probed) if len(probed) > 1 else {}
        if responses:
            vouched.add(channel)
        uses = [
            (states[name], responses.get(name, _Response()), sensors[name][0] == channel)
            for name in names
        ]
        scored.append((Answer(channel, symptoms=tuple(names)), _score(bench, uses)))
    for name in residuals:
        if len(sensors[name]) > 1 and vouched.issuperset(sensors[name]):
            score = combine(bench.program, [states[name].failing], [_FOR_A_RELATION], 0, Format())
            scored.append((Answer(f"{name} relation", symptoms=(name,)), score))
    return scored


def _states(bench: Bench, check: Armed) -> _States:
    state, cause = check.verdict.state, check.verdict.cause
    conditions = [Condition(state, code, code) for code in (lib.FW_STATE_FAULT, lib.FW_STATE_OK)]
    conditions += [Condition(cause), Condition(cause, -np.inf, -1)]
    return _States(*logic(bench.program, [[[condition]] for condition in conditions]))


def _probe(bench: Bench, name: str, checks: Mapping[str, Armed]) -> dict[str, _Response]:
    """How each check's first statistic answers a step in one channel, midway through a log."""
    data, channel = bench.data, bench.data.channels[name]
    longest = max(data.stretches, key=lambda stretch: len(stretch.ticks))
    onset = len(longest.ticks) // 2
    rows = np.arange(onset, min(len(longest.ticks), onset + _PROBE_SAMPLES * channel.period))
    signals, runs = [check.draft.statistics[0].signal for check in checks.values()], []
    for bias in (0, _PROBE_BIAS * channel.swing):
        samples = longest.ticks.samples[: rows[-1] + 1].copy()
        samples[onset:, list(data.channels).index(name)] += bias
        probe, ticks = copy(bench), replace(longest.ticks, samples=samples)
        probe.data = replace(data, stretches=[Stretch(longest.log, ticks, 0)])
        runs.append(probe.read(signals, rows))
    responses = {}
    for (key, check), shift in zip(checks.items(), np.nan_to_num(runs[1] - runs[0]).T, strict=True):
        is_steady = abs(shift.mean()) > _STEADY * np.abs(shift).mean()
        size = float(np.abs(shift).mean()) / check.bands[0].high
        responses[key] = _Response(size, int(np.sign(shift.mean())) * bool(is_steady))
    return responses


def _score(bench: Bench, uses: Sequence[tuple[_States, _Response, bool]]) -> Signal:
    """uses: for each check that uses the sensor, its states, response, and if it is watched."""
    keenness = sum(response.size**2 for _, response, _ in uses) or 1.0
    directed = [(states, r.direction) for states, r, _ in uses if r.direction]
    points: dict[Signal, float] = {}
    for states, response, is_watched in uses:
        points[states.failing] = (
            _FOR_A_CHECK
            - _OF_WHICH_DIRECTION * (response.direction != 0 and len(directed) > 1)
            + _FOR_BEING_WATCHED * is_watched
            - min(len(uses), _MOST_FOR_USES)
        )
        if response.size:
            points[states.passing] = -_AGAINST_PASSING * response.size**2 / keenness
    if len(directed) > 1:
        votes = {s.high: way for s, way in directed} | {s.low: -way for s, way in directed}
        net = combine(bench.program, list(votes), list(votes.values()), 0, Format())
        (agreeing,) = ops.curve(bench.program, [net], np.abs, (-1024, 1024), 10, Format())
        points[agreeing] = _OF_WHICH_DIRECTION
    return combine(bench.program, list(points), list(points.values()), 0, Format())
