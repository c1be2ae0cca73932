"""Many channels must keep to the subspace that they span when healthy: PCA monitoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ground.arrays import Floats
from ground.export import ops, signal_ops
from ground.export.program import Format, Signal
from ground.monitor.bench import Bench
from ground.monitor.check import Armed, Draft, Statistic
from ground.monitor.modes import Anchored, ModalCheck, gated, read_complete
from ground.monitor.schema import Seconds
from ground.words import counted
from onboard._core import lib
from onboard.diagnosis import Answer

MAX_VARIABLES = 256
_FILTER_SAMPLES, _ROWS_PER_VARIABLE = 2, 4
_KEPT_VARIANCE, _OUTLIER_SHARE, _LEAST_EXCESS = 0.9, 0.01, 3
_LEAST_SPREAD_OF_SWING = 1e-4
_SCORE, _BLAME = Format(2.0**-12), Format(2.0**-3)
_LEAST_BLAME, _MOST_BLAME = 4, 256


@dataclass(frozen=True)
class _Draft(Draft):
    contributions: Sequence[Signal] = ()


class SubspaceCheck(ModalCheck):
    channels: Annotated[list[str], Field(min_length=2)]
    lags_s: Annotated[list[Seconds], Field(min_length=1)] = Field(default=[0])
    components: Annotated[int, Field(ge=1)] | None = None
    filter_s: Seconds | None = None
    drift_s: Seconds = 0

    @model_validator(mode="after")
    def _fits(self) -> Self:
        count = len(self.channels) * len(self.lags_s)
        if len(set(self.channels)) < len(self.channels):
            raise ValueError("channels names one twice. Remove the repeat")
        if count > MAX_VARIABLES:
            raise ValueError(f"{count} channels times lags are over {MAX_VARIABLES}. Split them")
        if (self.components or 0) >= count:
            raise ValueError(f"components leaves no residual. Give fewer than {count}")
        return self

    def channels_used(self) -> list[str]:
        return [*self.channels, *self.when]

    def suspects(self) -> list[str]:
        """None in advance: it ranks the channels itself."""
        return []

    def settled(self, bench: Bench) -> "SubspaceCheck":
        variances = self._axes(bench, _read(bench, self._variables(bench)[0]))[1]
        enough = 1 + int(np.searchsorted(variances.cumsum(), _KEPT_VARIANCE * variances.sum()))
        components = self.components or min(enough, len(variances) - 1)
        return self.model_copy(update={"components": components})

    def draft(self, bench: Bench) -> Draft:
        assert self.components is not None
        variables, levels = self._variables(bench)
        values = _read(bench, variables)
        centre, variances, whiten = self._axes(bench, values)
        healthy, kept = (values - centre) @ whiten, self.components
        formats = [_SCORE] * len(variables)
        scores = ops.affine(bench.program, variables, whiten, -centre @ whiten, formats)
        share = variances[:kept].sum() / variances.sum()
        return _Draft(
            f"{len(self.channels)} channels keep to {counted(kept, 'component')},"
            f" with {min(share, 0.999):.1%} of their variance",
            self.channels[0],
            [
                _excess(bench, "distance", scores[kept:], healthy[:, kept:], levels),
                _excess(bench, "T", scores[:kept], healthy[:, :kept], ()),
            ],
            notes=self.mode_notes(bench),
            contributions=self._contributions(bench, scores, whiten),
        )

    def arm(self, bench: Bench, draft: Draft, thresholds: Mapping[str, float]) -> Armed:
        assert isinstance(draft, _Draft)
        armed, fault = super().arm(bench, draft, thresholds), lib.FW_STATE_FAULT
        answers = [
            (Answer(name), ops.guard(bench.program, size, [(armed.verdict.state, fault, fault)]))
            for name, size in zip(self.channels, draft.contributions, strict=True)
        ]
        return replace(armed, answers=answers)

    def _contributions(self, bench: Bench, scores: list[Signal], whiten: Floats) -> list[Signal]:
        """For each channel, the spreads of distance that a bias in it alone would explain, beyond
        a few. They are kept small, so that a residual check's suspects rank higher."""
        directions, count = whiten[:: len(self.lags_s)], len(self.channels)
        weights = directions.T / np.linalg.norm(directions, axis=1)
        signed = ops.affine(bench.program, scores, weights, np.zeros(count), [_BLAME] * count)
        span = (-_MOST_BLAME, _MOST_BLAME)
        return ops.curve(
            bench.program, signed, lambda x: np.abs(x) - _LEAST_BLAME, span, 11, _BLAME
        )

    def _variables(self, bench: Bench) -> tuple[list[Signal], list[Signal]]:
        """Each channel, cleaned, at each lag; and the baselines that were taken out."""
        program, drift, variables, levels = bench.program, bench.ticks(self.drift_s), [], []
        mode = self.mode(bench)
        for name in self.channels:
            period = bench.data.channels[name].period
            signal = ops.despike(program, gated(bench, bench.signal(name), mode), period)
            if drift:
                levels.append(ops.lowpass(program, signal, drift, min(drift, 5 * period)))
                signal = ops.difference(program, signal, levels[-1])
            if smoothing := bench.ticks(self.filter_s, _FILTER_SAMPLES * period):
                signal = ops.lowpass(program, signal, smoothing, warm_up=2 * smoothing)
            variables += [ops.delay(program, signal, bench.ticks(lag)) for lag in self.lags_s]
        return variables, levels

    def _axes(self, bench: Bench, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The centre, each principal axis's variance, and the weights that give its scores."""
        channels = [bench.data.channels[name] for name in self.channels for _ in self.lags_s]
        # No direction is keener than the sensors' steps allow.
        least = np.array([max(c.step / 2, _LEAST_SPREAD_OF_SWING * c.swing) or 1 for c in channels])
        centre, _, whiten = _principal_axes(values, least)
        distances = np.linalg.norm((values - centre) @ whiten, axis=1)
        usual = distances <= np.quantile(distances, 1 - _OUTLIER_SHARE)
        return _principal_axes(values[usual], least)


def _read(bench: Bench, variables: list[Signal]) -> Floats:
    return read_complete(bench, variables, _ROWS_PER_VARIABLE * len(variables))


def _principal_axes(values: Floats, least: Floats) -> tuple[Floats, Floats, Floats]:
    centre, spreads = values.mean(axis=0), np.hypot(values.std(axis=0), least)
    standard = (values - centre) / spreads
    correlation = standard.T @ standard / len(values) + np.diag((least / spreads) ** 2)
    axes, variances, _ = np.linalg.svd(correlation, hermitian=True)
    return centre, variances, axes / np.sqrt(variances) / spreads[:, None]


def _excess(
    bench: Bench, name: str, scores: Sequence[Signal], healthy: Floats, levels: Sequence[Signal]
) -> Statistic:
    """How far the scores' length is beyond its healthy median."""
    length = signal_ops.norm(bench.program, scores)
    usual = float(np.median(np.linalg.norm(healthy, axis=1)))
    excess = signal_ops.beyond(bench.program, length, usual)
    return Anchored(name, excess, "spreads", _LEAST_EXCESS, one_sided=True, levels=levels)
