"""Residual checks with a memory, modes and adaptive thresholds, through the integer core."""

import numpy as np
import onnxruntime
import pytest
from scipy.signal import lfilter

from ground.evaluate.replay import Replayer
from ground.export.program import Program
from ground.export.recursion import lower_recursion
from ground.models import Armax, Narmax, Recurrent
from ground.monitor.spec import parse_spec
from onboard import InputError
from tests.support import alarms_of, build_bundle, events_of, faultwing, run_counts, write_csv


def spec(body, inputs='["u"]'):
    check = f'kind = "residual", output = "y", inputs = {inputs}, {body}'
    return f"rate_hz = 1\nchannels = {{ u = {{}}, y = {{}}, on = {{}} }}\nchecks.it = {{ {check} }}"


def resonant(rows, seed=0, curved=False):
    """A lightly damped plant, whose memory outlasts a few lags."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-2, 2, rows // 4), 4)
    y = lfilter([0, 0, 0.2], [1, -1.7, 0.9], np.tanh(1.5 * u) if curved else u)
    return {"time": np.arange(rows), "u": 5 + u, "y": 300 + y + rng.normal(0, 0.02, rows)}


@pytest.fixture
def build(tmp_path):
    return lambda *arguments: build_bundle(tmp_path / "m.fwb", *arguments)


def model_of(bundle):
    return Replayer(bundle).manifest.checks[0].model


@pytest.mark.parametrize("spacing", [1, 3])
@pytest.mark.parametrize(
    "model",
    [
        Armax(2, 1, 2, 2),
        Armax(2, 1, 0, 2, free_run=True),
        Narmax(2, 1, 1, 2, max_iterations=8),
        Narmax(2, 1, 0, 2, free_run=True, max_iterations=8),
        Recurrent(passes=2),
    ],
    ids=repr,
)
def test_the_core_follows_the_float_model_round_its_loop(model, spacing):
    columns, program = resonant(1200, curved=True), Program()
    u, y = (columns[name].astype(np.float32) for name in "uy")
    signals = [program.add_channel(n, "", columns[n].mean(), 3, (2, 2)) for n in "uy"]
    found = lower_recursion(program, model.fit(u, y), signals[:1], signals[1], spacing).prediction
    counts = run_counts(program, [found], np.repeat(np.column_stack([u, y]), spacing, axis=0))
    assert found.format.values(counts[::spacing, 0])[400:] == pytest.approx(
        model.predict(u, y)[400:], abs=5e-4
    )


@pytest.mark.parametrize("model", ["arx", "narmax", "recurrent"])
def test_a_free_run_holds_a_bias_in_fault_and_survives_gaps(build, model):
    monitor = build(spec(f'model = "{model}", hidden = [3]'), resonant(1600))
    columns = resonant(2400, seed=1)
    for start, length in [(300, 1), (500, 3), (700, 40)]:
        columns["u"][start : start + length] = np.nan
    columns["y"][1200:] += 1
    assert alarms_of(monitor, columns) == [pytest.approx(1203, abs=3)]
    assert events_of(monitor, columns)[-1][1] == "fault"
    graph = onnxruntime.InferenceSession(Replayer(monitor).bundle.member("models/it.onnx"))
    assert graph.get_inputs()[0].shape[1] == len(model_of(monitor).inputs)


def test_auto_takes_a_memory_only_where_lags_fall_short(build):
    model = model_of(build(spec('model = "auto"'), resonant(3000)))
    assert model.kind == "armax, free run"
    assert model.inputs == ["u(t-2)", "expected(t-1)", "expected(t-2)"]
    assert model.residual_spread == pytest.approx(0.02, rel=0.1)
    columns = resonant(3000)
    columns["y"] = lfilter([1, 0, 0, 2], [1], columns["u"]) + np.sin(columns["time"] ** 2) / 50
    assert model_of(build(spec('model = "auto"'), columns)).kind == "linear"


def test_the_residuals_tests_tell_a_good_model_from_a_poor_one(build):
    columns = resonant(3000)
    good = model_of(build(spec('model = "armax", free_run = false'), columns)).goodness
    poor = model_of(build(spec('model = "arx", free_run = false, orders.past = 2'), columns))
    assert good.ljung_box_p > 0.01 > 1e-9 > poor.goodness.ljung_box_p
    assert good.kolmogorov_smirnov_p > 0.01


def test_arma_needs_no_inputs(build):
    def ringing(seed):
        noise = np.random.default_rng(seed).normal(size=3000)
        return {"time": np.arange(3000), "y": lfilter([1, 0.5], [1, -1.6, 0.9], noise)}

    model = model_of(build(spec('model = "arma"', "[]"), ringing(0)))
    assert model.inputs == ["y(t-1)", "y(t-2)", "error(t-1)"]
    assert model.residual_spread == pytest.approx(1, rel=0.05)


def test_a_model_that_never_forgets_its_start_is_refused(build):
    u = np.random.default_rng(0).normal(size=1000)
    with pytest.raises(InputError, match=r"checks\.it: in fixed point its model is unstable"):
        build(spec('model = "arx"'), {"time": np.arange(1000), "u": u, "y": u.cumsum()})


def test_the_predicted_residual_shows_an_oscillation_that_the_others_miss(build):
    def noisy(rows, seed):
        u, noise = np.random.default_rng(seed).normal(size=(2, rows))
        return {"time": np.arange(rows), "u": u, "y": 5 * u + noise}

    later = noisy(1500, 1)
    later["y"][1000:] += 2.8 * np.sin(1.5 * np.arange(500))
    assert alarms_of(build(spec("lags_s = [0]"), noisy(20_000, 0)), later) == []
    enhanced = build(spec("lags_s = [0], ar_order = 8, ar_memory_s = 200"), noisy(20_000, 0))
    assert 1000 < alarms_of(enhanced, later)[0] < 1300


def cycling(rows, seed):
    """On for 800 s in each 1,000. It warms up for 50 s, and is noisier at high power."""
    rng, time = np.random.default_rng(seed), np.arange(rows)
    on, u = time % 1000 >= 200, 1 + np.sin(time / 41)
    warm_up = np.where(time % 1000 < 250, rng.normal(0, 30, rows), 0)
    y = np.where(on, 10 * u + (0.01 + u**2 / 4) * rng.normal(size=rows), 0) + warm_up
    return {"time": time, "u": u, "on": on * 0.1, "y": y}


MODE = 'lags_s = [0], model = "linear", when.on.min = 0.1, hold_off_s = 50'


def test_a_check_sleeps_outside_its_mode_and_through_the_hold_off(build):
    monitor, later = build(spec(MODE), cycling(8000, 0)), cycling(2000, 1)
    events = [(round(time, -1), state) for time, state in events_of(monitor, later)]
    awake = [event for event in events if event[0] > 200 and event[1] != "stale"]
    assert awake == [(260, "ok"), (1000, "outside"), (1260, "ok")]
    later["y"][1500:] += 6
    assert alarms_of(monitor, later) == [pytest.approx(1503, abs=3)]


def test_an_adaptive_threshold_is_keen_where_the_plant_is_quiet(build):
    later = cycling(12_000, 1)
    quietest = 11_300 + int(later["u"][11_300:11_900].argmin())
    later["y"][quietest:] += 0.5
    assert alarms_of(build(spec(MODE), cycling(8000, 0)), later) == []
    adaptive = build(spec(f"{MODE}, adaptive = true, steps_s = [2]"), cycling(8000, 0))
    assert alarms_of(adaptive, later)[0] == pytest.approx(quietest + 23, abs=3)


def test_a_mode_that_never_comes_is_refused(build):
    with pytest.raises(InputError, match=r"checks\.it: its conditions"):
        build(spec("when.on.min = 7"), cycling(2000, 0))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('model = "arx", lags_s = [1]', 'model "arx" takes no lags_s'),
        ('model = "mlp", free_run = true', 'model "mlp" takes no free_run'),
        ('model = "arma"', 'Use "armax"'),
        ('model = "arx", orders.past = -1', "orders.past: should be greater"),
        ("adaptive = true, threshold = 1", "both fixed and adaptive"),
        ("when.on = {}", "when.on: no limits"),
        ("when.off.min = 1", 'no channel "off"'),
        ("ar_order = 17", "ar_order: should be less"),
    ],
)
def test_keys_that_make_no_sense_are_refused(body, message):
    with pytest.raises(InputError, match=message):
        parse_spec(spec(body))


def test_train_says_how_good_the_model_is_and_plots_it(tmp_path):
    (tmp_path / "m.toml").write_text(spec('model = "arx"').replace("checks.it", 'checks."<it>"'))
    log, report = write_csv(tmp_path / "log.csv", resonant(2000)), tmp_path / "r.html"
    run = faultwing("train", tmp_path / "m.toml", log, "-o", tmp_path / "m.fwb", "--report", report)
    assert "residual: white" in run.out
    page = report.read_text()
    assert "&lt;it&gt;" in page
    assert page.count("data:image/png") == 1
