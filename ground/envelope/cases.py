"""A case is a row of numbers: where the aircraft flies, and what has failed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats, Ints
from ground.envelope.aircraft import ENGINES, SURFACES, Aircraft
from onboard.errors import InputError, closest

ALTITUDE, CLIMB = 0, 1
THRUST_LOST, LOWS, HIGHS, DAMAGE = slice(2, 4), slice(4, 10, 2), slice(5, 10, 2), slice(10, None)
_JAMMED_SHARE, _TOTAL_SHARE = 0.3, 0.25


@dataclass(frozen=True)
class Space:
    """The columns of a case: their names, their healthy values and their ranges."""

    names: tuple[str, ...]
    healthy: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, aircraft: Aircraft) -> "Space":
        limits = aircraft.limits
        columns = {
            "altitude_ft": [limits.altitude_ft[0], *limits.altitude_ft],
            "climb_deg": [0.0, *limits.climb_deg],
        }
        columns |= {engine: [0.0, 0.0, 1.0] for engine in ENGINES}
        for surface in SURFACES:
            low, high = limits.travel(surface)
            columns |= {f"{surface}_min": [low, low, high], f"{surface}_max": [high, low, high]}
        columns |= {name: [0.0, 0.0, 1.0] for name in aircraft.damage}
        return cls(tuple(columns), *np.array(list(columns.values()), float).T)

    @property
    def reach(self) -> Floats:
        """The largest size of each column."""
        return np.maximum(np.abs(self.low), np.abs(self.high))

    def columns(self, failure: str) -> list[int]:
        """Those that a failure sets. A jam sets both of its surface's limits."""
        known = {name: [k] for k, name in enumerate(self.names) if k > CLIMB}
        known |= {f"{s}_jam": known[f"{s}_min"] + known[f"{s}_max"] for s in SURFACES}
        if failure not in known:
            raise ValueError(f'no failure "{failure}". {closest(failure, known)}')
        return known[failure]

    def case(
        self, altitude_ft: float, climb_deg: float = 0, failures: Mapping[str, float] | None = None
    ) -> Floats:
        row = self.healthy.copy()
        row[[ALTITUDE, CLIMB]] = altitude_ft, climb_deg
        for name, value in (failures or {}).items():
            columns = self.columns(name)
            low, high = self.low[columns[0]], self.high[columns[0]]
            if not low <= value <= high:
                raise ValueError(f"give {name} a value from {low:g} to {high:g}")
            row[columns] = value
        if (row[LOWS] > row[HIGHS]).any():
            raise ValueError("a surface's min is above its max. Swap them")
        return row

    def parse(self, altitude_ft: float, climb_deg: float, words: Iterable[str]) -> Floats:
        """A case from the command line's NAME=VALUE, where a bare NAME means a total loss."""
        try:
            return self.case(altitude_ft, climb_deg, dict(map(self._failure, words)))
        except ValueError as error:
            raise InputError(f"--failure: {error}.") from None

    def _failure(self, word: str) -> tuple[str, float]:
        name, _, value = word.partition("=")
        is_angle = self.names[self.columns(name)[0]] in (*self.names[LOWS], *self.names[HIGHS])
        try:
            return name, float(value or ("" if is_angle else 1))
        except ValueError:
            wanted = "DEGREES" if is_angle else "SHARE, from 0 to 1"
            raise ValueError(f"write {name}={wanted}") from None

    def subsystems(self, cases: Floats) -> Ints:
        """Which of the six failures each case has, as bits: the engines, surfaces and structure."""
        off = cases != self.healthy
        failed = [off[:, THRUST_LOST], off[:, LOWS] | off[:, HIGHS], off[:, DAMAGE].any(1)]
        return np.column_stack(failed) @ (1 << np.arange(6))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Cases that go round the healthy aircraft and the 63 combinations, at any severity."""
        cases = np.tile(self.healthy, (count, 1))
        cases[:, :2] = rng.uniform(self.low[:2], self.high[:2], (count, 2))
        failed = (np.arange(count)[:, None] >> np.arange(6)) % 2 == 1
        severity = np.minimum(rng.uniform(0, 1 / (1 - _TOTAL_SHARE), (count, 3)), 1)
        cases[:, THRUST_LOST] = failed[:, :2] * severity[:, :2]
        low, high = self._draw_travel(count, rng)
        cases[:, LOWS] = np.where(failed[:, 2:5], low, cases[:, LOWS])
        cases[:, HIGHS] = np.where(failed[:, 2:5], high, cases[:, HIGHS])
        if kinds := len(self.names[DAMAGE]):
            chosen = np.eye(kinds)[rng.integers(kinds, size=count)]
            cases[:, DAMAGE] = chosen * (failed[:, 5] * severity[:, 2])[:, None]
        return cases

    def _draw_travel(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Stops anywhere in each surface's travel, but oftener near the middle, since far from
        it there is seldom an envelope to learn. Some surfaces lose only one end."""
        low, high = self.low[LOWS], self.high[LOWS]
        spots = rng.uniform(-1, 1, (2, count, 3))
        spots = (low + high) / 2 + (high - low) / 2 * spots * np.abs(spots)
        kept = rng.random((2, count, 3)) < _TOTAL_SHARE
        lows = np.where(kept[0], low, spots.min(axis=0))
        highs = np.where(kept[1] & ~kept[0], high, spots.max(axis=0))
        jammed = rng.random((count, 3)) < _JAMMED_SHARE
        return np.where(jammed, spots[0], lows), np.where(jammed, spots[0], highs)
