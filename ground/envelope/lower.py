"""Lowers a bank, and the test of a state against its envelope, to the core's operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ground.arrays import Floats
from ground.envelope.bank import Bank
from ground.envelope.boundary import FAST, ROWS, SLOW, TURNS
from ground.envelope.cases import DAMAGE, HIGHS, LOWS, Space
from ground.export import ops
from ground.export.network import NARROW, network
from ground.export.program import Format, Program, Signal
from ground.export.reasoning_ops import Condition, logic
from ground.export.signal_ops import UNIT, combine, ratio
from onboard._core import lib

TURN = Format(2.0**-12)
_HEADROOM, _CASES_SEEN = 1.5, 4096
_ROUNDING = 1e-4  # of a column's range: binary32 must not put a case at its limit outside
_NO_WEIGHT = 2.0**-24


@dataclass(frozen=True)
class Edge:
    """As in `Envelopes`. All the speeds are zero where the envelope is empty."""

    turns: list[Signal]
    slow: list[Signal]
    fast: list[Signal]


def clamp(
    program: Program, signals: Sequence[Signal], counts_bits: int, out: Format | None = None
) -> list[Signal]:
    """Keep signals of one format, with no offset, from zero to 2^counts_bits counts."""
    format = signals[0].format
    span = 0, format.scale * 2**counts_bits
    return ops.curve(program, signals, lambda x: x, span, counts_bits, out or format)


def lower_bank(program: Program, bank: Bank, case: Sequence[Signal]) -> Edge:
    """case: a signal for each column. The edge is `outside` for a case unlike any trained on."""
    space, ((*hidden, last),) = bank.space, bank.networks
    signals = _normalised(program, space, case)
    seen = space.draw(_CASES_SEEN, np.random.default_rng(0))
    reach, ceilings = space.reach, []
    for layer in hidden:
        seen = np.maximum(layer(seen), 0)
        ceilings.append(_HEADROOM * seen.max() + 1e-6)
    speed = Format(2 * bank.aircraft.limits.speed_kt[1] / NARROW)
    formats = [TURN] * 2 + [speed] * (2 * ROWS) + [TURN]
    *edge, odds = network(program, signals, reach, [*hidden, last], ceilings, formats)
    width = ops.difference(program, edge[1], edge[0])
    (empty,) = logic(program, [[[Condition(s, -np.inf, 0)] for s in (odds, width)]])
    speeds = _within_limits(program, bank, edge[TURNS.stop :], empty)
    speeds = edge[TURNS] + speeds
    return Edge(edge[TURNS], speeds[SLOW], speeds[FAST])


def _normalised(program: Program, space: Space, case: Sequence[Signal]) -> list[Signal]:
    """The case in formats that fill 16 bits, and marked if it is beyond the training set: out of
    range, with a surface's stops crossed, or with two kinds of damage at once."""
    reach, give = space.reach, _ROUNDING * (space.high - space.low)
    formats = [Format(size / (NARROW - 1)) for size in reach]
    case = [combine(program, [s], [1], 0, f) for s, f in zip(case, formats, strict=True)]
    ranges = list(zip(case, space.low - give, space.high + give, strict=True))
    for low, high, least in zip(case[LOWS], case[HIGHS], -give[LOWS], strict=True):
        ranges.append((ops.difference(program, high, low), least, np.inf))
    damaged = [Condition(signal, _ROUNDING) for signal in case[DAMAGE]]
    if len(damaged) > 1:
        ranges.append((logic(program, [list(combinations(damaged, 2))])[0], 0, 0))
    return [ops.guard(program, case[0], ranges), *case[1:]]


def _within_limits(
    program: Program, bank: Bank, speeds: Sequence[Signal], empty: Signal
) -> list[Signal]:
    slowest, fastest = bank.aircraft.limits.speed_kt
    format = speeds[0].format
    limited = ops.curve(
        program, speeds, lambda kt: np.clip(kt, slowest, fastest), (0, 2 * fastest), 7, format
    )
    return clamp(
        program, [combine(program, [s, empty], [1, -2 * fastest], 0, format) for s in limited], 15
    )


def margins(program: Program, edge: Edge, speed: Signal, turn: Signal) -> tuple[Signal, Signal]:
    """The room to the nearer edge, in kt at this turn rate, and in deg/s to the fastest turn.
    The state is inside if neither is negative."""
    least, most = edge.turns
    above, below, width = (
        combine(program, pair, [1, -1], 0, TURN)
        for pair in ([turn, least], [most, turn], [most, least])
    )
    (along,) = clamp(program, [ratio(program, above, width, TURN.scale)], 20)
    slow, fast = _between_rows(program, along, [edge.slow, edge.fast])
    rooms = [
        combine(program, pair, [1, -1], 0, slow.format) for pair in ([speed, slow], [fast, speed])
    ]
    return _lesser(program, *rooms), _lesser(program, above, below)


def _lesser(program: Program, first: Signal, second: Signal) -> Signal:
    (excess,) = clamp(program, [ops.difference(program, first, second)], 30)
    return ops.difference(program, first, excess)


def _between_rows(program: Program, along: Signal, sides: list[list[Signal]]) -> list[Signal]:
    """Linear interpolation, as fuzzy rules: one a row, each with a triangular membership."""
    gains, rows = np.full((1, ROWS), ROWS - 1.0), np.arange(ROWS, dtype=float)
    distances = ops.affine(program, [along], gains, -rows, [UNIT] * ROWS)

    def cost(distance: Floats) -> Floats:
        return -np.log2(np.maximum(1 - np.abs(distance), _NO_WEIGHT))

    costs, blended = ops.curve(program, distances, cost, (-1, 1), 13, UNIT), []
    for side in sides:
        format = side[0].format
        params = [ROWS, 1, *(n for unit in np.eye(ROWS) for n in ops.row(side, unit, 0, format))]
        rules = program.add(lib.FW_OP_RULES, [*side, *costs], 2, params, rows + ROWS, ROWS)
        blended.append(rules.output(0, format))
    return blended
