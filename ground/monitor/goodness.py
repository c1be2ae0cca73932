"""Is the model good? What a check's healthy residual says of it."""

import numpy as np
from scipy.special import ndtri

from ground.export.manifest import Goodness
from ground.export.program import Signal
from ground.models.whiteness import autocorrelation, lilliefors, ljung_box
from ground.monitor.bench import Bench
from ground.monitor.modes import read_series

_MOST_SAMPLES, _FEWEST_SAMPLES, _MOST_LAGS, _QUANTILES = 20_000, 50, 30, 41


def assess(bench: Bench, residual: Signal, spacing: int, fitted: int) -> Goodness | None:
    """fitted: how many of the model's coefficients were fitted to the residual's own past."""
    series = read_series(bench, [residual], spacing, _MOST_SAMPLES)[:, 0]
    samples = series[~np.isnan(series)]
    if len(samples) < _FEWEST_SAMPLES or np.ptp(samples) == 0:
        return None
    lags = min(_MOST_LAGS, len(samples) // 5)
    correlations = autocorrelation(series, lags)
    # The test of the distribution needs samples far enough apart to be independent.
    alike = max(float(correlations[0]), 0.0)
    apart = min(round((1 + alike) / (1 - alike)), len(samples) // 10)
    reach = -ndtri(0.5 / len(samples))
    scores = np.linspace(-reach, reach, _QUANTILES)
    quantiles = np.interp(
        scores, ndtri((np.arange(len(samples)) + 0.5) / len(samples)), np.sort(samples)
    )
    white, gaussian = ljung_box(series, lags, fitted), lilliefors(samples[::apart])
    return Goodness(
        samples=len(samples),
        autocorrelation=correlations.round(4).tolist(),
        ljung_box=white.statistic,
        ljung_box_p=white.p_value,
        kolmogorov_smirnov=gaussian.statistic,
        kolmogorov_smirnov_p=gaussian.p_value,
        quantiles=np.column_stack([scores, (quantiles - samples.mean()) / samples.std()])
        .round(3)
        .tolist(),
    )
