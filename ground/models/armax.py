"""Linear input-output models: ARMA, ARX, ARMAX and output error, with their orders chosen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.signal import lfilter

from ground.arrays import Floats, Mask
from ground.models.base import Affine, solve_damped
from ground.models.dynamic import DynamicModel, Series, Tap, shifted
from ground.models.levenberg import descend
from ground.models.linear import Linear

MOST_PAST, MOST_INPUTS, MOST_ERRORS, MOST_DELAY = 8, 8, 4, 32
_MOST_STEPS, _WORTHWHILE_GAIN = 40, 1 - 1e-5
_LEAST_RUN_IN, _FORGOTTEN = 10, 1e-3
_EXACT = 1e-10  # of the output's variance


@dataclass(frozen=True)
class Orders:
    """How many past outputs, values of each input, and past errors a prediction uses.

    delays: for each input, the age of its newest value.
    """

    past: int
    inputs: int
    errors: int
    delays: tuple[int, ...]

    def taps(self, free_run: bool) -> list[Tap]:
        """The inputs' come first, and those that the model feeds back come last."""
        return [
            *(
                Tap("input", k, d + i)
                for k, d in enumerate(self.delays)
                for i in range(self.inputs)
            ),
            *(Tap("state" if free_run else "output", 0, 1 + i) for i in range(self.past)),
            *(Tap("error", 0, 1 + i) for i in range(self.errors)),
        ]


class LaggedModel(DynamicModel):
    """Orders that are left as None are chosen by the Bayesian information criterion.

    delay: one for all inputs, or one for each.
    free_run: feed back predictions in place of measured outputs, and fit that simulation.
    """

    orders_: Orders

    def __init__(
        self,
        past: int | None = None,
        inputs: int | None = None,
        errors: int | None = None,
        delay: int | Sequence[int] | None = None,
        free_run: bool = False,
    ) -> None:
        self.past, self.inputs, self.errors = past, inputs, errors
        self.delay, self.free_run = delay, free_run

    def _best_linear(self, series: Series) -> "_Fit":
        """From the simplest model, take the best change of one order while any helps."""
        start = self._first_orders(series)
        judged = series.settled(max(start.delays, default=0) + MOST_PAST + _LEAST_RUN_IN)
        fits = {start: _fit_linear(series, start, self.free_run)}
        best, before = start, None
        while best != before:
            for orders in self._neighbours(best):
                if orders not in fits and 10 * len(orders.taps(False)) < judged.sum():
                    fits[orders] = _fit_linear(series, orders, self.free_run)
            before, best = best, min(fits, key=lambda orders: fits[orders].criterion(judged))
        return fits[best]

    def _first_orders(self, series: Series) -> Orders:
        count = series.u.shape[1]
        if self.free_run and (self.errors or not count):
            raise ValueError("a free run needs inputs, and has no errors to feed back")
        if self.delay is None:
            delays = _first_delays(series)
        else:
            delays = (self.delay,) * count if isinstance(self.delay, int) else tuple(self.delay)
        if len(delays) != count:
            raise ValueError(f"delay needs one value, or one for each of the {count} inputs")
        orders = Orders(
            1 if self.past is None else self.past,
            1 if self.inputs is None else self.inputs,
            self.errors or 0,
            delays,
        )
        if min(orders.past, orders.inputs, orders.errors, *delays) < 0 or not orders.taps(False):
            raise ValueError("no order may be negative, and at least one must be above zero")
        return orders

    def _neighbours(self, now: Orders) -> Iterator[Orders]:
        """Poles come in pairs, so the past also grows by two."""
        more = [1, -1] if self.inputs is None and now.delays else []
        pasts = [now.past + step for step in (0, 1, -1, 2) if self.past is None or not step]
        for past in (p for p in pasts if p == now.past or 1 <= p <= MOST_PAST):
            for inputs in (now.inputs + step for step in (0, *more)):
                if inputs == now.inputs or 1 <= inputs <= MOST_INPUTS:
                    yield replace(now, past=past, inputs=inputs)
            for errors in (now.errors + 1, now.errors - 1):
                if self.errors is None and not self.free_run and 0 <= errors <= MOST_ERRORS:
                    yield replace(now, past=past, errors=errors)
        for k, delay in enumerate(now.delays if self.delay is None else ()):
            for step in (s for s in (1, -1) if 0 <= delay + s <= MOST_DELAY):
                moved = replace(now, delays=(*now.delays[:k], delay + step, *now.delays[k + 1 :]))
                yield moved
                if more and 1 <= now.inputs - step <= MOST_INPUTS:
                    yield replace(moved, inputs=now.inputs - step)


class Armax(LaggedModel):
    """y(t) = a . past outputs + b . inputs + c . past errors + a constant.

    With errors=0 it is ARX. With no inputs it is ARMA, which is also the model of a plant whose
    input is unmeasured coloured noise: its poles are the plant's and the noise's together.
    """

    def _fit(self, series: Series) -> None:
        fit = self._best_linear(series)
        self.orders_, self._weights = fit.orders, fit.weights
        self._adopt(fit.orders.taps(self.free_run), Linear.of(_layer(fit.weights)))
        self.poles_ = np.roots(_polynomials(fit.orders, fit.weights)[0])

    def coefficients(self) -> dict[Tap, float]:
        """In the data's own units."""
        return dict(zip(self.taps_, self._in_own_units().weights[:, 0].tolist(), strict=True))

    def constant(self) -> float:
        return float(self._in_own_units().bias[0])

    def _in_own_units(self) -> Affine:
        assert isinstance(self.step_, Linear)
        return self.step_.in_own_units()

    def _predict(self, series: Series) -> Floats:
        return series.y - _Problem(series, self.orders_, self.free_run).errors(self._weights)

    def _simulate(self, series: Series) -> Floats:
        orders, weights = replace(self.orders_, errors=0), self._weights
        kept = weights[: len(weights) - self.orders_.errors]
        return series.y - _Problem(series, orders, True).errors(kept)


def _layer(weights: Floats) -> Affine:
    return Affine(weights[1:, None], weights[:1])


def _polynomials(orders: Orders, weights: Floats) -> tuple[Floats, Floats]:
    """A and C of A y = B u + C e. The weights are a constant's and then the taps'."""
    end = len(weights) - orders.errors
    return np.append(1, -weights[end - orders.past : end]), np.append(1, weights[end:])


def _radius(polynomial: Floats) -> float:
    return float(np.abs(np.roots(polynomial)).max(initial=0))


@dataclass(frozen=True)
class _Fit:
    orders: Orders
    weights: Floats
    errors: Floats
    cost: float

    def criterion(self, judged: Mask) -> float:
        """Rows whose errors are alike count as fewer, or every order would seem to help."""
        errors = self.errors[judged]
        power = float(np.mean(errors**2))
        alike = np.clip(np.mean(errors[1:] * errors[:-1]) / (power + _EXACT), 0, 0.999)
        rows = max(len(errors) * (1 - alike) / (1 + alike), 8)
        return math.log(power + _EXACT) + len(self.weights) * math.log(rows) / rows


class _Problem:
    """Prediction errors, and their derivatives, as linear filters of the data."""

    def __init__(self, series: Series, orders: Orders, free_run: bool) -> None:
        self._series, self._orders, self._free_run = series, orders, free_run
        measured = replace(orders, errors=0).taps(False)
        self.regressors = np.array([np.ones(len(series.y)), *map(series.column, measured)])
        self.run_in = max((tap.lag for tap in measured), default=0)
        self.scored = series.settled(self.run_in)

    def loop(self, weights: Floats) -> Floats:
        """The polynomial of whatever the model feeds back."""
        return _polynomials(self._orders, weights)[0 if self._free_run else 1]

    def errors(self, weights: Floats) -> Floats:
        one_step = self._series.y - weights[: len(self.regressors)] @ self.regressors
        return np.asarray(lfilter([1], self.loop(weights), one_step))

    def at(self, weights: Floats) -> _Fit:
        if not _radius(self.loop(weights)) < 1:
            return _Fit(self._orders, weights, self._series.y, math.inf)
        errors = self.errors(weights)
        return _Fit(self._orders, weights, errors, float(np.sum(errors[self.scored] ** 2)))

    def move(self, fit: _Fit, step: Floats) -> _Fit:
        return self.at(fit.weights + step)

    def linearise(self, fit: _Fit) -> tuple[Floats, Floats]:
        fed = self._series.y - fit.errors if self._free_run else fit.errors
        count = self._orders.past if self._free_run else self._orders.errors
        given = self.regressors[: len(fit.weights) - count]
        rows = np.array([*given, *(shifted(fed, 1 + k) for k in range(count))])
        jacobian = lfilter([1], self.loop(fit.weights), rows) * self.scored
        return jacobian @ jacobian.T, jacobian @ fit.errors

    def least_squares(self) -> Floats:
        """With no errors fed back, and the poles drawn in if a free run would diverge."""
        rows = self.regressors * self.scored
        solved = solve_damped(rows @ rows.T, rows @ self._series.y, 0)
        weights = np.append(solved, np.zeros(self._orders.errors))
        if (radius := _radius(self.loop(weights))) >= 1:
            past = self._orders.past
            weights[-past:] *= (0.99 / radius) ** np.arange(1, past + 1)
        return weights


def _fit_linear(series: Series, orders: Orders, free_run: bool) -> _Fit:
    """The prediction-error method. It never leaves the stable models."""
    problem = _Problem(series, orders, free_run)
    fit = problem.at(problem.least_squares())
    for _ in range(2 if free_run or orders.errors else 0):
        slowest = max(_radius(problem.loop(fit.weights)), _FORGOTTEN)
        run_in = problem.run_in + math.ceil(math.log(_FORGOTTEN) / math.log(slowest))
        problem.scored = series.settled(max(run_in, _LEAST_RUN_IN))
        fit = problem.at(fit.weights)
        for better in islice(descend(fit, problem.linearise, problem.move), _MOST_STEPS):
            fit, gain = better, better.cost / fit.cost
            if gain > _WORTHWHILE_GAIN:
                break
    return fit


def _first_delays(series: Series) -> tuple[int, ...]:
    """For each input, the delay at which two of its values best improve on the output's past."""
    count, judged = series.u.shape[1], series.settled(MOST_DELAY + 2)
    lags = range(min(MOST_DELAY, len(series.y) // 20) + 2)
    past = [series.column(Tap("output", 0, lag)) for lag in (1, 2)]
    inputs = [series.column(Tap("input", k, lag)) for k in range(count) for lag in lags]
    rows = np.array([series.y, *past, *inputs]) * judged
    gram, delays = rows @ rows.T, [0] * count

    def explained(delays: list[int]) -> float:
        used = [1, 2, *(3 + k * len(lags) + d + i for k, d in enumerate(delays) for i in (0, 1))]
        return float(gram[0, used] @ solve_damped(gram[np.ix_(used, used)], gram[used, 0], 1e-9))

    for k in [*range(count)] * 2:
        delays[k] = max(lags[:-1], key=lambda d: explained([*delays[:k], d, *delays[k + 1 :]]))
    return tuple(delays)
