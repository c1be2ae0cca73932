import re
from pathlib import Path

import pytest

from tests.support import SPEC, faultwing, plant_columns, write_csv


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("healthy.csv"), plant_columns(2000))
    Path("monitor.toml").write_text(SPEC)
    Path("labels.csv").write_text("log,start,end,fault\nfaulty.csv,250,399,<b>bias</b>\n")
    return tmp_path


def test_the_valve_demo_runs_the_whole_chain_and_names_its_report(tmp_path):
    outcome = faultwing("demo", "valve", "-o", tmp_path)
    assert outcome.status == 0, outcome.err
    assert outcome.out.count("PASS") == 2
    assert int(re.search(r"Detected (\d+) of", outcome.out)[1]) >= 6
    assert Path(outcome.out.split()[-1]).read_text().startswith("<!doctype html>")


def test_the_demo_names_every_electrical_fault(tmp_path):
    outcome = faultwing("demo", "-o", tmp_path)
    assert outcome.out.count("PASS") == 2, outcome.err
    assert "Named 22 of 22" in outcome.out
    assert "F2 (fuel shut-off valve; intermittent; affects fuel)" in outcome.out
    assert "fuel, engine, environmental control" in Path(outcome.out.split()[-1]).read_text()


def test_the_valve_example_trains_and_finds_faults(folder):
    example = Path(__file__).parents[2] / "examples/valve/monitor.toml"
    faultwing("simulate", "valve", "-o", "runs", "--fault", "all", "--runs", 1)
    logs = [*sorted(Path("runs").glob("*.csv")), "--labels", "runs/labels.csv"]
    assert faultwing("train", example, *logs, "-o", "m.fwb").status == 0
    totals = faultwing("evaluate", "m.fwb", *logs, "--json").json
    assert totals["detected"] >= 0.8 * totals["faults"] > 0


def test_init_train_replay_and_evaluate(folder, faulty_log):
    assert faultwing("init", "healthy.csv", "-o", "monitor.toml").status == 0
    assert Path("monitor.toml.1.bak").read_text() == SPEC
    assert "too few" in faultwing("train", "monitor.toml", "healthy.csv", "-o", "m.fwb").out
    (log,) = faultwing("replay", "m.fwb", faulty_log, "--json").json["logs"]
    assert (log["log"], log["start"], log["end"]) == ("faulty.csv", 0, 399)
    assert log["diagnoses"][0]["candidates"][0] == "y"
    assert 250 <= min(e["time"] for e in log["events"] if e["state"] == "fault") <= 255
    totals = faultwing("evaluate", "m.fwb", faulty_log, "--labels", "labels.csv", "--json").json
    assert (totals["faults"], totals["detected"], totals["false_alarms"]) == (1, 1, 0)
    assert 0.7 < totals["monitored_share"] < 0.97
    again = faultwing("evaluate", "m.fwb", faulty_log, "healthy.csv", "--labels", "labels.csv")
    assert "trained on 1 of these logs" in again.err


def test_faults_that_would_count_as_healthy_time_are_pointed_out(folder, bundle):
    write_csv(Path("faulty.csv"), plant_columns(400))
    assert "Give it to --labels" in faultwing("init", "faulty.csv", "-o", "a.toml").err
    assert faultwing("init", "faulty.csv", "--labels", "labels.csv", "-o", "b.toml").err == ""
    assert faultwing("init", "healthy.csv", "-o", "c.toml").err == ""
    assert (
        "names none" in faultwing("evaluate", bundle, "healthy.csv", "--labels", "labels.csv").err
    )


def test_the_report_is_self_contained_and_keeps_text_as_text(folder, bundle, faulty_log):
    faultwing("evaluate", bundle, faulty_log, "--labels", "labels.csv", "--report", "r.html")
    page = Path("r.html").read_text()
    assert "&lt;b&gt;bias" in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:", "#log0"}


def test_show_and_inspect(folder, bundle):
    assert "If u is low (near" in faultwing("show", bundle, "--dbc", "link.dbc").out
    assert "BO_ 1024 In_u" in Path("link.dbc").read_text()
    assert faultwing("show", bundle, "--json").json["footprint"]["table_bytes"] > 500
    Path("log.csv").write_text("time,a,b\n0,36.4,\n0.5,-1,\n1,2,5\n")
    channels = faultwing("inspect", "log.csv", "--json").json["logs"][0]["channels"]
    assert channels["a"].items() >= {"samples": 3, "rate_hz": 2, "min": -1, "max": 36.4}.items()


def test_hil_exits_1_when_deadlines_are_missed(bundle, faulty_log):
    outcome = faultwing("hil", bundle, faulty_log, "--deadline-ms", "1e-6")
    assert (outcome.status, outcome.out[:4]) == (1, "FAIL")


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("train missing.toml healthy.csv -o out", "missing.toml"),
        ("train healthy.csv healthy.csv -o out", "healthy.csv"),
        ("train monitor.toml monitor.toml -o out", "monitor.toml"),
        ("train monitor.toml healthy.csv -o healthy.csv", "healthy.csv"),
        ("train monitor.toml healthy.csv -o healthy.csv/out", "healthy.csv/out"),
        ("train monitor.toml healthy.csv --labels healthy.csv -o out", "healthy.csv"),
        ("train monitor.toml healthy.csv -o out --report out", "two outputs"),
        ("init healthy.csv --rate nan -o out", "--rate"),
        ("inspect healthy.csv --row-rate nan", "--row-rate"),
        ("campaign BUNDLE healthy.csv --within nan", "--within"),
        ("compare BUNDLE BUNDLE healthy.csv --within nan", "--within"),
        ("evaluate BUNDLE healthy.csv --labels labels.csv --settle nan", "--settle"),
        ("evaluate monitor.toml healthy.csv --labels labels.csv", "--folds"),
        ("init healthy.csv --channels u,w -o out", "healthy.csv"),
        ("train monitor.toml -o labels.csv healthy.csv", "labels.csv"),
        ("init labels.csv -o out", "labels.csv"),
        ("init healthy.csv -o .", "."),
        ("replay healthy.csv healthy.csv", "healthy.csv"),
        ("replay BUNDLE BUNDLE --report out", "plant.fwb"),
        ("replay BUNDLE missing.csv", "missing.csv"),
        ("hil BUNDLE healthy.csv --speed fast", "--speed"),
        ("hil BUNDLE healthy.csv --target external", "--port"),
        ("simulate zeppelin -o out", "zeppelin"),
        ("simulate valve --fault f99 -o out", "f99"),
    ],
)
def test_bad_input_gives_one_line_status_2_and_no_output(folder, bundle, command, named):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    outcome = faultwing(*[bundle if word == "BUNDLE" else word for word in command.split()])
    (line,) = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (2, "")
    assert named in line
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
