"""Finds which channels, lags and running means explain a channel.

Terms are added greedily, and each must cut the error on blocks of time that it wasn't fitted to.
Every block has its own mean taken out, so channels that merely drift together explain nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats, thin
from ground.models.base import solve_damped
from ground.monitor.bench import Bench, Term
from ground.monitor.healthy import HealthyData

MAX_INPUTS, MAX_TERMS = 4, 10
_COARSE_LAGS, _FINE_LAGS = (0, 1, 2, 4), (*range(17), 18, 20, 22, 24, 26, 28, 30, 32)
_COARSE_MEANS, _FINE_MEANS = (4, 16), (2, 4, 8, 16, 32, 64)
_FEW_CHANNELS = 40
_LONGEST_BLOCK, _FEWEST_BLOCKS = 600, 24
_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 12_000_000, 20_000, 3000
_TERM_GAIN, _CHANNEL_GAIN, _SCREENING_GAIN = 0.02, 0.1, 0.03
_LEAST_COVERAGE, _ROWS_PER_TERM = 0.8, 8
_EXACT = 1e-9  # of the variance


@dataclass(frozen=True)
class Relation:
    """explained: the share of the output's short-term variance, on held-out blocks."""

    output: str
    terms: list[Term]
    explained: float

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(term.channel for term in self.terms))


def screen(data: HealthyData, outputs: Sequence[str]) -> list[Relation]:
    """A rough relation for each output from all other channels, in one pass over the data."""
    lags = _FINE_LAGS if len(data.channels) <= _FEW_CHANNELS else _COARSE_LAGS
    terms = [t for name in data.channels for t in _terms(data, name, lags, _COARSE_MEANS)]
    pool = _Pool(data, terms)
    return [
        pool.select(output, [t for t in terms if t.channel != output], _SCREENING_GAIN)
        for output in outputs
    ]


def find_terms(
    data: HealthyData, output: str, inputs: Sequence[str], horizon: int = 0, keep_all: bool = False
) -> Relation:
    """The terms of these inputs, all delayed by `horizon` ticks, that explain the output.

    keep_all: every input gets at least one term, since the user asked for it.
    """
    candidates = [
        term
        for name in inputs
        for term in _terms(data, name, _FINE_LAGS, _FINE_MEANS, horizon)
        if term.channel != output or term.lag > 0
    ]
    pool = _Pool(data, list(dict.fromkeys([Term(output), *candidates])))
    relation = pool.select(output, candidates, _TERM_GAIN if keep_all else _CHANNEL_GAIN)
    missed = [name for name in inputs if keep_all and name not in relation.inputs]
    firsts = [Term(name, lag=horizon or int(name == output)) for name in missed]
    return Relation(output, relation.terms + firsts, relation.explained)


def _terms(
    data: HealthyData, name: str, lags: Sequence[int], means: Sequence[int], horizon: int = 0
) -> list[Term]:
    """Times count the channel's own samples. None may blind a check for much of a log."""
    period, longest = data.channels[name].period, max(2, data.typical_length // 20)
    return [Term(name, lag=horizon + k * period) for k in lags if k * period <= longest] + [
        Term(name, k * period, horizon) for k in means if k * period <= longest
    ]


class _Pool:
    """Candidate terms as standardised columns, with the Gram matrix that ranks them."""

    def __init__(self, data: HealthyData, terms: list[Term]) -> None:
        self._index = {term: k for k, term in enumerate(terms)}
        most = int(np.clip(_MOST_CELLS // len(terms), _FEWEST_ROWS, _MOST_ROWS))
        rows, bench = thin(np.arange(data.rows), most), Bench(data)
        values = bench.read([bench.term(term) for term in terms], rows)
        length = max(8, min(_LONGEST_BLOCK, data.rows // _FEWEST_BLOCKS))
        stretch = np.searchsorted([s.first_row for s in data.stretches], rows, side="right")
        block = np.unique(stretch * data.rows + rows // length, return_inverse=True)[1]
        self._held = block % 3 == 2
        self._present = np.asfortranarray(~np.isnan(values))
        self._values = np.asfortranarray(_standardise(values, block))
        fit = self._values[~self._held]
        self._gram = fit.T @ fit

    def select(self, output: str, candidates: Sequence[Term], channel_gain: float) -> Relation:
        target = self._index[Term(output)]
        columns = np.array([self._index[term] for term in candidates], int)
        chosen: list[Term] = []
        is_open = np.ones(len(candidates), bool)
        error = total = self._held_out_error(target, [])
        refusals = 0
        while is_open.any() and len(chosen) < MAX_TERMS and refusals < 4 and error > _EXACT * total:
            best = int(np.argmax(np.where(is_open, self._gains(target, chosen, columns), -1)))
            term, is_open[best] = candidates[best], False
            channels = {term.channel for term in chosen}
            is_new = term.channel not in channels
            tried = self._held_out_error(target, [*chosen, term])
            if tried < error * (1 - (channel_gain if is_new else _TERM_GAIN)):
                chosen, error = [*chosen, term], tried
                if is_new and len(channels) + 1 >= MAX_INPUTS and channel_gain > _TERM_GAIN:
                    is_open &= [c.channel in channels | {term.channel} for c in candidates]
            else:
                refusals += 1
                if is_new:
                    is_open &= [c.channel != term.channel for c in candidates]
        chosen = self._pruned(target, chosen, error)
        return Relation(output, chosen, 1 - error / total if 0 < total < np.inf else 0.0)

    def _pruned(self, target: int, chosen: list[Term], error: float) -> list[Term]:
        """Drop early picks that later ones made needless."""
        for term in list(chosen):
            rest = [other for other in chosen if other != term]
            if self._held_out_error(target, rest) <= error * (1 + _TERM_GAIN) + _EXACT:
                chosen = rest
        return chosen

    def _gains(self, target: int, chosen: list[Term], columns: np.ndarray) -> Floats:
        """How far each candidate would cut the fit's squared error."""
        gram, used = self._gram, [self._index[term] for term in chosen]
        power, overlap = gram[columns, columns], gram[target, columns]
        floor = 1e-9 * power + 1e-30
        if used:
            cross = gram[used][:, columns]
            solved = solve_damped(gram[np.ix_(used, used)], cross, 1e-9)
            power = power - np.einsum("uc,uc->c", cross, solved)
            overlap = overlap - gram[target, used] @ solved
        return overlap**2 / np.maximum(power, floor)

    def _held_out_error(self, target: int, terms: list[Term]) -> float:
        """Infinite if the terms are too seldom there together to watch the target."""
        columns = [self._index[term] for term in terms]
        whole = self._present[:, [target, *columns]].all(axis=1)
        fit, held = whole & ~self._held, whole & self._held
        enough = whole.sum() >= _LEAST_COVERAGE * self._present[:, target].sum()
        if not (enough and held.any() and fit.sum() > _ROWS_PER_TERM * (len(terms) + 1)):
            return np.inf
        x, y = self._values[:, columns], self._values[:, target]
        weights = solve_damped(x[fit].T @ x[fit], x[fit].T @ y[fit], 1e-9) if terms else np.zeros(0)
        return float(np.mean((y[held] - x[held] @ weights) ** 2))


def _standardise(values: Floats, block: np.ndarray) -> Floats:
    """Clip glitches, take out each block's mean, scale to unit variance, and zero the gaps."""
    present = ~np.isnan(values)
    ordered, counts = np.sort(values, axis=0), present.sum(axis=0)
    columns, trim = np.arange(values.shape[1]), counts // 500
    low, high = ordered[trim, columns], ordered[np.maximum(counts - 1 - trim, 0), columns]
    reach = (high - low) / 2
    values = np.nan_to_num(np.clip(values, low - reach, high + reach), copy=False)
    starts = np.flatnonzero(np.diff(block, prepend=-1))
    sizes = np.add.reduceat(present, starts, dtype=np.int64)
    values -= (np.add.reduceat(values, starts) / np.maximum(sizes, 1))[block]
    values *= present
    spread = np.sqrt(np.einsum("rc,rc->c", values, values) / np.maximum(counts, 1))
    return values / np.where(spread > 1e-9 * np.nan_to_num(np.abs(high)), spread, np.inf)
