"""A channel must agree with what a model expects of it."""

from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import Field, model_validator

from ground.export import ops
from ground.models.recurrent import MOST_STATES, Training
from ground.monitor.bench import Bench, Term
from ground.monitor.check import Draft
from ground.monitor.detectors import Residual, ResidualTests
from ground.monitor.dynamics import (
    DynamicChoice,
    DynamicKind,
    OrderSpec,
    challenge,
    fit_dynamic,
    with_orders,
)
from ground.monitor.goodness import assess
from ground.monitor.modes import Watched, within_mode
from ground.monitor.reference import ModelChoice, ModelKind, Reference, choose, fit_reference
from ground.monitor.schema import Seconds, TimesByInput, check_times, times_of
from ground.monitor.search import find_terms

_STATIC_KEYS = {"lags_s", "means_s", "horizon_s", "prune"}
_DYNAMIC_KEYS = {"orders", "free_run", "states", "training"}

Count = Annotated[int, Field(ge=1)]
AnyKind = Literal["auto", ModelKind, DynamicKind]


class ResidualCheck(ResidualTests):
    output: str
    inputs: list[str]
    lags_s: TimesByInput | None = None
    means_s: TimesByInput | None = None
    horizon_s: Seconds = 0
    model: AnyKind = "auto"
    memberships: Count | list[Count] = 2
    shape: Literal["bell", "gaussian"] = "bell"
    max_rules: Count = 16
    hidden: Annotated[list[Count], Field(min_length=1)] = Field(default=[6, 3])
    prune: bool = False
    orders: OrderSpec = OrderSpec()
    free_run: bool | None = None
    states: Annotated[int, Field(ge=1, le=MOST_STATES)] = 4
    training: Training = "ekf"
    margin: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _names_its_inputs(self) -> Self:
        check_times(self.inputs, lags_s=self.lags_s, means_s=self.means_s)
        return self

    @model_validator(mode="after")
    def _keys_suit_the_model(self) -> Self:
        foreign = _STATIC_KEYS if self._is_dynamic else _DYNAMIC_KEYS
        if stray := sorted(foreign & self.model_fields_set):
            raise ValueError(
                f'model "{self.model}" takes no {stray[0]}. Remove it, or change model'
            )
        if self.model in ("arma", "narma") and self._others:
            raise ValueError(f'model "{self.model}" has no inputs. Use "{self.model}x"')
        return self

    @property
    def _is_dynamic(self) -> bool:
        return self.model in get_args(DynamicKind)

    @property
    def _others(self) -> list[str]:
        return [name for name in dict.fromkeys(self.inputs) if name != self.output]

    def channels_used(self) -> list[str]:
        return [self.output, *self.inputs, *self.when]

    def settled(self, bench: Bench) -> "ResidualCheck":
        check, output = self, self.watch(bench, self.output)
        if self._is_dynamic:
            choice = self._dynamic_choice(cast(DynamicKind, self.model))
            return self._with(with_orders(bench, output, self._others, choice))
        if self.lags_s is None and self.means_s is None:
            horizon, data = bench.ticks(self.horizon_s), within_mode(bench, output.signal)
            found = find_terms(data, self.output, self.inputs, horizon, keep_all=True)
            check = self.model_copy(update=spec_times(found.terms, horizon, bench.rate_hz))
        return check._with_best_model(bench, output) if self.model == "auto" else check

    def _with_best_model(self, bench: Bench, output: Watched) -> "ResidualCheck":
        """Models with a memory are tried where the static one leans on the past."""
        terms = self._terms(bench)
        kind = choose(bench, output, terms, self._choice("linear"))
        static = self.model_copy(update={"model": kind})
        if self.horizon_s or (len(terms) == len(self.inputs) and not any(t.mean for t in terms)):
            return static
        kinds: list[DynamicKind] = ["armax"] if kind == "linear" else ["armax", "narmax"]
        if kind != "linear" and self.output not in self.inputs:
            kinds.append("recurrent")
        champion = static._reference(bench, output).expected
        rivals = [self._dynamic_choice(kind) for kind in kinds]
        winner = challenge(bench, output, self._others, champion, rivals)
        return self._with(winner) if winner else static

    def _with(self, choice: DynamicChoice) -> "ResidualCheck":
        return self.model_copy(
            update={"model": choice.kind, "orders": choice.orders, "free_run": choice.free_run}
        )

    def draft(self, bench: Bench) -> Draft:
        output, channel = self.watch(bench, self.output), bench.data.channels[self.output]
        reference = self._reference(bench, output)
        residual = ops.difference(bench.program, output.signal, reference.expected)
        floor = max(channel.flicker, reference.least_threshold)
        info = reference.info
        if len(bench.held_out_rows()) == 0:
            goodness = assess(bench, residual, channel.period, reference.own_terms)
            info = info.model_copy(update={"goodness": goodness})
        sources = [*self._others, *["its own past"] * bool(reference.own_terms)]
        return Draft(
            f"{self.output} follows {', '.join(sources) or 'its usual level'}",
            channel.name,
            self.statistics(
                bench, Residual(output, reference.expected, residual, self._others, floor)
            ),
            reference.expected,
            reference.model,
            info,
            self.mode_notes(bench),
        )

    def _reference(self, bench: Bench, output: Watched) -> Reference:
        if self._is_dynamic:
            choice = self._dynamic_choice(cast(DynamicKind, self.model))
            return fit_dynamic(bench, output, self._others, choice)
        choice_of_curve = self._choice(cast(ModelKind, self.model))
        return fit_reference(bench, output, self._terms(bench), choice_of_curve)

    def _dynamic_choice(self, kind: DynamicKind) -> DynamicChoice:
        """Unless told, a model runs free where it can: one fed the output follows its faults."""
        can_run_free = bool(self._others) and self.output not in self.inputs
        by_default = can_run_free and not self.orders.errors
        is_free = by_default if self.free_run is None else self.free_run
        return DynamicChoice(
            kind, self.orders, is_free, self.hidden, self.states, self.training, self.margin
        )

    def _choice(self, kind: ModelKind) -> ModelChoice:
        return ModelChoice(
            kind, self.memberships, self.shape, self.max_rules, self.hidden, self.margin, self.prune
        )

    def _terms(self, bench: Bench) -> list[Term]:
        horizon, terms = bench.ticks(self.horizon_s), []
        for name in self.inputs:
            lags = [bench.ticks(seconds) for seconds in times_of(self.lags_s, name)]
            means = [bench.ticks(seconds) for seconds in times_of(self.means_s, name)]
            terms += [Term(name, lag=horizon + lag) for lag in lags or ([] if means else [0])]
            terms += [Term(name, mean, horizon) for mean in means]
        return list(dict.fromkeys(terms))


def spec_times(terms: list[Term], horizon: int, rate_hz: float) -> dict[str, Any]:
    """Terms as a spec's `lags_s` and `means_s`."""
    lags: dict[str, list[float]] = {}
    means: dict[str, list[float]] = {}
    for term in sorted(terms):
        times, ticks = (means, term.mean) if term.mean else (lags, term.lag - horizon)
        times.setdefault(term.channel, []).append(float(f"{ticks / rate_hz:.6g}"))
    return {"lags_s": lags, "means_s": means}
