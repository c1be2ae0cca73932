"""Fits a linear model of given orders, by the prediction-error method."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.signal import lfilter

from ground.arrays import Floats, Mask
from ground.models.base import solve_damped
from ground.models.dynamic import Series, Tap, shifted
from ground.models.levenberg import descend

_MOST_STEPS, _WORTHWHILE_GAIN = 40, 1 - 1e-5
LEAST_RUN_IN, _FORGOTTEN = 10, 1e-3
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


def polynomials(orders: Orders, weights: Floats) -> tuple[Floats, Floats]:
    """A and C of A y = B u + C e. The weights are a constant's and then the taps'."""
    end = len(weights) - orders.errors
    return np.append(1, -weights[end - orders.past : end]), np.append(1, weights[end:])


def _radius(polynomial: Floats) -> float:
    return float(np.abs(np.roots(polynomial)).max(initial=0))


@dataclass(frozen=True)
class Fit:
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


class Problem:
    """Prediction errors, and their derivatives, as linear filters of the data."""

    def __init__(self, series: Series, orders: Orders, free_run: bool) -> None:
        self._series, self._orders, self._free_run = series, orders, free_run
        measured = replace(orders, errors=0).taps(False)
        self.regressors = np.array([np.ones(len(series.y)), *map(series.column, measured)])
        self.run_in = max((tap.lag for tap in measured), default=0)
        self.scored = series.settled(self.run_in)

    def loop(self, weights: Floats) -> Floats:
        """The polynomial of whatever the model feeds back."""
        return polynomials(self._orders, weights)[0 if self._free_run else 1]

    def errors(self, weights: Floats) -> Floats:
        one_step = self._series.y - weights[: len(self.regressors)] @ self.regressors
        return np.asarray(lfilter([1], self.loop(weights), one_step))

    def at(self, weights: Floats) -> Fit:
        if not _radius(self.loop(weights)) < 1:
            return Fit(self._orders, weights, self._series.y, math.inf)
        errors = self.errors(weights)
        return Fit(self._orders, weights, errors, float(np.sum(errors[self.scored] ** 2)))

    def move(self, fit: Fit, step: Floats) -> Fit:
        return self.at(fit.weights + step)

    def linearise(self, fit: Fit) -> tuple[Floats, Floats]:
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


def fit_linear(series: Series, orders: Orders, free_run: bool) -> Fit:
    """The prediction-error method. It never leaves the stable models."""
    problem = Problem(series, orders, free_run)
    fit = problem.at(problem.least_squares())
    for _ in range(2 if free_run or orders.errors else 0):
        slowest = max(_radius(problem.loop(fit.weights)), _FORGOTTEN)
        run_in = problem.run_in + math.ceil(math.log(_FORGOTTEN) / math.log(slowest))
        problem.scored = series.settled(max(run_in, LEAST_RUN_IN))
        fit = problem.at(fit.weights)
        for better in islice(descend(fit, problem.linearise, problem.move), _MOST_STEPS):
            fit, gain = better, better.cost / fit.cost
            if gain > _WORTHWHILE_GAIN:
                break
    return fit
