"""Steady manoeuvres, by Newton's method on many points at once.

Six balances leave one of seven unknowns free. It is spent on the least sideslip that keeps the
aileron and rudder within their travel, which is none until one of them fails.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from ground.arrays import Floats, Mask
from ground.envelope.dynamics import Airframe, G

ALPHA, BANK, THRUST, AILERON, ELEVATOR, RUDDER, SIDESLIP = range(7)
_LATERAL = ("sideslip", "aileron", "rudder")
_RANGED = ("angle of attack", "bank", "thrust", "elevator")
LIMITS = (
    *(
        f"{name} {side} limit"
        for side in ("below its lower", "above its upper")
        for name in _RANGED
    ),
    *(f"more {' or '.join(sorted(pair))} than there is" for pair in permutations(_LATERAL, 2)),
)
_STEPS, _LAST_STEP, _NUDGE, _LONGEST_STEP = 7, 1e-4, 1e-6, 0.3
_LEAST_SLOPE, _LEAST_REACH = 1e-6, 1e-9


@dataclass(frozen=True)
class Trims:
    """Each array ends in (cases, points).

    unknowns: as numbered above, in radians, with thrust as a share of the weight.
    slack: the room left to each of LIMITS, negative beyond it.
    """

    frame: Airframe
    unknowns: Floats
    state: Floats
    controls: Floats
    slack: Floats
    balanced: Mask

    @property
    def within_limits(self) -> Mask:
        return self.balanced & (self.slack.min(axis=0) >= 0)

    def linearised(self) -> tuple[Floats, Floats]:
        """A (cases, points, 8, 8) and B (cases, points, 8, 4). What has failed outright has no
        column in B."""
        frame, point = self.frame, np.concatenate([self.state, self.controls])
        nudged = (point + step[:, None, None] for step in _NUDGE * np.eye(len(point)))
        rates = np.array([frame.rates(near[:8], near[8:]) for near in nudged])
        slopes = (rates - frame.rates(self.state, self.controls)) / _NUDGE
        slopes[8:] *= np.array([frame.engines > 1e-6, *(frame.high > frame.low)])[:, None]
        slopes = slopes.transpose(2, 3, 1, 0)
        return slopes[..., :8], slopes[..., 8:]

    def modes(self) -> tuple[Floats, Mask]:
        """The fastest mode's growth in 1/s, negative if stable; and whether it is controllable."""
        return examine(*self.linearised())

    def flyable(self) -> Mask:
        """Within limits, and controllable."""
        verdict, (a, b) = self.within_limits, self.linearised()
        verdict[verdict.copy()] = examine(a[verdict], b[verdict])[1]
        return verdict


def examine(a: Floats, b: Floats) -> tuple[Floats, Mask]:
    """Hautus's test, that the controls reach every mode. The rank of [B, AB, ...] says the same,
    but is lost in rounding when modes are as far apart as an aircraft's."""
    poles, left = np.linalg.eig(a.swapaxes(-1, -2))
    reach = np.abs(left.swapaxes(-1, -2) @ b).max(axis=-1)
    return poles.real.max(axis=-1), reach.min(axis=-1) > _LEAST_REACH


def coordinated_bank(speed: Floats, turn: Floats, alpha: Floats, beta: Floats) -> Floats:
    """The bank of a level turn with no side force."""
    pull = speed * turn / G
    return np.arctan2(pull * np.cos(beta), np.cos(alpha) - pull * np.sin(alpha) * np.sin(beta))


def steady_state(speed: Floats, climb: Floats, turn: Floats, unknowns: Floats) -> Floats:
    """The state whose bank and pitch stay as they are, on this path."""
    angles = unknowns[[ALPHA, SIDESLIP, BANK]]
    (sin_a, sin_b, sin_bank), (cos_a, cos_b, cos_bank) = np.sin(angles), np.cos(angles)
    u, v, w = cos_a * cos_b, sin_b, sin_a * cos_b
    below = v * sin_bank + w * cos_bank
    pitch = np.arctan2(below, u) + np.arcsin(np.clip(np.sin(climb) / np.hypot(u, below), -1, 1))
    level = turn * np.cos(pitch)
    spin = [-turn * np.sin(pitch), level * sin_bank, level * cos_bank]
    return np.array([speed * u, speed * v, speed * w, *spin, unknowns[BANK], pitch])


def _controls(frame: Airframe, unknowns: Floats) -> Floats:
    return np.array([unknowns[THRUST] * frame.weight, *unknowns[AILERON:SIDESLIP]])


def trim(
    frame: Airframe, speed_kt: Floats, turn_deg_s: Floats, start: Floats | None = None
) -> Trims:
    """Trim each case at its points, (cases, points), at equivalent airspeeds.

    start: the unknowns of neighbouring trims, which saves about half of the steps.
    """
    speed, turn = np.broadcast_arrays(frame.true_speed(speed_kt), np.radians(turn_deg_s))

    def imbalance(x: Floats) -> Floats:
        return frame.accelerations(steady_state(speed, frame.climb, turn, x), _controls(frame, x))

    x = _first_guess(frame, speed, turn) if start is None else start
    for _ in range(_STEPS):
        error = imbalance(x)
        slopes = [
            (imbalance(x + _NUDGE * unit[:, None, None]) - error) / _NUDGE for unit in np.eye(7)
        ]
        system = np.array([*slopes, error]).transpose(2, 3, 1, 0)
        per_sideslip, step = -np.linalg.solve(system[..., :6], system[..., 6:]).transpose(
            3, 2, 0, 1
        )
        lows, highs = _sideslips_allowed(
            frame, x[:6] + step - per_sideslip * x[SIDESLIP], per_sideslip
        )
        change = _least_sideslip(lows, highs) - x[SIDESLIP]
        step = np.array([*(step + per_sideslip * change), change])
        size = np.abs(step).max(axis=0)
        x = x + step / np.maximum(size / _LONGEST_STEP, 1)
        # The error after a step is of the order of its square.
        balanced = size < _LAST_STEP
        if balanced.all():
            break
    state = steady_state(speed, frame.climb, turn, x)
    return Trims(frame, x, state, _controls(frame, x), _slack(frame, x, lows, highs), balanced)


def _first_guess(frame: Airframe, speed: Floats, turn: Floats) -> Floats:
    x = np.zeros((7, *speed.shape))
    x[BANK] = coordinated_bank(speed, turn, x[ALPHA], x[SIDESLIP])
    lift = frame.weight / np.cos(x[BANK]) / (frame.density * frame.aircraft.area_ft2 * speed**2 / 2)
    constant, slope = frame.derivatives[:, 2, :2].T[..., None]
    x[ALPHA] = np.clip(-(lift + constant) / slope, -0.5, 0.5)
    return x


def _sideslips_allowed(frame: Airframe, at_zero: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """The least and the most sideslip that each of _LATERAL allows, (3, cases, points)."""
    surfaces = [AILERON, RUDDER]
    slope = np.copysign(np.maximum(np.abs(slope[surfaces]), _LEAST_SLOPE), slope[surfaces])
    ends = [(stop[::2] - at_zero[surfaces]) / slope for stop in (frame.low, frame.high)]
    limit = np.full_like(slope[0], np.radians(frame.aircraft.limits.sideslip_deg))
    return np.array([-limit, *np.minimum(*ends)]), np.array([limit, *np.maximum(*ends)])


def _least_sideslip(lows: Floats, highs: Floats) -> Floats:
    """Where the limits conflict it carries on smoothly, so that the slack says by how much."""
    low, high = lows[1:].max(axis=0), highs[1:].min(axis=0)
    wanted = np.clip(0, np.minimum(low, high), np.maximum(low, high))
    return np.clip(wanted, 2 * lows[0], 2 * highs[0])


def _slack(frame: Airframe, x: Floats, lows: Floats, highs: Floats) -> Floats:
    limits, gross = frame.aircraft.limits, frame.aircraft.thrust.gross_lb
    alpha, bank = np.radians(limits.alpha_deg), np.radians(limits.bank_deg)
    ranges = [
        (x[ALPHA], alpha[0], alpha[1]),
        (x[BANK], -bank, bank),
        (x[THRUST], *(frame.engines * gross[end] / frame.weight for end in (0, -1))),
        (x[ELEVATOR], frame.low[1], frame.high[1]),
    ]
    return np.array(
        [value - low for value, low, _ in ranges]
        + [high - value for value, _, high in ranges]
        + [np.arctan(highs[i] - lows[j]) for i, j in permutations(range(3), 2)]
    )
