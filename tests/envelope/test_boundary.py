import numpy as np
import pytest

from ground.envelope import judge, sweep
from ground.envelope.aircraft import read_aircraft
from ground.envelope.boundary import FAST, SLOW, find_envelopes, inside, outline
from ground.envelope.cases import HIGHS, LOWS, Space

PLANE = read_aircraft()
SPACE = Space.of(PLANE)
POINTS = judge.probes(PLANE.limits, 400)


def test_drawn_cases_cover_every_combination_with_jams_and_restrictions():
    cases = SPACE.draw(256, np.random.default_rng(0))
    assert SPACE.subsystems(cases).tolist() == list(range(64)) * 4
    assert (cases[:, LOWS] == cases[:, HIGHS]).any(axis=0).all()
    assert ((SPACE.low <= cases) & (cases <= SPACE.high)).all()


def test_edges_agree_with_trimming_every_point():
    cases = SPACE.draw(64, np.random.default_rng(5))
    claimed = inside(find_envelopes(PLANE, cases).edges, *POINTS)
    score = judge.score(claimed, judge.flyable(PLANE, cases, *POINTS))
    assert score.median_iou > 0.98
    assert max(score.unflyable_share, score.missed_share) < 0.02


def test_the_healthy_edge_is_a_turn_at_the_bank_limit():
    (edge,) = find_envelopes(PLANE, SPACE.case(0)[None]).edges
    speed, turn = outline(edge).T
    banked = (np.arange(50) >= 25) & (speed < 135)
    bank = np.degrees(np.arctan(speed * 1.68781 * np.radians(abs(turn)) / 32.174))
    assert banked.sum() >= 12
    assert bank[banked] == pytest.approx(30, abs=1)


def test_no_thrust_or_a_jammed_elevator_leaves_nothing():
    failures = [{"left_engine": 1, "right_engine": 1}, {"elevator_jam": 1}, {}]
    found = find_envelopes(PLANE, np.array([SPACE.case(0, 0, each) for each in failures]))
    assert found.empty.tolist() == [True, True, False]


def test_a_descent_too_steep_for_the_speed_of_least_drag_is_split():
    cases = np.array([SPACE.case(0, climb) for climb in (0, -5.7)])
    found = find_envelopes(PLANE, cases)
    assert found.split.tolist() == [False, True]
    claimed, true = inside(found.edges, *POINTS), judge.flyable(PLANE, cases, *POINTS)
    assert (claimed & ~true)[1].sum() <= 0.03 * claimed[1].sum()
    assert (found.edges[:, SLOW] <= found.edges[:, FAST]).all()


def test_a_sweep_resumes_and_mends_a_damaged_part(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "PART_CASES", 32)
    first = sweep.sweep(PLANE, 96, 0, tmp_path)
    damaged, *kept = tmp_path.iterdir()
    damaged.write_bytes(damaged.read_bytes()[:999])
    stamps = [path.stat().st_ino for path in kept]
    np.testing.assert_array_equal(sweep.sweep(PLANE, 96, 0, tmp_path).edges, first.edges)
    assert [path.stat().st_ino for path in kept] == stamps
    heavier = PLANE.model_copy(update={"weight_lb": 70.0})
    assert np.nanmin(sweep.sweep(heavier, 32, 0, tmp_path).edges[:, SLOW]) > 60


def test_an_aircraft_needs_no_damage_cases():
    plain = PLANE.model_copy(update={"damage": {}})
    cases = Space.of(plain).draw(8, np.random.default_rng(0))
    edges = find_envelopes(PLANE, np.pad(cases, [(0, 0), (0, 6)])).edges
    np.testing.assert_allclose(find_envelopes(plain, cases).edges, edges, atol=1e-3)
