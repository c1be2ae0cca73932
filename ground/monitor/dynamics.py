"""Reference models with a memory: fit one, lower it, and show that it is stable in the core."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import Field

from ground.arrays import Floats, is_whole, robust_spread, whole_rows
from ground.export import ops, signal_ops
from ground.export.manifest import ModelInfo
from ground.export.program import Signal
from ground.export.recursion import lower_recursion
from ground.models import Armax, DynamicModel, Narmax, Recurrent, Tap
from ground.models.lagged import LaggedModel
from ground.models.recurrent import Training
from ground.monitor.bench import Bench, Term
from ground.monitor.contest import block_losses, is_worse, least_spread
from ground.monitor.modes import Watched, read_series
from ground.monitor.quantise import trusted_ranges
from ground.monitor.reference import MARGINS, Reference
from ground.monitor.schema import BlockError, Section
from ground.words import formula, quantity

DynamicKind: TypeAlias = Literal["arma", "arx", "armax", "narma", "narmax", "recurrent"]

_LINEAR_SAMPLES, _NETWORK_SAMPLES, _CHOICE_SAMPLES = 20_000, 6000, 4000
_FEWEST_TO_CHOOSE, _BLOCKS, _RUN_IN_SHARE = 500, 12, 0.1
_UPSET_DEVIATIONS, _PROBED_SAMPLES = 2, 50_000
# Of a typical log: the longest that a model may take to forget its start, and may if unasked for.
_LONGEST_SETTLING, _MODEST_SETTLING = 0.5, 0.05

Order = Annotated[int, Field(ge=0, le=64)]
Delay = Annotated[int, Field(ge=0, le=10_000)]


class OrderSpec(Section):
    """In samples of the output. Those left out are chosen."""

    past: Order | None = None
    inputs: Order | None = None
    errors: Order | None = None
    delay: Delay | list[Delay] | None = None


@dataclass(frozen=True)
class DynamicChoice:
    kind: DynamicKind
    orders: OrderSpec
    free_run: bool
    hidden: Sequence[int]
    states: int
    training: Training
    margin: float | None

    @property
    def is_linear(self) -> bool:
        return self.kind in ("arma", "arx", "armax")

    def fit(self, series: Floats, seed: int) -> DynamicModel:
        """series: (samples, the output and then the inputs)."""
        orders: dict[str, Any] = self.orders.model_dump() | {"free_run": self.free_run}
        if self.kind == "arx":
            orders["errors"] = 0
        if self.kind == "recurrent":
            model: DynamicModel = Recurrent(self.states, self.training, random_state=seed)
        elif self.is_linear:
            model = Armax(**orders)
        else:
            model = Narmax(**orders, hidden=self.hidden, random_state=seed)
        try:
            return model.fit(series[:, 1:], series[:, 0])
        except ValueError as error:
            raise BlockError(str(error)) from None


def _series(bench: Bench, output: Watched, inputs: Sequence[str], most: int) -> Floats:
    signals = [output.signal, *map(bench.signal, inputs)]
    return read_series(bench, signals, bench.data.channels[output.name].period, most)


def with_orders(
    bench: Bench, output: Watched, inputs: Sequence[str], choice: DynamicChoice
) -> DynamicChoice:
    """The choice with its open orders settled, by the best linear model."""
    if choice.kind == "recurrent":
        return choice
    linear = choice if choice.is_linear else replace(choice, kind="armax")
    model = linear.fit(_series(bench, output, inputs, _CHOICE_SAMPLES), bench.seed)
    assert isinstance(model, LaggedModel)
    found = model.orders_
    orders = OrderSpec.model_construct(
        past=found.past, inputs=found.inputs, errors=found.errors, delay=list(found.delays)
    )
    return replace(choice, orders=orders)


def challenge(
    bench: Bench,
    output: Watched,
    inputs: Sequence[str],
    champion: Signal,
    challengers: Sequence[DynamicChoice],
) -> DynamicChoice | None:
    """The first challenger that clearly beats the champion's expected value and those before it.

    Each is fitted to one half of the samples and judged on the other. The champion has seen both.
    """
    signals = [output.signal, *map(bench.signal, inputs), champion]
    values = read_series(bench, signals, bench.data.channels[output.name].period, _CHOICE_SAMPLES)
    series, errors = values[:, :-1], values[:, 0] - values[:, -1]
    judged = is_whole(values)
    judged &= np.arange(len(values)) % (len(values) / 2) > _RUN_IN_SHARE * len(values) / 2
    if min(half.sum() for half in np.array_split(judged, 2)) < _FEWEST_TO_CHOOSE / 2:
        return None
    winner, best = None, block_losses(errors[judged], 2 * _BLOCKS)
    negligible = least_spread(output.signal, series[judged, 0])
    orders = with_orders(bench, output, inputs, challengers[0]).orders
    for choice in (replace(challenger, orders=orders) for challenger in challengers):
        losses = block_losses(_held_out_errors(choice, series, bench.seed)[judged], 2 * _BLOCKS)
        if is_worse(best, losses, negligible) and _is_usable(bench, output, inputs, choice):
            winner, best = choice, losses
    return winner


def _held_out_errors(choice: DynamicChoice, series: Floats, seed: int) -> Floats:
    first, second = np.array_split(np.arange(len(series)), 2)
    predicted = [
        choice.fit(series[rest], seed).predict(series[:, 1:], series[:, 0])[held]
        for held, rest in [(first, second), (second, first)]
    ]
    return series[:, 0] - np.concatenate(predicted)


def _is_usable(bench: Bench, output: Watched, inputs: Sequence[str], choice: DynamicChoice) -> bool:
    try:
        fit_dynamic(bench, output, inputs, choice, _MODEST_SETTLING)
    except (BlockError, ops.RangeError):
        return False
    return True


def fit_dynamic(
    bench: Bench,
    output: Watched,
    inputs: Sequence[str],
    choice: DynamicChoice,
    longest_settling: float = _LONGEST_SETTLING,
) -> Reference:
    most = _LINEAR_SAMPLES if choice.is_linear else _NETWORK_SAMPLES
    series = _series(bench, output, inputs, most)
    model, whole = choice.fit(series, bench.seed), whole_rows(series)
    spread = robust_spread(series[:, 0] - model.predict(series[:, 1:], series[:, 0]))
    least, channel = least_spread(output.signal, whole[:, 0]), bench.data.channels[output.name]
    signals = [bench.signal(name) for name in inputs]
    wiring = signals, bench.signal(output.name), channel.period
    run = lower_recursion(bench.program, model, *wiring)
    upset = lower_recursion(bench.program, model, *wiring, _UPSET_DEVIATIONS)
    settling = _settling(bench, run.prediction, upset.prediction, max(spread, least) / 2)
    if settling > longest_settling * bench.data.typical_length:
        raise BlockError(
            "in fixed point its model is unstable, or too slow to forget how it started. Lower its"
            " orders, set free_run = false, or give longer logs"
        )
    usual_margin = MARGINS["linear" if choice.is_linear else "mlp"]
    margin = usual_margin if choice.margin is None else choice.margin
    ranges = trusted_ranges(signals, whole[:, 1:], margin)
    expected = ops.guard(bench.program, run.prediction, ranges)
    names = [_name(tap, output.name, inputs, channel.period, bench.rate_hz) for tap in model.taps_]
    info = ModelInfo(
        kind=choice.kind + (", free run" if choice.free_run else ""),
        inputs=names,
        rules=[
            *_in_words(model, output.name, channel.unit, names),
            f"Stable in fixed point; settles in {quantity(settling / bench.rate_hz, 's')}",
        ],
        residual_spread=spread,
        fixed_point_error=_step_error(bench, model, run.prediction, run.taps),
    )
    settled = signal_ops.settle(bench.program, expected, settling, after_overdue=settling // 2)
    fitted = sum(tap.source in ("output", "error") for tap in model.taps_)
    return Reference(settled, model.step_, info, 5 * least, fitted)


def _settling(bench: Bench, at_rest: Signal, upset: Signal, tolerance: float) -> int:
    """Ticks until two runs of the quantised model from different starts agree for good."""
    longest, budget = 0, _PROBED_SAMPLES
    for stretch in bench.data.stretches:
        rows = np.arange(stretch.rows.start, stretch.rows.stop)[:budget]
        if len(rows) == 0:
            break
        runs, budget = bench.read([at_rest, upset], rows), budget - len(rows)
        apart = np.abs(np.diff(whole_rows(runs)))[:, 0] > tolerance
        longest = max(longest, int(np.flatnonzero(apart).max(initial=-1)) + 1)
    return longest


def _step_error(bench: Bench, model: DynamicModel, prediction: Signal, taps: list[Signal]) -> float:
    values = whole_rows(bench.read([prediction, *taps], bench.fit_rows(_CHOICE_SAMPLES)))
    return float(np.abs(values[:, 0] - model.step_.predict(values[:, 1:])[:, 0]).max())


def _name(tap: Tap, output: str, inputs: Sequence[str], period: int, rate_hz: float) -> str:
    others = {"output": output, "error": "error"}
    others["state"] = f"state{tap.column}" if tap.column else "expected"
    name = inputs[tap.column] if tap.source == "input" else others[tap.source]
    return Term(name, lag=tap.lag * period).describe(rate_hz)


def _in_words(model: DynamicModel, output: str, unit: str, names: list[str]) -> list[str]:
    if not isinstance(model, Armax):
        return [f"{output} = a tanh network of {', '.join(names)}"]
    weights, constant = model.coefficients().values(), model.constant()
    poles = [
        quantity(pole.real, digits=4)
        + (f" \N{PLUS-MINUS SIGN} {quantity(pole.imag, digits=4)}j" if pole.imag else "")
        for pole in model.poles_
        if pole.imag >= 0
    ]
    return [formula(output, unit, constant, weights, names), f"Poles: {', '.join(poles) or 'none'}"]
