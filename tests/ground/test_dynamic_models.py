"""Models with a memory, on systems whose coefficients are known."""

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

from benchmarks.signals import saturating
from ground.models import Armax, Narmax, Recurrent, Tap
from ground.models.dynamic import Series
from ground.models.prediction_error import Orders
from ground.models.recurrent import _Network

A, B, C = [1, -1.5, 0.7], [0, 0, 0, 1, 0.5], [1, -1, 0.2]  # Astrom's system, with more delay


def astrom(rows=5000, seed=0, noise=C):
    u, e = np.random.default_rng(seed).normal(size=(2, rows))
    return 3 + u, 100 + lfilter(B, A, u) + 0.5 * lfilter(noise, A, e)


def rms(errors):
    return np.sqrt(np.nanmean(errors[100:] ** 2))


@pytest.mark.parametrize("seed", range(3))
def test_armax_finds_the_orders_the_coefficients_and_the_poles(seed):
    model = Armax().fit(*astrom(seed=seed))
    assert model.orders_ == Orders(past=2, inputs=2, errors=2, delays=(3,))
    assert list(model.coefficients().values()) == pytest.approx(
        [1, 0.5, 1.5, -0.7, -1, 0.2], abs=0.05
    )
    assert np.sort(model.poles_) == pytest.approx(np.sort(np.roots(A)), abs=0.01)
    u, y = astrom(seed=9)
    assert rms(y - model.predict(u, y)) == pytest.approx(0.5, rel=0.04)


def test_arx_is_least_squares():
    u, y = astrom(noise=[1])
    x = np.column_stack([u[1:-3], u[:-4], y[3:-1], y[2:-2], np.ones(len(y) - 4)])
    model = Armax(past=2, inputs=2, errors=0, delay=3).fit(u, y)
    expected = np.linalg.lstsq(x, y[4:])[0][:4]
    assert list(model.coefficients().values()) == pytest.approx(expected, abs=1e-6)


def test_arma_finds_a_plants_poles_under_an_unmeasured_coloured_input():
    unseen = lfilter([1, 0.6], [1, 0.5], np.random.default_rng(0).normal(size=20_000))
    unseen = lfilter([1], [1, 0.7], unseen)
    poles = Armax().fit(None, lfilter([1], A, unseen)).poles_
    assert max(np.abs(poles - pole).min() for pole in np.roots(A)) < 0.02


def test_a_free_run_fit_is_not_biased_by_sensor_noise_as_arx_is():
    u, y = astrom(noise=np.multiply(A, 4))
    assert Armax(free_run=True).fit(u, y).orders_ == Orders(2, 2, 0, (3,))
    free, arx = (Armax(2, 2, 0, 3, free_run).fit(u, y) for free_run in (True, False))
    assert rms(y - free.simulate(u)) == pytest.approx(2, rel=0.04)
    assert rms(y - arx.simulate(u)) > 2.5


def test_each_input_gets_its_own_delay():
    a, b, e = np.random.default_rng(0).normal(size=(3, 3000))
    y = lfilter([1], [1, -0.8], np.roll(a, 2) - np.roll(b, 11) + 0.1 * e)
    assert Armax().fit(np.column_stack([a, b]), y).orders_ == Orders(1, 1, 0, (2, 11))


def test_gaps_are_stepped_over():
    u, y = astrom()
    y[1000:1300], u[2500] = np.nan, np.inf
    model = Armax(2, 2, 2, 3).fit(u, y)
    assert model.coefficients()[Tap("output", 0, 1)] == pytest.approx(1.5, abs=0.02)
    assert np.isnan(model.predict(u, y)).sum() == 301


@pytest.mark.parametrize(
    "model", [Narmax(free_run=True), Recurrent(), Recurrent(training="bptt")], ids=repr
)
def test_a_network_simulates_a_curved_plant_far_better_than_a_line(model):
    u, y, _ = saturating(2500, 0)
    later, _, true = saturating(1000, 1)
    line = Armax(free_run=True).fit(u, y)
    assert rms(true - clone(model).fit(u, y).simulate(later)) < rms(true - line.simulate(later)) / 4


def test_narma_reaches_the_noise_floor_only_with_its_errors_fed_back():
    e, y = np.random.default_rng(0).normal(0, 0.3, 6000), np.zeros(6000)
    for t in range(1, len(y)):
        y[t] = 0.9 * np.cos(1.5 * y[t - 1]) + e[t] + 0.8 * e[t - 1]
    with_errors, without = (Narmax(1, errors=k).fit(None, y[:4000]) for k in (1, 0))
    assert rms((y - with_errors.predict(None, y))[4000:]) == pytest.approx(0.3, rel=0.03)
    assert rms((y - without.predict(None, y))[4000:]) > 0.32


def test_backpropagation_matches_finite_differences():
    rng = np.random.default_rng(0)
    network = _Network(Series(rng.normal(size=(90, 2)), rng.normal(size=90), np.arange(90)), 3)
    weights, steps = network.first_weights(rng), 1e-6 * np.eye(22)

    def cost(weights):
        errors = network.run(weights, network._u)[1] - network._y
        return np.mean(errors[network._scored] ** 2) / 2

    numeric = [(cost(weights + step) - cost(weights - step)) / 2e-6 for step in steps]
    assert network.slope(weights, np.arange(1)) == pytest.approx(numeric, abs=1e-7)


@pytest.mark.parametrize("model", [Armax(), Narmax(), Recurrent(passes=1)], ids=repr)
def test_constant_and_duplicate_columns_give_a_finite_fit(model):
    u, y = astrom(200)
    x = np.column_stack([u, u, 0 * u])
    assert np.isfinite(model.fit(x, y).predict(x, y)).all()
    assert np.isfinite(model.fit(x, 0 * y).predict(x, y)).all()


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (Armax(free_run=True), None, "needs inputs"),
        (Armax(delay=[1, 2]), np.ones(50), "one for each"),
        (Armax(past=0, errors=0), None, "above zero"),
        (Armax(), np.ones(49), "must be"),
        (Armax(), np.full(50, np.nan), "too few"),
        (Recurrent(), None, "needs inputs"),
    ],
)
def test_what_cannot_be_fitted_is_refused(model, x, message):
    with pytest.raises(ValueError, match=message):
        model.fit(x, np.arange(50.0))
