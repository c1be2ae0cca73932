import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from ground.models import Armax
from ground.models.whiteness import autocorrelation, kolmogorov_smirnov, lilliefors, ljung_box

TRIALS = 2000


def with_gaps(noise):
    return np.where(np.arange(len(noise)) % 50 < 8, np.nan, noise)


TESTS = {
    "ljung-box": lambda noise: ljung_box(noise, 15),
    "ljung-box with gaps": lambda noise: ljung_box(with_gaps(noise), 15),
    "kolmogorov-smirnov": lambda noise: kolmogorov_smirnov(noise, 3, 2),
    "lilliefors": lilliefors,
}


@pytest.mark.parametrize("name", TESTS)
def test_white_noise_is_rejected_as_often_as_the_level_says(name):
    noise = np.random.default_rng(0).normal(3, 2, (TRIALS, 1000))
    p_values = np.array([TESTS[name](row).p_value for row in noise])
    for level in (0.01, 0.05):
        assert stats.binomtest(np.count_nonzero(p_values < level), TRIALS, level).pvalue > 0.005


def test_the_level_holds_for_the_errors_of_a_fitted_model():
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(400):
        y = lfilter([1], [1, -1.2, 0.5], rng.normal(size=500))
        errors = y - Armax(past=2, errors=0).fit(None, y).predict(None, y)
        rejected += ljung_box(errors[2:], 10, fitted=2).p_value < 0.05
    assert stats.binomtest(rejected, 400, 0.05).pvalue > 0.005


def test_the_statistics_agree_with_scipy():
    x = lfilter([1], [1, -0.1], np.random.default_rng(1).standard_t(8, 800))
    centred, lags = x - x.mean(), np.arange(1, 11)
    expected = np.correlate(centred, centred, "full")[800:810] / (800 * x.var())
    assert autocorrelation(x, 10) == pytest.approx(expected)
    q = 800 * 802 * np.sum(expected**2 / (800 - lags))
    assert ljung_box(x, 10) == pytest.approx((q, stats.chi2.sf(q, 10)))
    theirs = stats.kstest(x, stats.norm(0, 1).cdf, method="asymp")
    assert kolmogorov_smirnov(x, 0, 1) == pytest.approx((theirs.statistic, theirs.pvalue), 0.01)
    theirs = stats.goodness_of_fit(stats.norm, x, statistic="ks", n_mc_samples=999, random_state=0)
    assert lilliefors(x).statistic == pytest.approx(theirs.statistic)
    assert lilliefors(x).p_value == pytest.approx(theirs.pvalue, rel=0.3, abs=0.005)


def test_colour_and_heavy_tails_are_found():
    rng = np.random.default_rng(2)
    assert ljung_box(lfilter([1], [1, -0.2], rng.normal(size=1000)), 15).p_value < 0.001
    assert lilliefors(rng.laplace(size=1000)).p_value < 0.001
