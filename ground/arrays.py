"""The array types used on the ground, and a few operations that numpy lacks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def thin(rows: Ints, most: int) -> Ints:
    """At most `most` of the rows, in order. Random, since a fixed stride can alias a cycle."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def is_whole(values: Floats) -> Mask:
    """For each of (rows, columns), whether it has no NaN."""
    return np.asarray(~np.isnan(values).any(axis=1))


def whole_rows(values: Floats) -> Floats:
    return values[is_whole(values)]


def runs(mask: Mask) -> list[tuple[int, int]]:
    """The start and stop of each stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def robust_spread(errors: Floats) -> float:
    """The standard deviation of a Gaussian with the same 95th percentile. NaN is passed over."""
    sizes = np.abs(errors[~np.isnan(errors)])
    return float(np.quantile(sizes, 0.95)) / 1.96 if len(sizes) else 0.0
