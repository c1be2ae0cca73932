"""Writes a proposal as a commented spec."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count
from typing import Any

from ground.logs import LogFormat
from ground.monitor.blocks.residual import spec_times
from ground.monitor.detectors import DRIFT_SAMPLES
from ground.monitor.peers import Peers
from ground.monitor.search import Relation
from ground.monitor.spec import DEFAULT_FALSE_ALARMS_PER_HOUR
from ground.monitor.suggest import Proposal
from ground.tomltext import toml_key, toml_pair
from ground.words import duration

_NAMES_LISTED = 30
_PEER_MEANS, _PEER_STEPS = (4, 16), (2, 8, 24)  # in samples
_WIDE, _LEVEL_SAMPLES, _LONG_SAMPLES = 10, 24, 480


def spec_text(proposal: Proposal, log_format: LogFormat, log_dbc: str | None = None) -> str:
    data, names = proposal.data, _CheckNames()
    logs = list(dict.fromkeys(stretch.log for stretch in data.stretches))
    lines = [
        *_comment(f"Proposed by `faultwing init` from {duration(data.hours)} of {_list(logs, 3)}."),
        toml_pair("rate_hz", data.rate_hz),
        toml_pair("false_alarms_per_hour", DEFAULT_FALSE_ALARMS_PER_HOUR)
        + "  # for the whole monitor",
        "name_sensors = true  # with each alarm, say which channels best explain it",
        *([toml_pair("time_column", log_format.column)] if log_format.column else []),
        *([toml_pair("time_unit", log_format.unit)] if log_format.unit else []),
        *([toml_pair("row_rate_hz", log_format.row_rate_hz)] if log_format.row_rate_hz else []),
        *([toml_pair("log_dbc", log_dbc)] if log_dbc else []),
        "",
        "[channels]  # A sample older than max_age_s makes the checks that use it stale.",
        *_channels(proposal),
        *_left_out(proposal),
        "",
        "[checks]",
        *_comment('Add limits here, such as hot = { kind = "limit", channel = "EGT", max = 900 }'),
    ]
    for column in proposal.channels:
        if column.lively:
            table: dict[str, Any] = {"kind": "frozen", "channel": column.name}
            lines.append(toml_pair(names.take(f"{column.name}_frozen"), table))
    lines += _peer_checks(proposal, names)
    for relation in proposal.relations:
        note = (
            f"{_list(relation.inputs)} explain{'s' * (len(relation.inputs) == 1)}"
            f" {min(relation.explained, 0.999):.1%} of the variation in {relation.output}."
        )
        table = _residual(relation, 0, data.rate_hz, "auto")
        if not set(relation.inputs).isdisjoint(proposal.peers.channels):
            table |= _mode(proposal.peers)
        lines += _check(names.take(relation.output), note, table)
    for forecast in proposal.forecasts:
        relation = forecast.relation
        note = f"Catches {relation.output} moving in a way that its own past doesn't foretell."
        table = _residual(relation, forecast.horizon, data.rate_hz, "linear")
        lines += _check(names.take(f"{relation.output}_jump"), note, table)
    lines += _pattern_checks(proposal, names)
    return "\n".join(lines) + "\n"


class _CheckNames:
    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, name: str) -> str:
        numbered = chain([name], (f"{name}_{k}" for k in count(2)))
        free = next(choice for choice in numbered if choice not in self._taken)
        self._taken.add(free)
        return free


def _channels(proposal: Proposal) -> Iterator[str]:
    for column in proposal.channels:
        max_age_s = proposal.data.channels[column.name].max_age_ticks / proposal.data.rate_hz
        yield toml_pair(column.name, {"unit": column.unit, "max_age_s": _rounded_up(max_age_s)})


def _rounded_up(seconds: float) -> float:
    short = float(f"{seconds:.4g}")
    return short if short >= seconds * (1 - 1e-9) else float(f"{seconds * 1.001:.4g}")


def _left_out(proposal: Proposal) -> Iterator[str]:
    reasons = defaultdict(list)
    for column in proposal.columns:
        if column not in proposal.channels:
            spare = "a switch that explains nothing" if column.discrete else "over --max-checks"
            reasons[column.left_out or spare].append(column.name)
    for reason, names in reasons.items():
        yield from _comment(f"Left out, {reason}: {_list(names, _NAMES_LISTED)}.")


def _peer_checks(proposal: Proposal, names: _CheckNames) -> Iterator[str]:
    peers, data = proposal.peers, proposal.data
    for output in peers.channels:
        sample_s = data.channels[output].period / data.rate_hz
        table = {
            "kind": "residual",
            "output": output,
            "inputs": [name for name in peers.channels if name != output],
            "lags_s": [0],
            "means_s": [_seconds(n * sample_s) for n in _PEER_MEANS],
            "model": "linear",
            "steps_s": [_seconds(n * sample_s) for n in _PEER_STEPS],
            "adaptive": True,
            "min_threshold": peers.tolerances[output],
            "cusum": False,
        }
        note = f"Compares {output} with the other units, allowing for how each is running."
        yield from _check(names.take(output), note, table | _mode(peers))


def _pattern_checks(proposal: Proposal, names: _CheckNames) -> Iterator[str]:
    """Levels wander in health, so they are tested only where many channels pin each other down."""
    data = proposal.data
    for group in proposal.groups:
        table = {"kind": "subspace", "channels": group}
        sample_s = max(data.channels[name].period for name in group) / data.rate_hz
        note = "Catches channels breaking their usual pattern, however many share the change."
        quick = table | {"drift_s": _seconds(DRIFT_SAMPLES * sample_s)}
        yield from _check(names.take("pattern"), note, quick)
        if len(group) >= _WIDE and data.typical_length / data.rate_hz > _LONG_SAMPLES * sample_s:
            slow = table | {"filter_s": _seconds(_LEVEL_SAMPLES * sample_s)}
            yield from _check(names.take("levels"), "The same, for small or slow changes.", slow)


def _mode(peers: Peers) -> dict[str, Any]:
    when = {name: {"min": least} for name, least in peers.running.items()}
    return {"when": when, "hold_off_s": peers.hold_off_s} if when else {}


def _residual(relation: Relation, horizon: int, rate_hz: float, model: str) -> dict[str, Any]:
    table: dict[str, Any] = {"kind": "residual", "output": relation.output}
    table["inputs"] = relation.inputs
    if relation.terms and horizon:
        table["horizon_s"] = _seconds(horizon / rate_hz)
    table |= {key: v for key, v in spec_times(relation.terms, horizon, rate_hz).items() if v}
    if relation.terms:
        table["model"] = model
    return table


def _check(name: str, note: str, table: dict[str, Any]) -> list[str]:
    return [
        "",
        *_comment(note),
        f"[checks.{toml_key(name)}]",
        *(toml_pair(*kv) for kv in table.items()),
    ]


def _seconds(value: float) -> float:
    return float(f"{value:.6g}")


def _list(names: list[str], most: int = _NAMES_LISTED) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _comment(text: str) -> list[str]:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.wrap(printable, 100, initial_indent="# ", subsequent_indent="# ")
