"""Two-spool turbofans over whole flights, with variable stator vanes and bleed valves.

The structure is the usual one, and the parameters are our own: a governor moves the core's
corrected speed within acceleration limits, the fan follows, and both actuators track schedules of
corrected core speed. No recording was at hand to fit it to. Arrays are (runs,) or (time, runs).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ground.arrays import Floats
from ground.plants.injection import severities
from ground.plants.plant import Batch, Fault, Plant, Run

RATE_HZ, SUBSTEPS = 1, 4
WORST_BAND_DEG, WORST_LAG_S, WORST_OFFSET_DEG = 40.0, 20.0, 10.0
_CEILING_FT, _SEA_LEVEL_K, _LAPSE_K_FT = 36_000.0, 288.15, 0.0019812
_VBV_KICK_DEG, _EGT_PER_VSV_DEG, _EGT_PER_VBV_DEG, _PROBE_S = 6.0, 2.0, 0.8, 3.0

# The share of the flight at which each phase begins, its lever angle, its altitude as a share of
# the cruise's, its Mach number, and how much the crew or the autothrottle moves the lever.
_PHASES = np.array(
    [
        (0.00, 3, 0.0, 0.02, 4),  # taxi
        (0.07, 96, 0.0, 0.05, 0),  # take-off
        (0.10, 85, 0.05, 0.30, 1),  # climb
        (0.32, 68, 1.0, 0.76, 4),  # cruise
        (0.60, 10, 1.0, 0.76, 7),  # descent
        (0.80, 40, 0.12, 0.35, 14),  # approach
        (0.94, 3, 0.0, 0.15, 4),  # landing and taxi
    ]
)
_KINDS = {
    "stick": Fault("sticks until the demand has moved far", 0.5, 0.2),
    "lag": Fault("is sluggish", 0.5, 0.2),
    "offset": Fault("follows a shifted schedule", 0.4, 0.1),
    "drift": Fault("has a drifting position feedback", 0.5, 0.1, ramp_s=300.0),
}
_FAULTS = {
    f"{part}_{kind}": Fault(f"the {name} {f.meaning}", f.severity, f.spread, f.ramp_s)
    for part, name in [("vsv", "stator vane"), ("vbv", "bleed valve")]
    for kind, f in _KINDS.items()
}
_NOISE = {"PLA": 0.05, "ALT": 5, "MACH": 0.001, "TAT": 0.1, "N1": 0.04, "N2": 0.03, "EGT": 0.8}
_NOISE |= {"FF": 4, "VSV": 0.08, "VBV": 0.15}


@dataclass(frozen=True)
class Engine:
    """Speeds are in per cent, corrected to a standard day. A schedule is (speeds, degrees)."""

    idle: float
    core_s: float
    fan_s: float
    most_per_s: float
    full_fuel_kg_h: float
    actuator_s: float
    vsv: tuple[tuple[float, ...], tuple[float, ...]]
    vbv: tuple[tuple[float, ...], tuple[float, ...]]


TYPE_A = Engine(
    60, 1.5, 1.2, 5, 3800, 0.4, ((60, 75, 90, 100), (36, 27, 8, 0)), ((62, 72, 86), (34, 28, 0))
)
TYPE_B = Engine(
    66, 2.4, 2.0, 3, 8200, 0.6, ((66, 82, 94, 102), (44, 30, 6, -4)), ((70, 80, 91), (48, 30, 0))
)


class Actuator:
    """A servo that drives its feedback to the demand, so a drifting feedback moves the part."""

    def __init__(self, part: str, lag_s: float, severity: Mapping[str, Floats], at: Floats) -> None:
        self._faults = {kind: severity[f"{part}_{kind}"] for kind in _KINDS}
        self._lag_s, self.angle, self.feedback = lag_s, at, at

    def move(self, k: int, demand: Floats, step_s: float) -> None:
        stick, lag, offset, drift = (self._faults[kind][k] for kind in _KINDS)
        error = demand + WORST_OFFSET_DEG * (offset - drift) - self.angle
        error = np.sign(error) * np.maximum(np.abs(error) - WORST_BAND_DEG * stick, 0)
        self.angle = self.angle - np.expm1(-step_s / (self._lag_s + WORST_LAG_S * lag)) * error
        self.feedback = self.angle + WORST_OFFSET_DEG * drift


def respond(
    engine: Engine, flight: Mapping[str, Floats], severity: Mapping[str, Floats]
) -> dict[str, Floats]:
    """From steady state, for a flight's PLA, ALT, MACH and TAT."""
    step_s, theta = 1 / (RATE_HZ * SUBSTEPS), (flight["TAT"] + 273.15) / _SEA_LEVEL_K
    delta = (1 - _LAPSE_K_FT * flight["ALT"] / _SEA_LEVEL_K) ** 5.256
    delta = delta * (1 + 0.2 * flight["MACH"] ** 2) ** 3.5
    idle = engine.idle + 8 * flight["ALT"] / _CEILING_FT
    demand = idle + (100 - idle) * (flight["PLA"] / 100) ** 0.7
    core = demand[0]
    fan, egt = _fan_speed(engine, core), _gas_c(engine, core, theta[0])
    vsv = Actuator("vsv", engine.actuator_s, severity, np.interp(core, *engine.vsv))
    vbv = Actuator("vbv", engine.actuator_s, severity, np.interp(core, *engine.vbv))
    log = {name: np.empty_like(demand) for name in ("N1", "N2", "EGT", "FF", "VSV", "VBV")}
    for k in range(len(demand)):
        for _ in range(SUBSTEPS):
            most = engine.most_per_s * np.sqrt(delta[k])
            rate = np.clip((demand[k] - core) / engine.core_s, -most, most)
            core = core + step_s * rate
            vanes, bleed = np.interp(core, *engine.vsv), np.interp(core, *engine.vbv)
            # The valves open further as the core slows, to keep the booster from stalling.
            bleed = bleed + _VBV_KICK_DEG * np.maximum(-rate, 0) / engine.most_per_s
            vsv.move(k, vanes, step_s)
            vbv.move(k, bleed, step_s)
            closed = vsv.angle - vanes
            fan = fan + step_s * (_fan_speed(engine, core) - 0.25 * closed - fan) / engine.fan_s
            loss = _EGT_PER_VSV_DEG * np.abs(closed) + _EGT_PER_VBV_DEG * (vbv.angle - bleed)
            egt = (
                egt + step_s * (_gas_c(engine, core, theta[k]) + 14 * rate + loss - egt) / _PROBE_S
            )
        burn = 0.08 + 0.92 * _power(engine, core) ** 2.2 + 0.012 * rate + loss / 1500
        log["FF"][k] = engine.full_fuel_kg_h * delta[k] * np.sqrt(theta[k]) * np.maximum(burn, 0.03)
        log["N1"][k], log["N2"][k] = fan * np.sqrt(theta[k]), core * np.sqrt(theta[k])
        log["EGT"][k], log["VSV"][k], log["VBV"][k] = egt, vsv.feedback, vbv.feedback
    return log


def _power(engine: Engine, core: Floats) -> Floats:
    return np.maximum(core - engine.idle, 0) / (100 - engine.idle)


def _fan_speed(engine: Engine, core: Floats) -> Floats:
    return 21 + 77 * _power(engine, core) ** 1.5


def _gas_c(engine: Engine, core: Floats, theta: Floats) -> Floats:
    return (720 + 400 * _power(engine, core) ** 2) * theta - 273.15


def _fly(rng: np.random.Generator, time: Floats) -> Floats:
    """One flight's PLA, ALT, MACH and TAT, (4, time)."""
    from scipy.signal import lfilter  # slow to load, and most plants do without

    starts, levers, heights, machs, unrest = _PHASES.T
    starts = time[-1] * (starts + rng.uniform(-0.012, 0.012, len(starts)) * (starts > 0))
    phase = np.searchsorted(starts, time, "right") - 1
    nudges = rng.normal(size=len(time) + 1)[np.cumsum(rng.random(len(time)) < 0.03 / RATE_HZ)]
    lever = (levers + rng.uniform(-3, 3, len(levers)))[phase] + unrest[phase] * nudges
    lever = lfilter([0.5], [1, -0.5], np.clip(lever, 0, 100) - 3) + 3
    altitude = rng.uniform(0.7, 1.0) * _CEILING_FT * np.interp(time, starts, heights)
    mach = np.interp(time, starts, machs) * rng.uniform(0.95, 1.05)
    static_k = _SEA_LEVEL_K + rng.uniform(-12, 15) - _LAPSE_K_FT * altitude
    return np.array([lever, altitude, mach, static_k * (1 + 0.2 * mach**2) - 273.15])


def _simulate(engine: Engine, batch: Batch) -> Iterator[Run]:
    time = np.arange(round(batch.duration_s * RATE_HZ) + 1) / RATE_HZ
    courses = np.stack([_fly(rng, time) for rng in batch.rngs], axis=-1)
    flight = dict(zip(("PLA", "ALT", "MACH", "TAT"), courses, strict=True))
    log = flight | respond(engine, flight, severities(batch.faults, _FAULTS, time))
    for k in range(len(batch.rngs)):
        yield batch.run(k, time, {name: (log[name][:, k], _NOISE[name]) for name in log})


def _turbofan(name: str, engine: Engine) -> Plant:
    model = partial(_simulate, engine)
    return Plant(name, _FAULTS, model, duration_s=2400.0, onsets_s=(500.0, 1900.0))


TURBOFAN, TURBOFAN_B = _turbofan("turbofan", TYPE_A), _turbofan("turbofan_b", TYPE_B)
