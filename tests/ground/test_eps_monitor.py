"""examples/eps, trained on `--fault all` and run on flights that it hasn't seen."""

import pytest

from benchmarks import eps
from benchmarks.harness import trained
from ground.plants.eps import EPS


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    flights, spec = eps.Flights.single_faults(3, 0, 1), eps.specs()["faultwing"]
    return trained(spec, flights.logs, flights.labels, tmp_path_factory.mktemp("eps"))


def test_each_fault_is_one_alarm_and_named_within_two_windows(monitor):
    flights = eps.Flights.single_faults(3, 7, 1)
    assert max(eps.naming_delays(monitor, flights)) <= 0.3
    for log in flights.logs:
        replay = monitor.replay(log)
        assert len(replay.alarms) == len(replay.diagnoses) == len(flights.faults_in(log))


def test_pairs_that_can_be_told_apart_are_named_in_full(monitor):
    assert eps.pair_flights(1, 1).errors(monitor) == 0


def test_the_papers_timeline_is_named_in_order(monitor):
    (log,) = eps.Flights.of(EPS.runs(["paper"], 7)).logs
    named = [diagnosis.candidates for _, diagnosis in monitor.replay(log).diagnoses]
    assert named == [[f"F{k}"] for k in range(1, 10)]


def test_every_fault_is_known_as_intermittent(monitor):
    logs = eps.Flights.of(EPS.runs(eps.FAULTS, 7, period_s=0.6, start=1.0)).logs
    last = [monitor.replay(log).diagnoses[-1].diagnosis.to_json() for log in logs]
    assert [said["intermittent"] for said in last] == [[fault] for fault in eps.FAULTS]


def test_in_heavy_noise_crisp_regions_err_most_and_ours_least(tmp_path):
    flights = eps.Flights.single_faults(15, 7, 25)
    crisp, fuzzy, ours = map(flights.errors, eps.monitors(25, tmp_path).values())
    assert crisp > fuzzy >= ours
