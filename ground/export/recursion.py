"""Lowers a model with a memory: its one-step map, with its own outputs wired back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ground.export import ops
from ground.export.lower import lowerings
from ground.export.program import Format, Program, Signal
from ground.export.signal_ops import Feedback
from ground.models import DynamicModel, Tap

_HIDDEN_STATE = Format(2.0**-28)


@dataclass(frozen=True)
class Recursion:
    """taps: the signal for each of the model's."""

    prediction: Signal
    taps: list[Signal]


def lower_recursion(
    program: Program,
    model: DynamicModel,
    inputs: Sequence[Signal],
    output: Signal,
    spacing: int,
    upset: float = 0.0,
) -> Recursion:
    """spacing: ticks between samples. upset: how far from rest it starts, in deviations."""
    rest = model.step_.y_scaling_
    formats = [output.format, *[_HIDDEN_STATE] * (len(rest.mean) - 1)]
    loops: dict[tuple[str, int], Feedback] = {}

    def signal_of(tap: Tap) -> Signal:
        if tap.source in ("input", "output"):
            signal = inputs[tap.column] if tap.source == "input" else output
            return ops.delay(program, signal, tap.lag * spacing)
        if (tap.source, tap.column) not in loops:
            format, start = formats[tap.column], upset * rest.spread[tap.column]
            loops[tap.source, tap.column] = (
                Feedback(program, format, rest.mean[tap.column] + start)
                if tap.source == "state"
                else Feedback(program, Format(format.scale), start)
            )
        return loops[tap.source, tap.column].ago(tap.lag * spacing)

    taps = [signal_of(tap) for tap in model.taps_]
    # Rounding goes round the loop, so only the widest form will do.
    states = lowerings(model.step_, np.full(len(taps), np.inf))[-1](program, taps, formats)
    for (source, column), loop in loops.items():
        is_state = source == "state"
        loop.close(states[column] if is_state else ops.difference(program, output, states[0]))
    return Recursion(states[0], taps)
