"""The "if" half of a Sugeno system: fuzzy sets, and the rules that combine them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, Self, TypeAlias

import numpy as np

from ground.arrays import Floats, Ints

Shape: TypeAlias = Literal["gaussian", "bell"]

# In standard deviations of the input. Narrower or steeper sets fit single rows and quantise badly.
_WIDTH_RANGE = (0.02, 30.0)
_SLOPE_RANGE = (0.6, 12.0)
_HALF_HEIGHT = np.sqrt(2 * np.log(2))
MAX_SQUARED = 1e24  # keeps the steepest bell finite, however far the input


@dataclass(frozen=True)
class Premises:
    """With z = (x - centre) / width, a Gaussian is exp(-z^2 / 2) and a bell 1 / (1 + |z|^2b).

    Every array but `rules` has one entry a set. `slopes` is b, and None for Gaussians.
    `rules` is (rules, inputs): the set that each rule asks of each input.
    """

    inputs: Ints
    centres: Floats
    widths: Floats
    slopes: Floats | None
    rules: Ints

    @classmethod
    def on_grid(cls, x: Floats, counts: Sequence[int], shape: Shape) -> Self:
        """Sets spread evenly over each input and crossing at one half, with every combination."""
        centres, half_widths = [], []
        for low, high, count in zip(x.min(axis=0), x.max(axis=0), counts, strict=True):
            centres.append(np.linspace(low, high, count))
            half_widths.append(np.full(count, ((high - low) or 1.0) / (2 * max(count - 1, 1))))
        firsts = np.cumsum([0, *counts[:-1]])
        rules = np.array(list(product(*map(range, counts)))) + firsts
        inputs = np.repeat(np.arange(len(counts)), counts)
        return cls._shaped(inputs, np.hstack(centres), np.hstack(half_widths), rules, shape)

    @classmethod
    def on_clusters(cls, x: Floats, count: int, shape: Shape, seed: int | None) -> Self:
        """One rule for each k-means cluster, with sets of its own."""
        from sklearn.cluster import KMeans

        count = min(count, len(np.unique(x, axis=0)))
        clusters = KMeans(count, n_init=1, random_state=seed).fit(x)
        spreads = np.array([x[clusters.labels_ == k].std(axis=0) for k in range(count)])
        rules = np.arange(spreads.size).reshape(spreads.shape)
        inputs = np.tile(np.arange(x.shape[1]), count)
        half_widths = 1.5 * np.maximum(spreads.ravel(), 0.2)
        return cls._shaped(inputs, clusters.cluster_centers_.ravel(), half_widths, rules, shape)

    @classmethod
    def _shaped(
        cls, inputs: Ints, centres: Floats, half_widths: Floats, rules: Ints, shape: Shape
    ) -> Self:
        if shape == "bell":
            return cls(inputs, centres, half_widths, np.full(len(centres), 2.0), rules)
        return cls(inputs, centres, half_widths / _HALF_HEIGHT, None, rules)

    @cached_property
    def incidence(self) -> Floats:
        """(rules, sets): one where the rule uses the set."""
        incidence = np.zeros((len(self.rules), len(self.centres)))
        np.put_along_axis(incidence, self.rules, 1.0, axis=1)
        return incidence

    def strengths(self, x: Floats) -> Floats:
        """Normalised firing strengths (rules, rows) for x (inputs, rows).

        Summed as logarithms, so that far from every rule the nearest one still wins.
        """
        z = self._distances(x)
        costs = 0.5 * z * z if self.slopes is None else np.log1p(_bell_power(z, self.slopes))
        rule_costs = self.incidence @ costs
        strengths = np.exp(rule_costs.min(axis=0) - rule_costs)
        return strengths / strengths.sum(axis=0)

    def derivatives(self, x: Floats) -> Floats:
        """d log(membership) by centre, log width and log slope: (2 or 3, sets, rows)."""
        z, widths = self._distances(x), self.widths[:, None]
        if self.slopes is None:
            return np.stack([z / widths, z * z])
        power = _bell_power(z, self.slopes)
        pull = 2 * self.slopes[:, None] * power / (1 + power)
        z = np.where(z == 0, 1.0, z)  # there the pull is zero too
        return np.stack([pull / (z * widths), pull, -pull * np.log(np.abs(z))])

    def moved(self, step: Floats) -> "Premises":
        """Shifted by a flat step, in the order of `derivatives`."""
        centres, widths, *slopes = np.clip(step, -5, 5).reshape(-1, len(self.centres))
        return replace(
            self,
            centres=self.centres + centres,
            widths=np.clip(self.widths * np.exp(widths), *_WIDTH_RANGE),
            slopes=np.clip(self.slopes * np.exp(slopes[0]), *_SLOPE_RANGE) if slopes else None,
        )

    def _distances(self, x: Floats) -> Floats:
        return (x[self.inputs] - self.centres[:, None]) / self.widths[:, None]


def _bell_power(z: Floats, slopes: Floats) -> Floats:
    return np.minimum(z * z, MAX_SQUARED) ** slopes[:, None]
