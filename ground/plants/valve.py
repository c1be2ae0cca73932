"""The DAMADICS control valve (Bartys and Syfert, 2002): positioner, air chamber, stem and flow.

The valve is normally open, so X = 100 % is shut. The stem settles within milliseconds, so it is
a force balance here, and the step is the positioner's own. Arrays hold one value for each run.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ground.arrays import Floats
from ground.plants.injection import Injection, severities
from ground.plants.plant import Batch, Fault, Plant, Run, Scenario

Excitation = Callable[[np.random.Generator, Floats], list[Floats]]

_STEPS_PER_S = 28

STROKE_M, PRELOAD_M, STEM_WEIGHT_N = 0.0381, 0.009525, 2 * 9.81
_DEAD_VOLUME_M3, _AMBIENT_PA, _GAS_RT = 0.0055, 101_325.0, 287 * 293.0
_PLUG_AREA_M2, _WATER_KG_M3, _BYPASS_KV = np.pi * 0.025**2, 1000.0, 19.75
_TRANSDUCER = ([-1, -0.94, -0.54, 0.46, 0.86, 1], [-0.55, -0.55, -0.02, 0.02, 1, 1])
_RECOVERY = (
    [*np.arange(10) / 10, 0.99, 1],
    [1, 0.95, 0.9, 0.85, 0.785, 0.725, 0.67, 0.61, 0.555, 0.5, 0.45, 0.4],
)
_CRITICAL_RATIO = (
    np.array([0, 1.72, 3.45, 6.9, 13.79, 17.24, 20.69]) * 1e6,
    [0.94, 0.87, 0.84, 0.79, 0.75, 0.725, 0.685],
)
_SPANS = {"CV": 100.0, "P1": 4.0, "P2": 4.0, "T": 200.0, "X": 100.0, "F": 40.0}
NOISE = {name: 0.0015 * span for name, span in _SPANS.items()}
_AREA_M2, _SPRING_N_M, _SUPPLY_PA = 0.029, 60_892.0, 600e3

# A drawn fault is of a size that the signals can show. "all" leaves out those that have none.
FAULTS = {
    "f1": Fault("valve clogging", 0.5, 0.25),
    "f2": Fault("sediment on the plug or seat", 0.75, 0.2),
    "f3": Fault("eroded plug or seat", 0.75, 0.2),
    "f4": Fault("friction", 0.5, 0.25),
    "f5": Fault("external leak", 0.75, 0.2),
    "f6": Fault("internal leak", 0.75, 0.2),
    "f7": Fault("evaporation", 0.5, 0.25),
    "f8": Fault("twisted rod", 0.5, 0.25, in_all=False),
    "f9": Fault("housing air leak", 0.75, 0.2),
    # From about 0.7 the air can no longer shut the valve, and the signals are those of f16.
    "f10": Fault("diaphragm perforation", 0.5, 0.1),
    "f11": Fault("weak spring", 0.75),  # the benchmark has it only in its large size
    "f12": Fault("electro-pneumatic transducer", 0.5, 0.25),
    "f13": Fault("rod position sensor", 0.5, 0.25),
    "f14": Fault("chamber pressure sensor", 0.5, 0.25, in_all=False),
    "f15": Fault("play in the positioner's feedback", 0.75),
    "f16": Fault("supply pressure drop", 0.75, 0.04),
    "f17": Fault("pressure change across the valve", 0.75),
    "f18": Fault("bypass open", 0.5, 0.25),
    "f19": Fault("flow sensor", 0.5, 0.25),
}

SCORING_START_S, ONSET_S = 300.0, 900.0
_SIZES = {"S": 0.25, "M": 0.5, "B": 0.75}
_ABRUPT = {f"f{n}": "SMB" for n in (1, 7, 8, 10, 12, 13, 14, 16, 18, 19)}
_ABRUPT |= {f"f{n}": "B" for n in (2, 11, 15, 17)}
_RAMPS_S = {f"f{n}": 84_000.0 for n in (2, 3, 5, 6, 9, 11, 18)}
_RAMPS_S |= {"f4": 3600.0, "f13": 900.0, "f17": 3600.0}


def _scenarios() -> Iterator[tuple[str, Scenario]]:
    """Each fault, abrupt in its sizes and then incipient. A run ends 600 s after full strength."""
    for name in FAULTS:
        modes = {size: (_SIZES[size], 0.0) for size in _ABRUPT.get(name, "")}
        modes |= {"I": (1.0, _RAMPS_S[name])} if name in _RAMPS_S else {}
        for mode, (severity, ramp_s) in modes.items():
            fault = Injection(name, ONSET_S, severity=severity, ramp_s=ramp_s)
            yield name + mode, Scenario(ONSET_S + ramp_s + 600, [fault])


@dataclass(frozen=True)
class Drive:
    """What acts on the valve, each (seconds, runs): the command as a share, pascals and deg C."""

    command: Floats
    inlet_pa: Floats
    outlet_pa: Floats
    temperature_c: Floats


def respond(drive: Drive, severity: Mapping[str, Floats]) -> tuple[Floats, Floats, Drive]:
    """What the sensors see: the position as a share, the flow in t/h, and the drive as disturbed.

    These, and each fault's severity, are (seconds, runs).
    """
    drive = replace(
        drive,
        temperature_c=drive.temperature_c + (severity["f7"] > 0) * (200 + 100 * severity["f7"]),
        outlet_pa=drive.outlet_pa * (1 - severity["f17"]),
    )
    position = _move_stem(drive, severity)
    flow = flow_t_h(position, drive, severity)
    return position * (1 + 1.25 * severity["f13"]), flow * (1 - severity["f19"]), drive


@dataclass(frozen=True)
class _Actuator:
    """The parts as the faults leave them. Plays are half a backlash, as a share of the stroke."""

    area_m2: Floats
    spring_n_m: Floats
    supply_pa: Floats
    leak: Floats
    transducer_gain: Floats
    travel: Floats
    stem_play: Floats
    feedback_play: Floats

    @classmethod
    def with_faults(cls, severity: Mapping[str, Floats], position: Floats) -> "_Actuator":
        supply_pa = _SUPPLY_PA * (1 - severity["f16"])
        return cls(
            # With no diaphragm or spring at all there would be no balance to find.
            area_m2=_AREA_M2 * np.maximum(1 - severity["f10"], 0.01),
            spring_n_m=_SPRING_N_M * np.maximum(1 - severity["f11"], 0.01),
            supply_pa=np.where(supply_pa < 120e3, 0, supply_pa),
            leak=0.2e-6 * (severity["f9"] + severity["f10"]),
            transducer_gain=1 + severity["f12"],
            travel=(1 - severity["f1"]) * (1 - 0.2 * severity["f2"]) * (1 + 0.1 * severity["f3"]),
            stem_play=(0.01 + severity["f4"]) * (1 + 0.5 * severity["f8"] * (1 - position)) / 2,
            feedback_play=severity["f15"] / 2,
        )


def _move_stem(drive: Drive, severity: Mapping[str, Floats]) -> Floats:
    step_s, lag = 1 / _STEPS_PER_S, -np.expm1(-1 / (0.3 * _STEPS_PER_S))
    commands = np.clip(drive.command, 0, 1.024)
    first_lag, set_point = commands[0].copy(), commands[0].copy()
    position = lever = np.minimum(commands[0], 1)
    positions, drop_pa = np.empty_like(commands), drive.inlet_pa - drive.outlet_pa
    chamber_pa = _holding_pressure(position, drop_pa[0])
    air_kg = (chamber_pa + _AMBIENT_PA) * _volume(position, _AREA_M2) / _GAS_RT
    for second in range(len(commands)):
        positions[second] = position
        parts = _Actuator.with_faults({n: s[second] for n, s in severity.items()}, position)
        ramp = (commands[min(second + 1, len(commands) - 1)] - commands[second]) * step_s
        for step in range(_STEPS_PER_S):
            first_lag += lag * (commands[second] + step * ramp - first_lag)
            set_point += lag * (first_lag - set_point)
            lever = _dragged(lever, position, parts.feedback_play)
            feedback = 0.5 + np.arcsin(lever - 0.5) * (3 / np.pi)
            opening = np.interp(100 * (set_point - feedback), *_TRANSDUCER) * parts.transducer_gain
            across_pa = np.where(opening > 0, parts.supply_pa, 0) - chamber_pa
            inflow = 2.5e-6 * np.abs(opening) * np.copysign(np.sqrt(np.abs(across_pa)), across_pa)
            air_kg += step_s * (inflow - parts.leak * np.sqrt(np.maximum(chamber_pa, 0)))
            free = _balance(air_kg, parts.area_m2, parts.spring_n_m, position, drop_pa[second])
            moved = _dragged(position, free, parts.stem_play)
            position = np.minimum(np.maximum(moved, 0), parts.travel)
            chamber_pa = air_kg * _GAS_RT / _volume(position, parts.area_m2) - _AMBIENT_PA
    return positions


def _dragged(follower: Floats, leader: Floats, play: Floats) -> Floats:
    return np.minimum(np.maximum(follower, leader - play), leader + play)


def _volume(position: Floats, area_m2: Floats | float) -> Floats:
    return _DEAD_VOLUME_M3 + area_m2 * STROKE_M * position


def _load_n(position: Floats, drop_pa: Floats) -> Floats:
    """The fluid's push on the plug, less the stem's weight."""
    return drop_pa * _PLUG_AREA_M2 / np.interp(position, *_RECOVERY) - STEM_WEIGHT_N


def _holding_pressure(position: Floats, drop_pa: Floats) -> Floats:
    spring_n = _SPRING_N_M * (position * STROKE_M + PRELOAD_M)
    return (spring_n + _load_n(position, drop_pa)) / _AREA_M2


def _balance(
    air_kg: Floats, area: Floats, spring: Floats, position: Floats, drop_pa: Floats
) -> Floats:
    """Where the air's force meets the spring and the load: (k x + c)(V0 + A x) = A m R T."""
    # Near the seat the load rises faster than the spring's force, so it counts as stiffness too.
    # Held at its last value, it would make the stem ring from step to step.
    load_n = _load_n(position, drop_pa)
    rise_n = np.maximum(_load_n(position + 0.005, drop_pa) - load_n, 0) / 0.005
    stiffness = spring + rise_n / STROKE_M
    resting_n = spring * PRELOAD_M + load_n - rise_n * position + area * _AMBIENT_PA
    a, b = stiffness * area, stiffness * _DEAD_VOLUME_M3 + resting_n * area
    c = resting_n * _DEAD_VOLUME_M3 - area * air_kg * _GAS_RT
    return (np.sqrt(b * b - 4 * a * c) - b) / (2 * a * STROKE_M)


def flow_t_h(position: Floats, drive: Drive, severity: Mapping[str, Floats]) -> Floats:
    sediment, erosion = 0.2 * severity["f2"], 0.1 * severity["f3"]
    position = np.clip(position + sediment - erosion, 0, 1)
    kv = 120 * np.exp(-5 * np.minimum(position, 0.975)) * np.clip((1 - position) / 0.025, 0, 1)
    kv *= (1 - sediment) * (1 + erosion) * (1 + 0.1 * severity["f6"]) * (1 - 0.05 * severity["f5"])
    vapour_pa = 10 ** (10.7167 - 2141 / (drive.temperature_c + 273.15))
    margin_pa = drive.inlet_pa - np.interp(drive.inlet_pa, *_CRITICAL_RATIO) * vapour_pa
    drop_pa = np.maximum(drive.inlet_pa - drive.outlet_pa, 0)
    choked_pa = np.clip(np.interp(position, *_RECOVERY) * margin_pa, 0, drop_pa)
    weighted = kv * np.sqrt(choked_pa) + _BYPASS_KV * severity["f18"] * np.sqrt(drop_pa)
    return 100 * weighted * np.sqrt(1e-6 / _WATER_KG_M3) * _WATER_KG_M3 / 1000


def _excite(rng: np.random.Generator, time: Floats) -> list[Floats]:
    """The benchmark's sines, varied from run to run, and kept within the flow meter's span."""

    def sine(amplitude: float, hertz: float) -> Floats:
        phase = 2 * np.pi * (hertz * time + rng.uniform())
        return amplitude * rng.uniform(0.8, 1) * np.sin(phase)

    return [
        0.68 + sine(0.15, rng.uniform(0.007, 0.013)) + sine(0.06, rng.uniform(0.0015, 0.003)),
        3.5e6 + sine(175e3, 0.1),
        2.6e6 + sine(26e3, 1 / np.pi),
        43 + sine(3, 0.001),
    ]


def _simulate(excite: Excitation, batch: Batch) -> Iterator[Run]:
    time = np.arange(batch.duration_s + 1.0)
    drive = Drive(*np.stack([excite(rng, time) for rng in batch.rngs], axis=-1))
    position, flow, drive = respond(drive, severities(batch.faults, FAULTS, time))
    true = {
        "CV": 100 * drive.command,
        "P1": drive.inlet_pa / 1e6,
        "P2": drive.outlet_pa / 1e6,
        "T": drive.temperature_c,
        "X": 100 * position,
        "F": flow,
    }
    for k in range(len(batch.rngs)):
        run = batch.run(k, time, {n: (true[n][:, k], NOISE[n]) for n in true})
        within = {name: run.channels[name].clip(0, span).round(4) for name, span in _SPANS.items()}
        yield replace(run, channels=within)


def driven_by(excite: Excitation) -> Plant:
    """excite: gives one run's four `Drive` series at the times given."""
    model, scenarios = partial(_simulate, excite), dict(_scenarios())
    return Plant("valve", FAULTS, model, 1500.0, (600.0, 1100.0), scenarios=scenarios)


VALVE = driven_by(_excite)
