"""Finds the envelopes of many drawn failures, in parallel, and keeps them so as to resume."""

import hashlib
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ground import fleet
from ground.arrays import Floats, Mask
from ground.envelope.aircraft import Aircraft
from ground.envelope.boundary import FAST, Envelopes, find_envelopes
from ground.envelope.cases import Space
from ground.progress import Progress, unreported
from onboard.files import write_whole

PART_CASES, _BATCH_CASES = 256, 32


@dataclass(frozen=True)
class Sweep(Envelopes):
    cases: Floats

    def take(self, rows: slice | Mask) -> "Sweep":
        return Sweep(self.edges[rows], self.split[rows], self.cases[rows])


def sweep(
    aircraft: Aircraft,
    count: int,
    seed: int = 0,
    folder: Path | None = None,
    jobs: int = 1,
    progress: Progress = unreported,
    scheduler: str | None = None,
) -> Sweep:
    """The same for any number of jobs. Parts already in the folder are not found again."""
    parts = -(-count // PART_CASES)
    work = partial(_part, aircraft, seed, folder=folder and folder.absolute())
    found = []
    for rows in fleet.spread(work, range(parts), scheduler, jobs):
        found.append(rows)
        progress("Finding envelopes", len(found), parts)
    edges, split, cases = np.hsplit(np.vstack(found)[:count], [FAST.stop, FAST.stop + 1])
    return Sweep(edges, split[:, 0] > 0, cases)


def _part(aircraft: Aircraft, seed: int, number: int, folder: Path | None) -> Floats:
    cases = Space.of(aircraft).draw(PART_CASES, np.random.default_rng([seed, number]))
    digest = hashlib.sha256(aircraft.model_dump_json().encode() + cases.tobytes()).hexdigest()
    path = folder and folder / f"{digest[:24]}.npy"
    if path and (kept := _kept(path, cases)) is not None:
        return kept
    found = [find_envelopes(aircraft, some) for some in np.split(cases, PART_CASES // _BATCH_CASES)]
    rows = np.column_stack([np.vstack([np.c_[e.edges, e.split] for e in found]), cases])
    if path:
        np.save(content := io.BytesIO(), rows)
        write_whole(path, content.getvalue())
    return rows


def _kept(path: Path, cases: Floats) -> Floats | None:
    """None if it is missing or damaged."""
    try:
        rows = np.load(path)
        return rows if np.array_equal(rows[:, FAST.stop + 1 :], cases) else None
    except (FileNotFoundError, ValueError, EOFError, IndexError):
        return None
