"""From logs to evidence: inspect, compare, campaigns and fleets."""

import json
from pathlib import Path

import numpy as np
import pytest

from ground import fleet
from ground.evaluate.compare import changes
from ground.evaluate.replay import Replay, TimedEvent
from onboard import State
from tests.support import SPEC, build_bundle, faultwing, plant_columns, write_csv


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    for seed in (1, 2, 3):
        write_csv(tmp_path / f"logs/{seed}.csv", plant_columns(500, seed))
    return tmp_path / "logs"


def test_inspect_finds_gaps_frozen_spells_and_clock_jumps(tmp_path):
    columns = plant_columns(900)
    columns["time"][600:] += 100
    columns["u"][50:70] = np.nan
    columns["y"][200:260] = 20
    log = write_csv(tmp_path / "log.csv", columns)
    (found,) = faultwing("inspect", log, "--json", "--plot", tmp_path / "p.html").json["logs"]
    assert found["clock_jumps"] == [[599, 700]]
    assert [(c["gaps"], c["frozen_s"]) for c in found["channels"].values()] == [
        (2, 0),
        (1, 59),
        (1, 0),
    ]
    assert "data:image/png" in (tmp_path / "p.html").read_text()


def test_a_bad_log_in_a_folder_is_reported_and_stops_no_other(bundle, logs):
    (logs / "2.csv").write_text("time,u\n0,1\n")
    outcome = faultwing("replay", bundle, logs, "--json")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert [log["log"] for log in json.loads(outcome.out)["logs"]] == ["1.csv", "3.csv"]


def test_inspect_goes_on_past_a_bad_log(logs):
    (logs / "1.csv").write_text("")
    outcome = faultwing("inspect", logs, "--json")
    document = json.loads(outcome.out)
    assert (outcome.status, document["errors"]) == (2, outcome.err.splitlines())
    assert [log["log"] for log in document["logs"]] == ["2.csv", "3.csv"]


def test_a_folders_hidden_copies_are_not_logs(bundle, logs):
    (logs / ".ipynb_checkpoints").mkdir()
    write_csv(logs / ".ipynb_checkpoints/1-checkpoint.csv", plant_columns(500, 1))
    found = faultwing("replay", bundle, logs, "--json").json["logs"]
    assert [log["log"] for log in found] == ["1.csv", "2.csv", "3.csv"]


def test_one_core_and_all_cores_agree(bundle, logs, monkeypatch):
    alone = faultwing("replay", bundle, logs, "--json").json
    monkeypatch.setattr(fleet, "_WORTH_WORKERS_BYTES", 0)
    assert faultwing("replay", bundle, logs, "--json").json == alone


@pytest.fixture(scope="module")
def cluster():
    local = pytest.importorskip("distributed").LocalCluster
    with local(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as made:
        yield made


@pytest.mark.parametrize(
    "command",
    [
        "replay BUNDLE logs",
        "campaign BUNDLE logs --trials 3 --within 30",
        "evaluate gain.toml logs --labels labels.csv --folds 3",
        "envelope train -o NEW.npz --cases 256 --hidden 8 --epochs 5 --risk 0.4 --jobs 1",
    ],
)
def test_a_cluster_does_the_work_and_agrees(cluster, bundle, logs, monkeypatch, command):
    monkeypatch.chdir(logs.parent)
    Path("gain.toml").write_text(SPEC[: SPEC.index("fuzzy =")])
    Path("labels.csv").write_text("log,start,end,fault\n2.csv,400,499,unseen\n")

    def run(name, *more):
        words = command.replace("NEW", name).split()
        return faultwing(*[bundle if w == "BUNDLE" else w for w in words], "--json", *more).json

    alone, tasks = run("here"), cluster.scheduler.n_tasks
    assert run("there", "--scheduler", cluster.scheduler_address) == alone
    assert cluster.scheduler.n_tasks > tasks


def test_alarms_are_paired_as_far_as_they_can_be():
    def replay(*times):
        return Replay("log", 0, 999, 1000, [TimedEvent(t, "c", State.FAULT) for t in times], {}, 0)

    found = changes(replay(20, 25, 100, 150, 400), replay(20, 140, 190, 700), within_s=45)
    assert [change.kind for change in found] == ["same", "moved", "moved", "lost", "gained"]
    assert changes(replay(), replay(), 45) == []


def test_compare_lists_an_alarm_that_is_lost(bundle, faulty_log, tmp_path):
    spec = "\n".join(line for line in SPEC.splitlines() if not line.startswith("gain"))
    blind = build_bundle(tmp_path / "blind.fwb", spec, plant_columns(900))
    found = faultwing("compare", bundle, blind, faulty_log, "--json").json
    assert ([change["before"]["check"] for change in found["lost"]], found["gained"]) == (
        ["gain"],
        [],
    )


def test_a_campaign_finds_a_known_threshold_and_a_blind_spot(logs, tmp_path):
    spec = """
    rate_hz = 1
    channels = { u = {}, y = {}, z = {} }
    checks.y = { kind = "residual", output = "y", inputs = ["u"], lags_s = [2], threshold = 1.5 }
    checks.z = { kind = "limit", channel = "z", max = 1e6 }
    """
    bundle = build_bundle(tmp_path / "m.fwb", spec, plant_columns(900))
    found = faultwing("campaign", bundle, logs / "1.csv", "--trials", 2, "--json").json
    smallest = {(curve["channel"], curve["kind"]): curve["smallest"] for curve in found["curves"]}
    assert 1.5 < smallest["y", "bias"] <= 3
    assert 0.5 < smallest["u", "bias"] <= 1
    assert smallest["z", "dropout"] == 0
    assert {"channel": "z", "kind": "bias"} in found["blind_spots"]
    assert "controller" in found["caveat"]


@pytest.mark.parametrize("fault", ["160,499", "0,250"])
def test_a_campaign_uses_the_healthy_time_on_either_side_of_a_fault(tmp_path, fault):
    spec = """
    rate_hz = 1
    channels = { y = {} }
    checks.y = { kind = "limit", channel = "y", min = 10, max = 30 }
    """
    bundle = build_bundle(tmp_path / "m.fwb", spec, plant_columns(900))
    (labels := tmp_path / "labels.csv").write_text(f"log,start,end,fault\n1.csv,{fault},leak\n")
    log = write_csv(tmp_path / "1.csv", plant_columns(500, 1))
    found = faultwing("campaign", bundle, log, "--labels", labels, "--trials", 2, "--json").json
    assert 5 < found["curves"][0]["smallest"] < 20
