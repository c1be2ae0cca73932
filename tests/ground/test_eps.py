import numpy as np
import pytest
from scipy.optimize import brentq

from ground.plants import Injection, eps, eps_circuit
from ground.plants.eps import EPS

NOMINAL = eps.electrical_system(variation=0)
TABLE_1 = {
    "Power_ACLoad": 4182.908,
    "Power_FSPump": 4001.362,
    "Power_ACLamp": 73.349,
    "Power_TRU": 111.102,
    "FS_Motor_Speed": 311.813,
    "FS_Motor_Torque": 5.612,
    "FS_Nozzle_I": 0.908,
    "FS_Valve_I": 0.889,
    "Eng_BleedValve_I": 0.901,
    "ECS_TCValve_I": 0.890,
    "AC_Fluro_I": 0.259,
    "AC_Instru_I": 4.892,
}
VALVES = ["FS_Nozzle", "FS_Valve", "Eng_BleedValve", "ECS_TCValve"]


def exact(*faults, duration_s=1.0, **options):
    return NOMINAL.simulate([faults], [0], 0, duration_s=duration_s, **options)[0]


def test_healthy_values_match_the_papers_table_from_the_first_sample():
    channels = exact().channels
    for name, value in TABLE_1.items():
        assert channels[name] == pytest.approx(value, rel=0.01), name
    assert channels["FS_Motor_Stator_I"] == pytest.approx(4001.362 / (3 * 115), rel=0.01)
    assert max(np.ptp(values) for values in channels.values()) < 1e-6


def test_runs_differ_but_stay_near_the_table():
    runs = EPS.simulate([[]] * 50, range(50), 0, duration_s=0.2)
    for name, value in TABLE_1.items():
        means = [run.channels[name].mean() for run in runs]
        assert means == pytest.approx([value] * 50, rel=0.025), name
        assert np.std(means) > 1e-4 * value, name


@pytest.mark.parametrize("severity", [0.2, 0.5, 0.65])
def test_the_motor_settles_where_the_steinmetz_circuit_says(severity):
    c = eps_circuit
    stator = c.STATOR_OHM + 1j * c.TRANSIENT_REACTANCE_OHM
    magnetising = 1j * (c.OPEN_REACTANCE_OHM - c.TRANSIENT_REACTANCE_OHM)
    rotor_ohm = c.ROTOR_OHM * magnetising.imag / c.OPEN_REACTANCE_OHM
    synchronous = 2 * np.pi * 400 / 8

    def current_and_torque(slip):
        gap = 1 / (1 / magnetising + slip / rotor_ohm)
        current = abs(115 * (1 - severity) / (stator + gap))
        return current, 3 * current**2 * gap.real / synchronous

    def surplus(slip):
        return current_and_torque(slip)[1] - c.PUMP_NM_S2 * (synchronous * (1 - slip)) ** 2

    slip = brentq(surplus, 1e-4, 0.2)
    channels = exact(Injection("F10", 0, severity=severity), duration_s=2).channels
    assert channels["FS_Motor_Speed"][-1] == pytest.approx(synchronous * (1 - slip), rel=1e-4)
    assert channels["FS_Motor_Stator_I"][-1] == pytest.approx(current_and_torque(slip)[0], rel=1e-3)


def test_a_cut_off_pump_coasts_and_restarts_with_a_surge_that_the_regulator_rides():
    run = exact(Injection("F6", 0, 0.5), duration_s=1.5)
    speed, volts = run.channels["FS_Motor_Speed"], run.channels["Gen_V"]
    drag = eps_circuit.PUMP_NM_S2 / eps_circuit.INERTIA_KG_M2
    assert speed[1:51] == pytest.approx(1 / (1 / speed[0] + drag * (run.time[1:51] - 0.005)), 2e-3)
    assert run.channels["Power_ACLoad"].max() > 5 * TABLE_1["Power_ACLoad"]
    assert volts.min() < 110
    assert (speed[-1], volts[-1]) == pytest.approx((speed[0], 115), rel=1e-4)
    assert run.faults == [(0, 0.5, "F6")]


def test_the_papers_timeline_takes_down_just_what_each_fault_feeds():
    ((_, run),) = NOMINAL.runs(["paper"], 0, noise=0)
    expected = [{valve: left} for valve, left in zip(VALVES, (0.8, 0.7, 0.6, 0.5), strict=True)]
    expected += [dict.fromkeys(VALVES, 0), {}, {"AC_Instru": 0, "AC_Fluro": 0}]
    expected += [{"AC_Instru": 0}, {"AC_Fluro": 0}]
    assert [start for start, _, _ in run.faults] == [0.25, 0.75, 1.25, 1.75, 2.5, 3, 3.5, 4, 4.5]
    for (_, end, name), left in zip(run.faults, expected, strict=True):
        now = {key: values[round(100 * end)] / values[0] for key, values in run.channels.items()}
        for load in [*VALVES, "AC_Instru", "AC_Fluro"]:
            wanted = pytest.approx(left.get(load, 1), abs=0.01)
            assert (now[f"{load}_V"], now[f"{load}_I"]) == (wanted, wanted), (name, load)
        assert (now["Power_FSPump"] == 0) == (name == "F6")
        assert now["Power_ACLoad"] < 1


@pytest.mark.parametrize("feeder", eps_circuit.BREAKERS)
def test_a_breaker_trips_by_itself_on_its_thermal_curve_and_stays_open(feeder):
    fault, overload, rating = eps_circuit.BREAKERS[feeder]
    run = exact(Injection(overload, 0.1, 1.8, severity=0.2), duration_s=2)
    heat = (run.channels[feeder] / (3 * run.channels["Gen_V"] * rating)) ** 2
    expected_s = 0.1 + 2 * np.log((heat[40] - heat[0]) / (heat[40] - 1.25**2))
    assert run.faults[1] == (pytest.approx(expected_s, abs=0.01), 2, fault)
    assert not run.channels[feeder][run.time > expected_s + 0.03].any()
    assert len(exact(Injection(overload, 0, severity=0.05), duration_s=4).faults) == 1


def test_faults_come_and_go_and_come_together():
    run = exact(Injection("F8", 0.2, period_s=0.3, duty=1 / 3), Injection("F1", 0.5, severity=0.6))
    dark = np.flatnonzero(run.channels["AC_Instru_I"] == 0).tolist()
    assert dark == [*range(21, 31), *range(51, 61), *range(81, 91)]
    assert run.channels["FS_Nozzle_V"][[50, 51]] == pytest.approx([28, 0.4 * 28], rel=0.01)


def test_waveforms_are_at_400_hz_and_have_the_logged_rms_values():
    fault = Injection("F10", 0.1)
    rms, waves = exact(fault, duration_s=0.4), exact(fault, duration_s=0.4, waveforms=True)
    assert np.abs(np.fft.rfft(waves.channels["Gen_V"][:-1])).argmax() / 0.4 == 400
    metered = {
        name: np.sqrt((values[:-1].reshape(40, 80) ** 2).mean(axis=1))
        for name, values in waves.channels.items()
    }
    for name in ("Gen_V", "FS_Motor_Stator_I", "AC_Fluro_I", "DC_Bus_V"):
        assert metered[name] == pytest.approx(rms.channels[name][1:], rel=0.04), name
    power = 3 * metered["Gen_V"] * metered["Gen_I"]
    assert power[-5:] == pytest.approx(rms.channels["Power_ACLoad"][-5:], rel=0.005)


def test_noise_scales_and_leaves_the_rest_of_a_run_alone():
    quiet, loud = (EPS.simulate([[]], [7], noise)[0] for noise in (0, 3))
    among_others = EPS.simulate([[Injection("F6", 1)], []], [1, 7], 3)[1]
    for name, spread in eps.NOISE.items():
        assert np.std(loud.channels[name] - quiet.channels[name]) == pytest.approx(3 * spread, 0.15)
        assert among_others.channels[name] == pytest.approx(loud.channels[name], rel=1e-9)
