"""A channel must stay within limits that the user declares."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ground.export import ops
from ground.monitor.bench import Bench
from ground.monitor.check import CheckSpec, Draft, Statistic
from ground.words import quantity

Limit = Annotated[float, Field(ge=-3e38, le=3e38)]


class LimitCheck(CheckSpec):
    channel: str
    min: Limit | None = None
    max: Limit | None = None
    hysteresis: Annotated[float, Field(ge=0, lt=0.5)] = 0.0

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("no limits. Give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max. Swap them")
        return self

    def channels_used(self) -> list[str]:
        return [self.channel]

    def declared_values(self) -> Mapping[str, Sequence[float]]:
        return {self.channel: [limit for limit in (self.min, self.max) if limit is not None]}

    def draft(self, bench: Bench) -> Draft:
        channel = bench.data.channels[self.channel]
        # Samples are binary32, so a sample equal to the limit must meet the limit's binary32.
        low = -math.inf if self.min is None else float(np.float32(self.min))
        high = math.inf if self.max is None else float(np.float32(self.max))
        width = high - low if math.isfinite(high - low) else 2 * channel.swing
        inset = self.hysteresis * width
        band = ops.Band(low, high, low + inset, high - inset)
        limits = [
            f"{words} {quantity(limit, channel.unit)}"
            for words, limit in [("at least", self.min), ("at most", self.max)]
            if limit is not None
        ]
        return Draft(
            f"{self.channel} is {' and '.join(limits)}",
            self.channel,
            [Statistic("value", bench.signal(self.channel), channel.unit, band=band)],
        )
