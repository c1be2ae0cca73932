"""ANFIS: a first-order Sugeno fuzzy system whose sets and rules are learned from data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ground.arrays import Floats, thin
from ground.models import sugeno
from ground.models.base import Affine, Regressor, solve_damped
from ground.models.premises import Premises, Shape
from ground.words import formula, quantity

_METHODS = {
    "projection": (sugeno.fit_by_projection, 60),
    "hybrid": (sugeno.fit_by_hybrid_rule, 500),
}
_GRADES = {
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
}
MAX_CONSEQUENTS = 5000
_CLUSTERED_PARAMETERS = 600
_ROWS_PER_CONSEQUENT, _FEWEST_SEARCH_ROWS = 12, 4000
_PREDICTION_ROWS = 8192


class Anfis(Regressor):
    """An adaptive neuro-fuzzy inference system (Jang, 1993), with one or more outputs.

    memberships: fuzzy sets for every input, or a count for each.
    shape: "bell" (generalised) or "gaussian".
    rules: "grid" has every combination of sets. "cluster" has a rule for each cluster of the
        rows. "auto" is a grid if that fits within `max_rules`.
    method: "projection" (variable projection with Levenberg-Marquardt), or Jang's much slower
        "hybrid" rule.
    max_iterations: by default 60 for projection and 500 for hybrid.
    """

    def __init__(
        self,
        memberships: int | Sequence[int] = 2,
        shape: Shape = "bell",
        rules: Literal["auto", "grid", "cluster"] = "auto",
        max_rules: int = 100,
        method: Literal["projection", "hybrid"] = "projection",
        max_iterations: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.memberships = memberships
        self.shape = shape
        self.rules = rules
        self.max_rules = max_rules
        self.method = method
        self.max_iterations = max_iterations
        self.random_state = random_state

    def _fit(self, x: Floats, y: Floats) -> None:
        self._check_choices()
        premises = self._first_premises(x)
        # Rules learn what one plane leaves over, so a rule that the data never fires falls back
        # on that plane and not on zero.
        plane = solve_damped(x.T @ x, x.T @ y, 1e-9 * len(x))
        left = y - x @ plane
        solution = self._search(premises, x, left)
        consequents = solution.consequents.reshape(len(premises.rules), x.shape[1] + 1, -1)
        self.premises_ = solution.premises
        self.consequents_ = [Affine(rule[:-1] + plane, rule[-1]) for rule in consequents]

    def _search(self, premises: Premises, x: Floats, y: Floats) -> sugeno.Solution:
        """The few premises are found on a sample, and the many consequents on every row."""
        method, default_iterations = _METHODS[self.method]
        iterations = default_iterations if self.max_iterations is None else self.max_iterations
        consequents = len(premises.rules) * (x.shape[1] + 1)
        rows = thin(np.arange(len(x)), max(_FEWEST_SEARCH_ROWS, _ROWS_PER_CONSEQUENT * consequents))
        sample = sugeno.Problem(x[rows], y[rows])
        start = sample.solve(premises, float(np.mean(y**2)))
        solution, self.n_iter_ = method(sample, start, iterations)
        return sugeno.Problem(x, y).solve(solution.premises, solution.noise)

    def _check_choices(self) -> None:
        for name, choices in [
            ("shape", get_args(Shape)),
            ("rules", ("auto", "grid", "cluster")),
            ("method", tuple(_METHODS)),
        ]:
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        if self.max_rules < 1:
            raise ValueError("max_rules must be at least 1")

    def _first_premises(self, x: Floats) -> Premises:
        rows, inputs = x.shape
        counts = np.atleast_1d(self.memberships).tolist()
        counts *= inputs if np.ndim(self.memberships) == 0 else 1
        if len(counts) != inputs or min(counts) < 1:
            raise ValueError(
                f"memberships must be one count of at least 1, or {inputs} such counts,"
                f" not {self.memberships}"
            )
        grid, budget = math.prod(counts), min(self.max_rules, MAX_CONSEQUENTS // (inputs + 1))
        if self.rules != "cluster" and grid <= budget:
            return Premises.on_grid(x, counts, self.shape)
        if self.rules == "grid":
            raise ValueError(
                f"a grid needs {grid} rules, and the budget is {budget}; use fewer memberships,"
                ' a larger max_rules, or rules="cluster"'
            )
        affordable = min(_CLUSTERED_PARAMETERS, rows // 4) // (3 * inputs + 1)
        count = max(1, min(budget, 16, affordable) if self.rules == "auto" else min(budget, rows))
        return Premises.on_clusters(x, count, self.shape, self.random_state)

    def _predict(self, x: Floats) -> Floats:
        chunks = np.split(x, range(_PREDICTION_ROWS, len(x), _PREDICTION_ROWS))
        return np.vstack([self._blend(chunk) for chunk in chunks])

    def _blend(self, x: Floats) -> Floats:
        local = np.stack([rule(x) for rule in self.consequents_])
        return np.einsum("rn,rno->no", self.premises_.strengths(x.T), local)

    def in_own_units(self) -> tuple[Premises, list[Affine]]:
        """The premises and each rule's consequent, with the scaling folded in."""
        check_is_fitted(self)
        premises, x = self.premises_, self.x_scaling_
        spreads = x.spread[premises.inputs]
        centres = premises.centres * spreads + x.mean[premises.inputs]
        return (
            replace(premises, centres=centres, widths=premises.widths * spreads),
            [rule.taking(x).giving(self.y_scaling_) for rule in self.consequents_],
        )

    def describe(
        self,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        units: dict[str, str] | None = None,
    ) -> list[str]:
        """One sentence a rule, in the data's own units. `units` maps names to units."""
        premises, consequents = self.in_own_units()
        numbered = [f"x{k + 1}" for k in range(self.n_features_in_)]
        inputs = inputs or list(getattr(self, "feature_names_in_", numbered))
        count = len(self.y_scaling_.mean)
        outputs = outputs or (["y"] if count == 1 else [f"y{k + 1}" for k in range(count)])
        units = units or {}
        sentences = []
        for sets, consequent in zip(premises.rules, consequents, strict=True):
            conditions = [
                _condition(premises, index, name, units.get(name, ""))
                for index, name in zip(sets, inputs, strict=True)
                if np.count_nonzero(premises.inputs == premises.inputs[index]) > 1
            ]
            results = [
                formula(name, units.get(name, ""), consequent.bias[k], weights, inputs)
                for k, (name, weights) in enumerate(zip(outputs, consequent.weights.T, strict=True))
            ]
            opening = f"If {' and '.join(conditions)}, then" if conditions else "Always,"
            sentences.append(f"{opening} {' and '.join(results)}")
        return sentences


def _condition(premises: Premises, index: int, name: str, unit: str) -> str:
    centre = premises.centres[index]
    siblings = premises.centres[premises.inputs == premises.inputs[index]]
    near = f"near {quantity(centre, unit)}"
    if len(siblings) not in _GRADES:
        return f"{name} is {near}"
    return f"{name} is {_GRADES[len(siblings)][np.count_nonzero(siblings < centre)]} ({near})"
