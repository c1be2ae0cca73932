"""A bank: networks that estimate an aircraft's envelope from its failures."""

import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ground.arrays import Floats
from ground.envelope.aircraft import Aircraft
from ground.envelope.boundary import INWARDS
from ground.envelope.cases import Space
from ground.envelope.shared import forward
from ground.models.base import Affine
from onboard.errors import InputError
from onboard.files import write_whole

GTM_BANK = Path(__file__).with_name("gtm.npz")
MAX_BANK_BYTES = 64 << 20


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
        return edges_of(self.aircraft, self.outputs(cases))

    def shifted(self, shift: Floats) -> "Bank":
        return replace(
            self,
            networks=[[*n[:-1], Affine(n[-1].weights, n[-1].bias + shift)] for n in self.networks],
        )


def edges_of(aircraft: Aircraft, outputs: Floats) -> Floats:
    slowest, fastest = aircraft.limits.speed_kt
    edges = np.column_stack([outputs[:, :2], np.clip(outputs[:, 2:-1], slowest, fastest)])
    return np.where((outputs[:, -1:] > 0) & (edges[:, :1] < edges[:, 1:2]), edges, np.nan)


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
