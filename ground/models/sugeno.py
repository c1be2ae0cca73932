"""Fits a first-order Sugeno system. Both methods solve the consequents by least squares."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from ground.arrays import Floats
from ground.models.base import solve_damped
from ground.models.levenberg import descend
from ground.models.premises import Premises

# The variance expected of a standardised consequent. The ridge is the noise over this, so it
# is strong on noisy data and fades on clean data, and consequents stay small enough to quantise.
_PRIOR_VARIANCE = 20.0
_LEAST_NOISE = 1e-12
_STALLED_GAIN, _STALLED_STEPS = 0.01, 3


@dataclass(frozen=True)
class Solution:
    """The best consequents for some premises. Rows run along the last axis."""

    premises: Premises
    strengths: Floats  # (rules, rows)
    design: Floats  # (rules x terms, rows)
    gram: Floats
    ridge: float
    consequents: Floats  # (rules x terms, outputs)
    errors: Floats  # (outputs, rows)
    noise: float  # the mean squared error
    cost: float  # the negative log posterior, for each target value


class Problem:
    def __init__(self, x: Floats, y: Floats) -> None:
        """x is (rows, inputs) and y is (rows, outputs), both standardised."""
        self._x, self._y = np.ascontiguousarray(x.T), np.ascontiguousarray(y.T)
        self._terms = np.vstack([self._x, np.ones(len(x))])

    def solve(self, premises: Premises, noise: float) -> Solution:
        strengths = premises.strengths(self._x)
        design = (strengths[:, None] * self._terms).reshape(-1, strengths.shape[1])
        gram, ridge = design @ design.T, max(noise, _LEAST_NOISE) / _PRIOR_VARIANCE
        consequents = solve_damped(gram, design @ self._y.T, ridge)
        errors = self._y - consequents.T @ design
        noise = float(np.vdot(errors, errors)) / errors.size
        penalty = float(np.vdot(consequents, consequents)) / (_PRIOR_VARIANCE * errors.size)
        cost = float(np.log(noise + _LEAST_NOISE)) + penalty
        return Solution(premises, strengths, design, gram, ridge, consequents, errors, noise, cost)

    def move(self, solution: Solution, step: Floats) -> Solution:
        return self.solve(solution.premises.moved(step), solution.noise)

    def jacobian(self, solution: Solution, output: int) -> Floats:
        """One output's derivative by every premise parameter, (parameters, rows)."""
        rules, rows = solution.strengths.shape
        local = solution.consequents[:, output].reshape(rules, -1) @ self._terms
        blend = self._y[output] - solution.errors[output]
        by_set = solution.premises.incidence.T @ (solution.strengths * (local - blend))
        return (solution.premises.derivatives(self._x) * by_set).reshape(-1, rows)

    def slope(self, solution: Solution) -> Floats:
        return np.sum([self.jacobian(solution, k) @ e for k, e in enumerate(solution.errors)], 0)

    def linearise(self, solution: Solution) -> tuple[Floats, Floats]:
        """Kaufman's normal equations: only what the consequents can't absorb counts."""
        curvatures, slopes = [], []
        for output, errors in enumerate(solution.errors):
            jacobian = self.jacobian(solution, output)
            overlap = solution.design @ jacobian.T
            absorbed = solve_damped(solution.gram, overlap, solution.ridge)
            # As a sum of two Gram matrices, which rounding can't make indefinite.
            left = jacobian - absorbed.T @ solution.design
            curvatures.append(left @ left.T + solution.ridge * absorbed.T @ absorbed)
            slopes.append(jacobian @ errors)
        return np.sum(curvatures, axis=0), np.sum(slopes, axis=0)


def fit_by_projection(problem: Problem, start: Solution, iterations: int) -> tuple[Solution, int]:
    """Variable projection: Levenberg-Marquardt on the premises alone."""
    best, costs = start, [start.cost]
    for best in islice(descend(start, problem.linearise, problem.move), iterations):
        costs.append(best.cost)
        if len(costs) > _STALLED_STEPS and costs[-1 - _STALLED_STEPS] - best.cost < _STALLED_GAIN:
            break
    return best, len(costs) - 1


def fit_by_hybrid_rule(problem: Problem, start: Solution, epochs: int) -> tuple[Solution, int]:
    """Jang's rule: one gradient step an epoch, whose length follows the last four errors."""
    best = solution = start
    length = 0.1
    fell: list[bool] = []
    for _ in range(epochs):
        slope = problem.slope(solution)
        moved = problem.move(solution, length * slope / max(float(np.linalg.norm(slope)), 1e-300))
        fell = [*fell[-3:], moved.noise < solution.noise]
        if fell == [True] * 4:
            length, fell = length * 1.1, []
        elif fell == [False, True] * 2:
            length, fell = length * 0.9, []
        solution = moved
        best = solution if solution.cost < best.cost else best
    return best, epochs
