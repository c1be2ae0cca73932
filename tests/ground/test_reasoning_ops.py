"""Windows against numpy, and logic against Python's own."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.export import ops
from ground.export.program import Program
from ground.export.reasoning_ops import Condition, episodes, logic, rank, window
from ground.export.table import assemble
from onboard._core import lib
from onboard.engine import Engine
from tests.support import raw_channel, run_counts

STALE, NAN = lib.FW_MARK_STALE, math.nan


def windowed(samples, *shape, offset=0):
    program = Program()
    signal = window(program, raw_channel(program, offset=offset), *shape)
    return signal.format.values(run_counts(program, [signal], samples)[:, 0])


@pytest.mark.parametrize("rms", [False, True])
@given(st.integers(1, 9), st.integers(1, 4), st.integers(-(10**6), 10**6))
def test_a_window_is_numpys_mean_or_rms(rms, hop, blocks, level):
    x = level + np.random.default_rng(hop).integers(-(10**5), 10**5, 60).astype(float)
    got = windowed(x, hop, blocks, 1.1e6 if rms else None, offset=level)
    assert np.isnan(got[: hop * blocks - 1]).all()
    for tick in range(hop * blocks - 1, 60):
        end = (tick + 1) // hop * hop
        inside = x[end - hop * blocks : end]
        expected = np.sqrt(np.mean(inside**2)) if rms else inside.mean()
        assert got[tick] == pytest.approx(expected, abs=24 if rms else 1)


def test_the_rms_of_a_sine_and_of_the_largest_input():
    sine = 162_600 * np.sin(2 * np.pi * np.arange(400) / 20)
    assert windowed(sine, 100, 2, 162_600)[-1] == pytest.approx(162_600 / math.sqrt(2), rel=1e-4)
    assert windowed(np.full(65_535, -3e9), 65_535, 1, 1.0)[-1] == 2**23 - 1


def test_a_window_rides_out_a_short_gap_and_not_a_long_one():
    got = windowed([4, NAN, NAN, 8, NAN, NAN, NAN, 1, 2, 2, 2, 2], 4, 1)
    np.testing.assert_array_equal(got[3::4], [6, NAN, 2])


LITERAL = st.tuples(st.integers(0, 2), st.booleans())


@given(st.lists(st.lists(LITERAL, min_size=1, max_size=3), min_size=1, max_size=3))
def test_logic_is_kleenes(clauses):
    program = Program()
    inputs = [raw_channel(program) for _ in range(3)]
    terms = [[Condition(inputs[k], holds=holds) for k, holds in clause] for clause in clauses]
    rows = list(product([0, 0.5, 1], repeat=3))
    expected = [
        max(min(row[k] if holds else 1 - row[k] for k, holds in clause) for clause in clauses)
        for row in rows
    ]
    got = run_counts(
        program, logic(program, [terms, terms]), np.where(np.equal(rows, 0.5), NAN, rows)
    )
    assert got.tolist() == [[STALE if truth == 0.5 else truth] * 2 for truth in expected]


@pytest.mark.parametrize(
    ("seen", "said"),
    [
        ("0101000", "......."),
        ("0111000", "..SSS.."),
        ("11001100000000", ".SS..IIIIIII.."),
        ("110000000011", ".SS........S"),
        ("1?1??00?", ".?SSSS.?"),
    ],
)
def test_episodes(seen, said):
    program = Program()
    (pair,) = episodes(program, [raw_channel(program)], 2, 4)
    got = run_counts(program, pair, [NAN if c == "?" else int(c) for c in seen])
    assert "".join("S" if s > 0 else "I" if i > 0 else "?" if s else "." for s, i in got) == said


@given(st.lists(st.integers(-2, 3), min_size=1, max_size=7), st.integers(1, 8))
def test_rank_is_a_stable_sort_of_the_positive_scores(scores, places):
    program = Program()
    ranked = rank(program, [raw_channel(program) for _ in scores], places)
    order = [k + 1 for k in np.argsort(np.negative(scores), kind="stable") if scores[k] > 0]
    assert run_counts(program, ranked, [scores])[0].tolist() == (order + [0] * places)[:places]


def test_a_latched_fault_stands_until_cleared_and_returns_if_its_cause_remains():
    program = Program()
    tests = [(raw_channel(program), ops.Band(0, 5, 0, 5))]
    states = [ops.check(program, tests, 1, clear_ticks).state for clear_ticks in (0, 3)]
    table = assemble(program, states)
    engine, taps = Engine(table.content), [table.number(state) for state in states]

    def faults_after(*samples):
        codes = np.empty((len(samples), 2), np.int32)
        engine.run(np.array(samples, np.float32), len(samples), taps, codes)
        return (codes[-1] == lib.FW_STATE_FAULT).tolist()

    assert faults_after(9, 1, 1, 1, 1) == [True, False]
    lib.fw_clear_latches(engine.monitor)
    assert faults_after(9) == [True, True]
    lib.fw_clear_latches(engine.monitor)
    assert faults_after(1) == [False, True]
