"""The ship's and the F-14's example monitors, and what the closed-loop benchmark compares."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.closed_loop import SHIP_TESTS, as_log, ship_trial
from benchmarks.harness import trained
from ground.plants import PLANTS
from ground.plants.injection import Injection

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("plant", "spec", "checks"),
    [
        ("ship", "ship/monitor.toml", {"slow_torque": "fuel", "pitch_leak": "pitch"}),
        ("ship2", "ship/two_engines.toml", {"engine_gain_2": "fuel_2"}),
        ("f14", "f14/monitor.toml", {"oscillation": "nz_signature"}),
    ],
)
def test_an_example_is_quiet_until_a_fault_and_then_the_right_check_alarms(
    plant, spec, checks, tmp_path
):
    start = PLANTS[plant].onsets_s[1]
    faults = [[]] * 8 + [[Injection(fault, start, ramp_s=20)] for fault in checks]
    logs = [as_log(run) for run in PLANTS[plant].simulate(faults, range(len(faults)))]
    monitor = trained((EXAMPLES / spec).read_text(), logs[:8], (), tmp_path)
    for log, check in zip(logs[8:], checks.values(), strict=True):
        alarms = monitor.replay(log).alarms
        assert start < alarms[0].time < start + 45
        assert any(alarm.check.startswith(check) for alarm in alarms)


def test_the_controllers_residual_sees_fading_torque_and_ar_kalman_sees_it_sooner():
    trial = ship_trial(20)
    speed, raw, enhanced = (
        np.median(trial.delays(*SHIP_TESTS[name]))
        for name in (
            "shaft speed, raw residual",
            "fuel index, raw residual",
            "fuel index, AR-Kalman",
        )
    )
    assert enhanced < raw < speed
