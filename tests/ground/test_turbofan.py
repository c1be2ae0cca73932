from collections import defaultdict

import numpy as np
import pytest

from ground.plants import Injection
from ground.plants.turbofan import TURBOFAN, TURBOFAN_B, TYPE_A, TYPE_B, respond


def slam(engine, **faults):
    """Idle, and full power from 10 s, on a standard day at sea level."""
    ones = np.ones((150, 1))
    lever = 100.0 * (np.arange(150) >= 10)[:, None]
    flight = {"PLA": lever, "ALT": 0 * ones, "MACH": 0 * ones, "TAT": 15 * ones}
    severity = defaultdict(lambda: 0 * ones, {name: size * ones for name, size in faults.items()})
    return {name: values[:, 0] for name, values in respond(engine, flight, severity).items()}


@pytest.mark.parametrize("engine", [TYPE_A, TYPE_B])
def test_the_core_accelerates_at_its_limit_and_the_actuators_end_on_schedule(engine):
    log = slam(engine)
    assert np.diff(log["N2"]).max() == pytest.approx(engine.most_per_s)
    assert log["N2"][[0, -1]] == pytest.approx([engine.idle, 100])
    assert log["VSV"][[0, -1]] == pytest.approx(np.interp([engine.idle, 100], *engine.vsv))
    assert log["VBV"][[0, -1]] == pytest.approx([engine.vbv[1][0], 0])


def test_each_fault_leaves_its_own_mark():
    healthy = slam(TYPE_A)

    def change(channel, tick, **faults):
        return slam(TYPE_A, **faults)[channel][tick] - healthy[channel][tick]

    assert change("VSV", -1, vsv_stick=0.5) == pytest.approx(20)
    assert change("VBV", -1, vbv_offset=0.4) == pytest.approx(4)
    assert change("VSV", 20, vsv_lag=0.5) > 5 > 0.01 > change("VSV", -1, vsv_lag=0.5)
    # The servo hides a drifting feedback, which shows only in the gas path.
    assert change("VSV", -1, vsv_drift=0.5) == pytest.approx(0, abs=1e-9)
    assert change("EGT", -1, vsv_drift=0.5) == pytest.approx(10)


@pytest.mark.parametrize("plant", [TURBOFAN, TURBOFAN_B])
def test_a_flight_is_whole_and_a_fault_changes_nothing_before_it(plant):
    healthy, faulty = plant.simulate([[], [Injection("vsv_stick", 900)]], [1, 1])
    altitude, vanes = healthy.channels["ALT"], healthy.channels["VSV"]
    assert max(altitude[0], altitude[-1]) < 50 < 25_000 < altitude.max()
    assert (faulty.channels["VSV"][:900] == vanes[:900]).all()
    assert np.abs(faulty.channels["VSV"] - vanes).max() > 10
