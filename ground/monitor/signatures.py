"""Lowers a classifier's signatures, and holds the core's against the float model's."""

from collections.abc import Sequence

import numpy as np

from ground.arrays import Floats, thin, whole_rows
from ground.export import ops, signal_ops
from ground.export.lower import lowerings
from ground.export.program import Format, Signal
from ground.models.signatures import SignatureAnfis, SignatureMlp
from ground.monitor.bench import Bench
from ground.monitor.examples import SYMPTOM_REACH
from ground.monitor.schema import BlockError
from ground.words import quantity

CANDIDATE = 0.2
# Counts above zero are what the core ranks, so the offset is the level that makes a candidate.
_SIGNATURE = Format(2.0**-20, CANDIDATE)
_CHECKED_ROWS, _TOLERANCE = 2000, 0.02

Model = SignatureMlp | SignatureAnfis


def lower_signatures(
    bench: Bench, model: Model, inputs: Sequence[Signal]
) -> tuple[list[Signal], float]:
    """A signal for each fault, and the most that fixed point changes any."""
    signatures = _lower(bench, model, inputs)
    fixed, floating = both_ways(bench, model, inputs, signatures, _CHECKED_ROWS)
    error = float(np.abs(fixed - floating).max())
    if error > _TOLERANCE:
        raise BlockError(
            f"in fixed point a signature is off by {quantity(error, digits=2)}, and {_TOLERANCE}"
            " is allowed. Raise decay, or use a smaller model"
        )
    return signatures, error


def _lower(bench: Bench, model: Model, inputs: Sequence[Signal]) -> list[Signal]:
    is_fuzzy = isinstance(model, SignatureAnfis)
    outputs = []
    for part in model.parts_ if isinstance(model, SignatureAnfis) else [model]:
        cheapest = lowerings(part, np.full(len(inputs), SYMPTOM_REACH))[0]
        outputs += cheapest(bench.program, inputs, [signal_ops.UNIT] * len(part.y_scaling_.mean))
    span, step_bits = ((0, 1), 20) if is_fuzzy else ((-8, 8), 18)
    return ops.curve(bench.program, outputs, model.signatures, span, step_bits, _SIGNATURE)


def both_ways(
    bench: Bench, model: Model, inputs: Sequence[Signal], signatures: Sequence[Signal], most: int
) -> tuple[Floats, Floats]:
    """In the core and in floating point, (rows, faults), on up to `most` labelled rows."""
    labelled = bench.labelled()
    values = labelled.read([*inputs, *signatures], thin(np.arange(labelled.data.rows), most))
    x, fixed = np.hsplit(whole_rows(values), [len(inputs)])
    return fixed, model.signatures(model.predict(x))
