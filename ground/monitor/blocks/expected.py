"""What a model expects of a channel, or its residual, as a signal for other blocks to use."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from ground.export import ops
from ground.export.program import Signal
from ground.monitor.bench import Bench
from ground.monitor.blocks.residual import ResidualCheck
from ground.monitor.check import CheckSpec
from ground.monitor.feature import FeatureSpec
from ground.monitor.healthy import Channel
from ground.monitor.schema import BlockError, Times
from onboard.errors import closest


class ModelFeature(FeatureSpec):
    """The model is that of a residual `check`, or else a linear one that raises no alarm."""

    kind: Literal["expected", "residual"]
    check: str | None = None
    output: str = ""
    lags_s: dict[str, Times] | None = None

    @model_validator(mode="after")
    def _has_one_model(self) -> Self:
        if self.model_fields_set - {"kind"} not in ({"check"}, {"output", "lags_s"}):
            raise ValueError('give either check = "NAME", or an output and its lags_s')
        return self

    def bound(self, checks: Mapping[str, CheckSpec], folder: Path) -> "ModelFeature":
        if self.check is None:
            return self
        residuals = {name: c for name, c in checks.items() if isinstance(c, ResidualCheck)}
        if self.check not in residuals:
            raise BlockError(f'no residual check "{self.check}". {closest(self.check, residuals)}')
        output, *others = residuals[self.check].channels_used()
        return self.model_copy(update={"output": output, "lags_s": {name: [] for name in others}})

    def channels_used(self) -> list[str]:
        return [self.output, *(self.lags_s or ())]

    def describe(self, name: str, known: Mapping[str, Channel], rate_hz: float) -> Channel:
        output = known[self.output]
        centre = output.centre if self.kind == "expected" else 0.0
        return replace(output, name=name, feature=self, centre=centre, step=0)

    def build(self, bench: Bench) -> Signal:
        draft = self._own_check().draft(bench) if self.check is None else bench.draft(self.check)
        assert draft.expected is not None
        if self.kind == "expected":
            return draft.expected
        return ops.difference(bench.program, bench.signal(self.output), draft.expected)

    def _own_check(self) -> ResidualCheck:
        return ResidualCheck(
            kind="residual",
            output=self.output,
            inputs=list(self.lags_s or ()),
            lags_s=self.lags_s,
            model="linear",
            threshold=1,  # never armed, and the cheapest test to build
        )
