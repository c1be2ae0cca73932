"""Faults, requirements and bounds, all in virtual time."""

import json
import random
from dataclasses import replace

import pytest

from hil import Rig, Scenario
from hil.link_faults import LINK_FAULTS
from hil.script import HostLink
from onboard import InputError, read_bundle
from onboard._core import lib
from tests.support import as_log, build_bundle, plant_columns

HEALTHY = as_log(plant_columns(300, seed=2))
FAST_SPEC = """
rate_hz = 100
channels = { u = {}, y = {}, z = {} }
checks.high = { kind = "limit", channel = "y", max = 40, persistence_s = 0.05 }
checks.u = { kind = "limit", channel = "u", max = 40 }
checks.z = { kind = "limit", channel = "z", max = 40 }
"""


def run(bundle, text, link="can", source=HEALTHY):
    return Rig(bundle, link, "simulated", scenario=Scenario.parse(text)).run(source)


def verdicts(result):
    return {finding.id: finding.verdict for finding in result.requirements}


def fast_columns(rows):
    columns = plant_columns(rows)
    return columns | {"time": columns["time"] / 100}


@pytest.fixture(scope="module")
def fast(tmp_path_factory):
    return build_bundle(tmp_path_factory.mktemp("fast") / "fast.fwb", FAST_SPEC, fast_columns(400))


@pytest.mark.parametrize(
    "fault",
    [
        'kind = "bias", amount = 2',
        'kind = "gain", factor = 1.2',
        'kind = "drift", per_s = 0.2',
        'kind = "stuck"',
        'kind = "noise", sigma = 3',
        'kind = "intermittent", amount = 2, period_s = 10',
    ],
)
def test_a_sensor_fault_is_confirmed_and_detected(bundle, fault):
    result = run(
        bundle,
        f"""
        faults.f = {{ {fault}, channel = "y", start_s = 200 }}
        requirements.SOON = {{ kind = "detection", fault = "f", within_ms = 20000 }}
        requirements.NOW = {{ kind = "detection", fault = "f", within_ms = 500 }}
        requirements.QUIET = {{ kind = "no_false_alarm" }}
        """,
    )
    assert [name for name, verdict in verdicts(result).items() if verdict != "pass"] == ["NOW"]
    assert result.verdict == "fail"
    assert result.faults[0].witnesses == result.faults[0].hits >= 50


def test_a_dropout_is_confirmed_and_raises_no_alarm(bundle):
    result = run(
        bundle, 'faults.f = { kind = "dropout", channel = "y", start_s = 99, duration_s = 9 }'
    )
    assert (result.verdict, result.faults[0].witnesses, result.alarms) == ("pass", 9, [])


LINK_OPTIONS = {"delay": ", delay_ms = 30", "babble": ", rate_hz = 50"}


@pytest.mark.parametrize("link", ["serial", "can"])
@pytest.mark.parametrize("kind", LINK_FAULTS)
def test_under_a_link_fault_no_value_is_corrupt_and_no_alarm_is_raised(bundle, kind, link):
    options = LINK_OPTIONS.get(kind, "")
    text = f"""
        faults.f = {{ kind = "{kind}", start_s = 100, duration_s = 100 {options} }}
        requirements.QUIET = {{ kind = "no_false_alarm" }}
    """
    result = run(bundle, text, link)
    assert (result.verdict, result.mismatches, result.alarms) == ("pass", 0, [])
    assert result.faults[0].witnesses > 0
    assert (result.drops_reported > 0) == (kind not in LINK_OPTIONS)


def test_a_target_that_takes_corrupt_samples_is_caught(bundle, faulty_log):
    class Credulous(HostLink):
        def hear(self, frame):
            reply = super().hear(frame)
            if 0x400 <= frame.id < 0x403:
                word = int.from_bytes(bytes(frame.data)[4:], "little")
                lib.fw_put(self.engine.monitor, frame.id - 0x400, word)
            return reply

    class CredulousRig(Rig):
        def connect(self):
            context = super().connect()
            context.enter_result.port._target = Credulous(self.replayer.bundle)
            return context

    corrupting = Scenario.parse('faults.f = { kind = "corruption", start_s = 100 }')
    for scenario, verdict in [(None, "pass"), (corrupting, "fail")]:
        result = CredulousRig(bundle, target="simulated", scenario=scenario).run(faulty_log)
        assert verdicts(result)["equivalence"] == verdict


@pytest.mark.parametrize(
    "faults",
    [
        'faults.f = { kind = "bias", channel = "y", start_s = 900, amount = 5 }',
        'faults.f = { kind = "bias", channel = "y", start_s = 100, amount = 1e-12 }',
        'faults.f = { kind = "bias", channel = "y", start_s = 100, duration_s = 9, amount = 5 }\n'
        'faults.cable = { kind = "unplug", start_s = 90, duration_s = 30 }',
    ],
)
def test_a_fault_that_never_reached_the_target_makes_the_run_invalid(bundle, faults):
    result = run(
        bundle, faults + '\nrequirements.D = { kind = "detection", fault = "f", within_ms = 5e3 }'
    )
    assert (result.verdict, verdicts(result)["D"], result.faults[0].witnesses) == (
        "invalid",
        "invalid",
        0,
    )


def test_an_alarm_before_the_fault_fails_and_is_no_detection(bundle, faulty_log):
    text = """
        faults.known = {{ kind = "recorded", start_s = {} }}
        requirements.QUIET = {{ kind = "no_false_alarm" }}
        requirements.D = {{ kind = "detection", fault = "known", check = "gain", within_ms = 5e3 }}
    """
    assert run(bundle, text.format(250), source=faulty_log).verdict == "pass"
    late = verdicts(run(bundle, text.format(300), source=faulty_log))
    assert (late["QUIET"], late["D"]) == ("fail", "fail")


@pytest.mark.parametrize(
    ("requirement", "met", "unmet"),
    [
        ('kind = "deadline", max_ms', 3, 1.9),
        ('kind = "jitter", max_ms', 1, 0.01),
        ('kind = "bus_load", max_percent', 31, 30),
        ('kind = "alarm_bound", check = "high", max_ms', 54, 52),
        ('kind = "memory", max_kib', 1, 0.01),
    ],
)
def test_each_requirement_can_pass_and_can_fail(fast, requirement, met, unmet):
    text = f"""
        target.tick_us = 50
        traffic.other = {{ id = 7, period_ms = 3.1 }}
        requirements.MET = {{ {requirement} = {met} }}
        requirements.UNMET = {{ {requirement} = {unmet} }}
    """
    result = verdicts(run(fast, text, source=as_log(fast_columns(100))))
    assert (result["MET"], result["UNMET"]) == ("pass", "fail")


def test_a_babbling_node_that_fills_the_bus_fails_the_deadline(fast):
    text = 'faults.f = { kind = "babble", start_s = 0.2, duration_s = 0.1, rate_hz = 5000 }'
    result = run(fast, text, source=as_log(fast_columns(100)))
    assert (verdicts(result)["deadline"], result.alarms) == ("fail", [])
    assert (result.analysis.load_percent > 100, result.analysis.reply_bound_us) == (True, None)


def test_from_crossing_to_alarm_frame_the_simulation_stays_within_the_bound(fast):
    log, closeness = as_log(fast_columns(40)), []
    for seed in range(80):
        rng, link = random.Random(seed), "can" if seed % 4 else "serial"
        start_s = 0.2 + rng.choice([1e-6, rng.uniform(0, 0.01)])
        traffic = "\n".join(
            f"traffic.t{k} = {{ id = {k}, period_ms = {rng.uniform(2, 9)}, jitter_ms = 0.7 }}"
            for k in rng.sample([*range(0x3F0, 0x400), *range(0x404, 0x410), 0x700, 0x701], 4)
        )
        text = f"""
            seed = {seed}
            wire = {{ baud = 460800, adapter_latency_ms = 16, error_interval_ms = 7 }}
            target.tick_us = {rng.uniform(0, 1500)}
            faults.f = {{ kind = "bias", channel = "y", amount = 99, start_s = {start_s} }}
            {traffic}
        """
        result = run(fast, text, link, log)
        (alarm,), analysis = result.alarms, result.analysis
        assert result.latency_us.max <= analysis.reply_bound_us
        delay_us = (alarm.at_s - start_s) * 1e6 + alarm.latency_us
        closeness.append(delay_us / analysis.alarms[0].bound_us)
    assert 0.97 < max(closeness) <= 1


def test_the_ticks_time_comes_from_instructions_or_from_a_board(fast, tmp_path):
    def tick(target):
        scenario = replace(Scenario.parse(f"target = {{ {target} }}"), path=tmp_path / "s.toml")
        result = Rig(fast, "can", "simulated", scenario=scenario).run(as_log(fast_columns(9)))
        return result.compute_us.max, result.analysis.tick_source

    assert tick("clock_mhz = 100, cycles_per_instruction = 1.5, instructions = 2000") == (
        30,
        "analysed",
    )
    board = {"identity": 0, "tick_us": {"max": 70}, "wake_us": {"max": 5}}
    (tmp_path / "board.json").write_text(json.dumps(board))
    with pytest.raises(InputError, match="another bundle"):
        tick('measured = "board.json"')
    board["identity"] = read_bundle(fast).manifest["identity"]
    (tmp_path / "board.json").write_text(json.dumps(board))
    assert tick('measured = "board.json"') == (75, "target-measured")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# to do", "it is empty"),
        ("faults = [", "Correct the TOML"),
        ("wire.bitrate = 5", 'closest is "bit_rate"'),
        ('faults.f = { kind = "gremlin" }', "faults.f.kind: give one of bias"),
        ('faults.f = { kind = "stuck", channel = "Y", start_s = 1 }', 'closest is "y"'),
        ('faults.f = { kind = "babble", start_s = 1, rate_hz = 1e5 }', "over 20,000,000 frames"),
        ('requirements.R = { kind = "detection", fault = "f", within_ms = 1 }', 'no "f"'),
        ('requirements.R = { kind = "alarm_bound", check = "gian", max_ms = 1 }', '"gain"'),
        ('requirements.rig = { kind = "no_false_alarm" }', "every run has this ID"),
        ("traffic.t = { id = 0x600, period_ms = 1 }", "the monitor's own"),
        ("traffic.t = { id = 0x800, period_ms = 1 }", "extended = true"),
        ("traffic.t = { id = 1, bytes = 12, period_ms = 1 }", "fd = true"),
        ("target.clock_mhz = 80", "cycles_per_instruction"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(bundle, text, words):
    with pytest.raises(InputError, match=words):
        run(bundle, text)


def test_with_no_count_of_instructions_the_firmwares_bound_is_used(fast):
    pytest.importorskip("ziglang")
    from hil.emulation.measure import instruction_bound

    text = "target = { clock_mhz = 4, cycles_per_instruction = 2 }"
    result = run(fast, text, source=as_log(fast_columns(9)))
    assert result.compute_us.max == instruction_bound(read_bundle(fast)) / 2


def test_jitter_is_not_judged_in_lockstep(bundle):
    with pytest.raises(InputError, match="--speed 1"):
        Rig(bundle, scenario=Scenario.parse('requirements.J = { kind = "jitter", max_ms = 1 }'))
