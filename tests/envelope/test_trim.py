import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from ground.envelope.aircraft import COEFFICIENTS, GTM, as_matrix, read_aircraft
from ground.envelope.cases import Space
from ground.envelope.dynamics import Airframe, G, air_data, climb_rate, turn_rate
from ground.envelope.fit import COLUMNS
from ground.envelope.trim import coordinated_bank, examine, steady_state, trim
from tests.support import faultwing

PLANE = read_aircraft()
SPACE = Space.of(PLANE)
# Speed, alpha, elevator and throttle, as read off the plot of NASA's example of level trims.
NASA = [
    (60, 9.3, -2.1, 30.4),
    (70, 6.5, -0.7, 32.4),
    (80, 4.8, 0.8, 33.6),
    (90, 3.6, 1.9, 36.4),
    (100, 2.7, 2.7, 42.3),
    (110, 2.1, 3.3, 49.8),
    (120, 1.6, 3.7, 56.6),
    (130, 1.3, 4.0, 63.9),
]


def trim_command(speed, *more):
    return faultwing("envelope", "trim", "--speed-kt", speed, "--altitude-ft", 800, "--json", *more)


def trimmed(speed, turn, climb=0, **failures):
    frame = Airframe(PLANE, SPACE.case(800, climb, failures)[None])
    return trim(frame, np.full((1, 1), speed), np.full((1, 1), turn))


@pytest.mark.parametrize(("speed", "alpha", "elevator", "throttle"), NASA)
def test_level_trims_match_nasa(speed, alpha, elevator, throttle):
    point = trim_command(speed).json
    assert point["alpha_deg"] == pytest.approx(alpha, abs=0.5)
    assert point["elevator_deg"] == pytest.approx(elevator, abs=1)
    assert point["throttle_pct"] == pytest.approx(throttle, abs=4)


def test_a_coordinated_turn_matches_stevens_and_lewis():
    speed, alpha, beta = 502 * G / 32.17, 0.2392628, 5.061803e-4
    bank = coordinated_bank(speed, 0.3, alpha, beta)
    state = steady_state(speed, 0.0, 0.3, np.array([alpha, bank, 0, 0, 0, 0, beta]))
    assert state[3:] == pytest.approx(
        [-0.01499617, 0.2933811, 0.06084932, 1.366289, 0.05000808], 1e-4
    )


@given(st.floats(65, 130), st.floats(-6, 6), st.floats(-4, 4), st.floats(-8, 8), st.floats(0, 1))
def test_a_trim_is_at_rest_on_the_path_asked_for(speed, turn, climb, jam, lost):
    trims = trimmed(speed, turn, climb, rudder_jam=jam, left_engine=lost, no_left_flap=lost / 2)
    state, true_speed = trims.state, air_data(trims.state)[0]
    assert np.abs(trims.frame.rates(state, trims.controls)).max() < 1e-4
    assert np.degrees(turn_rate(state)) == pytest.approx(turn, abs=1e-6)
    assert np.degrees(np.arcsin(climb_rate(state) / true_speed)) == pytest.approx(climb, abs=1e-6)
    if trims.within_limits:
        assert np.degrees(trims.controls[3]) == pytest.approx(jam, abs=1e-4)


def test_flown_open_loop_it_returns_to_a_stable_trim():
    trims = trimmed(80, 3, 1)
    assert trims.modes()[0] < 0 < trimmed(80, 3, 1, left_engine=0.5).modes()[0]

    def rates(_, state):
        return trims.frame.rates(state[:, None, None], trims.controls).ravel()

    start = trims.state.ravel()
    assert solve_ivp(rates, (0, 60), start, "LSODA").y[:, -1] == pytest.approx(start, abs=1e-4)
    assert solve_ivp(rates, (0, 400), start * 1.02, "LSODA", rtol=1e-6).y[:, -1] == pytest.approx(
        start, abs=0.01
    )


def test_with_no_air_a_tumbling_body_keeps_its_energy_and_momentum():
    bare = PLANE.model_copy(update={"derivatives": {}, "area_ft2": 1e-12})
    frame, state = Airframe(bare, SPACE.healthy[None]), np.array([100, 5, 9, 1, -2, 0.5, 0.3, 0.1])
    inertia = np.array([[1.221, -0.006, -0.274], [-0.006, 4.655, 0], [-0.274, 0, 5.587]])
    spin_rate = frame.rates(state[:, None, None], np.zeros((4, 1, 1))).ravel()[3:6]
    assert inertia @ spin_rate == pytest.approx(-np.cross(state[3:6], inertia @ state[3:6]))


def test_a_dead_left_engine_needs_right_rudder():
    point = trim_command(80, "--failure", "left_engine").json
    assert point["rudder_deg"] < -2
    assert point["throttle_pct"] > 1.5 * trim_command(80).json["throttle_pct"]


def test_a_mode_that_no_control_reaches_is_found():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    a = turn @ np.diag([-30, -0.01, 0.5]) @ turn.T
    assert examine(a, turn @ [[1], [1], [1]]) == (pytest.approx(0.5), True)
    assert not examine(a, turn @ [[1], [0], [1]])[1]


@pytest.mark.parametrize(
    ("speed", "more", "status", "words"),
    [
        (53, [], 1, "angle of attack above"),
        (5, [], 1, "can't be flown"),
        (80, ["--turn-deg-s", 15], 1, "bank above"),
        (80, ["--failure", "left_engine", "--failure", "right_engine"], 1, "thrust above"),
        (80, ["--failure", "rudder_jam=25"], 1, "rudder or sideslip"),
        (80, ["--failure", "left_engin"], 2, '"left_engine"'),
        (80, ["--failure", "rudder_jam"], 2, "rudder_jam=DEGREES"),
        (80, ["--failure", "left_engine=50%"], 2, "left_engine=SHARE"),
        (80, ["--failure", "rudder_jam=nan"], 2, "from -30 to 30"),
        ("nan", [], 2, "--speed-kt"),
    ],
)
def test_it_says_why_there_is_no_trim(speed, more, status, words):
    outcome = trim_command(speed, *more)
    assert (outcome.status, words in outcome.err) == (status, True), outcome.err


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("span_ft", "spam_ft", "spam_ft"),
        ("[52.0, 140.0]", "[140.0, 52.0]", "must rise"),
        ("[1.221,", "[-1.221,", "inertia"),
        ("\nalpha =", "\nalfa =", "alfa"),
        ("-1.7616", "0.0", "Cm is zero"),
        ("weight_lb =", "weight_lb", "TOML"),
    ],
)
def test_a_mistake_in_an_aircraft_is_named(tmp_path, old, new, words):
    (tmp_path / "a.toml").write_text(GTM.read_text().replace(old, new, 1))
    outcome = trim_command(80, "--aircraft", tmp_path / "a.toml")
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err


def test_the_fit_recovers_the_derivatives_behind_a_table(tmp_path):
    rng = np.random.default_rng(0)
    x, true = rng.uniform(-0.2, 0.2, (60, 8)), rng.normal(size=(17, 6))
    y = true[0] + x @ true[1:9] + x**2 @ true[9:] / 2
    x[:, [0, 1, 5, 6, 7]] *= 180 / np.pi
    table = pl.DataFrame(np.c_[x, y], [*COLUMNS, *COEFFICIENTS], orient="row")
    table.write_csv(tmp_path / "t.csv")
    assert faultwing("envelope", "fit", tmp_path / "t.csv", "-o", tmp_path / "a.toml").status == 0
    assert (
        pytest.approx(true, abs=1e-3) == as_matrix(read_aircraft(tmp_path / "a.toml").derivatives).T
    )
    table.with_columns(beta_deg="alpha_deg").write_csv(tmp_path / "t.csv")
    assert "together" in faultwing("envelope", "fit", tmp_path / "t.csv", "-o", tmp_path / "b").err


def test_the_built_in_aircraft_is_the_fit_of_nasas_tables(data, tmp_path):
    tables = data / "gtm" / "T2_polynomial_aerodatabase.mat"
    assert faultwing("envelope", "fit", tables, "-o", tmp_path / "a.toml").status == 0
    fitted = read_aircraft(tmp_path / "a.toml")
    pairs = zip([fitted, *fitted.damage.values()], [PLANE, *PLANE.damage.values()], strict=True)
    for new, old in pairs:
        assert as_matrix(new.derivatives) == pytest.approx(as_matrix(old.derivatives), 1e-3, 1e-6)
