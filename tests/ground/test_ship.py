import numpy as np
import pytest

from ground.plants import PLANTS, Injection, ship


def settled(shafts=1, **severity):
    """In calm water on fixed orders, with the faults on the first shaft: first and last values."""
    shape = (4000, shafts, 1)
    drive = ship.Drive(*(np.full(shape, value, float) for value in (10, 0.7, 0, 0, 0, 0)))
    faults = {name: np.zeros(shape) for name in ship.SHIP.faults}
    for name, value in severity.items():
        faults[name][1:, 0] = value
    log = ship.respond(drive, faults)
    return ({name: values[row, :, 0] for name, values in log.items()} for row in (0, -1))


def assert_in_balance(last, shaft, pitch):
    thrust, torque = ship.propeller(shaft, pitch, 0.8 * last["ship_speed"])
    assert 0.85 * thrust == pytest.approx(6900 * last["ship_speed"] ** 2, rel=1e-3)
    assert 8e5 * last["fuel_index"] == pytest.approx(torque + 3e3 * shaft, rel=1e-3)


def test_a_healthy_ship_starts_and_stays_in_balance():
    first, last = settled()
    assert_in_balance(last, 10, 0.7)
    for name, value in first.items():
        assert last[name] == pytest.approx(value)


@pytest.mark.parametrize(
    ("fault", "shaft", "pitch"),
    [
        ("speed_high", 10 / 1.1, 0.7),
        ("speed_low", 10 / 0.9, 0.7),
        ("pitch_high", 10, 0.6),
        ("pitch_low", 10, 0.8),
        ("pitch_leak", 10, 0.7 - 0.1 * 0.05 / 0.5),
    ],
)
def test_the_loops_carry_a_fault_into_the_true_speed_and_pitch(fault, shaft, pitch):
    _, last = settled(**{fault: 0.1})
    assert last["shaft_speed"] == pytest.approx(10)
    assert_in_balance(last, shaft, pitch)


def test_the_governor_hides_a_weak_engine_from_the_speed_and_from_the_other_shaft():
    first, last = settled(shafts=2, engine_gain=0.2)
    assert last["fuel_index"] == pytest.approx(first["fuel_index"] / [0.8, 1])
    assert last["ship_speed"] == pytest.approx(first["ship_speed"])


def test_the_slow_torque_fault_grows_in_the_fuel_index_of_its_own_engine():
    fault = Injection("slow_torque_2", 100, severity=0.1, ramp_s=120)
    healthy, faulty = PLANTS["ship2"].simulate([[], [fault]], [4, 4], noise=0)
    ratio = {name: values / healthy.channels[name] for name, values in faulty.channels.items()}
    assert 1 / ratio["fuel_index_2"][[1000, 1600, 2900]] == pytest.approx([1, 0.95, 0.9], abs=0.003)
    assert ratio["fuel_index_1"] == pytest.approx(1, abs=0.002)
    assert ratio["ship_speed"] == pytest.approx(1, abs=0.002)
