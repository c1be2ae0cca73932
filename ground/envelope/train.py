"""Trains a bank, and draws its envelopes in until they keep to a risk."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from ground.arrays import Floats, Mask
from ground.envelope import judge
from ground.envelope.aircraft import Aircraft
from ground.envelope.bank import Bank, edges_of
from ground.envelope.boundary import INWARDS, inside, turn_reach
from ground.envelope.cases import Space
from ground.envelope.paper import fit_paper, point_model
from ground.envelope.shared import fit_shared
from ground.envelope.sweep import Sweep
from ground.models.base import one_thread
from ground.progress import Progress, unreported
from onboard.errors import InputError

MAX_CALIBRATION_CASES = 2048
_PROBES, _FEWEST_ENVELOPES = 256, 32
_SHRINKS = np.r_[0, np.geomspace(5e-4, 0.5, 24)]  # shares of the range searched
_LEAST_ODDS = (0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 32.0)
_CONFIDENCE = 2.0  # standard errors


@dataclass(frozen=True)
class Design:
    """hidden: the shared network's layers; the paper's networks have one, of the first size.

    risk: the share of the states called flyable that may not be.
    """

    layout: Literal["shared", "paper"] = "shared"
    hidden: tuple[int, ...] = (128, 128, 96)
    epochs: int = 100
    restarts: int = 10
    risk: float = 0.01
    seed: int = 0


def train_bank(
    aircraft: Aircraft,
    data: Sweep,
    design: Design,
    jobs: int = 1,
    progress: Progress = unreported,
    scheduler: str | None = None,
) -> tuple[Bank, judge.Score]:
    """The bank, and its score on the cases that were held out to calibrate it.

    The paper's many networks are shared among the jobs, or the cluster. The one is trained here.
    """
    held = min(len(data.cases) // 4, MAX_CALIBRATION_CASES)
    training = data.take(slice(held, None))
    if (~training.empty).sum() < _FEWEST_ENVELOPES:
        raise InputError(
            f"Only {(~training.empty).sum()} cases have an envelope. Sweep more, and check with"
            " `faultwing envelope trim` that the aircraft can fly."
        )
    with one_thread():
        if design.layout == "shared":
            networks = [fit_shared(training, design.hidden, design.epochs, design.seed, progress)]
        else:
            model = point_model(design.hidden[0], design.restarts, design.seed)
            networks = fit_paper(Space.of(aircraft), training, model, jobs, progress, scheduler)
        progress("Calibrating", 0, 1)
        return _calibrate(Bank(aircraft, networks), data.cases[:held], design.risk)


def _calibrate(bank: Bank, cases: Floats, risk: float) -> tuple[Bank, judge.Score]:
    """Shrink as little as keeps to the risk. Truth is direct trimming, so that the boundary
    search's own errors are covered too."""
    limits, outputs = bank.aircraft.limits, bank.outputs(cases)
    points = judge.probes(limits, _PROBES)
    true = judge.flyable(bank.aircraft, cases, *points)
    sizes = np.where(np.arange(len(INWARDS)) < 2, turn_reach(limits), np.ptp(limits.speed_kt))
    best = None
    for shrink, odds in product(_SHRINKS, _LEAST_ODDS):
        shift = np.r_[shrink * sizes * INWARDS, -odds]
        claimed = inside(edges_of(bank.aircraft, outputs + shift), *points)
        score = judge.score(claimed, true)
        if _risk_bound(claimed, true) <= risk and (
            not best or score.missed_share < best[1].missed_share
        ):
            best = bank.shifted(shift), score
    assert best, "the widest margin leaves nothing, and so risks nothing"
    return best


def _risk_bound(claimed: Mask, true: Mask) -> float:
    """A case's states go wrong together, so the standard error is over cases."""
    wrong, called = (claimed & ~true).sum(axis=1), claimed.sum(axis=1)
    total = max(called.sum(), 1)
    share = wrong.sum() / total
    return float(share + _CONFIDENCE * np.linalg.norm(wrong - share * called) / total)
