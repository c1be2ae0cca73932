"""Runs a bank in the integer core, and scores it on failures that it has not seen."""

import numpy as np

from ground.arrays import Floats, Mask
from ground.envelope import judge
from ground.envelope.bank import Bank
from ground.envelope.boundary import inside, turn_reach
from ground.envelope.lower import lower_bank, margins
from ground.export.program import Program, Signal
from ground.export.table import assemble, run_whole
from ground.progress import Progress, unreported
from onboard.engine import Engine

_PROBES, _BATCH_CASES = 512, 64
_UNSEEN = 1 << 31  # a stream of the seed that no part of a sweep has


class InCore:
    """A bank on its own in a table. A tick's samples are a case, a speed and a turn rate."""

    def __init__(self, bank: Bank) -> None:
        program, space, limits = Program(), bank.space, bank.aircraft.limits
        swings = [*space.reach, limits.speed_kt[1], turn_reach(limits)]
        *case, speed, turn = (
            program.add_channel(str(k), "", 0, swing, (0, 0)) for k, swing in enumerate(swings)
        )
        edge = lower_bank(program, bank, case)
        self._edge = [*edge.turns, *edge.slow, *edge.fast]
        self._margins = list(margins(program, edge, speed, turn))
        self.table = assemble(program, self._margins)
        self.engine = Engine(self.table.content)

    def edges(self, cases: Floats) -> Floats:
        """NaN beyond the training set. An empty envelope's speeds are zero."""
        return self._run(self._edge, np.pad(cases, [(0, 0), (0, 2)]))

    def margins(self, cases: Floats, speed_kt: Floats, turn_deg_s: Floats) -> Floats:
        """In speed and in turn rate, (cases, points, 2), at points (1, points)."""
        states = np.tile(np.r_[speed_kt, turn_deg_s].T, (len(cases), 1))
        samples = np.c_[cases.repeat(speed_kt.size, axis=0), states]
        return self._run(self._margins, samples).reshape(len(cases), -1, 2)

    def _run(self, signals: list[Signal], samples: Floats) -> Floats:
        counts = run_whole(self.engine, samples, [self.table.number(s) for s in signals])
        return np.column_stack([s.format.values(c) for s, c in zip(signals, counts.T, strict=True)])


def evaluate_bank(
    bank: Bank, count: int, seed: int = 0, progress: Progress = unreported
) -> judge.Score:
    """The core judges every state. The paper's layout doesn't fly, and runs in floating point."""
    cases = bank.space.draw(count, np.random.default_rng([seed, _UNSEEN]))
    points = judge.probes(bank.aircraft.limits, _PROBES)
    core = InCore(bank) if len(bank.networks) == 1 else None

    def claims(some: Floats) -> Mask:
        if core is None:
            return inside(bank.edges(some), *points)
        return core.margins(some, *points).min(axis=2) >= 0

    claimed, true = [], []
    for first in range(0, count, _BATCH_CASES):
        progress("Trimming", first, count)
        claimed.append(claims(cases[first : first + _BATCH_CASES]))
        true.append(judge.flyable(bank.aircraft, cases[first : first + _BATCH_CASES], *points))
    return judge.score(np.vstack(claimed), np.vstack(true))
