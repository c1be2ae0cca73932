"""Checks with no model: a channel's energy must stay spread over frequency as it was."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ground.export import bands, ops, signal_ops
from ground.export.program import Signal
from ground.monitor.bench import Bench
from ground.monitor.check import Draft, Statistic
from ground.monitor.modes import ModalCheck, read_complete
from ground.monitor.schema import BlockError, Positive
from ground.words import counted, quantity

_OCTAVES, _WINDOW_CYCLES = 5, 4
_LEAST_DECIBELS, _QUIETEST = 3, 1e-3  # of a band's healthy amplitude
_KEPT_ENERGY, _LEAST_DISTANCE = 0.99, 0.05


class _BandsOfChannel(ModalCheck):
    channel: str
    edges_hz: Annotated[list[Positive], Field(min_length=2, max_length=33)] | None = None
    method: Literal["filters", "fourier"] = "filters"
    window_s: Annotated[Positive, Field(le=1e7)] | None = None

    @model_validator(mode="after")
    def _edges_rise(self) -> Self:
        if any(low >= high for low, high in pairwise(self.edges_hz or ())):
            raise ValueError("edges_hz must rise. Put them in order")
        return self

    def channels_used(self) -> list[str]:
        return [self.channel, *self.when]

    def _edges_hz(self, bench: Bench) -> list[float]:
        nyquist = bench.rate_hz / self.sample_ticks(bench) / 2
        edges = self.edges_hz or [nyquist / 2**k for k in range(_OCTAVES, -1, -1)]
        if edges[-1] > nyquist:
            raise BlockError(f"edges_hz passes half the sample rate. End them by {nyquist:g} Hz")
        return edges

    def _amplitudes(self, bench: Bench) -> tuple[list[Signal], np.ndarray]:
        """Each band's running RMS, and its healthy median."""
        spacing, edges = self.sample_ticks(bench), self._edges_hz(bench)
        window = bench.ticks(self.window_s, math.ceil(_WINDOW_CYCLES * bench.rate_hz / edges[0]))
        split = bands.filter_bank if self.method == "filters" else bands.fourier
        cycles = np.array(edges) * spacing / bench.rate_hz
        signal = self.watch(bench, self.channel).signal
        amplitudes = split(bench.program, signal, cycles, spacing, max(window, 1))
        rounding = max(bench.data.channels[self.channel].step / 4, 4 * signal.format.scale)
        return amplitudes, np.maximum(np.median(read_complete(bench, amplitudes), 0), rounding)


class BandsCheck(_BandsOfChannel):
    """Each band's level, against its healthy one."""

    def draft(self, bench: Bench) -> Draft:
        edges, (amplitudes, usual) = self._edges_hz(bench), self._amplitudes(bench)
        tests = [
            Statistic(
                f"{quantity(low, digits=12)} to {quantity(high, 'Hz', 12)}",
                signal_ops.decibels(bench.program, amplitude, level, _QUIETEST * level),
                "dB",
                _LEAST_DECIBELS,
            )
            for (low, high), amplitude, level in zip(
                pairwise(edges), amplitudes, usual, strict=True
            )
        ]
        summary = f"{self.channel} keeps its level in {counted(len(tests), 'band')}"
        return Draft(summary, self.channel, tests, notes=self.mode_notes(bench))


class SignatureCheck(_BandsOfChannel):
    """The bands' proportions, whatever the overall level.

    Over healthy time, the leading singular vector of the bands' amplitudes is the pseudo power
    signature, and the first few span the signature subspace. The test is the tangent of the angle
    to that. Each band is first divided by its healthy level, so that a quiet one counts as much.
    """

    components: Annotated[int, Field(ge=1)] | None = None

    def settled(self, bench: Bench) -> "SignatureCheck":
        energies = self._axes(bench, *self._amplitudes(bench))[1]
        if (self.components or 1) >= len(energies):
            raise BlockError("a signature needs more bands than components. Add to edges_hz")
        enough = 1 + int(np.searchsorted(energies.cumsum(), _KEPT_ENERGY * energies.sum()))
        components = self.components or min(enough, len(energies) // 2)
        return self.model_copy(update={"components": components})

    def draft(self, bench: Bench) -> Draft:
        assert self.components is not None
        program, (amplitudes, usual) = bench.program, self._amplitudes(bench)
        axes, count = self._axes(bench, amplitudes, usual)[0], len(amplitudes)
        formats = [signal_ops.UNIT] * count
        scores = ops.affine(program, amplitudes, axes / usual[:, None], np.zeros(count), formats)
        within = signal_ops.norm(program, scores[: self.components])
        beyond = signal_ops.norm(program, scores[self.components :])
        distance = signal_ops.ratio(program, beyond, within, _QUIETEST)
        shares = (axes[:, 0] * usual) ** 2 / np.sum((axes[:, 0] * usual) ** 2)
        signature = ", ".join(
            f"{quantity(100 * share, digits=2)}% from {quantity(edge, 'Hz', 3)}"
            for share, edge in zip(shares, self._edges_hz(bench), strict=False)
        )
        return Draft(
            f"{self.channel} keeps its power signature",
            self.channel,
            [Statistic("distance", distance, "", _LEAST_DISTANCE, one_sided=True)],
            notes=[f"Signature: {signature}.", *self.mode_notes(bench)],
        )

    @staticmethod
    def _axes(
        bench: Bench, amplitudes: list[Signal], usual: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Singular vectors as columns, and the energy along each. Loud spells count no more."""
        shapes = read_complete(bench, amplitudes) / usual
        shapes /= np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), _QUIETEST)
        axes, energies, _ = np.linalg.svd(shapes.T @ shapes, hermitian=True)
        return axes, energies
