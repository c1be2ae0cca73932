"""Proposes a monitor for healthy logs: what `faultwing init` does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ground.arrays import thin
from ground.logs import Label, Log
from ground.models.base import one_thread
from ground.monitor.bench import Bench
from ground.monitor.healthy import HealthyData, gather_healthy
from ground.monitor.peers import Peers, find_peers
from ground.monitor.schema import ChannelSpec
from ground.monitor.search import Relation, find_terms, screen
from ground.monitor.survey import Column, survey
from onboard._core import lib
from onboard.errors import InputError

DEFAULT_MAX_CHECKS = 24
_RELATED, _WORTH_REFINING = 0.5, 0.03
# Long enough for a step to outlast the spike filter and the persistence time before the model,
# fed the channel's own past, starts to follow it.
_HORIZON_SAMPLES = 8
# Such a model also follows a slow fault, so it must halve the error to beat the plain level.
_WORTH_FOLLOWING = 0.75
_FASTEST_RATE_HZ = 1000
_SMALLEST_GROUP, _LARGEST_GROUP, _SAMPLES_PER_CHANNEL = 3, 128, 16
_GAP_ROWS, _MOST_BLIND, _SHORTEST = 5000, 0.1, 40


@dataclass(frozen=True)
class Forecast:
    """A channel predicted from its own past, `horizon` ticks ahead."""

    relation: Relation
    horizon: int


@dataclass(frozen=True)
class Proposal:
    """groups: channels to be watched together, each by a subspace check."""

    data: HealthyData
    columns: list[Column]
    relations: list[Relation]
    forecasts: list[Forecast]
    peers: Peers
    groups: list[list[str]]

    @property
    def channels(self) -> list[Column]:
        """The columns that some check uses."""
        models = [*self.relations, *(forecast.relation for forecast in self.forecasts)]
        used = {name for model in models for name in (model.output, *model.inputs)}
        used.update(self.peers.channels, *self.groups)
        return [column for column in self.columns if column.name in used]


def suggest(
    logs: Sequence[Log],
    wanted: Sequence[str] | None = None,
    labels: Sequence[Label] = (),
    rate_hz: float | None = None,
    max_checks: int = DEFAULT_MAX_CHECKS,
) -> Proposal:
    columns = survey(logs, wanted)
    usable = [column for column in columns if column.left_out is None]
    outputs = [column.name for column in usable if not column.discrete]
    if not outputs:
        raise InputError(
            f"{logs[0].path}: no channel varies like a measurement; all are constant, text,"
            " switches or clocks. Give a longer log, or write limit checks by hand."
        )
    if len(usable) > lib.FW_MAX_CHANNELS:
        raise InputError(
            f"{logs[0].path}: {len(usable)} channels are over the limit of {lib.FW_MAX_CHANNELS}."
            " Choose some with --channels."
        )
    specs = {column.name: ChannelSpec(unit=column.unit) for column in usable}
    data = gather_healthy(logs, specs, rate_hz or _tick_rate(usable), labels)
    with one_thread():
        peers = find_peers(data, outputs)
        rest = [name for name in outputs if name not in peers.channels]
        relations = _relations(data, rest, max_checks) if rest else []
        roots = _roots(data, rest, relations)[: max(max_checks - len(relations), max_checks // 4)]
        forecasts = [_forecast(data, name) for name in roots]
        return Proposal(data, columns, relations, forecasts, peers, _groups(data, rest))


def _groups(data: HealthyData, outputs: list[str]) -> list[list[str]]:
    """A check is blind while any of its channels is, so those with many gaps stay out."""
    if len(outputs) < _SMALLEST_GROUP:
        return []
    bench, rows = Bench(data), thin(np.arange(data.rows), _GAP_ROWS)
    gaps = np.isnan(bench.read([bench.signal(name) for name in outputs], rows))
    order = np.argsort(gaps.sum(axis=0), kind="stable")
    blind = np.logical_or.accumulate(gaps[:, order], axis=1).mean(axis=0)
    steady = [outputs[k] for k in sorted(order[blind <= _MOST_BLIND])]
    slowest = max((data.channels[name].period for name in steady), default=1)
    largest = min(_LARGEST_GROUP, data.rows // slowest // _SAMPLES_PER_CHANNEL)
    if min(largest, len(steady)) < _SMALLEST_GROUP or data.typical_length < _SHORTEST * slowest:
        return []
    count = math.ceil(len(steady) / largest)
    return [steady[len(steady) * k // count : len(steady) * (k + 1) // count] for k in range(count)]


def _tick_rate(columns: Sequence[Column]) -> float:
    """The median channel's rate, as a round number where it is close to one."""
    rate = float(np.quantile([c.rate_hz for c in columns], 0.5, method="higher"))
    rounded = (float(f"{rate:.{digits}g}") for digits in (1, 2, 3))
    return min(next(r for r in rounded if abs(r / rate - 1) < 0.01), _FASTEST_RATE_HZ)


def _relations(data: HealthyData, outputs: list[str], most: int) -> list[Relation]:
    """The best-explained channels. Where there are too many, those that add channels go first."""
    rough = [r for r in screen(data, outputs) if r.explained > _WORTH_REFINING]
    covered: set[str] = set()
    found: list[Relation] = []
    for _ in range(min(len(rough), 3 * most)):
        best = max(rough, key=lambda r: r.explained + (r.output not in covered) * _RELATED)
        rough.remove(best)
        relation = find_terms(data, best.output, best.inputs)
        if relation.explained >= _RELATED and len(found) < most:
            found.append(relation)
            covered |= {relation.output, *relation.inputs}
        if len(found) == most:
            break
    return sorted(found, key=lambda relation: outputs.index(relation.output))


def _roots(data: HealthyData, outputs: list[str], relations: list[Relation]) -> list[str]:
    """Channels to check against their own past: the steadiest of each related group.

    Relations can't see a fault that moves a whole group together, as in a closed loop, and such
    a move stands out best in the channel that wanders least. A lone channel is its own group.
    """
    groups = {name: {name} for name in outputs}
    for relation in relations:
        merged = set().union(*(groups.get(n, ()) for n in (relation.output, *relation.inputs)))
        groups |= dict.fromkeys(merged, merged)
    wander = {name: _wander(data, name) for name in outputs}
    steadiest_first = sorted(outputs, key=wander.__getitem__)
    roots = [
        name
        for name in steadiest_first
        if name == next(member for member in steadiest_first if member in groups[name])
    ]
    return sorted(roots, key=lambda name: -len(groups[name]))


def _wander(data: HealthyData, name: str) -> float:
    """A channel's whole spread, over that of its change from one sample to the next."""
    values = data.samples(name)
    jitter = float(np.std(np.diff(values))) if len(values) > 1 else 0.0
    return float(np.std(values)) / jitter if jitter else np.inf


def _forecast(data: HealthyData, name: str) -> Forecast:
    horizon = min(_HORIZON_SAMPLES * data.channels[name].period, max(1, data.typical_length // 10))
    relation = find_terms(data, name, [name], horizon)
    if relation.explained < _WORTH_FOLLOWING:
        return Forecast(Relation(name, [], 0.0), 0)
    return Forecast(relation, horizon)
