"""The tests on a residual.

The residual is split into a slow baseline, which follows the plant's drift, and the rest.
The rest is tested filtered, for steps, and by CUSUM, for small lasting shifts. The baseline has
a wide threshold of its own, so a slow fault is caught in the end.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ground.arrays import robust_spread, whole_rows
from ground.export import ops, signal_ops
from ground.export.program import Signal
from ground.monitor.bench import Bench
from ground.monitor.check import Statistic
from ground.monitor.modes import ModalCheck, Watched, gated
from ground.monitor.schema import Positive, Seconds
from ground.monitor.spread import in_spreads
from ground.words import quantity

FILTER_SAMPLES, DRIFT_SAMPLES, _WARM_UP_SAMPLES, _AR_MEMORY_SAMPLES = 2, 300, 5, 50
_SLACK_SPREADS, _LEAST_SUM_SPREADS, _LEAST_DRIFT_SPREADS = 2, 100, 6
_REACH_SPREADS, _AR_REACH_SPREADS = 2, 6
_STEP_BASELINES, _STEP_RESPONSE = 4, 0.5  # a step test's baseline, and about its gain for a step
_LEVEL_ROWS = 20_000


@dataclass(frozen=True)
class Residual:
    """inputs: the other channels behind `expected`. floor: the least threshold worth setting."""

    output: Watched
    expected: Signal
    signal: Signal
    inputs: list[str]
    floor: float


class ResidualTests(ModalCheck):
    filter_s: Seconds | None = None
    drift_s: Seconds | None = None
    cusum: bool | None = None
    threshold: Positive | None = None
    steps_s: Annotated[list[Annotated[Seconds, Field(gt=0)]], Field(max_length=4)] = Field(
        default=[]
    )
    min_threshold: Annotated[float, Field(ge=0)] = 0
    adaptive: bool = False
    ar_order: Annotated[int, Field(ge=0, le=signal_ops.MAX_KALMAN_ORDER)] = 0
    ar_memory_s: Seconds | None = None

    @model_validator(mode="after")
    def _has_one_kind_of_threshold(self) -> Self:
        if self.adaptive and self.threshold is not None:
            raise ValueError("a threshold can't be both fixed and adaptive. Remove one")
        return self

    def statistics(self, bench: Bench, residual: Residual) -> list[Statistic]:
        program, sample = bench.program, self.sample_ticks(bench)
        floor = max(residual.floor, self.min_threshold)
        unit = bench.data.channels[residual.output.name].unit
        # A threshold that the user sets is the whole test, unless they ask for the others too.
        is_plain = self.threshold is not None
        drift = bench.ticks(self.drift_s, 0 if is_plain else DRIFT_SAMPLES * sample)
        change = baseline = clean = ops.despike(program, residual.signal, sample)
        if drift:
            baseline = self._baseline(bench, clean, drift, floor)
            change = ops.difference(program, clean, baseline)
        smoothing = bench.ticks(self.filter_s, FILTER_SAMPLES * sample)
        filtered = ops.lowpass(program, change, smoothing) if smoothing else change
        band = None if self.threshold is None else self.symmetric(self.threshold)
        spread = max(bench.spread(change), floor / 3)
        tests = [Statistic("residual", filtered, unit, floor, band)]
        tests += [self._step(bench, clean, s, unit, floor) for s in dict.fromkeys(self.steps_s)]
        if self.ar_order:
            raw = ops.difference(program, residual.signal, baseline) if drift else residual.signal
            tests.append(Statistic("predicted", self._predicted(bench, raw, floor), unit, floor))
        if self.adaptive:
            level = gated(bench, residual.expected, residual.output.signal)
            tests = in_spreads(bench, tests, level, residual.inputs, sample)
        if self.cusum is True or (self.cusum is None and not is_plain):
            total = ops.cusum(program, change, _SLACK_SPREADS * spread, bench.rate_hz)
            least = _LEAST_SUM_SPREADS * spread * sample / bench.rate_hz
            tests.append(
                Statistic("cusum", total, f"{unit} s" if unit else "", least, is_cusum=True)
            )
        if drift:
            unproven = _unproven_level(bench, residual.output.signal, baseline, drift)
            least = max(_LEAST_DRIFT_SPREADS * spread, unproven)
            tests.append(Statistic("drift", baseline, unit, least, is_baseline=True))
        return tests

    def _baseline(self, bench: Bench, residual: Signal, drift: int, floor: float) -> Signal:
        """A slow mean that large excursions hardly move, so that a fault is not absorbed while
        it grows, and leaves the check no less keen afterwards."""
        warm_up = min(drift, _WARM_UP_SAMPLES * self.sample_ticks(bench))
        plain = ops.lowpass(bench.program, residual, drift, warm_up)
        spread = bench.spread(ops.difference(bench.program, residual, plain))
        reach = max(_REACH_SPREADS * spread, floor)
        return ops.lowpass(bench.program, residual, drift, warm_up, reach)

    def _step(
        self, bench: Bench, residual: Signal, seconds: float, unit: str, floor: float
    ) -> Statistic:
        """The residual over this time, against its level just before.

        That level runs on through a fault: caught in a transient, it would hold the alarm for good.
        """
        ticks = max(1, bench.ticks(seconds))
        level = ops.lowpass(bench.program, residual, _STEP_BASELINES * ticks, warm_up=ticks)
        jump = ops.lowpass(bench.program, ops.difference(bench.program, residual, level), ticks)
        name = f"step in {quantity(seconds, 's', 12)}"
        return Statistic(name, jump, unit, _STEP_RESPONSE * floor)

    def _predicted(self, bench: Bench, residual: Signal, floor: float) -> Signal:
        """White noise foretells nothing, so this is near zero until the residual takes a shape."""
        sample = self.sample_ticks(bench)
        memory = max(bench.ticks(self.ar_memory_s, _AR_MEMORY_SAMPLES * sample), sample)
        noise = max(bench.spread(residual), floor / 3)
        # Clipped, since the filter would take one wild sample for the start of a pattern.
        tame = signal_ops.clip(bench.program, residual, _AR_REACH_SPREADS * noise)
        predicted, _ = signal_ops.kalman(
            bench.program, tame, self.ar_order, sample, noise, memory / sample
        )
        return signal_ops.settle(bench.program, predicted, memory)


def _unproven_level(bench: Bench, output: Signal, baseline: Signal, drift: int) -> float:
    """How far the output's level may move before the logs can call it wrong.

    This is its whole healthy range where the model explains none of its slow movement, as
    with a regulated level whose set point never changed, and little where it explains most.
    """
    level = ops.lowpass(bench.program, output, drift, warm_up=1)
    values = whole_rows(bench.read([output, level, baseline], bench.fit_rows(_LEVEL_ROWS)))
    if len(values) == 0:
        return 0.0
    low, high = np.quantile(values[:, 0], [0.001, 0.999])
    movement = robust_spread(values[:, 1] - np.median(values[:, 1]))
    unexplained = min(1.0, robust_spread(values[:, 2]) / movement) if movement else 1.0
    return float(high - low) * unexplained
