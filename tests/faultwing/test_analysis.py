from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ground.logs import read_labels
from tests.support import faultwing, write_csv


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    time, rng = np.arange(6000.0), np.random.default_rng(0)
    columns = {"$a^$": rng.normal(size=6000) + 3 * (time >= 4000), "still": np.ones(6000)}
    write_csv(Path("log.csv"), {"time": time, **columns})
    Path("labels.csv").write_text("log,start,end,fault\nlog.csv,2000,4000,x\nlog.csv,4000,6000,y\n")
    Path("other.csv").write_text("log,start,end,fault\nelse.csv,1,2,x\n")


def test_factors_as_text_and_json(folder):
    command = "factors", "log.csv", "labels.csv", "--labels", "labels.csv", "--window", 50
    text, document = faultwing(*command).out, faultwing(*command, "--json").json
    assert "$a^$ up" in text
    assert "tells healthy from x." in text
    assert (document["smallest_set"], document["inseparable"]) == (["$a^$"], [["healthy", "x"]])


def test_signatures_find_the_f14s_oscillation_within_its_normal_range(folder):
    faultwing("simulate", "f14", "--fault", "oscillation", "--start", 70, "-o", "runs")
    logs = sorted(Path("runs").glob("*.csv"))
    document = faultwing("signatures", *logs, "--channel", "q", "--window", 10, "--json").json
    assert len(document["logs"]) == len(read_labels("runs/labels.csv")) == 3
    for log in document["logs"]:
        assert [w["start"] for w in log["windows"] if w["cluster"]] == [70, 80, 90, 100, 110]


@pytest.mark.parametrize("channel", ["$a^$", "still"])
def test_signatures_draw_any_channel(folder, channel):
    outcome = faultwing("signatures", "log.csv", "--channel", channel, "--plot", "p.png")
    assert outcome.out.startswith("46 windows of 128 s")
    assert Image.open("p.png").width > 1000


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("factors log.csv --labels other.csv", "no fault"),
        ("factors log.csv --labels labels.csv --window 50 --channels stil", '"still"'),
        ("signatures log.csv --channel stil", '"still"'),
        ("signatures log.csv --channel still --valid -3 -2", "never from -3 to -2"),
        ("signatures log.csv --channel still --plot p.pdf", ".png"),
        ("signatures log.csv --channel still --plot log.csv", "also an input"),
    ],
)
def test_bad_input_gets_one_line(folder, command, said):
    outcome = faultwing(*command.split())
    (line,) = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (2, "")
    assert said in line
