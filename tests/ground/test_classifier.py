from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from benchmarks.harness import trained
from ground.evaluate.crossval import cross_validate, deal
from ground.export.graphs import to_onnx
from ground.logs import Label, Log
from ground.models.signatures import SignatureAnfis, SignatureMlp
from ground.monitor.spec import parse_spec
from onboard.errors import InputError
from tests.support import faultwing, write_csv

SPEC = """
rate_hz = 1
[channels]
u = {}
y = {}
z = {}
[features]
ry = { kind = "residual", check = "y" }
rz = { kind = "residual", output = "z", lags_s = { u = [0] } }
[checks]
y = { kind = "residual", output = "y", inputs = ["u"], lags_s = [0], model = "linear" }
[checks.fault]
kind = "classifier"
inputs = ["ry", "rz"]
means_s = [3]
"""
# Names that look like numbers must come back as the labels spell them.
SHIFTS = {"3": (1, 0), "7": (0, 1), "10": (-1, -1), "twin": (0, 1), "new": (-3, 3), None: (0, 0)}


def flight(name, fault, seed, rows=300):
    rng = np.random.default_rng(seed)
    u, after = rng.uniform(-1, 1, rows), np.arange(rows) >= 200
    dy, dz = np.multiply(SHIFTS[fault], rng.uniform(0.9, 1.1))
    y, z = (k * u + d * after + rng.normal(0, 0.05, rows) for k, d in [(2, dy), (-1, dz)])
    log = Log(Path(name), np.arange(float(rows)), {"u": u, "y": y, "z": z})
    return log, [Label(name, 200, rows - 1, fault)] if fault else []


def flights(faults):
    made = [flight(f"run{k}.csv", fault, k) for k, fault in enumerate(faults)]
    return [log for log, _ in made], [label for _, labels in made for label in labels]


@pytest.fixture(scope="module", params=["mlp", "anfis"])
def replayer(request, tmp_path_factory):
    # One example of "3", and five times as many of "10".
    examples = flights(["3", "7", "7", "twin", "twin", *["10"] * 5])
    return trained(SPEC + f'model = "{request.param}"', *examples, tmp_path_factory.mktemp("m"))


def last_word(replayer, fault):
    return replayer.replay(flight("new.csv", fault, 99)[0]).diagnoses[-1].diagnosis.candidates


@pytest.mark.parametrize("fault", ["3", "10"])
def test_rare_and_common_faults_are_named_as_the_labels_spell_them(replayer, fault):
    assert last_word(replayer, fault) == [fault]


def test_faults_that_look_alike_are_named_together(replayer):
    assert sorted(last_word(replayer, "7")) == ["7", "twin"]
    assert any("7 can't be told from twin" in note for note in replayer.manifest.checks[1].notes)


def test_a_fault_that_was_never_seen_is_unknown(replayer):
    assert last_word(replayer, "new") == []


def test_healthy_time_is_quiet(replayer):
    assert replayer.replay(flight("new.csv", None, 99)[0]).alarms == []


def test_a_gap_leaves_the_diagnosis_standing(replayer):
    log, _ = flight("new.csv", "3", 99)
    log.channels["z"][250:252] = np.nan
    assert [d for time, d in replayer.replay(log).diagnoses if time >= 250] == []


def test_the_bundle_holds_the_classifier_as_onnx(replayer):
    model = replayer.manifest.checks[1].model
    assert model.inputs == ["mean(ry, 3 s)", "mean(rz, 3 s)"]
    assert model.onnx == "models/fault.onnx"


@pytest.mark.parametrize("model", [SignatureMlp((5, 4), networks=3), SignatureAnfis(rules=4)])
def test_estimators_separate_clusters_and_match_their_graphs(model):
    classes = np.arange(400) % 4
    x = np.array([[0, 0], [4, 0], [0, 4], [4, 4]])[classes]
    x = 100 + x + np.random.default_rng(0).normal(0, 0.3, x.shape)
    y = np.eye(4)[classes, 1:]
    outputs = model.fit(x, y).predict(x)
    assert np.array_equal(model.signatures(outputs) > 0.5, y)
    session = onnxruntime.InferenceSession(to_onnx(model))
    (graph,) = session.run(None, {"inputs": x.astype(np.float32)})
    assert graph == pytest.approx(outputs, abs=1e-3)


@pytest.mark.parametrize(
    ("spec", "faults", "message"),
    [
        (SPEC, [None], "Give --labels"),
        (SPEC + 'faults = ["33"]', ["3"], 'no log has "33"'),
        (SPEC + "rms_s = { u = [1] }", ["3"], "not in inputs"),
        (SPEC + "warm_up_s = 1000", ["3"], "Shorten warm_up_s"),
        (SPEC.replace('check = "y"', 'check = "fault"'), ["3"], 'no residual check "fault"'),
        (SPEC.replace('inputs = ["u"]', 'inputs = ["ry"]'), ["3"], 'no channel "ry"'),
    ],
)
def test_mistakes_are_explained(tmp_path, spec, faults, message):
    with pytest.raises(InputError, match=message):
        trained(spec, *flights(faults), tmp_path)


def test_the_parts_of_a_flight_share_a_fold_and_faults_are_spread():
    names = ["a_1.csv", "b.csv", "a_2.csv", "c_001.csv", "c_002.csv"]
    logs = [flight(name, None, 0)[0] for name in names]
    labels = [Label(name, 1, 2, "x") for name in ("a_2.csv", "c_001.csv")]
    folds = [[log.name for log in fold] for fold in deal(logs, labels, 2)]
    assert folds == [["b.csv", "a_1.csv", "a_2.csv"], ["c_002.csv", "c_001.csv"]]
    with pytest.raises(InputError, match="4 flights"):
        deal(logs, labels, 5)


def test_cross_validation_cannot_name_a_fault_that_only_the_held_out_flight_has():
    totals = cross_validate(parse_spec(SPEC), *flights(["3", "3", "10", "10", "new"]), 2).to_json()
    named = {fault: row["named"] for fault, row in totals["by_fault"].items()}
    assert named == {"3": 2, "10": 2, "new": 0}
    assert (totals["recall"], totals["precision"]) == (1, 1)


def test_a_classifier_that_only_names_faults_is_explained_and_plotted(tmp_path):
    bundle = trained(SPEC + "alarm = false", *flights(["3", "7"]), tmp_path).bundle.path
    log, _ = flight("new.csv", "3", 99)
    path = write_csv(tmp_path / log.name, {"time": log.time, **log.channels})
    outcome = faultwing("replay", bundle, path, "--json", "--report", tmp_path / "r.html")
    assert outcome.json["logs"][0]["diagnoses"][-1]["candidates"] == ["3"]
    assert "data:image/png" in (tmp_path / "r.html").read_text()
    assert "fault: never; it only names faults" in faultwing("show", bundle).out
