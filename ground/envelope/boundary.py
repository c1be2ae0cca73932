"""Finds the edge of the envelope in speed and turn rate, at one altitude and climb.

The edge has corners, but each limit's slack is smooth. So a few scouting trims and a spline for
each slack show where the edge lies, and further trims there settle each point on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.ndimage import label

from ground.arrays import Floats, Ints, Mask
from ground.envelope.aircraft import Aircraft, Limits
from ground.envelope.dynamics import FT_S_PER_KT, Airframe, G
from ground.envelope.trim import trim

ROWS = 25  # each with a slow and a fast point, which makes 50
TURNS, SLOW, FAST = slice(0, 2), slice(2, 2 + ROWS), slice(2 + ROWS, 2 + 2 * ROWS)
INWARDS = np.repeat([1, -1, 1, -1], [1, 1, ROWS, ROWS])  # the way that shrinks an envelope
_SCOUTS, _SKETCH, _ROWS_TRIMMED, _CORRECTIONS = 8, 72, 19, 2
_TURN_REACH, _TIP, _UNBALANCED = 1.5, 0.01, -0.2


@dataclass(frozen=True)
class Envelopes:
    """edges: (cases, 52), NaN where the envelope is empty. TURNS are the least and the most turn
    rate in deg/s; SLOW and FAST are speeds in kt, at ROWS turn rates evenly between them.

    split: more can be flown, in another piece or beyond a gap. The edge is the largest piece's.
    """

    edges: Floats
    split: Mask

    @property
    def empty(self) -> Mask:
        return np.isnan(self.edges[:, 0])


def outline(edge: Floats) -> Floats:
    """One envelope's 50 points, (50, 2) of speed and turn rate, in order round it."""
    turns = np.linspace(edge[0], edge[1], ROWS)
    return np.column_stack([np.r_[edge[SLOW], edge[FAST][::-1]], np.r_[turns, turns[::-1]]])


def inside(edges: Floats, speed_kt: Floats, turn_deg_s: Floats) -> Mask:
    """Whether each point, (cases, points) or (points,), is within its case's edge."""
    least, most = edges[:, :1], edges[:, 1:2]
    share = (turn_deg_s - least) / np.maximum(most - least, 1e-9)
    along = np.nan_to_num(share, nan=-1) * (ROWS - 1)
    row = np.clip(along, 0, ROWS - 2).astype(int)
    slow, fast = (
        np.take_along_axis(side, row, 1) + np.take_along_axis(np.diff(side), row, 1) * (along - row)
        for side in (edges[:, SLOW], edges[:, FAST])
    )
    return (along >= 0) & (along <= ROWS - 1) & (slow <= speed_kt) & (speed_kt <= fast)


def turn_reach(limits: Limits) -> float:
    """The fastest turn searched, in deg/s. Sideslip can add to what the bank limit allows."""
    banked = G * np.tan(np.radians(limits.bank_deg)) / (limits.speed_kt[0] * FT_S_PER_KT)
    return float(_TURN_REACH * np.degrees(banked))


def find_envelopes(aircraft: Aircraft, cases: Floats) -> Envelopes:
    """Memory grows by about 100 KB a case, and a few dozen at a time are fastest."""
    scout = _Scout(aircraft.limits)
    speeds, turns = (grid.reshape(1, -1) for grid in np.meshgrid(scout.speeds, scout.turns))
    scouted = trim(Airframe(aircraft, cases), speeds, turns)
    slack = np.where(scouted.balanced, scouted.slack, np.minimum(scouted.slack, _UNBALANCED))
    sketches = [scout.sketch(each.reshape(-1, _SCOUTS, _SCOUTS)) for each in slack.swapaxes(0, 1)]
    found = {k: sketch for k, sketch in enumerate(sketches) if sketch is not None}
    edges, split = np.full((len(cases), FAST.stop), np.nan), np.zeros(len(cases), bool)
    if found:
        rows, drawn = list(found), list(found.values())
        nearest = np.array([scout.nearest(sketch) for sketch in drawn])
        start = np.take_along_axis(scouted.unknowns[:, rows], nearest[None], axis=2)
        edges[rows] = _settle(Airframe(aircraft, cases[rows]), drawn, start)
        split[rows] = [sketch.split for sketch in drawn]
    return Envelopes(edges, split)


@dataclass(frozen=True)
class _Sketch:
    """Points near the edge, the slow side's first. kt_per_slack is zero at a speed limit."""

    turns: Floats
    speeds: Floats
    kt_per_slack: Floats
    split: bool


class _Scout:
    def __init__(self, limits: Limits) -> None:
        (slowest, fastest), reach = limits.speed_kt, turn_reach(limits)
        self.speeds = np.geomspace(slowest, fastest, _SCOUTS)
        self.turns = np.linspace(-reach, reach, _SCOUTS)
        self._fine_speeds = np.linspace(slowest, fastest, _SKETCH)
        self._fine_turns = np.linspace(-reach, reach, _SKETCH)
        self._by_turn = CubicSpline(self.turns, np.eye(_SCOUTS))
        self._to_fine_turns = self._by_turn(self._fine_turns)
        by_speed = CubicSpline(np.log(self.speeds), np.eye(_SCOUTS))
        self._to_fine_speeds = by_speed(np.log(self._fine_speeds)).T

    def nearest(self, sketch: _Sketch) -> Ints:
        row = np.abs(sketch.turns[:, None] - self.turns).argmin(axis=1)
        return row * _SCOUTS + np.abs(sketch.speeds[:, None] - self.speeds).argmin(axis=1)

    def sketch(self, slack: Floats) -> _Sketch | None:
        """slack: (limits, turns, speeds) at the scouts."""
        slack = slack @ self._to_fine_speeds
        room = (self._to_fine_turns @ slack).min(axis=0)
        pieces, count = label(room > 0, np.ones((3, 3)))
        piece = pieces == 1 + np.argmax(np.bincount(pieces.ravel(), minlength=2)[1:])
        rows, columns = np.flatnonzero(piece.any(axis=1)), np.flatnonzero(piece.any(axis=0))
        if len(rows) < 2:
            return None
        near = np.zeros(_SKETCH, bool)
        near[max(columns[0] - 1, 0) : columns[-1] + 2] = True
        ridge = np.where((pieces > 0) & ~piece, -room, room)[:, near].max(axis=1)
        ends, _ = _crossings(self._fine_turns, ridge[None], rows[:1], rows[-1:])
        turns = ends[0] + (ends[1] - ends[0]) * np.linspace(_TIP, 1 - _TIP, _ROWS_TRIMMED)
        room = (self._by_turn(turns) @ slack).min(axis=0)
        first, last, gaps = _longest_runs(np.where(near, room, -np.inf))
        speeds, kt_per_slack = _crossings(self._fine_speeds, room, first, last)
        return _Sketch(np.tile(turns, 2), speeds, kt_per_slack, count > 1 or gaps)


def _longest_runs(room: Floats) -> tuple[Ints, Ints, bool]:
    """Each row's longest run above zero, or else its best point; and whether any has two."""
    free, index = room > 0, np.arange(room.shape[1])
    lengths = index - np.maximum.accumulate(np.where(free, -1, index), axis=1)
    last = np.where(free.any(axis=1), lengths.argmax(axis=1), room.argmax(axis=1))
    longest = lengths.max(axis=1)
    return last - np.maximum(longest - 1, 0), last, bool((longest < free.sum(axis=1)).any())


def _crossings(axis: Floats, room: Floats, first: Ints, last: Ints) -> tuple[Floats, Floats]:
    """Where each row falls to zero before `first`, then after `last`; and d axis / d room."""
    rows, within = np.tile(np.arange(len(room)), 2), np.r_[first, last]
    beyond = np.clip(np.r_[first - 1, last + 1], 0, len(axis) - 1)
    inner, outer = room[rows, within], room[rows, beyond]
    crosses = (inner > 0) & (outer <= 0)
    slope = crosses * (axis[within] - axis[beyond]) / np.where(crosses, inner - outer, 1)
    return axis[within] - inner * slope, slope


def _settle(frame: Airframe, sketches: list[_Sketch], start: Floats) -> Floats:
    """Move each point to where its slack really is zero, and resample to ROWS."""
    turns = np.array([sketch.turns for sketch in sketches])
    speeds = np.array([sketch.speeds for sketch in sketches])
    kt_per_slack = np.array([sketch.kt_per_slack for sketch in sketches])
    slowest, fastest = frame.aircraft.limits.speed_kt
    most = 2 * (fastest - slowest) / _SKETCH
    for _ in range(_CORRECTIONS):
        trims = trim(frame, speeds, turns, start)
        move = np.clip(-trims.slack.min(axis=0) * kt_per_slack * trims.balanced, -most, most)
        speeds, start = np.clip(speeds + move, slowest, fastest), trims.unknowns
    sides = speeds.reshape(len(speeds), 2, -1)
    sides = PchipInterpolator(np.linspace(0, 1, _ROWS_TRIMMED), sides, 2)(np.linspace(0, 1, ROWS))
    edges = np.column_stack([turns[:, [0, -1]], sides[:, 0], sides.max(axis=1)])
    return np.where(trims.modes()[1].all(axis=1, keepdims=True), edges, np.nan)
