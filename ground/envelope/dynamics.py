"""Rigid-body motion over a flat earth, in feet, pounds, seconds and radians.

Arrays are (quantities, cases, points). A state is u, v, w, p, q, r, bank and pitch; controls are
the gross thrust of both engines together, then the aileron, elevator and rudder.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ground.arrays import Floats
from ground.envelope.aircraft import SURFACES, Aircraft, as_matrix, inertia_tensor, terms
from ground.envelope.cases import ALTITUDE, CLIMB, DAMAGE, HIGHS, LOWS, THRUST_LOST

G, SEA_LEVEL_DENSITY, FT_S_PER_KT = 32.174, 0.0023769, 1.68781
_LEAST_SHARE = 1e-9  # so that two dead engines still split their zero thrust


def _cross(a: Floats, b: Floats) -> Floats:
    return np.array([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each case's matrix (cases, m, n) on its points' vectors (n, cases, points)."""
    return (matrices @ vectors.swapaxes(0, 1)).swapaxes(0, 1)


def air_data(state: Floats) -> tuple[Floats, Floats, Floats]:
    """True airspeed, angle of attack and sideslip."""
    u, v, w = state[:3]
    speed = np.sqrt(u * u + v * v + w * w)
    return speed, np.arctan2(w, u), np.arcsin(v / speed)


class Airframe:
    """An aircraft with the failures of each of some cases (cases, columns).

    A lost share of a surface is taken from its travel, so its deflections are those that the
    whole surface would need for the same effect.
    """

    def __init__(self, aircraft: Aircraft, cases: Floats) -> None:
        self.aircraft, self.cases = aircraft, cases
        damage = list(aircraft.damage.values())

        def damaged(whole: ArrayLike, changes: Sequence[ArrayLike]) -> Floats:
            steps = np.reshape(np.array(changes, float), (len(damage), *np.shape(whole)))
            return np.array(whole) + np.tensordot(cases[:, DAMAGE], steps, 1)

        self.weight = damaged([aircraft.weight_lb], [d.weight_lb for d in damage])
        self._cg = damaged(aircraft.cg_ft, [d.cg_ft for d in damage]).T[..., None]
        moments = damaged(aircraft.inertia_slug_ft2, [d.inertia_slug_ft2 for d in damage])
        self._inertia = inertia_tensor(moments)
        self._inverse_inertia = np.linalg.inv(self._inertia)
        changes = [as_matrix(d.derivatives) for d in damage]
        self.derivatives = damaged(as_matrix(aircraft.derivatives), changes)
        lost = [[d.lost.get(surface, 0) for surface in SURFACES] for d in damage]
        self.surface_left = np.maximum(1 - damaged([0.0] * 3, lost), 0).T[..., None]
        self.low, self.high = (
            np.radians(cases[:, side].T[..., None]) * self.surface_left for side in (LOWS, HIGHS)
        )
        self.climb = np.radians(cases[:, [CLIMB]])
        temperature = 1 - 6.87559e-6 * cases[:, [ALTITUDE]]
        self.density = SEA_LEVEL_DENSITY * temperature**4.25588
        self._mount_engines(np.maximum(1 - cases[:, THRUST_LOST], _LEAST_SHARE), temperature)

    def _mount_engines(self, shares: Floats, temperature: Floats) -> None:
        loads = []
        for engine in (self.aircraft.left_engine, self.aircraft.right_engine):
            pitch, yaw = np.radians([engine.pitch_deg, engine.yaw_deg])
            axis = [np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)]
            loads.append([*axis, *_cross(np.array(engine.position_ft), np.array(axis))])
        total = shares.sum(axis=1, keepdims=True)
        self._per_thrust = (shares / total @ loads).T[..., None]
        self._per_ram_drag = np.sum(loads, axis=0)[:, None, None]
        self.engines = total * temperature**5.25588  # how many whole ones, at sea level

    def true_speed(self, speed_kt: Floats) -> Floats:
        """In ft/s, from equivalent airspeed."""
        return speed_kt * FT_S_PER_KT * np.sqrt(SEA_LEVEL_DENSITY / self.density)

    def thrust(self, throttle_pct: Floats) -> Floats:
        curve = self.aircraft.thrust
        return self.engines * np.interp(throttle_pct, curve.throttle_pct, curve.gross_lb)

    def throttle(self, thrust: Floats) -> Floats:
        curve = self.aircraft.thrust
        return np.interp(thrust / self.engines, curve.gross_lb, curve.throttle_pct)

    def accelerations(self, state: Floats, controls: Floats) -> Floats:
        """The rates of u, v, w, p, q and r."""
        plane, velocity, spin, (bank, pitch) = self.aircraft, state[:3], state[3:6], state[6:]
        speed, alpha, beta = air_data(state)
        arms = np.array([plane.span_ft, plane.chord_ft, plane.span_ft])[:, None, None]
        variables = np.array([alpha, beta, *(spin * arms / (2 * speed)), *controls[1:]])
        pressure = self.density * plane.area_ft2 / 2 * speed * speed
        loads = _apply(self.derivatives, terms(variables)) * pressure
        loads[3:] *= arms
        loads += self._per_thrust * controls[0]
        loads -= self._per_ram_drag * (plane.thrust.ram_drag * pressure)
        level = np.cos(pitch)
        down = np.array([-np.sin(pitch), np.sin(bank) * level, np.cos(bank) * level])
        linear = G * (loads[:3] / self.weight + down) - _cross(spin, velocity)
        moment = loads[3:] - _cross(self._cg, loads[:3]) - _cross(spin, _apply(self._inertia, spin))
        return np.concatenate([linear, _apply(self._inverse_inertia, moment)])

    def rates(self, state: Floats, controls: Floats) -> Floats:
        p, q, r, bank, pitch = state[3:]
        attitude = [p + turn_rate(state) * np.sin(pitch), q * np.cos(bank) - r * np.sin(bank)]
        return np.concatenate([self.accelerations(state, controls), attitude])


def turn_rate(state: Floats) -> Floats:
    q, r, bank, pitch = state[4:]
    return (q * np.sin(bank) + r * np.cos(bank)) / np.cos(pitch)


def climb_rate(state: Floats) -> Floats:
    (u, v, w), (bank, pitch) = state[:3], state[6:8]
    return u * np.sin(pitch) - (v * np.sin(bank) + w * np.cos(bank)) * np.cos(pitch)
