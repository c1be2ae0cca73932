"""An ANFIS that scores the plant's condition, trained on labelled faults.

Healthy time and each fault are given a rank, and the whole numbers near the score are the regions
of a diagnostic matrix. Beyond what training saw, as in a surge, the score is undefined.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ground.arrays import Floats, thin, whole_rows
from ground.export import ops
from ground.export.manifest import ModelInfo
from ground.export.program import Format, Signal
from ground.models import Anfis
from ground.monitor.bench import Bench, Learned
from ground.monitor.feature import FeatureSpec
from ground.monitor.healthy import Channel
from ground.monitor.quantise import lower_within, trusted_ranges
from ground.monitor.schema import BlockError

HEALTHY = "healthy"
_ROWS_PER_RANK, _BRIDGE_ROWS, _CHECKED_ROWS = 300, 20, 5000
_TOLERANCE = 1e-3  # of one rank

Rank = Annotated[int, Field(ge=-1000, le=1000)]


class ScoreFeature(FeatureSpec):
    inputs: Annotated[list[str], Field(min_length=1)]
    ranks: Annotated[dict[str, Rank], Field(min_length=2)]
    memberships: Annotated[int, Field(ge=1, le=16)] = 3
    shape: Literal["bell", "gaussian"] = "gaussian"
    margin: Annotated[float, Field(ge=0)] = 0.25
    surge: Annotated[float, Field(ge=0)] = 0.02

    def channels_used(self) -> list[str]:
        return self.inputs

    def describe(self, name: str, known: Mapping[str, Channel], rate_hz: float) -> Channel:
        slowest = max((known[source] for source in self.inputs), key=lambda c: c.memory_ticks)
        low, high = min(self.ranks.values()), max(self.ranks.values())
        centre, swing = (low + high) / 2, (high - low) / 2
        return replace(
            slowest, name=name, unit="", feature=self, centre=centre, swing=swing, step=0
        )

    def build(self, bench: Bench) -> Signal:
        inputs = [bench.signal(name) for name in self.inputs]
        examples = [self._examples(bench, inputs, name) for name in self.ranks]
        x = np.vstack(examples)
        y = np.repeat(list(self.ranks.values()), [len(rows) for rows in examples])
        model = Anfis(self.memberships, self.shape, random_state=bench.seed)
        model.fit(*_with_bridges(x, y))
        below, above = (trusted_ranges(inputs, x, margin) for margin in (self.margin, self.surge))
        ranges = [(s, low, high) for (s, low, _), (_, _, high) in zip(below, above, strict=True)]

        def error_of(score: Signal) -> float:
            labelled = bench.labelled()
            rows = thin(np.arange(labelled.data.rows), _CHECKED_ROWS)
            values = whole_rows(labelled.read([score, *inputs], rows))
            return float(np.abs(values[:, 0] - model.predict(values[:, 1:])).max())

        format = Format.spanning(float(y.mean()), float(np.ptp(y)))
        score, error = lower_within(bench.program, model, ranges, format, error_of, _TOLERANCE)
        units = {name: bench.data.channels[name].unit for name in self.inputs}
        info = ModelInfo(
            kind="anfis",
            inputs=self.inputs,
            rules=model.describe(self.inputs, ["score"], units),
            residual_spread=float(np.sqrt(np.mean((model.predict(x) - y) ** 2))),
            fixed_point_error=error,
        )
        guarded = ops.guard(bench.program, score, ranges)
        bench.learned[guarded] = Learned(model, info)
        return guarded

    def _examples(self, bench: Bench, inputs: list[Signal], name: str) -> Floats:
        if name == HEALTHY:
            values = bench.read(inputs, bench.fit_rows(_ROWS_PER_RANK))
        else:
            settling = max(bench.data.channels[source].memory_ticks for source in self.inputs)
            episodes = bench.data.fault_rows(name, settling)
            if not episodes:
                raise BlockError(
                    f'no example of "{name}" alone lasts beyond the window. Give --labels and logs'
                    " that have it, or take it out of ranks"
                )
            values = bench.labelled().read(inputs, thin(np.concatenate(episodes), _ROWS_PER_RANK))
        return whole_rows(values)


def _with_bridges(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Adds a few rows on the line from each rank's examples to the next's.

    A window passes through there as a fault begins, and a milder fault stays there. With no rows
    in between, the fit is free to swing far outside the ranks.
    """
    ranks = np.unique(y)
    centres = np.array([np.median(x[y == rank], axis=0) for rank in ranks])
    between = np.linspace(ranks[0], ranks[-1], _BRIDGE_ROWS * len(ranks))
    bridges = np.column_stack([np.interp(between, ranks, column) for column in centres.T])
    return np.vstack([x, bridges]), np.concatenate([y, between])
