"""Each operation against mathematics, scipy or a plain Python oracle."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter, medfilt

from ground.export import ops, reasoning_ops
from ground.export.program import Format, Program
from ground.export.table import assemble
from onboard._core import lib
from onboard.engine import Engine
from tests.support import raw_channel, run_counts

STALE, OUTSIDE, MAX, NAN = lib.FW_MARK_STALE, lib.FW_MARK_OUTSIDE, lib.FW_MAX, math.nan
S, OK, OUT, FAULT = lib.FW_STATE_STALE, lib.FW_STATE_OK, lib.FW_STATE_OUTSIDE, lib.FW_STATE_FAULT


def through(build, samples, **channel):
    program = Program()
    signal = build(program, raw_channel(program, **channel))
    return run_counts(program, [signal], samples)[:, 0].tolist()


def itself(_, signal):
    return signal


@given(
    st.floats(width=32, allow_nan=False, allow_infinity=False),
    st.integers(-140, 170),
    st.integers(-(2**31), 2**31 - 1),
)
def test_a_sample_becomes_counts_by_the_written_rule(value, exponent, offset):
    exact = math.floor(Fraction(value) * Fraction(2) ** exponent + Fraction(1, 2)) - offset
    assert through(itself, [value], exponent=exponent, offset=offset) == [
        max(-MAX, min(MAX, exact))
    ]


def test_ties_round_upwards_on_both_sides_of_zero():
    values = [-2.5, -1.5, -0.5, 0.5, 1.5]
    assert through(itself, values) == [-2, -1, 0, 1, 2] == [Format().counts(v) for v in values]


def test_a_value_out_of_range_saturates_and_is_counted():
    program = Program()
    engine = Engine(assemble(program, [raw_channel(program)]).content)
    counts = np.empty((3, 1), np.int32)
    engine.run(np.array([3e9, -3e38, 7], np.float32), 3, [0], counts)
    assert counts.ravel().tolist() == [MAX, -MAX, 7]
    assert engine.monitor.saturated == 2


def test_a_sample_holds_for_its_age_and_infinity_is_stale_at_once():
    samples = [NAN, 4, NAN, NAN, NAN, 5, math.inf]
    assert through(itself, samples, max_age=2) == [STALE, 4, 4, 4, STALE, 5, STALE]


@pytest.mark.parametrize("lag", [1, 2, 7])
def test_delay_carries_values_and_gaps(lag):
    samples = [1, 2, NAN, 4, 5, 6, 7, 8, 9, 10, 11, 12]
    expected = [STALE] * lag + [STALE if v != v else v for v in samples]
    assert through(lambda p, s: ops.delay(p, s, lag), samples) == expected[: len(samples)]


@pytest.mark.parametrize("first_tick", [5, 2**32 - 2])
def test_a_missed_tick_empties_delay_lines_and_the_wrap_does_not(first_tick):
    program = Program()
    engine = Engine(assemble(program, [ops.delay(program, raw_channel(program), 1)]).content)
    seen = []
    for value, tick in enumerate([0, 1, 2, 4, 5]):
        lib.fw_put(engine.monitor, 0, int(np.float32(value).view(np.uint32)))
        lib.fw_step(engine.monitor, (first_tick + tick) % 2**32)
        seen.append(engine.monitor.signals[1])
    assert seen == [STALE, 0, 1, STALE, 3]


def test_lowpass_is_a_mean_and_then_scipys_filter():
    x = np.random.default_rng(0).integers(-(10**6), 10**6, 400)
    got = np.array(through(lambda p, s: ops.lowpass(p, s, 20), x))
    gain = 1 - math.exp(-1 / 20)
    assert got[:20] == pytest.approx(np.cumsum(x[:20]) / np.arange(1, 21), abs=2)
    settled = lfilter([gain], [1, gain - 1], x[20:], zi=[(1 - gain) * got[19]])[0]
    assert got[20:] == pytest.approx(settled, abs=1.5)


def test_a_slow_lowpass_reaches_its_input_exactly():
    assert through(lambda p, s: ops.lowpass(p, s, 500), [0] * 600 + [3] * 6000)[-1] == 3


def test_lowpass_rides_out_a_short_gap_and_restarts_after_a_long_one():
    def after(gap):
        return through(lambda p, s: ops.lowpass(p, s, 10, 2), [0] * 30 + [NAN] * gap + [1000] * 2)

    assert after(5)[-2:] == [95, 181]
    assert after(6)[-2:] == [STALE, 1000]


def test_lowpass_is_pulled_no_harder_beyond_its_reach():
    near, far = (
        through(lambda p, s: ops.lowpass(p, s, 10, reach=100), [0] * 20 + [x])[-1]
        for x in (100, 1e6)
    )
    assert near == far == 10


def test_despike_is_scipys_median_filter():
    x = np.random.default_rng(1).integers(-5, 5, 200)
    assert through(lambda p, s: ops.despike(p, s, 1), x)[2:] == medfilt(x, 3)[1:-1].tolist()


def test_unchanged_counts_repeats_and_pauses_in_a_gap():
    got = through(lambda p, s: ops.unchanged(p, s, 1), [0, 0, 0, NAN, 0, 1, 1])
    assert got == [0, 1, 2, STALE, 3, 0, 1]


@given(st.lists(st.integers(-(2**24), 2**24), min_size=3, max_size=3), st.integers(0, 2**32))
def test_affine_matches_exact_arithmetic(x, seed):
    weights = np.random.default_rng(seed).normal(0, 100, (3, 2))
    program = Program()
    inputs = [raw_channel(program) for _ in x]
    out = ops.affine(program, inputs, weights, np.array([5.0, -7.0]), [Format()] * 2)
    expected = np.clip(np.array(x) @ weights + [5, -7], -MAX, MAX)
    assert run_counts(program, out, [x])[0] == pytest.approx(
        expected, abs=1 + 2e-6 * sum(map(abs, x))
    )


def test_curve_interpolates_and_is_flat_past_its_ends():
    def square(program, signal):
        return ops.curve(program, [signal], np.square, (-8, 8), 2, Format())[0]

    assert through(square, [-1e9, -8, -6, 0, 1, 8, 1e9]) == [64, 64, 40, 0, 4, 64, 64]


@pytest.mark.parametrize("power", [0, 1.2, 4, 24])
def test_membership_costs_match_their_formulas(power):
    z = np.concatenate([[0], np.linspace(-12, 12, 500), 2.0 ** np.arange(-19, 4)]).astype(
        np.float32
    )

    def cost(program, signal):
        params = [0, 1, 0, round(power * ops.Q20)]
        return program.add(lib.FW_OP_MEMBERSHIP, [signal], 1, params).output(0, Format())

    exact = np.log2(1 + np.abs(z.astype(float)) ** power) if power else z.astype(float) ** 2
    assert np.array(through(cost, z, exponent=20)) / ops.Q20 == pytest.approx(exact, abs=3e-5)


@given(st.integers(1, 65_535), st.integers(-(2**24), 2**24), st.integers(-(2**24), 2**24))
def test_a_mean_is_exact_division_with_ties_upwards(ticks, usual, last):
    samples = 127 * np.append(np.full(ticks - 1, usual >> 7 << 7), last >> 7)
    exact = math.floor(Fraction(int(samples.sum()), ticks) + Fraction(1, 2))
    assert through(lambda p, s: reasoning_ops.window(p, s, ticks, 1), samples)[-1] == exact


def test_guard_is_inclusive_and_stale_outranks_outside():
    got = through(lambda p, s: ops.guard(p, s, [(s, -2, 5)]), [-3, -2, 5, 6, NAN])
    assert got == [OUTSIDE, -2, 5, OUTSIDE, STALE]


@pytest.mark.parametrize("sign", [1, -1])
def test_cusum_adds_the_excess_up_to_its_ceiling_and_drains(sign):
    def total(program, signal):
        summed = ops.cusum(program, signal, slack=64 * 2, rate_hz=1)
        ops.cap_cusum(summed, 64 * 80)
        return summed

    got = through(total, sign * 64 * np.array([1, 5, 5, NAN, 0, 100, -1]))
    assert got == [0, 3 * sign, 6 * sign, STALE, 4 * sign, 80 * sign, 67 * sign]


def states(samples, raise_ticks=2, clear_ticks=2):
    def build(program, signal):
        guarded = ops.guard(program, signal, [(signal, -1000, 1000)])
        band = ops.Band(-10, 10, -5, 5)
        return ops.check(program, [(guarded, band)], raise_ticks, clear_ticks).state

    return through(build, samples)


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([0, 10, 10, -10, -10], [OK] * 5),
        ([0, 11, 0, 11, 11], [OK, OK, OK, OK, FAULT]),
        ([0, -11, -11, 6, 6, 5, 5], [OK, OK, FAULT, FAULT, FAULT, FAULT, OK]),
        ([NAN, 0, 2000, 0], [S, OK, OUT, OK]),
        ([0, 11, NAN, 2000, 11], [OK, OK, S, OUT, FAULT]),
        ([11, 11, NAN, 2000, 0, NAN, 0], [S, FAULT, FAULT, FAULT, FAULT, FAULT, OK]),
    ],
    ids=["on the limit", "persistence", "hysteresis", "marks", "gap freezes", "fault stands"],
)
def test_check_states(samples, expected):
    assert states(samples) == expected


def test_a_check_waits_for_an_overdue_sample_but_not_for_ever():
    def build(program, signal):
        return ops.check(
            program, [(ops.despike(program, signal, 1), ops.Band(-9, 9, -9, 9))], 1, 1
        ).state

    one_gap = through(build, [0, 0, 0, NAN, NAN, 0, 0, 0], max_age=2, due_age=0)
    assert one_gap == [S, S, *[OK] * 6]
    every_other = through(build, [0, 0, 0, *[NAN, 0] * 3], max_age=2, due_age=0)
    assert every_other == [S, S, *[OK] * 5, S, S]


def test_a_slow_test_neither_pauses_nor_prolongs_another_tests_fault():
    program, band = Program(), ops.Band(-10, 10, -5, 5)
    tests = [(raw_channel(program), band), (raw_channel(program), band)]
    verdict = ops.check(program, tests, 1, 1, slow_tests=1)
    got = run_counts(program, verdict, [[-11, 8], [0, 8], [0, 11], [0, 8], [0, 5]]).tolist()
    assert got == [[FAULT, -1, 0], [OK, 0, 1], [FAULT, 2, 1], [FAULT, 2, 1], [OK, 0, 1]]


def test_period_and_enable_hold_the_output():
    program = Program()
    value, switch = raw_channel(program), raw_channel(program)
    slow, gated = (ops.guard(program, value, [(value, 0, 99)]) for _ in range(2))
    slow.source.period, gated.source.enable = 3, switch
    got = run_counts(program, [slow, gated], [[1, 0], [2, 1], [3, 0], [4, NAN], [5, 1]])
    assert got.T.tolist() == [[1, 1, 1, 4, 4], [STALE, 2, 2, 4, 5]]
