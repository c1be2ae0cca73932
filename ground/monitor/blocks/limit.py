"""A channel must stay within limits that the user declares."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from ground.export import ops
from ground.monitor.bench import Bench
from ground.monitor.check import CheckSpec, Draft, Statistic
from ground.monitor.schema import Range


class LimitCheck(CheckSpec, Range):
    channel: str
    hysteresis: Annotated[float, Field(ge=0, lt=0.5)] = 0.0

    def channels_used(self) -> list[str]:
        return [self.channel]

    def declared_values(self) -> Mapping[str, Sequence[float]]:
        return {self.channel: self.limits}

    def draft(self, bench: Bench) -> Draft:
        channel, low, high = bench.data.channels[self.channel], self.low, self.high
        width = high - low if math.isfinite(high - low) else 2 * channel.swing
        inset = self.hysteresis * width
        band = ops.Band(low, high, low + inset, high - inset)
        return Draft(
            f"{self.channel} is {self.in_words(channel.unit)}",
            self.channel,
            [Statistic("value", bench.signal(self.channel), channel.unit, band=band)],
        )
