"""A live sensor never repeats one value for long."""

import math

import numpy as np

from ground.export import ops
from ground.monitor.bench import Bench
from ground.monitor.check import CheckSpec, Draft, Statistic
from ground.monitor.schema import Positive

_FEWEST_SAMPLES = 20
# Repeats come in runs whose lengths have a long tail: a quiet spell outlasts any seen before.
_LONGEST_RUN_MARGIN = 3


class FrozenCheck(CheckSpec):
    channel: str
    max_unchanged_s: Positive | None = None

    def channels_used(self) -> list[str]:
        return [self.channel]

    def draft(self, bench: Bench) -> Draft:
        unchanged = ops.unchanged(bench.program, bench.signal(self.channel), bench.rate_hz)
        if self.max_unchanged_s is None:
            seen = bench.read([unchanged], bench.fit_rows(bench.data.rows))
            fewest = _FEWEST_SAMPLES * self.sample_ticks(bench) / bench.rate_hz
            floor = max(fewest, _LONGEST_RUN_MARGIN * float(np.nan_to_num(seen).max()))
            statistic = Statistic("unchanged", unchanged, "s", floor, one_sided=True)
        else:
            band = ops.Band(-math.inf, self.max_unchanged_s, -math.inf, self.max_unchanged_s)
            statistic = Statistic("unchanged", unchanged, "s", band=band)
        return Draft(f"{self.channel} keeps changing", self.channel, [statistic])
