"""Norms, feedback and the adaptive operations, against scipy and floating-point oracles."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, lfilter, sosfilt

from ground.export import ops, signal_ops
from ground.export.program import Format, Program
from onboard._core import lib
from tests.support import raw_channel, run_counts

STALE, OUTSIDE, OVERDUE = lib.FW_MARK_STALE, lib.FW_MARK_OUTSIDE, lib.FW_MARK_OVERDUE
COUNTS = st.integers(-(2**23), 2**23).map(lambda value: 255 * value).map(np.float32).map(int)


def values(build, samples, **channel):
    """`build` takes the program and a signal for each column of the samples."""
    samples, program = np.reshape(samples, (len(samples), -1)), Program()
    signals = build(program, *(raw_channel(program, **channel) for _ in samples.T))
    counts = run_counts(program, signals, samples)
    return np.column_stack([s.format.values(c) for s, c in zip(signals, counts.T, strict=True)])


@given(st.lists(COUNTS, min_size=1, max_size=9))
def test_a_norm_is_exact_until_it_saturates(vector):
    found = values(lambda program, *x: [signal_ops.norm(program, x)], [vector])
    assert found[0, 0] == min(lib.FW_MAX, math.isqrt(sum(v * v for v in vector)))


@pytest.mark.parametrize("size", [300, 1e8])
def test_a_smoothed_norm_is_a_running_mean_square(size):
    x = np.rint(np.random.default_rng(0).normal(0, size, 2000)).astype(np.float32).astype(float)
    found = values(lambda program, x: [signal_ops.norm(program, [x], 50)], x)[:, 0]
    gain = -math.expm1(-1 / 50)
    assert found[:40] == pytest.approx(np.sqrt(np.cumsum(x**2) / np.arange(1, 2001))[:40], 1e-6, 1)
    assert found[1000:] == pytest.approx(
        np.sqrt(lfilter([gain], [1, gain - 1], x**2))[1000:], 1e-6, 1
    )


@given(COUNTS, COUNTS)
def test_a_ratio_never_divides_by_less_than_its_floor(top, bottom):
    found = values(lambda program, a, b: [signal_ops.ratio(program, a, b, 7)], [[top, bottom]])
    assert found[0, 0] == pytest.approx(np.clip(top / max(bottom, 7), -2048, 2048), abs=4e-6)


@pytest.mark.parametrize(("left", "right"), [(2**23, -(2**22)), (-7, 3), (5, 0), (2**24, 1)])
def test_product_and_quotient(left, right):
    def both(program, a, b):
        return [signal_ops.product(program, a, b, divides) for divides in (False, True)]

    product, quotient = values(both, [[left, right]])[0]
    assert product == pytest.approx(left * right, abs=2**23)
    exact = np.clip(left / right, -2048, 2048) if right else np.nan
    assert quotient == pytest.approx(exact, abs=4e-6, nan_ok=True)


@given(COUNTS)
def test_decibels(level):
    found = values(lambda program, x: [signal_ops.decibels(program, x, 1000, 10)], [level])
    assert found[0, 0] == pytest.approx(20 * math.log10(max(level, 10) / 1000), abs=1e-4)


def test_marks_linger_for_their_own_times():
    program = Program()
    x = raw_channel(program, max_age=1, due_age=0)
    settled = signal_ops.settle(program, ops.guard(program, x, [(x, 0, 5)]), 3, after_overdue=1)
    counts = run_counts(program, [settled], [1, 1, 1, 1, np.nan, 2, 2, 9, 3, np.nan, 3, 3, 3])
    assert counts[:, 0].tolist() == [*[STALE] * 3, 1, OVERDUE, OVERDUE, 2, OUTSIDE, OUTSIDE,
                                     OVERDUE, OUTSIDE, OUTSIDE, 3]  # fmt: skip


@pytest.mark.parametrize("spacing", [1, 3])
def test_a_recursive_filter_matches_scipy_and_restarts_after_a_gap(spacing):
    x = np.random.default_rng(0).normal(size=3000)
    sections, samples = butter(2, [0.1, 0.2], "band", output="sos"), np.repeat(x, spacing)
    samples[1000:1020] = np.nan
    found = values(
        lambda program, x: [signal_ops.biquads(program, x, sections, spacing, Format(2.0**-20))],
        samples,
        exponent=20,
    )[::spacing, 0]
    assert found[1500:] == pytest.approx(sosfilt(sections, x)[1500:], abs=1e-4)


def tracked(samples, order, noise, memory):
    def build(program, x):
        predicted, coefficients = signal_ops.kalman(program, x, order, 1, noise, memory)
        return [predicted, *coefficients]

    return values(build, samples, exponent=12)


def test_the_kalman_filter_matches_the_textbook_one_and_finds_the_coefficients():
    truth, fading = np.array([1.2, -0.7, 0.2]), math.exp(1 / 2000)
    x = lfilter([1], [1, *-truth], np.random.default_rng(0).normal(size=6000))
    found = tracked(x, 3, 1.0, 2000)
    theta, covariance = np.zeros(3), np.eye(3)
    for t in range(3, len(x)):
        past = x[t - 3 : t][::-1]
        gain = covariance @ past / (1 + past @ covariance @ past)
        theta = theta + gain * (x[t] - theta @ past)
        covariance = fading * (covariance - np.outer(gain, past @ covariance))
        assert found[t, 1:] == pytest.approx(theta, abs=2e-3)
    assert found[-1, 0] == pytest.approx(theta @ x[:-4:-1], abs=0.01)
    assert found[-1, 1:] == pytest.approx(truth, abs=0.05)


@settings(max_examples=200)
@given(st.integers(0, 2**32), st.integers(1, 8))
def test_the_largest_pole_matches_numpy(seed, order):
    rng = np.random.default_rng(seed)
    pairs = rng.uniform(0.5, 1.2, order // 2) * np.exp(1j * (0.3 + 0.7 * np.arange(order // 2)))
    poles = [*pairs, *pairs.conj(), *rng.uniform(-1.2, -0.5, order % 2)]
    found = values(
        lambda program, *a: [signal_ops.pole_radius(program, a)],
        [-np.poly(poles).real[1:]],
        exponent=24,
    )
    assert found[0, 0] == pytest.approx(np.abs(poles).max(), abs=2e-4)


def test_ten_million_ticks_of_silence_and_bursts_leave_the_trackers_true():
    """Each abuse is followed by a calm spell, at the end of which the answers must be right."""
    rng, truth, spell = np.random.default_rng(0), np.array([1.6, -0.81]), 100_000
    calm = lfilter([1], [1, *-truth], rng.normal(size=spell))
    abuses = [
        np.zeros(3 * spell),
        np.full(3 * spell, 400.0),
        rng.choice([-1e9, 1e9], 3 * spell),
        1e5 * np.sin(np.arange(3 * spell)),
        1e6 * (rng.random(3 * spell) < 1e-3),
    ]
    cycle = np.concatenate([part for abuse in abuses for part in (abuse, calm)], dtype=np.float32)
    program = Program()
    _, coefficients = signal_ops.kalman(program, raw_channel(program, exponent=12), 2, 1, 1, 2000)
    radius = signal_ops.every(signal_ops.pole_radius(program, coefficients), 100)
    counts = run_counts(program, [*coefficients, radius], np.tile(cycle, 5))
    assert len(counts) == 10_000_000
    for soon_and_late in (counts[3 * spell + 40_000 :: 4 * spell], counts[-1 :: -4 * spell]):
        assert np.abs(soon_and_late[:, :2] / 2**24 - truth).max() < 0.04
        assert np.abs(soon_and_late[:, 2] / 2**20 - 0.9).max() < 0.02
