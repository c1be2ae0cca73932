"""Tests of whether a model's errors are white Gaussian noise. A NaN in a series is a gap."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from ground.arrays import Floats


class Outcome(NamedTuple):
    """p_value: the chance of so large a statistic, if the hypothesis holds."""

    statistic: float
    p_value: float


def _correlations(series: Floats, lags: int) -> tuple[Floats, Floats]:
    """At lags 1 to `lags`: the autocorrelation, and the pairs of samples behind it."""
    present = ~np.isnan(series)
    centred = np.where(present, series - series[present].mean(), 0)
    products, pairs = (
        np.array([values[lag:] @ values[:-lag] for lag in range(1, lags + 1)])
        for values in (centred, present.astype(float))
    )
    return products / (centred @ centred or 1.0), pairs


def autocorrelation(series: Floats, lags: int) -> Floats:
    """At lags 1 to `lags`. For n white samples, 95% of them lie within 1.96 / sqrt(n) of zero."""
    return _correlations(series, lags)[0]


def ljung_box(series: Floats, lags: int, fitted: int = 0) -> Outcome:
    """The chi-squared test that the autocorrelations up to `lags` are all zero.

    fitted: the autoregressive and moving-average coefficients that were fitted to this series.
    """
    correlations, pairs = _correlations(series, lags)
    count = np.count_nonzero(~np.isnan(series))
    statistic = float(count * (count + 2) * np.sum(correlations**2 / np.maximum(pairs, 1)))
    return Outcome(statistic, float(chdtrc(max(lags - fitted, 1), statistic)))


def _largest_distance(standard: Floats) -> float:
    """Between the samples' distribution function and the standard Gaussian's."""
    gaps = np.arange(1, len(standard) + 1) / len(standard) - ndtr(np.sort(standard))
    return float(max(gaps.max(), 1 / len(standard) - gaps.min()))


def kolmogorov_smirnov(samples: Floats, mean: float, deviation: float) -> Outcome:
    """The test that independent samples come from a Gaussian that was known beforehand.

    Kolmogorov's approximation gives the p-value, which is close where it is under 0.2.
    """
    samples = samples[~np.isnan(samples)]
    distance = _largest_distance((samples - mean) / deviation)
    return Outcome(distance, min(1.0, 2 * math.exp(-2 * len(samples) * distance**2)))


def lilliefors(samples: Floats) -> Outcome:
    """The same test, for the Gaussian with the samples' own mean and deviation.

    That one fits better than the true one, so Kolmogorov's p-value would hardly ever reject. This
    is Dallal and Wilkinson's, which is close where it is under 0.1.
    """
    samples = samples[~np.isnan(samples)]
    distance = _largest_distance((samples - samples.mean()) / (samples.std(ddof=1) or 1.0))
    count = min(len(samples), 100)
    scaled = distance * (len(samples) / count) ** 0.49 * math.sqrt(count + 2.78019)
    exponent = -7.01256 * scaled**2 + 2.99587 * scaled - 0.122119
    exponent += 0.974598 / math.sqrt(count) + 1.67997 / count
    return Outcome(distance, min(1.0, math.exp(exponent)))
