"""The 16-bit network against numpy, and what its loader refuses."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.export.network import NARROW, network
from ground.export.program import Format, Program
from ground.export.table import assemble
from ground.models.base import Affine
from onboard.engine import Engine, TableError
from tests.support import raw_channel, run_counts

FINE = Format(2.0**-20)


def lowered(layers, ceilings, reach, exponent=20, out=FINE):
    program, count = Program(), len(layers[0].weights)
    inputs = [raw_channel(program, exponent) for _ in range(count)]
    formats = [out] * len(layers[-1].bias)
    return program, network(program, inputs, np.full(count, reach), layers, ceilings, formats)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 31, 32, 33, 47, 64, 70])
def test_a_layer_matches_numpy_and_saturates_without_wrapping(width):
    rng = np.random.default_rng(width)
    weights = rng.normal(size=(width, 3))
    program, out = lowered([Affine(weights, np.zeros(3))], [], NARROW, 0, Format())
    x = np.vstack([rng.integers(-NARROW, NARROW, (20, width)), 1e9 * np.sign(weights.T)])
    expected = np.clip(x, -NARROW, NARROW) @ weights
    assert run_counts(program, out, x) == pytest.approx(expected, abs=2e-3 * np.abs(expected).max())


def test_tanh_is_within_its_stated_error_everywhere():
    one = Affine(np.ones((1, 1)), np.zeros(1))
    program, out = lowered([one, one], [None], NARROW / 4096, exponent=12)
    x = np.arange(-NARROW, NARROW + 1)[:, None] / 4096
    assert np.abs(FINE.values(run_counts(program, out, x)) - np.tanh(x)).max() < 1.3e-4


@given(st.lists(st.integers(1, 45), min_size=2, max_size=5), st.integers(0, 2**32))
def test_any_stack_of_layers_matches_numpy(sizes, seed):
    rng = np.random.default_rng(seed)
    layers = [
        Affine(rng.normal(0, a**-0.5, (a, b)), rng.normal(size=b)) for a, b in pairwise(sizes)
    ]
    ceilings = [[None, 1.5][rng.integers(2)] for _ in layers[1:]]
    y = x = rng.uniform(-1, 1, (10, sizes[0]))
    for layer, ceiling in zip(layers, ceilings, strict=False):
        y = np.tanh(layer(y)) if ceiling is None else layer(y).clip(0, ceiling)
    program, out = lowered(layers, ceilings, 1.0)
    assert FINE.values(run_counts(program, out, x)) == pytest.approx(layers[-1](y), abs=5e-3)


# A 3-2-1 network's parameters: 3 shifts, then width, activation and shift at 3 and at 10.
@pytest.mark.parametrize(
    "damage",
    [
        *({"params": {at: value}} for at in (0, 5, 12) for value in (-1, 63)),
        *({"params": {at: value}} for at in (3, 10) for value in (-1, 0, 3, 2**31 - 1)),
        *({"params": {at: value}} for at in (4, 11) for value in (-1, 3)),
        {"params": {4: 0}},
        {"params": {11: 2}},
        {"weights": dict.fromkeys(range(3), -NARROW)},
        {"state_words": 4},
        {"state_words": 6},
        {"outputs": 2},
    ],
)
def test_an_unsound_network_is_refused(damage):
    layers = [Affine(np.ones(shape), np.zeros(shape[1])) for shape in pairwise([3, 2, 1])]
    program, out = lowered(layers, [None], 1.0)
    Engine(assemble(program, out).content)
    ((field, change),), op = damage.items(), program.ops[0]
    if isinstance(change, dict):
        change = [change.get(k, value) for k, value in enumerate(getattr(op, field))]
    setattr(op, field, change)
    with pytest.raises(TableError):
        Engine(assemble(program, out).content)
