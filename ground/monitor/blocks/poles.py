"""A channel's least damped mode must keep its damping, however hard it is driven."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from ground.export import ops, signal_ops
from ground.export.program import Signal
from ground.monitor.bench import Bench
from ground.monitor.check import Draft, Statistic
from ground.monitor.modes import ModalCheck, read_complete
from ground.monitor.schema import BlockError, Positive
from ground.words import quantity

_MEMORY_SAMPLES, _FEWEST_SAMPLES, _MOST_SAMPLES = 1000, 20, 100_000
_SAMPLES_A_SEARCH, _DECAYS_IN_MEMORY = 8, 4
# In decay times of the healthy mode: the least growth worth a fault, and where unstable begins.
_LEAST_GROWTH, _UNSTABLE = 0.5, 100


class PolesCheck(ModalCheck):
    channel: str
    order: Annotated[int, Field(ge=1, le=signal_ops.MAX_POLE_ORDER)] = 6
    memory_s: Annotated[Positive, Field(le=1e7)] | None = None
    max_radius: Annotated[float, Field(gt=0, lt=2)] | None = None

    def channels_used(self) -> list[str]:
        return [self.channel, *self.when]

    def draft(self, bench: Bench) -> Draft:
        spacing = self.sample_ticks(bench)
        memory = bench.ticks(self.memory_s, _MEMORY_SAMPLES * spacing)
        if not _FEWEST_SAMPLES <= memory / spacing <= _MOST_SAMPLES:
            raise BlockError(f"memory_s must span {_FEWEST_SAMPLES} to {_MOST_SAMPLES:,} samples")
        radius = self._radius(bench, spacing, memory)
        usual = float(np.median(read_complete(bench, [radius])))
        if self.max_radius is not None:
            band = ops.Band(-math.inf, self.max_radius, -math.inf, self.max_radius)
            test = Statistic("radius", radius, "", band=band)
        elif (1 - usual) * memory / spacing > _DECAYS_IN_MEMORY:
            test = _ringing(bench, radius, usual)
        else:
            raise BlockError(
                f"its healthy pole, at radius {usual:.4f}, decays too slowly to measure in"
                " memory_s. Lengthen that, or give max_radius"
            )
        return Draft(
            f"{self.channel} keeps its damping",
            self.channel,
            [test],
            notes=[f"Healthy pole radius: {quantity(usual, digits=4)}.", *self.mode_notes(bench)],
        )

    def _radius(self, bench: Bench, spacing: int, memory: int) -> Signal:
        program, signal = bench.program, self.watch(bench, self.channel).signal
        # A steady level would read as a pole at one.
        motion = ops.difference(program, signal, ops.lowpass(program, signal, memory / 10))
        noise = bench.spread(ops.difference(program, motion, ops.delay(program, motion, spacing)))
        _, coefficients = signal_ops.kalman(
            program, motion, self.order, spacing, noise, memory / spacing
        )
        radius = signal_ops.pole_radius(program, coefficients)
        signal_ops.every(radius, _SAMPLES_A_SEARCH * spacing)
        return signal_ops.settle(program, radius, memory)


def _ringing(bench: Bench, radius: Signal, usual: float) -> Statistic:
    """By how many healthy decay times the mode's decay time has grown."""
    program, unit = bench.program, signal_ops.UNIT
    one = signal_ops.combine(program, [radius], [0], 1, unit)
    damping = signal_ops.combine(program, [radius], [-1 / (1 - usual)], 1 / (1 - usual), unit)
    growth = signal_ops.beyond(program, signal_ops.ratio(program, one, damping, 1 / _UNSTABLE), 1)
    return Statistic(
        "ringing", growth, "times longer", _LEAST_GROWTH, one_sided=True, ceiling=_UNSTABLE / 2
    )
