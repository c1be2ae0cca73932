"""What a trained monitor does, on plants whose truth is known."""

import math

import numpy as np
import pytest

from benchmarks.harness import trained
from ground import fleet
from ground.evaluate.replay import Replayer
from ground.logs import Label
from ground.monitor import tails
from ground.monitor.spec import parse_spec
from ground.report.explain import calibration_lines
from onboard import InputError
from tests.support import SPEC, alarms_of, as_log, build_bundle, events_of, plant_columns


def one_check(body, budget=0.1):
    head = "rate_hz = 1\nchannels = { u = {}, y = {}, z = {} }"
    return f"{head}\nfalse_alarms_per_hour = {budget}\nchecks.it = {{ {body} }}"


GAIN = 'kind = "residual", output = "y", inputs = ["u"]'


@pytest.fixture
def build(tmp_path):
    return lambda *arguments: build_bundle(tmp_path / "m.fwb", *arguments)


def check_of(bundle):
    return Replayer(bundle).manifest.checks[0]


def test_ten_healthy_hours_raise_no_alarm(bundle):
    assert alarms_of(bundle, plant_columns(36_000, seed=9)) == []


@pytest.mark.parametrize("bias", [-1, 1])
def test_a_step_is_caught_quickly_held_while_it_lasts_and_then_cleared(bundle, bias):
    columns = plant_columns(9000, seed=2)
    columns["y"][500:8000] += bias
    (_, ok), (raised, fault), (cleared, again) = events_of(bundle, columns, "gain")
    assert (ok, fault, again) == ("ok", "fault", "ok")
    assert 500 <= raised <= 504
    assert 8000 <= cleared <= 8100


def test_a_slow_drift_is_caught_in_the_end_and_clears_on_repair(bundle):
    columns = plant_columns(24_000, seed=3)
    columns["y"][:20_000] += np.linspace(0, 2, 20_000)
    assert [state for _, state in events_of(bundle, columns, "gain")] == ["ok", "fault", "ok"]


def test_a_lone_spike_raises_nothing(bundle):
    columns = plant_columns(600, seed=4)
    columns["y"][300] = 1e6
    assert alarms_of(bundle, columns) == []


def test_a_stuck_sensor_is_frozen_and_a_silent_one_is_stale(bundle):
    columns = plant_columns(600, seed=5)
    columns["y"][200:] = columns["y"][200]
    assert alarms_of(bundle, columns, "alive") == [222]
    columns["y"][200:] = np.nan
    assert events_of(bundle, columns, "alive")[-1] == (203, "stale")
    assert alarms_of(bundle, columns) == []


@pytest.mark.parametrize("channel", "uyz")
@pytest.mark.parametrize("length", [1, 2, 3, 4, 30])
def test_a_dropout_of_any_length_raises_nothing(bundle, channel, length):
    columns = plant_columns(2000, seed=7)
    for start in range(100, 1900, 67):
        columns[channel][start : start + length] = np.nan
    states = {state for time, state in events_of(bundle, columns) if time > 50}
    assert states == ({"ok", "stale"} if length > 3 else set())


@pytest.mark.parametrize("model", ["linear", "mlp", "anfis", "auto"])
def test_far_beyond_its_training_range_a_check_reads_outside(build, model):
    u = np.random.default_rng(0).uniform(0, 1, 500)
    spec = one_check(f'{GAIN}, model = "{model}"')
    monitor = build(spec, {"time": np.arange(500), "u": u, "y": 10 + 2 * u})
    u = np.concatenate([u[:100], np.full(100, 5.0)])
    events = events_of(monitor, {"time": np.arange(200), "u": u, "y": 10 + 2 * u})
    assert [state for _, state in events] == ["ok", "outside"]


@pytest.mark.parametrize(("output", "kinds"), [("y", {"linear"}), ("z", {"mlp", "anfis"})])
def test_auto_takes_a_curve_only_where_a_plane_falls_short(build, output, kinds):
    spec = one_check(f'kind = "residual", output = "{output}", inputs = ["u"]')
    assert check_of(build(spec, plant_columns(3000))).model.kind in kinds


def test_the_lag_is_found_when_the_spec_leaves_it_out(build):
    assert check_of(build(one_check(GAIN), plant_columns(3000))).model.inputs == ["u(t-2)"]


@pytest.mark.parametrize("limit", [0.1, 12_000.3, -7.7])
def test_a_limit_allows_its_own_value_and_not_one_just_past_it(build, limit):
    spec = one_check(f'kind = "limit", channel = "y", max = {limit}, persistence_s = 0')
    noise = np.random.default_rng(0).uniform(0, 1, 100)
    monitor = build(spec, {"time": np.arange(100), "y": limit - noise})
    past = limit + max(2e-6, 2e-7 * abs(limit))
    assert alarms_of(monitor, {"time": [0, 1, 2], "y": [limit - 1, limit, past]}) == [2]


def test_a_limit_far_from_the_healthy_range_still_fires(build):
    monitor = build(one_check('kind = "limit", channel = "y", max = 1e9'), plant_columns(200))
    assert alarms_of(monitor, {"time": range(4), "y": [9e8, 9e8, 2e9, 2e9]}) == [3]


def test_a_threshold_of_the_users_is_the_whole_test(build):
    monitor = build(one_check(f"{GAIN}, threshold = 1.5"), plant_columns(1000))
    assert [(t.low, t.high) for t in check_of(monitor).thresholds] == [(-1.5, 1.5)]
    columns = plant_columns(900, seed=1)
    columns["y"] += np.repeat([0, 1.2, 1.8], 300)
    assert alarms_of(monitor, columns) == [pytest.approx(604, abs=3)]


def test_labelled_time_is_left_out_and_an_unlabelled_upset_is_survived_and_reported(build):
    spec, columns = one_check(f"{GAIN}, lags_s = [2]"), plant_columns(12_000)
    clean = check_of(build(spec, columns)).thresholds[0].high
    columns["y"][5000:5100] += 4
    upset = Replayer(build(spec, columns)).manifest
    assert upset.checks[0].thresholds[0].high == pytest.approx(clean, rel=0.25)
    assert upset.calibration.false_alarms == 1
    assert upset.calibration.alarms[0].time == pytest.approx(5002, abs=2)
    labelled = Replayer(build(spec, columns, [Label("log.csv", 5000, 5100, "f")])).manifest
    assert labelled.calibration.false_alarms == 0
    assert labelled.calibration.hours == pytest.approx((12_000 - 101) / 3600, rel=0.005)


def test_time_with_no_samples_is_no_evidence(build):
    columns = plant_columns(7200)
    columns["y"][np.arange(7200) % 900 >= 450] = np.nan
    hours = Replayer(build(one_check(GAIN), columns)).manifest.calibration.hours
    assert hours == pytest.approx(1, abs=0.05)


def test_a_generous_budget_is_spent_but_not_overspent(build):
    monitor = build(one_check(f"{GAIN}, lags_s = [2]", budget=6), plant_columns(20_000))
    assert 10 < len(alarms_of(monitor, plant_columns(72_000, seed=1))) <= 6 * 20


@pytest.mark.parametrize("draw", ["standard_normal", "laplace", "student"])
def test_an_extrapolated_threshold_keeps_its_budget_on_average(draw):
    rng, passes = np.random.default_rng(0), 0
    sample = (lambda size: rng.standard_t(10, size)) if draw == "student" else getattr(rng, draw)
    for _ in range(300):
        level = tails.threshold(sample(size=5000), 1, 0.05, np.zeros(5000, bool))
        passes += np.count_nonzero(np.abs(sample(size=5000)) > level)
    assert passes <= 2 * 300 * 0.05


def test_later_samples_change_no_earlier_event(bundle):
    columns = plant_columns(600, seed=6)
    columns["y"][200:250] += 3
    before = [event for event in events_of(bundle, columns) if event[0] < 400]
    for name in "uyz":
        columns[name][400:] = 1e4
    assert [event for event in events_of(bundle, columns) if event[0] < 400] == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate_hz = 1", "rate_hz = ", "line 2"),
        ("rate_hz = 1", "", "rate_hz: missing"),
        ("rate_hz = 1", "rate_hz = 0", "rate_hz: should be greater"),
        ("rate_hz = 1", 'rate_hz = "1"', "rate_hz: should be a valid number"),
        ("rate_hz = 1", "rate = 1", 'rate: unknown key. The closest is "rate_hz"'),
        ('"V", max_age_s', '"V", max_age', "channels.u.max_age: unknown key"),
        (
            "lags_s = [2]",
            "when = { u = { mx = 1 } }",
            'when.u.mx: unknown key. The closest is "max"',
        ),
        ('kind = "frozen", channel = "y"', 'kind = "subspace", channels = ["y"]', "at least 2"),
        ('kind = "frozen"', 'kind = "stuck"', "checks.alive.kind: give one of"),
        ('channel = "y" }', 'channel = "Y" }', 'checks.alive: no channel "Y". The closest is "y"'),
        ("min = 0, max = 40", "min = 9, max = 1", "checks.travel: min is above max"),
        ('"mlp"', '"lstm"', "checks.net.model: should be"),
        ("lags_s = [2]", "lags_s = [-2]", "checks.gain.lags_s: should be greater"),
        ("lags_s = [2]", "lags_s = { z = [2] }", 'checks.gain: lags_s has "z"'),
    ],
)
def test_a_bad_spec_names_the_place(old, new, message):
    with pytest.raises(InputError, match=f"monitor.toml: .*{message}"):
        parse_spec(SPEC.replace(old, new))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('kind = "residual", output = "y", inputs = ["y"], lags_s = [0]', "can't explain itself"),
        (f"{GAIN}, lags_s = [400]", "only 0 healthy ticks"),
        (f"{GAIN}, lags_s = [1e6]", "over the limit"),
        (f'{GAIN}, model = "anfis", memberships = [2, 2]', "one count for each"),
    ],
)
def test_a_check_that_cannot_be_trained_is_named(build, body, message):
    with pytest.raises(InputError, match=f"checks.it: .*{message}"):
        build(one_check(body), plant_columns(300))


def test_a_condition_seen_only_once_raises_no_alarm_on_its_own_log(tmp_path):
    """The fold that holds it out reads `outside` there, and so says nothing of it."""
    rng, time = np.random.default_rng(0), np.arange(4000)
    u = np.sin(time / 9) + 30 * ((time > 3200) & (time < 3600))
    y = 2 * u + 0.5 * (u > 20) * np.sin(time / 30) + rng.normal(0, 0.05, 4000)
    spec = """
    rate_hz = 1
    channels = { u = {}, y = {} }
    checks.y = { kind = "residual", output = "y", inputs = ["u"], lags_s = [0], model = "linear" }
    """
    columns = {"time": time, "u": u, "y": y}
    assert alarms_of(build_bundle(tmp_path / "m.fwb", spec, columns), columns) == []


def test_workers_train_the_same_bundle(tmp_path, monkeypatch):
    columns, spread, calls = plant_columns(1500), fleet.spread, []
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(fleet, "spread", lambda *given: calls.append(given) or spread(*given))
    bundles = []
    for worth_s in (math.inf, 0):
        monkeypatch.setattr(fleet, "WORTH_WORKERS_S", worth_s)
        bundles.append(build_bundle(tmp_path / "m.fwb", SPEC, columns).read_bytes())
    assert len(calls) == 1
    assert bundles[0] == bundles[1]


@pytest.mark.parametrize("count", [3, 4])
def test_a_bound_from_few_logs_comes_with_a_warning(tmp_path, count):
    logs = [as_log(plant_columns(300, seed), f"{seed}.csv") for seed in range(count)]
    replayer = trained(one_check(f"{GAIN}, lags_s = [2]"), logs, (), tmp_path)
    assert ("With only 3 logs" in " ".join(calibration_lines(replayer.manifest))) == (count == 3)
