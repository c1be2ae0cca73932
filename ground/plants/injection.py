"""A fault put into a simulation: when it acts, and how hard."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats
from onboard.errors import InputError

_ROUNDING_S = 1e-9  # so that a time written in decimals falls on its own step


@dataclass(frozen=True)
class Injection:
    """Acts from `start` until `end`, in seconds.

    severity: above 0 and at most 1, or None for the fault's usual one.
    period_s: if given, the fault comes and goes, and is there for the first `duty` of each period.
    ramp_s: the time that it takes to grow to its severity.
    """

    name: str
    start: float
    end: float = math.inf
    severity: float | None = None
    period_s: float | None = None
    duty: float = 0.5
    ramp_s: float = 0.0

    def __post_init__(self) -> None:
        rules = {
            "a start of 0 s or later": 0 <= self.start < math.inf,
            f"an end after its start, {self.start:g} s": self.end > self.start,
            "a severity above 0 and at most 1": self.severity is None or 0 < self.severity <= 1,
            "a period above 0 s": self.period_s is None or 0 < self.period_s < math.inf,
            "a duty between 0 and 1": 0 < self.duty < 1,
            "a ramp of 0 s or more": 0 <= self.ramp_s < math.inf,
        }
        for rule, kept in rules.items():
            if not kept:
                raise InputError(f"{self.name}: give the fault {rule}.")

    def share(self, time: Floats) -> Floats:
        """How much of its severity the fault has at each time, from 0 to 1."""
        since = time + _ROUNDING_S - self.start
        present = (since >= 0) & (since < self.end - self.start)
        if self.period_s:
            present &= since % self.period_s < self.duty * self.period_s
        return present * (np.clip(since, 0, self.ramp_s) / self.ramp_s if self.ramp_s else 1.0)


def severities(
    faults: Sequence[Sequence[Injection]], names: Iterable[str], time: Floats
) -> dict[str, Floats]:
    """Each named fault's severity, (time, runs). Where two of a name overlap, the worse holds."""
    table: dict[str, Floats] = {name: np.zeros((len(time), len(faults))) for name in names}
    for run, injections in enumerate(faults):
        for fault in injections:
            assert fault.severity is not None, "a plant fills in the usual severity"
            column = table[fault.name][:, run]
            np.maximum(column, fault.severity * fault.share(time), out=column)
    return table
