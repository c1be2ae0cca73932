"""Lowers a fitted model no further from its float self than is allowed."""

from collections.abc import Callable, Sequence

import numpy as np

from ground.arrays import Floats
from ground.export.lower import lowerings
from ground.export.program import Format, Program, Signal
from ground.models import Regressor
from ground.monitor.schema import BlockError
from ground.words import quantity

Ranges = list[tuple[Signal, float, float]]


def trusted_ranges(inputs: Sequence[Signal], x: Floats, margin: float) -> Ranges:
    """Each input's range in x (rows, inputs), widened by `margin` of its width either side."""
    lows, highs = x.min(axis=0), x.max(axis=0)
    widening = margin * (highs - lows)
    return list(zip(inputs, lows - widening, highs + widening, strict=True))


def reach_of(ranges: Ranges) -> Floats:
    """How far each range extends from its signal's offset."""
    return np.array([max(high - s.format.offset, s.format.offset - low) for s, low, high in ranges])


def lower_within(
    program: Program,
    model: Regressor,
    ranges: Ranges,
    out: Format,
    error_of: Callable[[Signal], float],
    tolerance: float,
) -> tuple[Signal, float]:
    """The cheapest fixed-point form of a one-output model that is close enough, and its error."""
    inputs = [signal for signal, _, _ in ranges]
    error = np.inf
    for lowering in lowerings(model, reach_of(ranges)):
        (output,) = lowering(program, inputs, [out])
        if (error := error_of(output)) <= tolerance:
            return output, error
    raise BlockError(
        f"in fixed point its model is off by {quantity(error, digits=2)}, and"
        f" {quantity(tolerance, digits=2)} is allowed. Use a smaller model, or fewer inputs"
    )
