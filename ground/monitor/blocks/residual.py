"""A channel must agree with what a model expects of it.

The residual is split into a slow baseline, which follows the plant's drift, and the rest.
The rest is tested filtered, for steps, and by CUSUM, for small lasting shifts. The baseline has
a wide threshold of its own, so a slow fault is caught in the end.
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ground.arrays import robust_spread
from ground.export import ops
from ground.export.program import Signal
from ground.monitor.bench import Bench, Term
from ground.monitor.check import CheckSpec, Draft, Statistic
from ground.monitor.reference import ModelChoice, ModelKind, choose, fit_reference
from ground.monitor.schema import Positive, Seconds
from ground.monitor.search import find_terms

FILTER_SAMPLES, DRIFT_SAMPLES, _WARM_UP_SAMPLES = 2, 300, 5
_STEPS_OF_FLOOR = 1.5  # a reading that flickers by one step is no fault
_SLACK_SPREADS, _LEAST_SUM_SPREADS, _LEAST_DRIFT_SPREADS = 2, 100, 6
_REACH_SPREADS = 2
_LEVEL_ROWS = 20_000

Times = Annotated[list[Seconds], Field(max_length=256)]
Count = Annotated[int, Field(ge=1)]


class ResidualCheck(CheckSpec):
    output: str
    inputs: list[str]
    lags_s: Times | dict[str, Times] | None = None
    means_s: Times | dict[str, Times] | None = None
    horizon_s: Seconds = 0
    model: ModelKind | Literal["auto"] = "auto"
    memberships: Count | list[Count] = 2
    shape: Literal["bell", "gaussian"] = "bell"
    max_rules: Count = 16
    hidden: Annotated[list[Count], Field(min_length=1)] = Field(default=[6, 3])
    margin: Annotated[float, Field(ge=0)] | None = None
    filter_s: Seconds | None = None
    drift_s: Seconds | None = None
    cusum: bool | None = None
    threshold: Positive | None = None

    @model_validator(mode="after")
    def _names_its_inputs(self) -> Self:
        for key, times in [("lags_s", self.lags_s), ("means_s", self.means_s)]:
            for name in times if isinstance(times, dict) else ():
                if name not in self.inputs:
                    raise ValueError(f'{key} has "{name}", which is not in inputs. Add it there')
        return self

    def channels_used(self) -> list[str]:
        return [self.output, *self.inputs]

    def settled(self, bench: Bench) -> "ResidualCheck":
        check = self
        if self.lags_s is None and self.means_s is None:
            horizon = bench.ticks(self.horizon_s)
            found = find_terms(bench.data, self.output, self.inputs, horizon, keep_all=True)
            check = self.model_copy(update=spec_times(found.terms, horizon, bench.rate_hz))
        if self.model == "auto":
            kind = choose(bench, self.output, check._terms(bench), self._choice("linear"))
            check = check.model_copy(update={"model": kind})
        return check

    def draft(self, bench: Bench) -> Draft:
        assert self.model != "auto"
        terms, channel = self._terms(bench), bench.data.channels[self.output]
        reference = fit_reference(bench, self.output, terms, self._choice(self.model))
        residual = ops.difference(bench.program, bench.signal(self.output), reference.expected)
        floor = max(_STEPS_OF_FLOOR * channel.step, reference.least_threshold)
        others = ["its own past" if name == self.output else name for name in self.inputs]
        return Draft(
            f"{self.output} follows {', '.join(others) or 'its usual level'}",
            channel.name,
            self._statistics(bench, residual, floor),
            reference.expected,
            reference.model,
            reference.info,
        )

    def _choice(self, kind: ModelKind) -> ModelChoice:
        return ModelChoice(
            kind, self.memberships, self.shape, self.max_rules, self.hidden, self.margin
        )

    def _terms(self, bench: Bench) -> list[Term]:
        horizon, terms = bench.ticks(self.horizon_s), []
        for name in self.inputs:
            lags, means = (
                [
                    bench.ticks(s)
                    for s in (times.get(name, []) if isinstance(times, dict) else times)
                ]
                for times in (self.lags_s or [], self.means_s or [])
            )
            terms += [Term(name, lag=horizon + lag) for lag in lags or ([] if means else [0])]
            terms += [Term(name, mean, horizon) for mean in means]
        return list(dict.fromkeys(terms))

    def _statistics(self, bench: Bench, residual: Signal, floor: float) -> list[Statistic]:
        program, sample = bench.program, self.sample_ticks(bench)
        unit = bench.data.channels[self.output].unit
        # A threshold that the user sets is the whole test, unless they ask for the others too.
        is_plain = self.threshold is not None
        drift = bench.ticks(self.drift_s, 0 if is_plain else DRIFT_SAMPLES * sample)
        change = baseline = ops.despike(program, residual, sample)
        if drift:
            baseline = self._baseline(bench, change, drift, floor)
            change = ops.difference(program, change, baseline)
        smoothing = bench.ticks(self.filter_s, FILTER_SAMPLES * sample)
        filtered = ops.lowpass(program, change, smoothing) if smoothing else change
        band = None if self.threshold is None else self.symmetric(self.threshold)
        statistics = [Statistic("residual", filtered, unit, floor, band)]
        spread = max(bench.spread(change), floor / 3)
        if self.cusum is True or (self.cusum is None and not is_plain):
            total = ops.cusum(program, change, _SLACK_SPREADS * spread, bench.rate_hz)
            least = _LEAST_SUM_SPREADS * spread * sample / bench.rate_hz
            statistics.append(
                Statistic("cusum", total, f"{unit} s" if unit else "", least, is_cusum=True)
            )
        if drift:
            least = max(_LEAST_DRIFT_SPREADS * spread, self._unproven_level(bench, baseline, drift))
            statistics.append(Statistic("drift", baseline, unit, least, is_baseline=True))
        return statistics

    def _baseline(self, bench: Bench, residual: Signal, drift: int, floor: float) -> Signal:
        """A slow mean that large excursions hardly move, so that a fault is not absorbed while
        it grows, and leaves the check no less keen afterwards."""
        warm_up = min(drift, _WARM_UP_SAMPLES * self.sample_ticks(bench))
        plain = ops.lowpass(bench.program, residual, drift, warm_up)
        spread = bench.spread(ops.difference(bench.program, residual, plain))
        reach = max(_REACH_SPREADS * spread, floor)
        return ops.lowpass(bench.program, residual, drift, warm_up, reach)

    def _unproven_level(self, bench: Bench, baseline: Signal, drift: int) -> float:
        """How far the output's level may move before the logs can call it wrong.

        This is its whole healthy range where the model explains none of its slow movement, as
        with a regulated level whose set point never changed, and little where it explains most.
        """
        output = bench.signal(self.output)
        level = ops.lowpass(bench.program, output, drift, warm_up=1)
        values = bench.read([output, level, baseline], bench.fit_rows(_LEVEL_ROWS))
        values = values[~np.isnan(values).any(axis=1)]
        if len(values) == 0:
            return 0.0
        low, high = np.quantile(values[:, 0], [0.001, 0.999])
        movement = robust_spread(values[:, 1] - np.median(values[:, 1]))
        unexplained = min(1.0, robust_spread(values[:, 2]) / movement) if movement else 1.0
        return float(high - low) * unexplained


def spec_times(terms: list[Term], horizon: int, rate_hz: float) -> dict[str, Any]:
    """Terms as a spec's `lags_s` and `means_s`."""
    lags: dict[str, list[float]] = {}
    means: dict[str, list[float]] = {}
    for term in sorted(terms):
        times, ticks = (means, term.mean) if term.mean else (lags, term.lag - horizon)
        times.setdefault(term.channel, []).append(float(f"{ticks / rate_hz:.6g}"))
    return {"lags_s": lags, "means_s": means}
