"""A smallest set of channels that separates every pair, as an integer program."""

from bisect import bisect_left

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from ground.arrays import Floats, Ints, Mask
from onboard.errors import InputError

_SOLVER_LIMIT_S = 30


def smallest_cover(separation: Floats) -> Ints:
    """The fewest columns that put a value above 1 in each row that has one, (pairs, channels).

    Among sets of that size, it has the widest margin: the highest level that every row reaches,
    where a row that can't reach it with any column must keep its best.
    """
    separation = separation[(separation > 1).any(axis=1)]
    if not len(separation):
        return np.empty(0, int)
    best, levels = separation.max(axis=1, keepdims=True), np.unique(separation[separation > 1])

    def cover(level: float) -> Ints:
        return _solve_cover(separation >= np.minimum(level, best))

    fewest = len(cover(levels[0]))
    return cover(levels[bisect_left(levels, True, key=lambda x: len(cover(x)) > fewest) - 1])


def _solve_cover(covers: Mask) -> Ints:
    ones = np.ones(covers.shape[1])
    result = milp(
        ones,
        constraints=LinearConstraint(np.unique(covers, axis=0).astype(float), lb=1),
        integrality=ones,
        bounds=Bounds(0, 1),
        options={"time_limit": _SOLVER_LIMIT_S},
    )
    if not result.success:
        raise InputError(
            f"--channels: no set of these {len(ones):,} was proved smallest within"
            f" {_SOLVER_LIMIT_S} s. Name fewer."
        )
    return np.flatnonzero(result.x > 0.5)
