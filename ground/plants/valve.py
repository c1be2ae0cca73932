"""The DAMADICS control valve (Bartys and Syfert, 2002): positioner, air chamber, stem and flow.

The valve is normally open, so X = 100 % is shut. The stem settles within milliseconds, so it is
a force balance here, and the step is the positioner's own. Arrays hold one value for each run.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from ground.arrays import Floats
from ground.plants.plant import Order, Plant, Run

DURATION_S, FAULT_WINDOW_S, STRENGTHS = 1500, (600, 1100), (0.25, 0.5, 0.75)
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


@dataclass(frozen=True)
class Condition:
    """All that a fault can change, at its healthy value."""

    travel: float = 1.0
    heating_c: float = 0.0
    leak: float = 0.0
    area_m2: float = 0.029
    spring_n_m: float = 60_892.0
    position_gain: float = 1.0
    supply_pa: float = 600e3
    bypass: float = 0.0
    flow_gain: float = 1.0


HEALTHY = Condition()
_FAULTS: dict[str, tuple[str, Callable[[float], dict[str, float]]]] = {
    "f1": ("valve clogging", lambda s: {"travel": 1 - s}),
    "f7": ("evaporation", lambda s: {"heating_c": 200 + 100 * s}),
    "f10": (
        "diaphragm perforation",
        lambda s: {"leak": 0.1 * s * 2e-6, "area_m2": HEALTHY.area_m2 * (1 - s)},
    ),
    "f11": ("weak spring", lambda s: {"spring_n_m": HEALTHY.spring_n_m * (1 - s)}),
    "f13": ("rod position sensor", lambda s: {"position_gain": 1 + 1.25 * s}),
    "f16": ("supply pressure drop", lambda s: {"supply_pa": HEALTHY.supply_pa * (1 - s)}),
    "f18": ("bypass open", lambda s: {"bypass": s}),
    "f19": ("flow sensor", lambda s: {"flow_gain": 1 - s}),
}
# The benchmark's spring fault comes only in its large size.
_ONLY_LARGE = {"f11"}


def faulted(fault: str, strength: float) -> Condition:
    return replace(HEALTHY, **_FAULTS[fault][1](strength))


@dataclass(frozen=True)
class Drive:
    """What acts on the valve, each (seconds, runs): the command as a share, pascals and deg C."""

    command: Floats
    inlet_pa: Floats
    outlet_pa: Floats
    temperature_c: Floats


def respond(
    drive: Drive, conditions: Sequence[Condition], onsets_s: Floats
) -> tuple[Floats, Floats]:
    """The position and flow that the sensors see, as a share and in t/h, each (seconds, runs).

    Each run is healthy until its onset, and in its condition from then on.
    """
    seconds = np.arange(len(drive.command))[:, None]
    now = {
        name: np.where(seconds >= onsets_s, [getattr(c, name) for c in conditions], healthy)
        for name, healthy in asdict(HEALTHY).items()
    }
    position = _move_stem(drive, now)
    flow = flow_t_h(position, drive, drive.temperature_c + now["heating_c"], now["bypass"])
    return position * now["position_gain"], flow * now["flow_gain"]


def _move_stem(drive: Drive, now: dict[str, Floats]) -> Floats:
    step_s, lag = 1 / _STEPS_PER_S, -np.expm1(-1 / (0.3 * _STEPS_PER_S))
    commands = np.clip(drive.command, 0, 1.024)
    first_lag, set_point = commands[0].copy(), commands[0].copy()
    position, positions = np.minimum(commands[0], 1), np.empty_like(commands)
    drop_pa = drive.inlet_pa - drive.outlet_pa
    chamber_pa = _holding_pressure(position, drop_pa[0])
    air_kg = (chamber_pa + _AMBIENT_PA) * _volume(position, HEALTHY.area_m2) / _GAS_RT
    for second in range(len(commands)):
        positions[second] = position
        area, spring, leak = now["area_m2"][second], now["spring_n_m"][second], now["leak"][second]
        supply_pa = np.where(now["supply_pa"][second] < 120e3, 0, now["supply_pa"][second])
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
            position = np.minimum(np.maximum(dragged, 0), now["travel"][second])
            chamber_pa = air_kg * _GAS_RT / _volume(position, area) - _AMBIENT_PA
    return positions


def _volume(position: Floats, area_m2: Floats | float) -> Floats:
    return _DEAD_VOLUME_M3 + area_m2 * STROKE_M * position


def _load_n(position: Floats, drop_pa: Floats) -> Floats:
    """The fluid's push on the plug, less the stem's weight."""
    return drop_pa * _PLUG_AREA_M2 / np.interp(position, *_RECOVERY) - STEM_WEIGHT_N


def _holding_pressure(position: Floats, drop_pa: Floats) -> Floats:
    spring_n = HEALTHY.spring_n_m * (position * STROKE_M + PRELOAD_M)
    return (spring_n + _load_n(position, drop_pa)) / HEALTHY.area_m2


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


def _simulate(orders: Sequence[Order]) -> Iterator[Run]:
    time = np.arange(DURATION_S + 1.0)
    drive = Drive(*np.stack([_excite(rng, time) for _, rng in orders], axis=-1))
    onsets = np.array([float(rng.integers(*FAULT_WINDOW_S)) for _, rng in orders])
    conditions = [
        faulted(fault, STRENGTHS[-1] if fault in _ONLY_LARGE else rng.choice(STRENGTHS))
        if fault
        else HEALTHY
        for fault, rng in orders
    ]
    position, flow = respond(drive, conditions, onsets)
    for k, (fault, rng) in enumerate(orders):
        true = {
            "CV": 100 * drive.command[:, k],
            "P1": drive.inlet_pa[:, k] / 1e6,
            "P2": drive.outlet_pa[:, k] / 1e6,
            "T": drive.temperature_c[:, k] + conditions[k].heating_c * (time >= onsets[k]),
            "X": 100 * position[:, k],
            "F": flow[:, k],
        }
        sensed = {
            name: np.clip(true[name] + rng.normal(0, _NOISE_OF_SPAN * span, len(time)), 0, span)
            for name, span in _SPANS.items()
        }
        faults = [(float(onsets[k]), float(DURATION_S), fault)] if fault else []
        yield Run(time, {name: values.round(4) for name, values in sensed.items()}, faults)


VALVE = Plant(
    "valve",
    {name: meaning for name, (meaning, _) in _FAULTS.items()},
    _simulate,
)
