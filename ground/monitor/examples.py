"""What a classifier learns from: symptoms on a common scale, and even samples of each fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats, Ints, robust_spread, whole_rows
from ground.export import ops, signal_ops
from ground.export.program import Format, Signal
from ground.monitor.bench import Bench
from ground.monitor.schema import BlockError

# A symptom is linear within a few healthy spreads and logarithmic beyond, so that faults a
# hundred times apart in size can share one small network.
_KNEE_SPREADS, _REACH_KNEES = 4, 64
SYMPTOM_REACH = float(np.arcsinh(_REACH_KNEES))
_KNEES, _KNEE_BITS, _SYMPTOM = Format(2.0**-16), 16, Format(2.0**-12)
_HEALTHY_ROWS, _FAULT_ROWS, _ROWS_OF_A_FAULT, _OTHER_ROWS = 3000, 1500, (200, 750), 300

Group = tuple[str, ...]  # faults that share one signature; most often, one alone


def symptoms(bench: Bench, signals: Mapping[str, Signal]) -> list[Signal]:
    """asinh of how far each signal is from its healthy median, in units of four spreads."""
    values = whole_rows(bench.read(list(signals.values()), bench.fit_rows(_HEALTHY_ROWS)))
    if len(values) == 0:
        raise BlockError("no healthy tick has all its inputs. Give longer logs, or shorter windows")
    scaled = []
    for signal, column in zip(signals.values(), values.T, strict=True):
        usual = float(np.median(column))
        knee = _KNEE_SPREADS * max(robust_spread(column - usual), 16 * signal.format.scale)
        centred = Format(_KNEES.scale * knee, usual)
        shifted = signal_ops.combine(bench.program, [signal], [1], 0, centred)
        scaled.append(Signal(shifted.source, shifted.port, _KNEES))
    span = (-_REACH_KNEES, _REACH_KNEES)
    return ops.curve(bench.program, scaled, np.arcsinh, span, _KNEE_BITS, _SYMPTOM)


@dataclass(frozen=True)
class Examples:
    """Each array is (rows, symptoms). Every episode of a fault has an equal share of its rows.

    others: healthy time, and labelled faults that are not among those to be learned.
    """

    others: Floats
    faults: dict[Group, Floats]

    @property
    def x(self) -> Floats:
        return np.vstack([self.others, *self.faults.values()])

    @property
    def y(self) -> Floats:
        """(rows, faults): one where the row is an example of the fault."""
        counts = [len(rows) for rows in (self.others, *self.faults.values())]
        return np.repeat(np.eye(len(counts))[:, 1:], counts, axis=0)


def gather_examples(
    bench: Bench, inputs: Sequence[Signal], faults: Sequence[Group], settling: int, warm_up: int
) -> Examples:
    """settling: the ticks that the inputs take to show a fault, which are left out of each.

    warm_up: the ticks at the start of a log in which the classifier gives no opinion.
    """
    rng, episodes = np.random.default_rng(bench.seed), _episodes(bench, settling)
    share = int(np.clip(_FAULT_ROWS // len(faults), *_ROWS_OF_A_FAULT))
    chosen = [
        _sample([rows for fault in group for rows in episodes.pop(fault)], share, rng)
        for group in faults
    ]
    if unlisted := [rows for own in episodes.values() for rows in own]:
        chosen.append(_sample(unlisted, _OTHER_ROWS, rng))
    rows = np.unique(np.concatenate(chosen))
    values = bench.labelled().read(inputs, rows)
    seen = [whole_rows(values[np.searchsorted(rows, own)]) for own in chosen]
    examples = {}
    for fault, own in zip(faults, seen, strict=False):
        if len(own) == 0:
            raise BlockError(
                f'during "{fault[0]}" some input is always stale or outside. Widen the margin of'
                " the model behind it, or leave the fault out of faults"
            )
        examples[fault] = np.resize(own, (share, len(inputs)))
    warm = [signal_ops.settle(bench.program, inputs[0], warm_up), *inputs[1:]]
    healthy = whole_rows(bench.read(warm, bench.fit_rows(_HEALTHY_ROWS)))
    if len(healthy) == 0:
        raise BlockError("no log is healthy for longer than the warm-up. Shorten warm_up_s")
    return Examples(np.vstack([healthy, *seen[len(faults) :]]), examples)


def _episodes(bench: Bench, settling: int) -> dict[str, list[range]]:
    """Those from a held-out log are held out with it, unless the fault has no others."""
    data, held = bench.data, bench.held_out
    held_logs = {s.log for s in data.stretches if held.start <= s.first_row < held.stop}
    barred = [range(s.rows.start, s.rows.stop) for s in data.labelled if s.log in held_logs]
    every: dict[str, list[range]] = {}
    for episode in data.episodes:
        rows = episode.rows[min(settling, len(episode.rows) // 2) :]
        every.setdefault(episode.fault, []).append(rows)
    return {
        fault: [rows for rows in own if not any(rows.start in log for log in barred)] or own
        for fault, own in every.items()
    }


def _sample(episodes: Sequence[range], count: int, rng: np.random.Generator) -> Ints:
    each = -(-count // len(episodes))
    return rng.permutation(np.concatenate([rng.integers(e.start, e.stop, each) for e in episodes]))
