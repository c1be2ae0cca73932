"""Finds like units in a log, such as engines or cylinders, and the mode in which they run."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from ground.arrays import Floats, thin
from ground.monitor.healthy import HealthyData

_FEWEST_UNITS, _MOST_CHANNELS, _ALIKE, _ROWS = 3, 24, 0.8, 20_000
# Of a measurement's median: under the first it is at rest, and over the second it is running.
_AT_REST, _RUNNING = 0.1, 0.3
_MOST_REST, _IDLE_QUANTILE, _BELOW_IDLE = 0.3, 0.05, 0.85
_FEWEST_SAMPLES = 500  # their checks have many terms, and are slow to warm up
_VECTOR = "]", {0, 1, 2}  # as in gyro_rad[0]: a sensor's axes, which agree only by chance
_TOLERANCE = 0.03  # of the idling level
_HOLD_OFF_S, _MOST_HOLD_OFF = 120, 0.05  # the latter of a typical log


@dataclass(frozen=True)
class Peers:
    """families: for each measurement, its channel on every unit.

    running: the least value of some channels while their units run, if the logs show them at rest.
    tolerances: by channel, a difference from the other units that is too small to call a fault.
    """

    families: list[list[str]]
    running: dict[str, float]
    hold_off_s: float
    tolerances: dict[str, float]

    @property
    def channels(self) -> list[str]:
        return [name for family in self.families for name in family]


def find_peers(data: HealthyData, names: Sequence[str]) -> Peers:
    """Channels whose names differ only in a unit's number, and which move together."""
    by_units = defaultdict(list)
    long_enough = [n for n in names if data.rows >= _FEWEST_SAMPLES * data.channels[n].period]
    for family in _numbered_families(long_enough):
        if (likeness := _likeness(_held(data, family))) > _ALIKE:
            by_units[len(family)].append((likeness, family))
    commonest = max(by_units, key=lambda units: len(by_units[units]), default=0)
    ranked = sorted(by_units[commonest], reverse=True)
    families = [f for k, (_, f) in enumerate(ranked, 1) if k * len(f) <= _MOST_CHANNELS]
    families.sort(key=lambda family: names.index(family[0]))
    hold_off_s = min(_HOLD_OFF_S, _MOST_HOLD_OFF * data.typical_length / data.rate_hz)
    tolerances: dict[str, float] = {}
    for family in families:
        tolerance = _TOLERANCE * _idle(np.abs(_held(data, family)))
        tolerances |= dict.fromkeys(family, float(f"{tolerance:.2g}"))
    return Peers(families, _running(data, families), float(f"{hold_off_s:.2g}"), tolerances)


def _numbered_families(names: Sequence[str]) -> list[list[str]]:
    """Names that count up from 0 or 1 in their last number."""
    found: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for name in names:
        if parts := re.fullmatch(r"(.*\D|)([0-9]{1,2})(\D*)", name):
            found[parts[1], parts[3]][int(parts[2])] = name
    return [
        [family[number] for number in sorted(family)]
        for (_, ending), family in found.items()
        if _FEWEST_UNITS <= len(family) <= _MOST_CHANNELS // 2
        and max(family) <= len(family)
        and (ending, set(family)) != _VECTOR
    ]


def _held(data: HealthyData, family: list[str]) -> Floats:
    """Each channel's latest sample, (rows, units), wherever all have had one."""
    columns = [list(data.channels).index(name) for name in family]
    samples = np.vstack([stretch.ticks.samples[:, columns] for stretch in data.stretches])
    ticks = np.where(np.isfinite(samples), np.arange(len(samples))[:, None], 0)
    latest = np.maximum.accumulate(ticks)[thin(np.arange(len(samples)), _ROWS)]
    values = np.take_along_axis(samples, latest, 0).astype(np.float64)
    return values[np.isfinite(values).all(axis=1)]


def _likeness(values: Floats) -> float:
    """Of the two units that agree least: by rank, which staggered starts don't spoil."""
    varies = len(values) > 1 and np.ptp(values, axis=0).all()
    return float(np.corrcoef(rankdata(values, axis=0).T).min()) if varies else 0.0


def _idle(values: Floats) -> float:
    """The lowest usual level of running units."""
    return float(np.quantile(values[values >= _RUNNING * np.median(values)], _IDLE_QUANTILE))


def _running(data: HealthyData, families: list[list[str]]) -> dict[str, float]:
    """Just below idle, on the measurement that idles highest, as an engine's core speed does."""
    best, conditions = 0.0, {}
    for family in families:
        values = _held(data, family)
        slowest, usual = values.min(axis=1), float(np.median(values))
        rest = np.mean(slowest < _AT_REST * usual)
        if usual > 0 and 0 < rest < _MOST_REST and slowest.min() > -_AT_REST * usual:
            idle = _idle(values)
            if _BELOW_IDLE * idle / usual > max(best, _RUNNING):
                best = _BELOW_IDLE * idle / usual
                conditions = dict.fromkeys(family, float(f"{_BELOW_IDLE * idle:.3g}"))
    return conditions
