"""Reference models: choose one, fit it in spite of upsets, and lower it within tolerance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from ground.arrays import Floats, Ints, is_whole, robust_spread, thin
from ground.export import ops
from ground.export.manifest import ModelInfo
from ground.export.program import Signal
from ground.models import Anfis, Linear, Mlp, Regressor
from ground.models.premises import Shape
from ground.models.pruning import PrunedMlp
from ground.monitor.bench import Bench, Term
from ground.monitor.contest import LEAST_SPREAD_OF_RANGE, block_losses, is_worse, least_spread
from ground.monitor.healthy import FOLDS
from ground.monitor.modes import Watched
from ground.monitor.quantise import lower_within, trusted_ranges
from ground.monitor.schema import BlockError
from ground.words import formula

ModelKind: TypeAlias = Literal["linear", "mlp", "anfis"]  # cheapest to run first

# How far past its training range a model is trusted, in widths of that range. A plane that fits
# is right well beyond its data; a curve soon is not.
MARGINS: dict[ModelKind, float] = {"linear": 3.0, "mlp": 0.25, "anfis": 0.25}
_FIT_ROWS: dict[ModelKind, int] = {"linear": 50_000, "mlp": 5000, "anfis": 4000}
_CHOICE_ROWS, _BLOCKS = 3000, 6  # blocks in each fold
_FEWEST_ROWS_PER_INPUT, _ROWS_PER_CURVED_INPUT = 5, 40
_OUTLIER_SPREADS, _MOST_OUTLIERS = 6, 0.05
_RANGE_TOLERANCE, _SPREAD_TOLERANCE = 1e-3, 0.1


@dataclass(frozen=True)
class ModelChoice:
    kind: ModelKind
    memberships: int | Sequence[int]
    shape: Shape
    max_rules: int
    hidden: Sequence[int]
    margin: float | None
    prune: bool = False

    def estimator(self, terms: Sequence[Term], seed: int) -> Regressor:
        if self.kind == "linear":
            return Linear()
        if self.kind == "mlp":
            network = PrunedMlp if self.prune else Mlp
            return network(tuple(self.hidden), max_iterations=100, random_state=seed)
        counts = self._counts(terms)
        return Anfis(counts, self.shape, max_rules=self.max_rules, random_state=seed)

    def _counts(self, terms: Sequence[Term]) -> list[int]:
        """A channel's lags are nearly one variable, so where rules are short only its first term
        gets fuzzy sets."""
        channels = list(dict.fromkeys(term.channel for term in terms))
        wanted = self.memberships
        counts = [wanted] * len(channels) if isinstance(wanted, int) else wanted
        if len(counts) != len(channels):
            raise BlockError(f"memberships needs one count for each of the {len(channels)} inputs")
        by_channel = dict(zip(channels, counts, strict=True))
        for_all = [by_channel[term.channel] for term in terms]
        if math.prod(for_all) <= self.max_rules:
            return for_all
        return [by_channel.pop(term.channel, 1) for term in terms]


@dataclass(frozen=True)
class Reference:
    """least_threshold: below this, a residual may be rounding.

    own_terms: how many of the model's terms are the past of its output or its errors.
    """

    expected: Signal
    model: Regressor | None
    info: ModelInfo
    least_threshold: float
    own_terms: int = 0


@dataclass(frozen=True)
class _Examples:
    rows: Ints
    x: Floats
    y: Floats

    def __getitem__(self, which: np.ndarray) -> "_Examples":
        return _Examples(self.rows[which], self.x[which], self.y[which])


def _examples(bench: Bench, output: Watched, terms: Sequence[Term], most: int) -> _Examples:
    """Fit rows where every term has a value, less those with a wild one."""
    if any(term.channel == output.name and term.lag == 0 for term in terms):
        raise BlockError(
            f'"{output.name}" can\'t explain itself. Give it lags of a tick or more, or set'
            " horizon_s"
        )
    rows = bench.fit_rows(4 * most)
    values = bench.read([output.signal, *map(bench.term, terms)], rows)
    usable = np.flatnonzero(is_whole(values))
    if len(usable) < _FEWEST_ROWS_PER_INPUT * (len(terms) + 1):
        raise BlockError(
            f"only {len(usable)} healthy ticks have all its inputs at once. Give longer logs,"
            " shorter lags, or a larger max_age_s"
        )
    low, high = np.quantile(values[usable], [0.005, 0.995], axis=0, method="nearest")
    reach = np.where(high > low, 2 * (high - low), np.inf)
    tame = ((values[usable] >= low - reach) & (values[usable] <= high + reach)).all(axis=1)
    kept = thin(usable[tame] if tame.mean() > 0.5 else usable, most)
    return _Examples(rows[kept], values[kept, 1:], values[kept, 0])


def _fit(choice: ModelChoice, terms: Sequence[Term], seed: int, examples: _Examples) -> Regressor:
    """Fit, and if a few rows stand far off, fit again without them."""
    try:
        model = choice.estimator(terms, seed).fit(examples.x, examples.y)
    except ValueError as error:
        raise BlockError(str(error)) from None
    errors = np.abs(examples.y - model.predict(examples.x))
    typical = 1.4826 * np.median(errors)
    limit = max(_OUTLIER_SPREADS * typical, np.quantile(errors, 1 - _MOST_OUTLIERS))
    wild = errors > limit
    # A curve's largest errors are as often its own shortfall, which dropping them would worsen.
    if choice.kind == "linear" and wild.any():
        model.fit(examples.x[~wild], examples.y[~wild])
    return model


def choose(bench: Bench, output: Watched, terms: Sequence[Term], choice: ModelChoice) -> ModelKind:
    """The cheapest kind that can't be told from the best, on folds that it wasn't fitted to."""
    if not terms:
        return "linear"
    examples = _examples(bench, output, terms, _CHOICE_ROWS)
    if len(examples.y) < _ROWS_PER_CURVED_INPUT * (len(terms) + 2):
        return "linear"
    folds = np.array_split(np.arange(len(examples.y)), FOLDS)
    losses = {}
    for kind in get_args(ModelKind):
        errors = []
        for held in folds:
            rest = examples[np.delete(np.arange(len(examples.y)), held)]
            model = _fit(replace(choice, kind=kind), terms, bench.seed, rest)
            errors.append(examples.y[held] - model.predict(examples.x[held]))
        losses[kind] = block_losses(np.concatenate(errors), FOLDS * _BLOCKS)
    best = min(losses.values(), key=np.linalg.norm)
    negligible = least_spread(output.signal, examples.y)
    return next(kind for kind, loss in losses.items() if not is_worse(loss, best, negligible))


def fit_reference(
    bench: Bench, output: Watched, terms: Sequence[Term], choice: ModelChoice
) -> Reference:
    examples = _examples(bench, output, terms, _FIT_ROWS[choice.kind])
    least = least_spread(output.signal, examples.y)
    if not terms:
        return _usual_level(bench, output, examples, least)
    model = _fit(choice, terms, bench.seed, examples)
    predicted = model.predict(examples.x)
    spread = robust_spread(examples.y - predicted)
    of_range = _RANGE_TOLERANCE / LEAST_SPREAD_OF_RANGE * least
    tolerance = min(of_range, _SPREAD_TOLERANCE * max(spread, least))
    margin = MARGINS[choice.kind] if choice.margin is None else choice.margin
    ranges = trusted_ranges([bench.term(term) for term in terms], examples.x, margin)

    def error_of(expected: Signal) -> float:
        return float(np.abs(bench.read([expected], examples.rows)[:, 0] - predicted).max())

    out = output.signal.format
    expected, error = lower_within(bench.program, model, ranges, out, error_of, tolerance)
    # A fault moves the output's own past too, and must not excuse itself by that.
    guarded = [
        limits
        for term, limits in zip(terms, ranges, strict=True)
        if term.channel != output.name or choice.kind != "linear"
    ]
    names = [term.describe(bench.rate_hz) for term in terms]
    info = ModelInfo(
        kind=choice.kind,
        inputs=names,
        rules=_in_words(bench, model, output.name, terms, names),
        residual_spread=spread,
        fixed_point_error=error,
    )
    own_terms = sum(term.channel == output.name for term in terms)
    return Reference(ops.guard(bench.program, expected, guarded), model, info, 5 * least, own_terms)


def _usual_level(bench: Bench, output: Watched, examples: _Examples, least: float) -> Reference:
    signal, level = output.signal, float(np.median(examples.y))
    (expected,) = ops.affine(
        bench.program, [signal], np.zeros((1, 1)), np.array([level]), [signal.format]
    )
    info = ModelInfo(
        kind="constant",
        inputs=[],
        rules=[formula(output.name, bench.data.channels[output.name].unit, level, [], [])],
        residual_spread=robust_spread(examples.y - level),
        fixed_point_error=signal.format.scale / 2,
    )
    return Reference(expected, None, info, 5 * least)


def _in_words(
    bench: Bench, model: Regressor, output: str, terms: Sequence[Term], names: list[str]
) -> list[str]:
    channels = bench.data.channels
    if isinstance(model, Anfis):
        units = {name: channels[term.channel].unit for name, term in zip(names, terms, strict=True)}
        return model.describe(names, [output], units | {output: channels[output].unit})
    if isinstance(model, Linear):
        layer = model.in_own_units()
        return [formula(output, channels[output].unit, layer.bias[0], layer.weights[:, 0], names)]
    sizes = "-".join(map(str, [len(terms), *(len(layer.bias) for layer in model.layers_)]))
    return [f"{output} = a {sizes} tanh network of {', '.join(names)}"]
