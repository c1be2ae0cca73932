"""An aircraft's electrical system and its ten faults, as sensors would log them.

After "A System-Level Failure Propagation Detectability Using ANFIS for an Aircraft Electrical
Power System". The physics is in eps_circuit.py.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ground.arrays import Floats
from ground.plants.eps_circuit import (
    BREAKERS,
    DC_LOADS,
    FREQUENCY_HZ,
    LAMPS,
    STEP_S,
    Build,
    Circuit,
    Phasors,
)
from ground.plants.injection import Injection, severities
from ground.plants.plant import Batch, Fault, Plant, Run, Scenario

RMS_HZ, WAVEFORM_HZ = 100, 8000

FAULTS = {
    "F1": Fault("fuel nozzle switch", 0.2, 0.03),
    "F2": Fault("fuel valve switch", 0.3, 0.04),
    "F3": Fault("bleed valve switch", 0.4, 0.05),
    "F4": Fault("temperature control valve switch", 0.5, 0.05),
    "F5": Fault("rectifier breaker", 1.0),
    "F6": Fault("pump breaker", 1.0),
    "F7": Fault("lamp breaker", 1.0),
    "F8": Fault("instrument lamp switch", 1.0),
    "F9": Fault("fluorescent lamp switch", 1.0),
    "F10": Fault("low pump voltage", 0.5, 0.05),
    "overload_tru": Fault("short behind F5", 0.5, 0.1, in_all=False),
    "overload_pump": Fault("short behind F6", 0.5, 0.1, in_all=False),
    "overload_lamps": Fault("short behind F7", 0.5, 0.1, in_all=False),
}
_PAPER_STARTS_S = (0.25, 0.75, 1.25, 1.75, 2.5, 3.0, 3.5, 4.0, 4.5)
PAPER = Scenario(5.0, [Injection(f"F{k}", t, t + 0.25) for k, t in enumerate(_PAPER_STARTS_S, 1)])

# Each channel's noise, as a standard deviation in its own unit.
NOISE = {
    "Power_ACLoad": 4.0,
    "Power_FSPump": 4.0,
    "Power_ACLamp": 0.7,
    "Power_TRU": 1.1,
    "FS_Motor_Speed": 0.3,
    "FS_Motor_Stator_I": 0.12,
    "FS_Motor_Torque": 0.056,
    **{f"{name}_I": 0.009 for name in DC_LOADS},
    "AC_Fluro_I": 0.0026,
    "AC_Instru_I": 0.049,
    **{f"{name}_V": 0.28 for name in DC_LOADS},
    "AC_Fluro_V": 1.15,
    "AC_Instru_V": 0.05,
    "Gen_V": 0.115,
    "DC_Bus_V": 0.28,
}
_WAVEFORM_NOISE = {**NOISE, "Gen_I": 0.012}
_RECTIFIED = {"DC_Bus_V", *(f"{name}_{unit}" for name in DC_LOADS for unit in "VI")}
# How far a run may lie from nominal, either way.
_SPREADS = {"voltage": 0.001, "frequency": 0.0025, "pump": 0.006} | dict.fromkeys(
    [*DC_LOADS, *LAMPS], 0.02
)


class _Flight:
    """A batch's circuits, stepped through their faults at the given times."""

    def __init__(self, batch: Batch, variation: float, step_times: Floats) -> None:
        draws = np.transpose([rng.uniform(-1, 1, len(_SPREADS)) for rng in batch.rngs])
        ratios = {
            name: 1 + variation * spread * draw
            for (name, spread), draw in zip(_SPREADS.items(), draws, strict=True)
        }
        self.build = Build(
            ratios.pop("voltage"), ratios.pop("frequency"), ratios.pop("pump"), ratios
        )
        self._batch, self._step_times = batch, step_times
        self._trips_s = np.full((len(BREAKERS), len(batch.rngs)), np.inf)

    def steps(self) -> Iterator[dict[str, Phasors]]:
        severity = severities(self._batch.faults, FAULTS, self._step_times)
        changes = np.any([np.diff(s, axis=0, prepend=0).any(axis=1) for s in severity.values()], 0)
        circuit = Circuit(self.build, dict.fromkeys(FAULTS, np.zeros(len(self._batch.rngs))))
        for step, time in enumerate(self._step_times):
            if changes[step]:
                circuit.set_faults({name: values[step] for name, values in severity.items()})
            self._trips_s[circuit.tripped & (self._trips_s > time)] = time
            yield circuit.step()

    def run(self, k: int, time: Floats, true: Mapping[str, tuple[Floats, float]]) -> Run:
        """A breaker that tripped by itself is labelled as its fault, from then on."""
        run = self._batch.run(k, time, true)
        trips = [
            (round(float(trip_s), 3), self._batch.duration_s, fault)
            for (fault, _, _), trip_s in zip(BREAKERS.values(), self._trips_s[:, k], strict=True)
            if trip_s < self._batch.duration_s
        ]
        return replace(run, faults=[*run.faults, *trips])


def _rms_logs(variation: float, batch: Batch) -> Iterator[Run]:
    """Each sample covers the 10 ms before it: an RMS value, or the mean of one that is direct."""
    time = np.arange(round(batch.duration_s * RMS_HZ) + 1) / RMS_HZ
    each = round(1 / (RMS_HZ * STEP_S))
    flight = _Flight(batch, variation, np.arange(-each, (len(time) - 1) * each) * STEP_S)
    steps = flight.steps()
    true = {name: np.empty((len(batch.rngs), len(time))) for name in NOISE}
    for row in range(len(time)):
        window = [next(steps) for _ in range(each)]
        for name, values in true.items():
            values[:, row] = _meter(np.array([step[name] for step in window]))
    for k in range(len(batch.rngs)):
        yield flight.run(k, time, {name: (true[name][k], NOISE[name]) for name in NOISE})


def _meter(window: Phasors) -> Floats:
    if np.iscomplexobj(window):
        return np.sqrt(np.mean(np.abs(window) ** 2, axis=0))
    return window.real.mean(axis=0)


def _waveform_logs(variation: float, batch: Batch) -> Iterator[Run]:
    """Phase A of what alternates, and a six-pulse bridge's ripple on what is rectified."""
    time = np.arange(round(batch.duration_s * WAVEFORM_HZ) + 1) / WAVEFORM_HZ
    step_of = np.arange(len(time)) // round(WAVEFORM_HZ * STEP_S)
    flight = _Flight(batch, variation, np.arange(step_of[-1] + 1) * STEP_S)
    steps = list(flight.steps())
    held = {name: np.array([step[name] for step in steps]) for name in _WAVEFORM_NOISE}
    for k, frequency in enumerate(FREQUENCY_HZ * flight.build.frequency):
        angle = 2 * np.pi * frequency * time
        carrier = np.sqrt(2) * np.exp(1j * angle)
        ripple = np.pi / 3 * np.cos(angle % (np.pi / 3) - np.pi / 6)
        true = {}
        for name, values in held.items():
            shape = carrier if np.iscomplexobj(values) else ripple if name in _RECTIFIED else 1
            true[name] = ((values[step_of, k] * shape).real, _WAVEFORM_NOISE[name])
        yield flight.run(k, time, true)


def electrical_system(variation: float = 1.0) -> Plant:
    """variation: scales how much loads and supply differ between runs. At 0 all are nominal."""
    return Plant(
        "eps",
        FAULTS,
        partial(_rms_logs, variation),
        duration_s=4.0,
        onsets_s=(1.0, 2.5),
        waveforms=partial(_waveform_logs, variation),
        scenarios={"paper": PAPER},
    )


EPS = electrical_system()
