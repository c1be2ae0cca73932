import numpy as np
import pytest

from ground.logs import read_labels, read_log
from ground.plants import PLANTS, valve, write_runs
from ground.plants.injection import Injection


def settled(command, fault=None, severity=0):
    drive = valve.Drive(*(np.full((60, 1), value) for value in (command, 3.5e6, 2.6e6, 43.0)))
    drive.command[:10] = 0.5
    after = np.arange(60)[:, None] >= 5
    faults = {name: after * float(name == fault) * severity for name in valve.FAULTS}
    position, flow, _ = valve.respond(drive, faults)
    return position[-20:].mean(), flow[-20:].mean()


@pytest.mark.parametrize("command", [0.3, 0.5, 0.8, 0.9])
def test_a_healthy_valve_settles_where_its_lever_and_flow_law_say(command):
    position, flow = settled(command)
    assert position == pytest.approx(0.5 + np.sin(np.radians(60 * (command - 0.5))), abs=0.008)
    assert flow == pytest.approx(100 * 120 * np.exp(-5 * position) * np.sqrt(0.9e-3), rel=0.01)


def test_faults_have_their_physical_effects():
    position, flow = settled(0.7)
    assert settled(0.7, "f1", 0.5)[0] == pytest.approx(0.5)
    assert settled(0.7, "f7", 0.5)[1] < 0.1 * flow
    assert settled(0.7, "f13", 0.25)[0] == pytest.approx(1.3125 * position)
    assert settled(0.7, "f16", 0.75)[0] < position - 0.1
    bypassed = 100 * 19.75 * 0.5 * np.sqrt(0.9e-3)
    assert settled(0.7, "f18", 0.5)[1] == pytest.approx(flow + bypassed)


def test_a_run_depends_on_its_seed_alone_and_earlier_labels_are_kept(tmp_path):
    plant = PLANTS["valve"]
    (alone,) = write_runs(plant.runs(["f18"], 3), tmp_path / "a")
    write_runs(plant.runs([None, "f1", "f18"], 3), tmp_path / "b")
    assert alone.read_bytes() == (tmp_path / "b" / alone.name).read_bytes()
    assert list(read_log(alone).channels) == ["CV", "P1", "P2", "T", "X", "F"]
    write_runs(plant.runs(["f7"], 3), tmp_path / "a")
    assert [label.fault for label in read_labels(tmp_path / "a/labels.csv")] == ["f18", "f7"]


def test_the_benchmark_has_19_faults_and_44_scenarios():
    scenarios = PLANTS["valve"].scenarios
    assert (len(valve.FAULTS), len(scenarios)) == (19, 44)
    assert {s.duration_s for s in scenarios.values()} == {1500, 2400, 5100, 85_500}


def test_every_fault_but_the_chamber_sensor_changes_what_is_measured():
    names = [None, *valve.FAULTS]
    faults = [[Injection(name, 5)] if name else [] for name in names]
    healthy, *runs = PLANTS["valve"].simulate(faults, [0] * len(names), duration_s=60)
    same = [
        name
        for name, run in zip(valve.FAULTS, runs, strict=True)
        if all(np.array_equal(run.channels[c], healthy.channels[c]) for c in run.channels)
    ]
    assert same == ["f14"]


@pytest.mark.parametrize(
    ("fault", "factor"),
    [("f2", 0.8 * np.exp(-1)), ("f3", 1.1 * np.exp(0.5)), ("f5", 0.95), ("f6", 1.1)],
)
def test_faults_of_the_body_scale_the_flow(fault, factor):
    assert settled(0.6, fault, 1)[1] == pytest.approx(factor * settled(0.6)[1], rel=0.01)
