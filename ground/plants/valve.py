"""The DAMADICS control valve (Bartys and Syfert, 2002): positioner, air chamber, stem and flow.

The valve is normally open, so X = 100 % is shut. The stem settles within milliseconds, so it is
a force balance here, and the step is the positioner's own. Arrays hold one value for each run.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ground.arrays import Floats
from ground.plants.injection import severities
from ground.plants.plant import Batch, Fault, Plant, Run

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
_NOISE_OF_SPAN = 0.0015
_AREA_M2, _SPRING_N_M, _SUPPLY_PA = 0.029, 60_892.0, 600e3

FAULTS = {
    "f1": Fault("valve clogging", 0.5, 0.25),
    "f7": Fault("evaporation", 0.5, 0.25),
    "f10": Fault("diaphragm perforation", 0.5, 0.25),
    "f11": Fault("weak spring", 0.75),  # the benchmark has it only in its large size
    "f13": Fault("rod position sensor", 0.5, 0.25),
    "f16": Fault("supply pressure drop", 0.5, 0.25),
    "f18": Fault("bypass open", 0.5, 0.25),
    "f19": Fault("flow sensor", 0.5, 0.25),
}


@dataclass(frozen=True)
class Drive:
    """What acts on the valve, each (seconds, runs): the command as a share, pascals and deg C."""

    command: Floats
    inlet_pa: Floats
    outlet_pa: Floats
    temperature_c: Floats


def respond(drive: Drive, severity: Mapping[str, Floats]) -> tuple[Floats, Floats, Floats]:
    """The position, flow and temperature that the sensors see: a share, t/h and deg C.

    These, and each fault's severity, are (seconds, runs).
    """
    position = _move_stem(drive, severity)
    heated_c = drive.temperature_c + (severity["f7"] > 0) * (200 + 100 * severity["f7"])
    flow = flow_t_h(position, drive, heated_c, severity["f18"])
    return position * (1 + 1.25 * severity["f13"]), flow * (1 - severity["f19"]), heated_c


def _move_stem(drive: Drive, severity: Mapping[str, Floats]) -> Floats:
    step_s, lag = 1 / _STEPS_PER_S, -np.expm1(-1 / (0.3 * _STEPS_PER_S))
    commands = np.clip(drive.command, 0, 1.024)
    first_lag, set_point = commands[0].copy(), commands[0].copy()
    position, positions = np.minimum(commands[0], 1), np.empty_like(commands)
    drop_pa = drive.inlet_pa - drive.outlet_pa
    chamber_pa = _holding_pressure(position, drop_pa[0])
    air_kg = (chamber_pa + _AMBIENT_PA) * _volume(position, _AREA_M2) / _GAS_RT
    for second in range(len(commands)):
        positions[second] = position
        left = {name: 1 - values[second] for name, values in severity.items()}
        # With no diaphragm or spring at all there would be no balance to find.
        area = _AREA_M2 * np.maximum(left["f10"], 0.01)
        spring = _SPRING_N_M * np.maximum(left["f11"], 0.01)
        leak, supply_pa = 0.2e-6 * severity["f10"][second], _SUPPLY_PA * left["f16"]
        supply_pa[supply_pa < 120e3] = 0
        ramp = (commands[min(second + 1, len(commands) - 1)] - commands[second]) * step_s
        for step in range(_STEPS_PER_S):
            first_lag += lag * (commands[second] + step * ramp - first_lag)
            set_point += lag * (first_lag - set_point)
            feedback = 0.5 + np.arcsin(position - 0.5) * (3 / np.pi)
            opening = np.interp(100 * (set_point - feedback), *_TRANSDUCER)
            across_pa = np.where(opening > 0, supply_pa, 0) - chamber_pa
            inflow = 2.5e-6 * np.abs(opening) * np.copysign(np.sqrt(np.abs(across_pa)), across_pa)
            air_kg += step_s * (inflow - leak * np.sqrt(np.maximum(chamber_pa, 0)))
            free = _balance(air_kg, area, spring, position, drop_pa[second])
            # Friction is a backlash of 1 % of the stroke.
            dragged = np.minimum(np.maximum(position, free - 0.005), free + 0.005)
            position = np.minimum(np.maximum(dragged, 0), left["f1"])
            chamber_pa = air_kg * _GAS_RT / _volume(position, area) - _AMBIENT_PA
    return positions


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


def flow_t_h(position: Floats, drive: Drive, temperature_c: Floats, bypass: Floats) -> Floats:
    kv = 120 * np.exp(-5 * np.minimum(position, 0.975)) * np.clip((1 - position) / 0.025, 0, 1)
    vapour_pa = 10 ** (10.7167 - 2141 / (temperature_c + 273.15))
    margin_pa = drive.inlet_pa - np.interp(drive.inlet_pa, *_CRITICAL_RATIO) * vapour_pa
    drop_pa = np.maximum(drive.inlet_pa - drive.outlet_pa, 0)
    choked_pa = np.clip(np.interp(position, *_RECOVERY) * margin_pa, 0, drop_pa)
    weighted = kv * np.sqrt(choked_pa) + _BYPASS_KV * bypass * np.sqrt(drop_pa)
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


def _simulate(batch: Batch) -> Iterator[Run]:
    time = np.arange(batch.duration_s + 1.0)
    drive = Drive(*np.stack([_excite(rng, time) for rng in batch.rngs], axis=-1))
    position, flow, temperature_c = respond(drive, severities(batch.faults, FAULTS, time))
    true = {
        "CV": 100 * drive.command,
        "P1": drive.inlet_pa / 1e6,
        "P2": drive.outlet_pa / 1e6,
        "T": temperature_c,
        "X": 100 * position,
        "F": flow,
    }
    for k in range(len(batch.rngs)):
        run = batch.run(k, time, {n: (true[n][:, k], _NOISE_OF_SPAN * _SPANS[n]) for n in true})
        within = {name: run.channels[name].clip(0, span).round(4) for name, span in _SPANS.items()}
        yield replace(run, channels=within)


VALVE = Plant("valve", FAULTS, _simulate, duration_s=1500.0, onsets_s=(600.0, 1100.0))
