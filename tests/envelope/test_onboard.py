import zipfile
from pathlib import Path

import cantools
import numpy as np
import pytest

from ground.envelope.bank import read_bank
from ground.evaluate.replay import Replayer
from ground.plants import PLANTS, Injection
from onboard import Monitor
from onboard.errors import InputError
from tests.support import as_log, build_bundle, events_of, faultwing, write_csv

SPEC = (Path(__file__).parents[2] / "examples/gtm/monitor.toml").read_text()
FAULTS = ["left_engine", "right_engine", "aileron_jam", "rudder_jam", "pitot"]
LEVEL = {"speed": 90, "turn_rate": 0, "altitude": 1000, "climb": 0, "left_thrust": 5}
LEVEL |= {"right_thrust": 5, "aileron": 0, "rudder": 0, "aileron_error": 0, "rudder_error": 0}
BANK = read_bank()


@pytest.fixture(scope="module")
def flights():
    faults = [[], *([Injection(name, 10, ramp_s=1)] for name in FAULTS)]
    runs = PLANTS["gtm"].simulate(faults, range(len(faults)), duration_s=30)
    return {n: {"time": r.time, **r.channels} for n, r in zip([None, *FAULTS], runs, strict=True)}


@pytest.fixture(scope="module")
def gtm(flights, tmp_path_factory):
    return build_bundle(tmp_path_factory.mktemp("gtm") / "gtm.fwb", SPEC, flights[None])


def fly(monitor, ticks=30, **changes):
    """The envelope's state, and what goes on the link by its name in the DBC, NaN for a mark."""
    for _ in range(ticks):
        monitor.step({k: v for k, v in (LEVEL | changes).items() if k in monitor.bundle.channels})
    table, values = monitor.engine.table, {}
    link = cantools.database.load_string(zipfile.Path(monitor.bundle.path, "link.dbc").read_text())
    for k in range(table.header.reports.count):
        fields = link.get_message_by_frame_id(0x611 + k).signals[-table.reports[k].count :]
        for j, field in enumerate(fields):
            counts = monitor.engine.signals[table.wires[table.reports[k].wires_at + j]]
            values[field.name.removesuffix("_envelope")] = (
                field.scale * counts if counts > 2 - 2**31 else np.nan
            )
    return monitor.states["envelope"], values


def edge(values):
    rows = [values[f"{side}_{row}"] for side in ("slow", "fast") for row in range(1, 26)]
    return [values["least_turn"], values["most_turn"], *rows]


def expected(**failures):
    return pytest.approx(BANK.edges(BANK.space.case(1000, 0, failures)[None])[0], abs=0.25)


def test_the_autopilot_keeps_flying_through_each_failure(flights):
    for flight in flights.values():
        assert np.ptp(flight["altitude"]) < 40
        assert np.abs(flight["bank"]).max() < 40


def test_each_failure_is_named_and_health_raises_nothing(gtm, flights):
    for fault, flight in flights.items():
        named = [
            (d.time, c)
            for d in Replayer(gtm).replay(as_log(flight)).diagnoses
            for c in d.diagnosis.candidates
        ]
        assert {name for _, name in named} == {fault} - {None}
        assert all(time > 10 for time, _ in named)
    assert [state for _, state in events_of(gtm, flights[None], "envelope")] == ["ok"]


def test_a_diagnosis_shrinks_the_envelope_and_its_end_restores_it(gtm):
    monitor = Monitor(gtm)
    state, values = fly(monitor, speed=125)
    assert (state, edge(values)) == ("ok", expected())
    assert values["speed_margin"] == pytest.approx(values["fast_13"] - 125, abs=0.3)
    state, values = fly(monitor, speed=125, left_thrust=0)
    assert (state, edge(values)) == ("fault", expected(left_engine=1))
    assert values["speed_margin"] < 0
    assert edge(fly(monitor, 200, rudder=-7, rudder_error=-7)[1]) == expected(rudder_jam=-7)
    assert edge(fly(monitor, 200, rudder=-7)[1]) == expected()


@pytest.mark.parametrize("failed", [{"speed": 5}, *({n: np.nan} for n in list(LEVEL)[:4])], ids=str)
def test_a_failed_sensor_leaves_the_envelope_and_makes_the_margin_stale(gtm, failed):
    monitor = Monitor(gtm)
    fly(monitor)
    state, values = fly(monitor, **failed)
    assert (state, edge(values)) == ("stale", expected())
    assert np.isnan([values["speed_margin"], values["turn_margin"]]).all()


def test_there_is_no_envelope_until_the_altitude_is_known_or_above_the_bank(gtm):
    for altitude, wanted in [(np.nan, "stale"), (12_000, "outside")]:
        state, values = fly(Monitor(gtm), altitude=altitude)
        assert (state, np.isnan(edge(values)).all()) == (wanted, True)


def test_a_fault_with_no_meaning_for_the_envelope_reads_outside(flights, tmp_path):
    spec = SPEC.replace("left_engine = { left_engine = 1 }", "")
    spec += '[checks.envelope.failures]\nelevator_max = "aileron"'
    monitor = Monitor(build_bundle(tmp_path / "m.fwb", spec, flights[None]))
    assert edge(fly(monitor, aileron=3)[1]) == expected(elevator_max=3)
    assert fly(monitor, aileron=3, left_thrust=0)[0] == "outside"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("{ left_engine = 1 }", "{ port_engine = 1 }", "no failure"),
        ("{ left_engine = 1 }", "{ left_engine = 2 }", "from 0 to 1"),
        ('sensor_faults = ["pitot"]', 'sensor_faults = ["pilot"]', "no check can name"),
    ],
)
def test_a_mistake_in_the_spec_is_named(flights, tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        build_bundle(tmp_path / "m.fwb", SPEC.replace(old, new), flights[None])


def test_the_story_runs_over_the_link(gtm, flights, tmp_path):
    log = write_csv(tmp_path / "jam.csv", flights["rudder_jam"])
    result = faultwing("hil", gtm, log, "--json")
    assert '"mismatches": 0' in result.out
    assert '"ticks": 301' in result.out
