import numpy as np
import pytest
from scipy.linalg import solve_continuous_lyapunov

from ground.plants import Injection, f14

STATES, SMALL = f14.State._fields, 1e-3


def linearised(**severity):
    """A, B and C of the very function that is integrated."""
    faults = dict.fromkeys(f14.FAULTS, 0) | severity
    nudges = SMALL * np.eye(len(STATES) + 3)
    rates, channels = f14.motion(nudges[:-3], nudges[-3:], 0, faults)
    outputs = {name: row[:-3] / SMALL for name, row in channels.items()}
    return rates[:, :-3] / SMALL, rates[:, -3:] / SMALL, outputs


def poles(states):
    return np.sort_complex(np.linalg.eigvals(linearised()[0][:states, :states]))


@pytest.fixture(scope="module")
def flights():
    """Six runs with each fault from the start, and their healthy twins."""
    names = [None, *f14.FAULTS]
    faults = [[Injection(name, 0)] if name else [] for name in names for _ in range(6)]
    runs = f14.F14.simulate(faults, [*range(6)] * len(names))
    return {name: runs[6 * k : 6 * k + 6] for k, name in enumerate(names)}


def test_the_poles_are_the_published_ones():
    assert poles(2) == pytest.approx([-0.648 - 2.020j, -0.648 + 2.020j], abs=1e-3)
    closed = [-9.84 - 9.57j, -9.84 + 9.57j, -3.12, -1.81, -1.67 - 1.60j, -1.67 + 1.60j]
    assert poles(6) == pytest.approx(closed, abs=0.007)


@pytest.mark.parametrize("fault", [None, "elevator_loss", "slow_actuator"])
def test_each_channels_spread_is_what_the_lyapunov_equation_says(flights, fault):
    a, b, outputs = linearised(**({fault: f14.FAULTS[fault].severity} if fault else {}))
    covariance = solve_continuous_lyapunov(a, -b @ b.T)
    for name, c in outputs.items():
        spread = np.std([run.channels[name] for run in flights[fault]])
        assert spread == pytest.approx(np.sqrt(c @ covariance @ c), rel=0.08), name


@pytest.mark.parametrize("fault", f14.FAULTS)
def test_a_fault_changes_the_pitch_rate_but_barely_its_range(flights, fault):
    healthy, faulty = (np.array([run.channels["q"] for run in flights[n]]) for n in (None, fault))
    assert np.ptp(faulty, axis=1).mean() == pytest.approx(np.ptp(healthy, axis=1).mean(), rel=0.1)
    assert np.std(faulty - healthy) > 0.05 * np.std(healthy)
