"""The ways in which a sensor goes wrong. Amounts are in the channel's own unit."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from ground.arrays import Floats
from ground.logs import Log
from ground.monitor.schema import Positive, Seconds, Section

# A decimal time such as 0.3 isn't exact in binary, and must still fall on the right side.
TIME_DECIMALS = 9


class Fault(Section):
    """From `start_s` after the first row, for `duration_s` or to the end."""

    kind: str = ""
    start_s: Seconds
    duration_s: Seconds | None = None

    @property
    def end_s(self) -> float:
        if self.duration_s is None:
            return math.inf
        return round(self.start_s + self.duration_s, TIME_DECIMALS)


class SensorFault(Fault, ABC):
    channel: str

    def inject(self, log: Log, rng: np.random.Generator | None = None) -> Log:
        """A copy of the log with the fault in it. Rows with no sample still have none."""
        values = log.channel(self.channel).copy()
        elapsed = np.round(log.times(self.channel) - log.start, TIME_DECIMALS)
        rows = np.flatnonzero(
            ~np.isnan(values) & (elapsed >= self.start_s) & (elapsed < self.end_s)
        )
        if len(rows):
            since = np.round(elapsed[rows] - self.start_s, TIME_DECIMALS)
            with np.errstate(over="ignore"):  # an infinite sample is one more way to be wrong
                values[rows] = self.distort(
                    values[rows].astype(float), since, rng or np.random.default_rng(0)
                )
        return replace(log, channels={**log.channels, self.channel: values})

    @abstractmethod
    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        """What the sensor reads in place of these values, so long after the fault began."""


class Bias(SensorFault):
    amount: float

    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        return values + self.amount


class Gain(SensorFault):
    factor: float

    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        return values * self.factor


class Drift(SensorFault):
    per_s: float

    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        return values + self.per_s * since_s


class Stuck(SensorFault):
    """At `value`, or else at its first reading in the fault."""

    value: float | None = None

    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        return np.full_like(values, values[0] if self.value is None else self.value)


class Noise(SensorFault):
    sigma: Positive

    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        return values + rng.normal(0, self.sigma, len(values))


class Dropout(SensorFault):
    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        return np.full_like(values, np.nan)


class Intermittent(SensorFault):
    """A bias that is present for the first `duty` of every period."""

    amount: float
    period_s: Positive
    duty: Annotated[float, Field(gt=0, lt=1)] = 0.5

    def distort(self, values: Floats, since_s: Floats, rng: np.random.Generator) -> Floats:
        phase = np.round(np.round(since_s / self.period_s, TIME_DECIMALS) % 1, TIME_DECIMALS)
        return values + self.amount * (phase < self.duty)


SENSOR_FAULTS: dict[str, type[SensorFault]] = {
    kind.__name__.lower(): kind for kind in (Bias, Gain, Drift, Stuck, Noise, Dropout, Intermittent)
}
