"""Sorts a log's columns into those worth monitoring and those to leave out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ground.logs import Log
from ground.logs.summary import sample_rate

_FEWEST_CHANGES = 10
_LEAST_COVERAGE = 0.5  # of the median channel's
_FEWEST_LEVELS = 8
_ONE_WAY_SHARE, _ONE_STEP_SHARE = 0.98, 0.7
_LIVELY_SHARE, _LONGEST_LIVELY_REPEAT = 0.1, 60


@dataclass(frozen=True)
class Column:
    """left_out: why it is of no use, if it isn't.

    discrete: a switch or a mode, which may explain others but has no residual of its own.
    lively: it changes so often that standing still would be a fault.
    """

    name: str
    left_out: str | None = None
    unit: str = ""
    rate_hz: float = 0.0
    covered_s: float = 0.0
    discrete: bool = False
    lively: bool = False


def survey(logs: Sequence[Log], wanted: Sequence[str] | None = None) -> list[Column]:
    """Columns that the user names are kept wherever they can be."""
    if wanted is not None:
        return [_study(logs, name, insist=True) for name in dict.fromkeys(wanted)]
    columns = []
    for name in dict.fromkeys(n for log in logs for n in (*log.channels, *log.flaws, *log.text)):
        if any(name in log.text for log in logs):
            columns.append(Column(name, "text"))
        elif not all(name in log.channels or name in log.flaws for log in logs):
            columns.append(Column(name, "not in every log"))
        else:
            columns.append(_study(logs, name, insist=False))
    return _without_rare(columns)


def _without_rare(columns: list[Column]) -> list[Column]:
    """A channel that is there for only a short while can't be both fitted and held out."""
    spans = [column.covered_s for column in columns if column.left_out is None]
    least = _LEAST_COVERAGE * float(np.median(spans)) if spans else 0.0
    return [
        Column(c.name, "missing most of the time") if not c.left_out and c.covered_s < least else c
        for c in columns
    ]


def _study(logs: Sequence[Log], name: str, insist: bool) -> Column:
    series = [values[np.isfinite(values)] for values in (log.channel(name) for log in logs)]
    steps = np.concatenate([np.diff(values.astype(np.float64)) for values in series])
    changes = steps[steps != 0]
    intervals = np.concatenate([log.sample_intervals(name) for log in logs])
    if len(intervals) == 0:
        return Column(name, "empty")
    if not insist and len(changes) < _FEWEST_CHANGES:
        return Column(name, "constant, or nearly")
    if not insist and _is_clock_like(changes):
        return Column(name, "clock-like")
    if not insist and _wraps(np.concatenate(series), changes):
        return Column(name, "an angle that wraps")
    repeats = np.diff(np.flatnonzero(np.concatenate([[True], steps != 0, [True]])))
    discrete = len(np.unique(np.concatenate(series))) < _FEWEST_LEVELS
    often = len(changes) > _LIVELY_SHARE * len(steps) and repeats.max() <= _LONGEST_LIVELY_REPEAT
    return Column(
        name,
        unit=logs[0].units.get(name, ""),
        rate_hz=sample_rate(intervals),
        covered_s=len(intervals) / sample_rate(intervals),
        discrete=discrete and not often,
        lively=bool(often),
    )


def _wraps(values: np.ndarray, changes: np.ndarray) -> bool:
    """It spans one turn, in degrees or radians, and jumps from one end to the other."""
    span = float(np.ptp(values))
    is_a_turn = any(0.97 < span / turn < 1.001 for turn in (360, 2 * np.pi))
    return is_a_turn and bool(np.abs(changes).max() > 0.95 * span)


def _is_clock_like(changes: np.ndarray) -> bool:
    """It only runs one way, or nearly always by the same step, as a counter that wraps does."""
    one_way = max(np.mean(changes > 0), np.mean(changes < 0))
    same_step = np.mean(np.isclose(changes, np.median(changes), rtol=0.01, atol=0))
    return bool(one_way >= _ONE_WAY_SHARE or same_step >= _ONE_STEP_SHARE)
