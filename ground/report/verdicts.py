"""The tests of a healthy residual, in plain words."""

from ground.export.manifest import Goodness

LEVEL = 0.01
# With many samples a test finds departures too small to matter.
_SLIGHT_CORRELATION, _HEAVY_TAIL = 0.2, 1.5


def goodness_text(goodness: Goodness) -> str:
    return f"{_whiteness(goodness)}; {_shape(goodness)}."


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def _whiteness(goodness: Goodness) -> str:
    test = f"Ljung-Box {_p(goodness.ljung_box_p)}"
    if goodness.ljung_box_p >= LEVEL:
        return f"white, so its past holds nothing more to learn ({test})"
    lag, worst = max(enumerate(goodness.autocorrelation, 1), key=lambda pair: abs(pair[1]))
    evidence = f"({test}, correlation {worst:.2f} at lag {lag})"
    if abs(worst) < _SLIGHT_CORRELATION:
        return f"nearly white {evidence}"
    return f"not white, so the model lacks an input or some dynamics {evidence}"


def _shape(goodness: Goodness) -> str:
    test = f"Kolmogorov-Smirnov {_p(goodness.kolmogorov_smirnov_p)}"
    (_, lowest), *_, (usual, highest) = goodness.quantiles
    if (peak := max(-lowest, highest)) > _HEAVY_TAIL * usual:
        return f"heavy tails, to {peak:.0f} deviations, which widen the thresholds ({test})"
    return f"{'Gaussian' if goodness.kolmogorov_smirnov_p >= LEVEL else 'not Gaussian'} ({test})"
