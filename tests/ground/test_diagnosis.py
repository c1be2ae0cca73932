"""Matrices and sensor naming, on a supply with two lamps and a heater."""

import cantools
import numpy as np
import pytest

from ground.evaluate.replay import Replayer
from ground.evaluate.score import Evaluation, score_log
from ground.logs import Label
from ground.monitor.causes import Signature, Supply, blind_spots
from ground.monitor.spec import parse_spec
from onboard import InputError
from tests.support import SPEC, as_log, build_bundle, plant_columns

MATRIX = """
rate_hz = 10
channels = { power = {}, left = {}, right = {}, heat = {} }

[features]
load = { kind = "mean", channel = "power", window_s = 0.4, hop_s = 0.2 }
region = { kind = "score", inputs = ["load"], ranks = { healthy = 2, fuse = 1, heater = 0 } }

[checks.supply]
kind = "matrix"
score = "region"
persistence_s = 0.5
tests.left = { low = "left" }
tests.right = { low = "right" }
tests.cold = { low = "heat" }
tests.hot = { high = "heat", limit = 12 }
rows = [
  { tests = ["left"], faults = ["left lamp"] },
  { tests = ["right"], faults = ["right lamp"] },
  { tests = ["left", "right"], faults = ["fuse"] },
  { regions = [0], tests = ["cold", "not hot"], faults = ["heater"] },
]
feeds.fuse = ["left lamp", "right lamp"]
feeds."left lamp" = ["cabin"]
feeds."right lamp" = ["cabin", "hold"]
"""


def supply(rows, seed=1, **spans):
    """Each keyword gives a part's slices of rows, and the share of its load left in them."""
    rng = np.random.default_rng(seed)
    loads = {"left": np.ones(rows), "right": np.ones(rows), "heat": np.full(rows, 10.0)}
    for name, (where, share) in spans.items():
        loads[name][where] *= share
    columns = {"power": sum(loads.values()), **loads}
    return {"time": np.arange(rows) / 10} | {
        n: v + rng.normal(0, 0.01, rows) for n, v in columns.items()
    }


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    lamps = (np.s_[2000:2200], 0)
    columns = supply(3000, 0, left=lamps, right=lamps, heat=(np.s_[2500:2700], 0))
    labels = [Label("log.csv", 200, 221, "fuse"), Label("log.csv", 250, 271, "heater")]
    return Replayer(build_bundle(tmp_path_factory.mktemp("m") / "m.fwb", MATRIX, columns, labels))


def said(replayer, columns):
    replay = replayer.replay(as_log(columns))
    return len(replay.alarms), [diagnosis.to_json() for _, diagnosis in replay.diagnoses]


def answer(*candidates, intermittent=(), affected=()):
    return {"candidates": [*candidates], "intermittent": [*intermittent], "affected": [*affected]}


LATE = np.s_[100:]


def test_healthy_time_is_quiet(trained):
    assert said(trained, supply(20_000)) == (0, [])


def test_a_blown_fuse_is_one_event_with_what_it_feeds(trained):
    columns = supply(200, left=(LATE, 0), right=(LATE, 0))
    assert said(trained, columns) == (1, [answer("fuse", affected=["cabin", "hold"])])


def test_a_second_fault_sharpens_the_diagnosis_with_no_new_alarm(trained):
    alarms, diagnoses = said(trained, supply(200, left=(np.s_[50:], 0), heat=(LATE, 0.1)))
    assert (alarms, [d["candidates"] for d in diagnoses]) == (
        1,
        [["left lamp"], ["left lamp", "heater"]],
    )


def test_a_fault_that_comes_and_goes_is_intermittent_and_named(trained):
    alarms, diagnoses = said(trained, supply(400, left=(np.arange(400) % 40 >= 25, 0)))
    assert (alarms, len(diagnoses)) == (2, 2)
    assert diagnoses[-1] == answer("left lamp", intermittent=["left lamp"], affected=["cabin"])


def test_a_test_runs_only_in_its_regions(trained):
    columns = supply(200)
    columns["heat"][LATE] = 0
    assert said(trained, columns) == (0, [])


def test_a_failing_test_that_fits_no_row_is_an_unknown_fault(trained):
    columns = supply(200, heat=(LATE, 0))
    columns["heat"][LATE] = 20
    assert said(trained, columns) == (1, [answer()])


def test_a_surge_is_undefined_and_a_silent_sensor_is_stale(trained):
    surging, silent = supply(200, heat=(LATE, 3)), supply(200)
    silent["left"][LATE] = np.nan
    for columns, state in [(surging, "outside"), (silent, "stale")]:
        assert [e.state for e in trained.replay(as_log(columns)).events] == ["ok", state]


def test_the_confusion_matrix(trained):
    columns = supply(900, left=(np.s_[100:200], 0), right=(np.s_[400:500], 0))
    windows = [(10, 20, "left lamp"), (40, 50, "fuse"), (70, 80, "fuse")]
    score = score_log(trained.replay(as_log(columns)), [Label("log.csv", *w) for w in windows])
    assert Evaluation(trained.manifest, [score]).to_json()["isolation"] == {
        "labels": 3,
        "named": 1,
        "confusion": {"left lamp": {"left lamp": 1}, "fuse": {"right lamp": 1, "(missed)": 1}},
    }


def test_the_dbc_names_the_candidates(trained):
    dbc = cantools.database.load_string(trained.bundle.member("link.dbc").decode())
    choices = dbc.get_message_by_name("Diagnosis1").get_signal_by_name("Candidate1").choices
    assert [str(choices[k]) for k in range(3)] == ["none", "left lamp", "left lamp intermittent"]


def test_a_score_with_no_examples_says_so(tmp_path):
    with pytest.raises(InputError, match=r'features\.region: no example of "fuse"'):
        build_bundle(tmp_path / "m.fwb", MATRIX, supply(500))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["cold", "not hot"]', '["cool"]', 'no test "cool". The closest is "cold"'),
        ('score = "region"', "", "rows name regions"),
        ('= ["cabin"]', '= ["fuse"]', "feeds has a loop"),
        ('{ low = "heat" }', "{}", "tests.cold: give either"),
        ('inputs = ["load"]', 'inputs = ["region"]', 'features.region: no channel "region"'),
        ("load = {", "left = {", "features.left: a channel has this name"),
    ],
)
def test_a_bad_matrix_names_the_place(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_spec(MATRIX.replace(old, new))


def test_blind_spots():
    def row(fault, failing, passing="", regions=()):
        return Signature(fault, frozenset(regions), frozenset(failing), frozenset(passing))

    rows = [row("A", "x"), row("B", "x"), row("C", "yz"), row("D", "y"), row("E", "z", "y")]
    rows += [row("F", "w", regions=[1]), row("G", "w", regions=[2]), row("H", "v", "v")]
    assert list(blind_spots("ABCDEFGH", rows, Supply({}, {}))) == [
        "H can't be detected: no row can match it.",
        "A and B can't be told apart.",
        "C also matches the row of D, so both may be named.",
    ]
    assert list(blind_spots("CD", rows, Supply({}, {"C": ["D"]}))) == [
        "While C stands, it hides D."
    ]


@pytest.mark.parametrize("sensor", "uyz")
def test_with_no_examples_the_biased_sensor_is_named_first(tmp_path, sensor):
    spec = "name_sensors = true\n" + SPEC
    replayer = Replayer(build_bundle(tmp_path / "m.fwb", spec, plant_columns(1500)))
    columns = plant_columns(300, seed=1)
    columns[sensor][200:] += 0.6
    assert replayer.replay(as_log(columns)).diagnoses[-1].diagnosis.candidates[0] == sensor
