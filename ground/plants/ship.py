"""A ferry's propulsion, after the IFAC benchmark (Izadi-Zamanabadi and Blanke, 1999).

Each shaft has a governed diesel and a controllable-pitch propeller. The structure is the
benchmark's and the parameters are our own. Arrays are (shafts, runs) unless they say otherwise.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ground.arrays import Floats
from ground.plants.injection import severities
from ground.plants.plant import Batch, Fault, Plant, Run

RATE_HZ = 10
FULL_TORQUE_NM, SHAFT_KG_M2, FRICTION_NM_S = 8e5, 2e5, 3e3
# The hull grows with its engines, so these are for each shaft.
HULL_KG, RESISTANCE_N_S2_M2 = 6e6, 6900.0
WAKE, THRUST_DEDUCTION = 0.2, 0.15
ENGINE_S, GOVERNOR_GAIN, GOVERNOR_RESET_S = 0.25, 0.3, 2.0
PITCH_GAIN, WORST_LEAK, PITCH_RATE_LIMIT = 0.5, 0.05, 0.1
_SEA_S, _SEA_INFLOW_M_S, _SEA_FORCE_N = 3.0, 0.15, 2e4

_FAULTS = {
    "slow_torque": Fault("engine torque fades", 0.1, 0.02, ramp_s=120.0),
    "engine_gain": Fault("engine torque drops", 0.2),
    "pitch_leak": Fault("hydraulic leak", 0.5, 0.2, ramp_s=120.0),
    "pitch_high": Fault("pitch sensor reads high", 0.1, 0.03),
    "pitch_low": Fault("pitch sensor reads low", 0.1, 0.03),
    "speed_high": Fault("shaft speed sensor reads high", 0.1, 0.03),
    "speed_low": Fault("shaft speed sensor reads low", 0.1, 0.03),
}
_NOISE = {"shaft_speed": 0.02, "pitch": 0.003, "fuel_index": 0.003, "ship_speed": 0.02}


@dataclass(frozen=True)
class Drive:
    """What acts on the ship, each (time, shafts, runs): two orders, the sea, and sensor noise."""

    shaft_ref: Floats
    pitch_ref: Floats
    inflow_m_s: Floats
    force_n: Floats
    speed_noise: Floats
    pitch_noise: Floats


def propeller(shaft: Floats, pitch: Floats, inflow_m_s: Floats) -> tuple[Floats, Floats]:
    """Thrust in N and torque in N m, for a shaft speed in rad/s and a pitch from -1 to 1."""
    thrust = abs(shaft) * (9000 * pitch * shaft - 5000 * inflow_m_s)
    torque = abs(shaft) * ((600 + 7000 * pitch**2) * shaft - 2500 * pitch * inflow_m_s)
    return thrust, torque


def respond(drive: Drive, severity: Mapping[str, Floats]) -> dict[str, Floats]:
    """What the controllers see and do, from steady state. All is (time, shafts, runs)."""
    step_s, lag = 1 / RATE_HZ, -np.expm1(-1 / (RATE_HZ * ENGINE_S))
    shaft, pitch = drive.shaft_ref[0], drive.pitch_ref[0]
    speed, engine_nm = steady(shaft, pitch)
    integral = engine_nm / FULL_TORQUE_NM
    strength_nm = FULL_TORQUE_NM * (1 - severity["slow_torque"]) * (1 - severity["engine_gain"])
    speed_gain = 1 + severity["speed_high"] - severity["speed_low"]
    pitch_error = severity["pitch_high"] - severity["pitch_low"] + drive.pitch_noise
    log: dict[str, Floats] = {name: np.empty_like(drive.shaft_ref) for name in _NOISE}
    for k in range(len(drive.shaft_ref)):
        log["shaft_speed"][k] = shaft * speed_gain[k] + drive.speed_noise[k]
        log["pitch"][k], log["ship_speed"][k] = pitch + pitch_error[k], speed
        push = GOVERNOR_GAIN * (drive.shaft_ref[k] - log["shaft_speed"][k])
        integral = np.clip(integral + push * step_s / GOVERNOR_RESET_S, 0, 1)
        log["fuel_index"][k] = np.clip(integral + push, 0, 1)

        engine_nm = engine_nm + lag * (strength_nm[k] * log["fuel_index"][k] - engine_nm)
        thrust_n, torque_nm = propeller(shaft, pitch, (1 - WAKE) * speed + drive.inflow_m_s[k])
        shaft = shaft + step_s * (engine_nm - torque_nm - FRICTION_NM_S * shaft) / SHAFT_KG_M2
        forward_n = ((1 - THRUST_DEDUCTION) * thrust_n + drive.force_n[k]).mean(axis=0)
        speed = speed + step_s * (forward_n - RESISTANCE_N_S2_M2 * speed * np.abs(speed)) / HULL_KG
        rate = PITCH_GAIN * (drive.pitch_ref[k] - log["pitch"][k])
        rate = np.clip(rate, -PITCH_RATE_LIMIT, PITCH_RATE_LIMIT)
        pitch = np.clip(pitch + step_s * (rate - WORST_LEAK * severity["pitch_leak"][k]), -1, 1)
    return log


def steady(shaft: Floats, pitch: Floats) -> tuple[Floats, Floats]:
    """The speed where thrust, linear in it, meets resistance, (runs,); and the engines' torque."""
    still, moving = (
        (1 - THRUST_DEDUCTION) * propeller(shaft, pitch, np.full_like(shaft, inflow))[0].mean(0)
        for inflow in (0, 1 - WAKE)
    )
    half = (still - moving) / (2 * RESISTANCE_N_S2_M2)
    speed = np.sqrt(half**2 + still / RESISTANCE_N_S2_M2) - half
    return speed, propeller(shaft, pitch, (1 - WAKE) * speed)[1] + FRICTION_NM_S * shaft


def excite(rng: np.random.Generator, time: Floats, shafts: int, noise: float) -> Floats:
    """One run's drive, (fields, time, shafts). The bridge gives both shafts the same orders."""
    from scipy.signal import lfilter  # slow to load, and most plants do without

    def order(middle: float, reach: float) -> Floats:
        hertz, phases = rng.uniform([0.003, 0.01], [0.007, 0.025]), rng.uniform(size=2)
        sines = np.sin(2 * np.pi * (hertz * time[:, None] + phases)) @ [[0.7], [0.3]]
        return middle + reach * np.repeat(sines, shafts, axis=1)

    def white(spread: float) -> Floats:
        return rng.normal(0, spread, (len(time), shafts))

    def sea(spread: float) -> Floats:
        kept = np.exp(-1 / (RATE_HZ * _SEA_S))
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], white(spread), axis=0)

    orders, seas = [order(10, 1), order(0.7, 0.12)], [sea(_SEA_INFLOW_M_S), sea(_SEA_FORCE_N)]
    return np.array([*orders, *seas, *(white(noise * _NOISE[n]) for n in ("shaft_speed", "pitch"))])


def _simulate(sides: tuple[str, ...], batch: Batch) -> Iterator[Run]:
    time = np.arange(round(batch.duration_s * RATE_HZ) + 1) / RATE_HZ
    drive = Drive(*np.stack([excite(r, time, len(sides), batch.noise) for r in batch.rngs], -1))
    named = severities(batch.faults, _faults(sides), time)
    log = respond(drive, {f: np.stack([named[f + side] for side in sides], 1) for f in _FAULTS})
    # The controllers' own sensors already have their noise.
    spreads = {"shaft_speed": 0.0, "pitch": 0.0, "fuel_index": _NOISE["fuel_index"]}
    for k in range(len(batch.rngs)):
        true = {
            "shaft_ref": (drive.shaft_ref[:, 0, k], 0.0),
            "pitch_ref": (drive.pitch_ref[:, 0, k], 0.0),
            **{
                name + side: (log[name][:, shaft, k], spread)
                for shaft, side in enumerate(sides)
                for name, spread in spreads.items()
            },
            "ship_speed": (log["ship_speed"][:, 0, k], _NOISE["ship_speed"]),
        }
        yield batch.run(k, time, true)


def _faults(sides: tuple[str, ...]) -> dict[str, Fault]:
    return {name + side: fault for side in sides for name, fault in _FAULTS.items()}


def _ship(name: str, *sides: str) -> Plant:
    """sides: what ends the names of each shaft's channels and faults."""
    model = partial(_simulate, sides)
    return Plant(name, _faults(sides), model, duration_s=300.0, onsets_s=(100.0, 150.0))


SHIP, TWIN_SHIP = _ship("ship", ""), _ship("ship2", "_1", "_2")
