"""A monitor as a graph of core operations, before it is laid out as a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ground.arrays import Floats, Ints
from onboard._core import lib

# A signal's usual swing spans this many bits, which leaves a factor of 2,000 as headroom.
SWING_BITS = 20


@dataclass(frozen=True)
class Format:
    """value = offset + scale * counts"""

    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def spanning(cls, centre: float, swing: float) -> "Format":
        return cls(float(swing or 1.0) / 2**SWING_BITS, float(centre))

    def counts(self, value: float) -> int:
        """The nearest count, with ties upwards as in the core, and saturated."""
        nearest = np.floor((value - self.offset) / self.scale + 0.5)
        return int(np.clip(nearest, -lib.FW_MAX, lib.FW_MAX))

    def values(self, counts: Ints) -> Floats:
        """NaN where the signal was stale or outside."""
        return np.where(counts < -lib.FW_MAX, np.nan, self.offset + self.scale * counts)


@dataclass(frozen=True, eq=False)
class Input:
    """A channel: counts = round(value * 2^exponent) - offset."""

    name: str
    unit: str
    exponent: int
    offset: int
    due_age_ticks: int
    max_age_ticks: int

    @property
    def format(self) -> Format:
        return Format(2.0**-self.exponent, self.offset * 2.0**-self.exponent)


@dataclass(eq=False)
class Op:
    """One operation. It may change until the table is assembled: thresholds arrive late, and an
    `enable` may come from further down, in which case the operation sees last tick's value."""

    opcode: int
    inputs: list["Signal"]
    outputs: int
    params: list[int]
    weights: list[int] = field(default_factory=list)
    state_words: int = 0
    period: int = 1
    enable: "Signal | None" = None

    def output(self, port: int, format: Format) -> "Signal":
        return Signal(self, port, format)


@dataclass(frozen=True)
class Signal:
    source: Input | Op
    port: int
    format: Format


class Program:
    """Operations in running order. `ground.export.ops` has a function that adds each kind."""

    def __init__(self) -> None:
        self.inputs: list[Input] = []
        self.ops: list[Op] = []

    def add_channel(
        self, name: str, unit: str, centre: float, swing: float, ages: tuple[int, int]
    ) -> Signal:
        """ages: the ticks after which a sample is overdue, and stale."""
        # The range always takes in zero, which is where a dead sensor often goes.
        swing = max(swing, abs(centre) / 512) or 1.0
        exponent = SWING_BITS - int(np.ceil(np.log2(swing)))
        channel = Input(name, unit, exponent, round(centre * 2.0**exponent), *ages)
        self.inputs.append(channel)
        return Signal(channel, 0, channel.format)

    def add(
        self,
        opcode: int,
        inputs: Sequence[Signal],
        outputs: int = 1,
        params: ArrayLike = (),
        weights: ArrayLike = (),
        state_words: int = 0,
    ) -> Op:
        op = Op(opcode, list(inputs), outputs, _whole(params), _whole(weights), state_words)
        self.ops.append(op)
        return op

    def run_last(self, op: Op) -> None:
        """Move an operation after all others so far, such as the one that enables it."""
        self.ops.remove(op)
        self.ops.append(op)

    def sources_of(self, signals: Iterable[Signal]) -> set[Input | Op]:
        """Everything that these signals depend on."""
        found: set[Input | Op] = set()
        pending = [signal.source for signal in signals]
        while pending:
            source = pending.pop()
            if source not in found and isinstance(source, Op):
                pending += [s.source for s in [*source.inputs, source.enable] if s is not None]
            found.add(source)
        return found


def _whole(values: ArrayLike) -> list[int]:
    return np.asarray(values, dtype=np.int64).ravel().tolist()
