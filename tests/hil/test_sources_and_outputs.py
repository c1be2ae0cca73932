import json
from xml.etree import ElementTree

import can
import cantools
import numpy as np
import pytest

from ground.faults import Bias, Drift, Dropout, Gain, Intermittent, Noise, Stuck
from hil import Rig, Scenario
from onboard import InputError
from tests.support import alarms_of, as_log, faultwing, plant_columns, write_csv

pytest_plugins = ["pytester"]

DBC = """VERSION ""
BO_ 2566844926 Engine: 4 Node
 SG_ Page M : 0|8@1+ (1,0) [0|0] "" Node
 SG_ Oil m1 : 15|16@0- (0.01,20) [0|0] "degC" Node
BO_ 256 Power: 8 Node
 SG_ Volts : 0|32@1- (1,0) [0|0] "V" Node
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 65535;
BA_DEF_DEF_ "GenMsgCycleTime" 100;
SIG_VALTYPE_ 256 Volts : 1;
"""
BUS_SPEC = """
rate_hz = 10
dbc = "vehicle.dbc"
channels = { y = { signal = "Engine.Oil" }, u = { signal = "Power.Volts" } }
checks.gain = { kind = "residual", output = "y", inputs = ["u"], lags_s = [0.2], model = "linear" }
"""


def at_ten_hz(rows, seed):
    columns = plant_columns(rows, seed)
    return columns | {"time": columns["time"] / 10, "y": columns["y"].round(2)}


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bus")
    (folder / "vehicle.dbc").write_text(DBC)
    (folder / "monitor.toml").write_text(BUS_SPEC)
    log = write_csv(folder / "healthy.csv", at_ten_hz(3000, 0))
    assert faultwing("train", folder / "monitor.toml", log, "-o", folder / "m.fwb").status == 0
    return folder / "m.fwb"


def write_capture(path, frames):
    with can.Logger(path) as writer:
        for time, identifier, data in frames:
            stamp, extended = 1.7e9 + time, identifier > 0x7FF
            writer(can.Message(stamp, identifier, extended, data=data, channel="can0"))
    return path


@pytest.mark.parametrize(("target", "suffix"), [("process", ".log"), ("simulated", ".blf")])
def test_a_capture_of_the_users_bus_alarms_as_its_decoded_log_does(
    listener, tmp_path, target, suffix
):
    columns, dbc, frames = at_ten_hz(200, 1), cantools.database.load_string(DBC), []
    columns["y"][150:] += 2
    for time, u, y in zip(columns["time"], columns["u"], columns["y"], strict=True):
        frames.append((time, 0x18FEF1FE, dbc.encode_message("Engine", {"Page": 1, "Oil": y})))
        frames.append((time, 256, dbc.encode_message("Power", {"Volts": u})))
    capture = write_capture(tmp_path / f"bus{suffix}", frames)
    result = Rig(listener, "can", target, deadline_s=600).run(capture)
    assert (result.verdict, result.ticks) == ("pass", 200)
    assert [alarm.at_s for alarm in result.alarms] == alarms_of(listener, columns) == [15.2]


def sent_times(listener, tmp_path, frames, duration_s=None):
    scenario = Scenario.parse(
        "wire.bit_rate = 1000000" + f"\nduration_s = {duration_s}" * bool(duration_s)
    )
    source, heard = write_capture(tmp_path / "in.log", frames), tmp_path / "out.log"
    assert (
        Rig(listener, "can", "simulated", scenario=scenario).run(source, capture=heard).verdict
        == "pass"
    )
    times = np.array([m.timestamp for m in can.LogReader(heard) if m.arbitration_id == 256])
    return times - times[0]


def test_five_thousand_frames_a_fifth_of_a_millisecond_apart_do_not_drift(listener, tmp_path):
    times = np.arange(5000) * 0.0002
    sent = sent_times(listener, tmp_path, [(time, 256, bytes(8)) for time in times])
    assert sent == pytest.approx(times, abs=2e-6)


def test_a_period_of_six_tenths_for_two_seconds_gives_four_frames(listener, tmp_path):
    sent = sent_times(listener, tmp_path, [(0.6 * k, 256, bytes(8)) for k in range(9)], 2)
    assert sent == pytest.approx([0, 0.6, 1.2, 1.8], abs=2e-6)


def test_the_users_dbc_is_traffic_at_its_cycle_times(listener):
    scenario = Scenario.parse('wire.dbc = "vehicle.dbc"', listener.parent / "s.toml")
    assert [(s.name, s.size, s.period_ns) for s in scenario.traffic] == [
        ("Engine", 4, 1e8),
        ("Power", 8, 1e8),
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("hello there\n", "can't be read"),
        ("", "no timed CAN frames"),
        ("(1.0) can0 007#00\n", "none of"),
    ],
)
def test_a_capture_that_cannot_be_used_is_refused(listener, tmp_path, content, words):
    (tmp_path / "bad.log").write_text(content)
    with pytest.raises(InputError, match=words):
        Rig(listener, "can", "simulated").run(tmp_path / "bad.log")


def test_a_plant_is_a_source_and_its_fault_can_be_required(tmp_path):
    spec = 'rate_hz = 1\nchannels.X = {}\nchecks.c = { kind = "limit", channel = "X", max = 1e3 }'
    (tmp_path / "m.toml").write_text(spec)
    log = write_csv(tmp_path / "x.csv", {"time": np.arange(99.0), "X": np.arange(99.0)})
    faultwing("train", tmp_path / "m.toml", log, "-o", tmp_path / "m.fwb")
    scenario = Scenario.parse(
        'requirements.D = { kind = "detection", fault = "f18", within_ms = 9e3 }'
    )
    rig = Rig(tmp_path / "m.fwb", target="simulated", scenario=scenario)
    assert rig.run("plant:valve:f18").reasons == ["No alarm was raised"]
    with pytest.raises(InputError, match="no such plant"):
        rig.run("plant:kettle")


def test_every_output_tells_the_same_story(bundle, faulty_log, tmp_path):
    (tmp_path / "s.toml").write_text("""
        target.tick_us = 100
        faults."<b>late</b>" = { kind = "bias", channel = "y", start_s = 999, amount = 1 }
        requirements."R\\u0001<1>" = { kind = "deadline", max_ms = 0.5 }
    """)
    files = {"--junit": "r.xml", "--report": "r.html", "--capture": "r.log", "--scenario": "s.toml"}
    options = [word for flag, name in files.items() for word in (flag, tmp_path / name)]
    outcome = faultwing(
        "hil", bundle, faulty_log, "--link", "can", "--target", "simulated", "--json", *options
    )
    document, suite = json.loads(outcome.out), ElementTree.parse(tmp_path / "r.xml").getroot()
    assert (outcome.status, document["verdict"], document["deadline_misses"]) == (1, "fail", 400)
    assert set(document["latency_us"]) >= {"source", "samples", "p50", "p99", "max", "misses"}
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == ["R\ufffd<1>"]
    assert [case.get("name") for case in suite.findall("testcase[error]")] == ["injection"]
    page = (tmp_path / "r.html").read_text()
    assert ("&lt;b&gt;late" in page, "<b>late" in page, "data:image/png" in page) == (
        True,
        False,
        True,
    )
    again = faultwing(
        "hil", bundle, tmp_path / "r.log", "--link", "can", "--target", "simulated", "--json"
    )
    assert (again.json["ticks"], len(again.json["alarms"])) == (400, len(document["alarms"]))


def test_an_invalid_run_exits_with_3_and_no_output_replaces_an_input(bundle, faulty_log, tmp_path):
    (tmp_path / "s.toml").write_text('faults.f = { kind = "unplug", start_s = 999 }')
    words = ["hil", bundle, faulty_log, "--target", "simulated", "--scenario", tmp_path / "s.toml"]
    outcome = faultwing(*words)
    assert (outcome.status, outcome.out[:7]) == (3, "INVALID")
    assert faultwing(*words, "--junit", tmp_path / "s.toml").status == 2


def test_users_write_their_own_tests_with_the_fixture(pytester, bundle, faulty_log):
    pytester.makepyfile(f"""
        from hil import Scenario
        FILES = {str(bundle)!r}, {str(faulty_log)!r}
        def test_passes(hil): assert hil(*FILES).target == "simulated"
        def test_fails(hil): hil(*FILES, deadline_s=1e-6)
        def test_is_meant_to_fail(hil): hil(*FILES, deadline_s=1e-6, expect="fail")
        def test_is_invalid(hil):
            hil(*FILES, scenario=Scenario.parse('faults.f = {{ kind = "loss", start_s = 999 }}'))
    """)
    result = pytester.runpytest_inprocess("-p", "hil.fixture", "--hil-target", "simulated")
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(["*deadline: 400 ticks missed*", "*InvalidRunError*"])


NAN = np.nan


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        (Bias, {"amount": 10}, [12, NAN, 14, 15]),
        (Gain, {"factor": -2}, [-4, NAN, -8, -10]),
        (Drift, {"per_s": 10}, [2, NAN, 6, 8]),
        (Stuck, {}, [2, NAN, 2, 2]),
        (Stuck, {"value": 0}, [0, NAN, 0, 0]),
        (Dropout, {}, [NAN] * 4),
        (Intermittent, {"amount": 10, "period_s": 0.2}, [12, NAN, 14, 5]),
    ],
)
def test_a_sensor_fault_changes_its_own_samples_only(kind, settings, expected):
    log = as_log({"time": 100 + np.arange(6) / 10, "x": [1, 2, NAN, 4, 5, 6]})
    faulty = kind(channel="x", start_s=0.1, duration_s=0.4, **settings).inject(log)
    np.testing.assert_allclose(faulty.channel("x"), [1, *expected, 6], rtol=1e-6)
    assert log.channel("x")[1] == 2


def test_noise_has_its_sigma():
    log = as_log({"time": np.arange(9999), "x": np.zeros(9999)})
    assert Noise(channel="x", start_s=0, sigma=3).inject(log).channel("x").std() == pytest.approx(
        3, 0.03
    )
