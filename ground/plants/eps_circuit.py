"""One channel of an aircraft's electrical system, as phasors that move in time.

A regulated generator feeds three breakers: the rectifier and its four DC loads, the fuel pump's
induction motor, and two lamp circuits. Phasors are RMS values of one phase of a balanced system,
and arrays hold one value for each run.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ground.arrays import Floats

Phasors: TypeAlias = NDArray[np.inexact[Any]]

STEP_S, PHASE_V, FREQUENCY_HZ = 0.001, 115.0, 400.0

# 0.02 + 0.15j per unit, on 40 kVA.
GENERATOR_OHM = (0.02 + 0.15j) * 3 * PHASE_V**2 / 40e3
_SENSING_S, _EXCITER_S, _CEILING_V = 0.003, 0.03, 2 * PHASE_V
_REGULATOR_GAIN, _REGULATOR_RESET_S = 2.0, 0.03

POLE_PAIRS, STATOR_OHM, ROTOR_OHM, INERTIA_KG_M2 = 8, 0.1, 0.156, 0.015
OPEN_REACTANCE_OHM, TRANSIENT_REACTANCE_OHM = 11.19, 0.7
PUMP_NM_S2 = 5.612 / 311.813**2
_ROTOR_S = OPEN_REACTANCE_OHM / (2 * np.pi * FREQUENCY_HZ * ROTOR_OHM)

# Each load's switch fault, and its resistance.
DC_LOADS = {
    "FS_Nozzle": ("F1", 28 / 0.908),
    "FS_Valve": ("F2", 28 / 0.889),
    "Eng_BleedValve": ("F3", 28 / 0.901),
    "ECS_TCValve": ("F4", 28 / 0.890),
}
_RECTIFIER_RATIO, _RECTIFIER_OHM, _RECTIFIER_LOSS_VA = 28.6 / PHASE_V, 0.167, 2 + 37.5j

# Each lamp's switch fault, volts, amperes, power factor, and the VA that its transformer takes.
LAMPS = {
    "AC_Fluro": ("F9", PHASE_V, 0.259, 0.6, 0j),
    "AC_Instru": ("F8", 5.0, 4.892, 1.0, 3.2 + 33.7j),
}

# Each breaker's fault, the overload behind it, and its rating in amperes.
BREAKERS = {
    "Power_TRU": ("F5", "overload_tru", 1.0),
    "Power_FSPump": ("F6", "overload_pump", 35.0),
    "Power_ACLamp": ("F7", "overload_lamps", 1.0),
}
# A thermal element: it trips on a lasting 1.25 times its rating, and sooner on more.
BREAKER_S, TRIP_RATIO, WORST_OVERLOAD_RATIO = 2.0, 1.25, 10.0
_RATINGS_A = np.array([[rating] for _, _, rating in BREAKERS.values()])


@dataclass(frozen=True)
class Build:
    """How each run differs from the nominal aircraft, as ratios. loads: by name."""

    voltage: Floats
    frequency: Floats
    pump: Floats
    loads: Mapping[str, Floats]


class Motor:
    """A squirrel cage turning a centrifugal pump: a voltage behind the transient reactance."""

    def __init__(self, build: Build, volts: Floats) -> None:
        self._supply_rad_s = 2 * np.pi * FREQUENCY_HZ * build.frequency
        self._synchronous = self._supply_rad_s / POLE_PAIRS
        self._pump_nm_s2 = PUMP_NM_S2 * build.pump
        self._coupling_ohm = 1j * (OPEN_REACTANCE_OHM - TRANSIENT_REACTANCE_OHM) * build.frequency
        self.admittance = 1 / (STATOR_OHM + 1j * TRANSIENT_REACTANCE_OHM * build.frequency)
        # Near synchronous speed torque is proportional to slip, so this converges quickly.
        slip = np.full_like(volts, 0.01)
        for _ in range(12):
            self.speed = self._synchronous * (1 - slip)
            self.emf = self._heading(volts, self.admittance)[0]
            slip = slip * self._load_nm() / self.torque((volts - self.emf) * self.admittance)

    def torque(self, current: Phasors) -> Floats:
        return 3 * (self.emf * current.conj()).real / self._synchronous

    def advance(self, volts: Phasors, admittance: Phasors) -> None:
        """One step. The flux is stiff but linear, so its step is exact."""
        settled, rate = self._heading(volts, admittance)
        self.emf = settled + (self.emf - settled) * np.exp(-rate * STEP_S)
        net_nm = self.torque((volts - self.emf) * admittance) - self._load_nm()
        self.speed = self.speed + STEP_S * net_nm / INERTIA_KG_M2

    def _load_nm(self) -> Floats:
        return self._pump_nm_s2 * self.speed**2

    def _heading(self, volts: Phasors, admittance: Phasors) -> tuple[Phasors, Phasors]:
        """Where the rotor's voltage would settle at this speed, and its rate of getting there."""
        drive = self._coupling_ohm * admittance / _ROTOR_S
        rate = 1 / _ROTOR_S + drive + 1j * (self._supply_rad_s - POLE_PAIRS * self.speed)
        return drive * volts / rate, rate


class Generator:
    """A voltage behind an impedance, set by a PI regulator through a sensing lag and an exciter."""

    def __init__(self, volts: Floats, current: Phasors) -> None:
        emf = volts + GENERATOR_OHM * current
        self._direction, self._set_point, self._sensed = emf / np.abs(emf), volts, volts
        self._field = self._integral = np.abs(emf)

    @property
    def emf(self) -> Phasors:
        return self._field * self._direction

    def advance(self, volts: Phasors) -> None:
        self._sensed = self._sensed + (np.abs(volts) - self._sensed) * (STEP_S / _SENSING_S)
        push = _REGULATOR_GAIN * (self._set_point - self._sensed)
        self._integral = np.minimum(self._integral + push * STEP_S / _REGULATOR_RESET_S, _CEILING_V)
        demand = np.minimum(self._integral + push, _CEILING_V)
        self._field = self._field + (demand - self._field) * (STEP_S / _EXCITER_S)


@dataclass(frozen=True)
class _Network:
    """The circuit between two changes of a fault or a breaker.

    feeders: the admittance behind each breaker, without the motor, (breakers, runs).
    dc, ac: the loads' channels, for each volt on the bus.
    """

    feeders: Phasors
    motor: Phasors
    motor_ratio: Floats
    dc: Mapping[str, Floats]
    ac: Mapping[str, Phasors]


class Circuit:
    """The whole system, in steady state to begin with. tripped: (breakers, runs)."""

    def __init__(self, build: Build, healthy: Mapping[str, Floats]) -> None:
        self._build, volts = build, PHASE_V * build.voltage
        self._motor = Motor(build, volts)
        self.tripped = np.zeros((len(BREAKERS), len(volts)), bool)
        self.set_faults(healthy)
        lines = self._currents(volts)[0]
        self._generator = Generator(volts, lines.sum(axis=0))
        self._heat = np.abs(lines / _RATINGS_A) ** 2

    def set_faults(self, severity: Mapping[str, Floats]) -> None:
        """A severity is the share of a line's conductance that is lost, or for F10 its volts."""
        self._severity = severity
        closed = np.array([1 - severity[fault] for fault, _, _ in BREAKERS.values()])
        closed *= ~self.tripped
        overloads = np.array([severity[overload] for _, overload, _ in BREAKERS.values()])
        rectifier_va, dc = self._rectifier(severity, closed[0])
        lamps_va, ac = self._lamps(severity, closed[2])
        loads = np.conj([rectifier_va, 0 * lamps_va, lamps_va]) / (3 * PHASE_V**2)
        feeders = closed * (loads + overloads * WORST_OVERLOAD_RATIO * _RATINGS_A / PHASE_V)
        motor = closed[1] * self._motor.admittance
        self._network = _Network(feeders, motor, 1 - severity["F10"], dc, ac)

    def step(self) -> dict[str, Phasors]:
        """Every channel through the next step. Alternating ones are complex."""
        net, motor = self._network, self._motor
        volts = (self._generator.emf / GENERATOR_OHM + net.motor_ratio * net.motor * motor.emf) / (
            1 / GENERATOR_OHM + net.motor_ratio**2 * net.motor + net.feeders.sum(axis=0)
        )
        lines, stator = self._currents(volts)
        size, total = np.abs(volts), lines.sum(axis=0)
        channels = {
            "Power_ACLoad": 3 * size * np.abs(total),
            **dict(zip(BREAKERS, 3 * size * np.abs(lines), strict=True)),
            "FS_Motor_Speed": motor.speed,
            "FS_Motor_Stator_I": stator,
            "FS_Motor_Torque": motor.torque(stator),
            "Gen_V": volts,
            "Gen_I": total,
            **{name: gain * size for name, gain in net.dc.items()},
            **{name: gain * volts for name, gain in net.ac.items()},
        }
        motor.advance(net.motor_ratio * volts, net.motor)
        self._generator.advance(volts)
        self._warm_breakers(lines)
        return channels

    def _currents(self, volts: Phasors) -> tuple[Phasors, Phasors]:
        """Through each breaker, and in the motor's stator."""
        net = self._network
        stator = net.motor * (net.motor_ratio * volts - self._motor.emf)
        lines = net.feeders * volts
        lines[1] += net.motor_ratio * stator
        return lines, stator

    def _warm_breakers(self, lines: Phasors) -> None:
        self._heat += (np.abs(lines / _RATINGS_A) ** 2 - self._heat) * (STEP_S / BREAKER_S)
        hot = self._heat > TRIP_RATIO**2
        if (hot & ~self.tripped).any():
            self.tripped |= hot
            self.set_faults(self._severity)

    def _rectifier(
        self, severity: Mapping[str, Floats], fed: Floats
    ) -> tuple[Phasors, dict[str, Floats]]:
        """The VA that it takes at nominal voltage, and its channels for each volt on the bus."""
        passed = {name: 1 - severity[fault] for name, (fault, _) in DC_LOADS.items()}
        siemens = {
            name: passed[name] * self._build.loads[name] / ohm
            for name, (_, ohm) in DC_LOADS.items()
        }
        total = np.sum(list(siemens.values()), axis=0)
        bus = _RECTIFIER_RATIO / (1 + _RECTIFIER_OHM * total)
        channels = {"DC_Bus_V": fed * bus}
        for name in DC_LOADS:
            channels[f"{name}_V"] = fed * bus * passed[name]
            channels[f"{name}_I"] = fed * bus * siemens[name]
        return _RECTIFIER_RATIO * bus * total * PHASE_V**2 + _RECTIFIER_LOSS_VA, channels

    def _lamps(
        self, severity: Mapping[str, Floats], fed: Floats
    ) -> tuple[Phasors, dict[str, Phasors]]:
        """As for the rectifier. A lamp's switch comes before its transformer."""
        taken_va = np.zeros(len(fed), complex)
        channels: dict[str, Phasors] = {}
        for name, (fault, volts, amperes, power_factor, transformer_va) in LAMPS.items():
            passed = 1 - severity[fault]
            current = self._build.loads[name] * amperes * np.exp(-1j * np.arccos(power_factor))
            taken_va += passed * (volts * current.conj() + transformer_va)
            channels[f"{name}_V"] = fed * passed * complex(volts / PHASE_V)
            channels[f"{name}_I"] = fed * passed * current / PHASE_V
        return taken_va, channels
