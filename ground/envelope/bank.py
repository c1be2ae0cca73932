"""A bank: networks that estimate an aircraft's envelope from its failures."""

import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np

from ground.arrays import Floats, Mask
from ground.envelope import judge
from ground.envelope.aircraft import Aircraft
from ground.envelope.boundary import INWARDS, inside, turn_reach
from ground.envelope.cases import Space
from ground.envelope.shared import fit_shared, forward
from ground.envelope.sweep import Progress, Sweep
from ground.models.base import Affine, one_thread
from onboard.errors import InputError
from onboard.files import write_whole

GTM_BANK = Path(__file__).with_name("gtm.npz")
MAX_BANK_BYTES, MAX_CALIBRATION_CASES = 64 << 20, 2048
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


@dataclass(frozen=True)
class Bank:
    """networks: one, or one for each subsystem. Each gives the edge, and then a number that is
    above zero if there is one. The calibrated margin is in their last biases."""

    aircraft: Aircraft
    networks: list[list[Affine]]

    @cached_property
    def space(self) -> Space:
        return Space.of(self.aircraft)

    @property
    def weights(self) -> int:
        layers = [layer for network in self.networks for layer in network]
        return sum(int(np.count_nonzero(layer.weights)) + len(layer.bias) for layer in layers)

    def outputs(self, cases: Floats) -> Floats:
        if len(self.networks) == 1:
            return forward(self.networks[0], cases)[-1]
        outputs, subsystems = np.empty((len(cases), len(INWARDS) + 1)), self.space.subsystems(cases)
        for k, (first, last) in enumerate(self.networks):
            outputs[subsystems == k] = last(np.tanh(first(cases[subsystems == k])))
        return outputs

    def edges(self, cases: Floats) -> Floats:
        """As in `Envelopes`, in floating point."""
        return _edges(self.aircraft, self.outputs(cases))

    def shifted(self, shift: Floats) -> "Bank":
        return replace(
            self,
            networks=[[*n[:-1], Affine(n[-1].weights, n[-1].bias + shift)] for n in self.networks],
        )


def _edges(aircraft: Aircraft, outputs: Floats) -> Floats:
    slowest, fastest = aircraft.limits.speed_kt
    edges = np.column_stack([outputs[:, :2], np.clip(outputs[:, 2:-1], slowest, fastest)])
    return np.where((outputs[:, -1:] > 0) & (edges[:, :1] < edges[:, 1:2]), edges, np.nan)


def train_bank(
    aircraft: Aircraft,
    data: Sweep,
    design: Design,
    jobs: int = 1,
    progress: Progress = lambda *_: None,
) -> tuple[Bank, judge.Score]:
    """The bank, and its score on the cases that were held out to calibrate it."""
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
            from ground.envelope.paper import fit_paper

            choices = design.hidden[0], design.restarts, design.seed
            networks = fit_paper(Space.of(aircraft), training, *choices, jobs, progress)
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
        claimed = inside(_edges(bank.aircraft, outputs + shift), *points)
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


def write_bank(path: Path, bank: Bank) -> None:
    """An .npz of the aircraft's JSON, and each layer's weights with its biases as a last row."""
    arrays = {"aircraft": np.frombuffer(bank.aircraft.model_dump_json().encode(), np.uint8)}
    for k, network in enumerate(bank.networks):
        for j, layer in enumerate(network):
            arrays[f"{k}_{j}"] = np.vstack([layer.weights, layer.bias]).astype(np.float32)
    np.savez_compressed(content := io.BytesIO(), allow_pickle=False, **arrays)
    write_whole(path, content.getvalue())


def read_bank(path: Path = GTM_BANK) -> Bank:
    try:
        with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
            if sum(member.file_size for member in archive.infolist()) > MAX_BANK_BYTES:
                raise ValueError
            networks: dict[str, list[Affine]] = {}
            for name in arrays.files[1:]:
                block = arrays[name].astype(float)
                networks.setdefault(name.split("_")[0], []).append(Affine(block[:-1], block[-1]))
            bank = Bank(
                Aircraft.model_validate_json(arrays["aircraft"].tobytes()), [*networks.values()]
            )
        outputs = bank.outputs(bank.space.healthy[None])
        if outputs.shape != (1, len(INWARDS) + 1) or not np.isfinite(outputs).all():
            raise ValueError
    except (ValueError, KeyError, IndexError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path}: not a sound bank. Make one with `faultwing envelope train`."
        ) from None
    return bank
