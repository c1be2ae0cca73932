"""The F-14's pitch axis in turbulence, with its angle-of-attack controller and a pilot's stick.

Names and values are those of the classic longitudinal model, in feet, seconds and radians.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ground.arrays import Floats
from ground.plants.injection import severities
from ground.plants.plant import Batch, Fault, Plant, Run

RATE_HZ, _SETTLING_S = 50, 10

_UO, _VTO, _PILOT_ARM_FT, _G = 689.4, 690.4, 22.8, 32.2
_ZW, _ZD, _MW, _MQ, _MD = -0.6385, -63.9979, -0.00592, -0.6571, -6.8847
_TA, _TS, _TAL, _W1, _W2 = 0.05, 0.1, 0.3959, 2.971, 4.144
_KA, _KQ, _KF, _KI = 0.677, 0.8156, -1.746, -3.864
_GUST_FT_S, _GUST_S, _SPAN_FT = 3.0, 2.5348, 64.13
_VANE_RAD, _VANE_RAD_S = 0.005236, 10.0
_STICK_RAD, _STICK_RAD_S = np.radians(1.0), 1.5
_TRAVEL_RAD, _WORST_LAG_S = np.radians(25.0), 0.25
OSCILLATION_HZ, _WORST_OSCILLATION_RAD = 4.0, np.radians(2.0)

FAULTS = {
    "elevator_loss": Fault("the elevator loses effect", 0.4, 0.05),
    "slow_actuator": Fault("the actuator lags", 0.3, 0.05),
    "gyro_gain": Fault("the rate gyro reads high", 0.25, 0.05),
    "aft_balance": Fault("static stability falls", 0.5, 0.1),
    "oscillation": Fault("the actuator oscillates", 0.25, 0.05),
}
_GYRO_NOISE_DEG_S, _NZ_NOISE_G = 0.05, 0.005


class State(NamedTuple):
    """The airframe, the controller, and the filters that shape white noise."""

    w: Floats
    q: Floats
    elevator: Floats
    alpha_lag: Floats
    q_lag: Floats
    integral: Floats
    stick_lag: Floats
    stick: Floats
    vane_error: Floats
    gust: Floats
    gust_rate: Floats
    gust_lag: Floats


def motion(
    state: Floats, white: Floats, time: float, severity: Mapping[str, Floats]
) -> tuple[Floats, dict[str, Floats]]:
    """The state's rates, (states, runs), and the channels.

    white: noise of unit density for the stick, the gusts and the vane, (3, runs).
    """
    x = State(*state)
    gust_w = _GUST_FT_S * _GUST_S**-1.5 * (np.sqrt(3) * _GUST_S * x.gust_rate + x.gust)
    gust_lag_rate = np.pi * _VTO / (4 * _SPAN_FT) * (gust_w - x.gust_lag)
    effect, stability = x.elevator * (1 - severity["elevator_loss"]), 1 - severity["aft_balance"]
    w_rate = _ZW * (x.w - gust_w) + _UO * x.q + _ZD * effect
    q_rate = _MW * stability * (x.w - gust_w) + _MQ * (x.q - gust_lag_rate / _VTO) + _MD * effect

    alpha, gyro = x.w / _UO + x.vane_error, x.q * (1 + severity["gyro_gain"])
    error = x.stick_lag - _KA * x.alpha_lag - _KQ * (gyro + (_W1 - _W2) * x.q_lag)
    command = np.clip(_KF * error + _KI * x.integral, -_TRAVEL_RAD, _TRAVEL_RAD)
    buzz = _WORST_OSCILLATION_RAD * np.sin(2 * np.pi * OSCILLATION_HZ * time)
    actuator_s = _TA + _WORST_LAG_S * severity["slow_actuator"]
    rates = State(
        w=w_rate,
        q=q_rate,
        elevator=(command + buzz * severity["oscillation"] - x.elevator) / actuator_s,
        alpha_lag=(alpha - x.alpha_lag) / _TAL,
        q_lag=gyro - _W2 * x.q_lag,
        integral=error,
        stick_lag=(x.stick - x.stick_lag) / _TS,
        stick=_STICK_RAD * np.sqrt(2 * _STICK_RAD_S) * white[0] - _STICK_RAD_S * x.stick,
        vane_error=_VANE_RAD * np.sqrt(2 * _VANE_RAD_S) * white[2] - _VANE_RAD_S * x.vane_error,
        gust=x.gust_rate,
        gust_rate=white[1] - 2 * x.gust_rate / _GUST_S - x.gust / _GUST_S**2,
        gust_lag=gust_lag_rate,
    )
    angles = {"stick": x.stick, "elevator_cmd": command, "alpha": alpha, "q": gyro}
    channels = {name: np.degrees(value) for name, value in angles.items()}
    return np.array(rates), {**channels, "nz": (_PILOT_ARM_FT * q_rate + _UO * x.q - w_rate) / _G}


def fly(time: Floats, white: Floats, severity: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each channel, (time, runs), by fourth-order Runge-Kutta with noise held over a step."""
    step, state, rows = 1 / RATE_HZ, np.zeros((len(State._fields), white.shape[-1])), []
    for k, now in enumerate(time):
        faults = {name: values[k] for name, values in severity.items()}
        first, channels = motion(state, white[k], now, faults)
        second, _ = motion(state + step / 2 * first, white[k], now + step / 2, faults)
        third, _ = motion(state + step / 2 * second, white[k], now + step / 2, faults)
        fourth, _ = motion(state + step * third, white[k], now + step, faults)
        state = state + step / 6 * (first + 2 * second + 2 * third + fourth)
        rows.append(channels)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _simulate(batch: Batch) -> Iterator[Run]:
    time = np.arange(-_SETTLING_S * RATE_HZ, round(batch.duration_s * RATE_HZ) + 1) / RATE_HZ
    spreads = np.sqrt(RATE_HZ) * np.array([1, 1, batch.noise])
    white = np.stack([rng.normal(0, spreads, (len(time), 3)) for rng in batch.rngs], axis=-1)
    log = fly(time, white, severities(batch.faults, FAULTS, time))
    noise, kept = {"q": _GYRO_NOISE_DEG_S, "nz": _NZ_NOISE_G}, time >= 0
    for k in range(len(batch.rngs)):
        yield batch.run(k, time[kept], {n: (log[n][kept, k], noise.get(n, 0.0)) for n in log})


F14 = Plant("f14", FAULTS, _simulate, duration_s=120.0, onsets_s=(40.0, 70.0))
