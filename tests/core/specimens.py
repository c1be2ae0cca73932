"""A small table for each operation: the vectors for other processors, and the fuzzer's seeds."""

from itertools import pairwise

import cantools
import numpy as np

from ground.export import ops, reasoning_ops, signal_ops
from ground.export.bus import Field
from ground.export.network import network
from ground.export.program import Format, Program
from ground.export.reasoning_ops import Condition
from ground.export.table import Report, assemble
from ground.models.base import Affine
from onboard._core import lib
from tests.support import raw_channel

CHANNELS = 3
OPCODES = {name[6:]: getattr(lib, name) for name in dir(lib) if name.startswith("FW_OP_")}

_COUNTS = Format(2.0**-16)
_WEIGHTS = np.random.default_rng(0).normal(size=(3, 2))
_BAND = ops.Band(-1.5, 1.5, -1, 1)
DBC = """
BO_ 256 Little: 8 N
 SG_ Page M : 0|2@1+ (1,0) [0|0] "" N
 SG_ A m1 : 8|12@1- (0.01,-3) [0|0] "" N
 SG_ B : 32|32@1- (2,1) [0|0] "" N
BO_ 257 Big: 4 N
 SG_ C : 7|20@0+ (1e-5,0) [0|0] "" N
SIG_VALTYPE_ 256 B : 1;
"""


def _outputs(op):
    return [op.output(port, _COUNTS) for port in range(op.outputs)]


def _memberships(p, x):
    sets = [[0, 16, 0, 0], [9000, 24, 0, 3 * ops.Q20], [-70_000, 5, 1, ops.Q20 // 2]]
    return _outputs(p.add(lib.FW_OP_MEMBERSHIP, x, 3, sets))


def _rules(p, x):
    rows = [n for w in _WEIGHTS for n in ops.row(x[:2], w, 0.5, _COUNTS)]
    inputs = [*x[:2], *_memberships(p, x)]
    return _outputs(p.add(lib.FW_OP_RULES, inputs, 2, [2, 2, *rows], [2, 3, 3, 4, 2, 4], 3))


def _network(p, x):
    rng, sizes = np.random.default_rng(0), (43, 8, 3, 2)
    layers = [Affine(rng.normal(size=shape), np.ones(shape[1])) for shape in pairwise(sizes)]
    return network(p, (x * 15)[:43], np.full(43, 4.0), layers, [None, 5.0], [_COUNTS] * 2)


def _gated(p, x):
    slow = signal_ops.every(ops.lowpass(p, x[0], 5), 3)
    slow.source.enable = reasoning_ops.logic(p, [[[Condition(x[1], 0)]]])[0]
    return [slow]


def _feedback(p, x):
    return [signal_ops.biquads(p, x[0], [[0.2, 0.4, 0.2, 1, -0.4, 0.2]], 1, _COUNTS)]


def _kalman(p, x):
    predicted, coefficients = signal_ops.kalman(p, x[0], 3, 1, noise=0.1, memory=50)
    return [predicted, *coefficients]


# Each takes a program and three channels of about +/-2, and gives the signals that it adds.
BUILDERS = {
    "delay": lambda p, x: [ops.delay(p, x[0], lag) for lag in (1, 7)],
    "lowpass": lambda p, x: [ops.lowpass(p, x[0], 8, 3, reach=1), ops.lowpass(p, x[1], 300)],
    "median": lambda p, x: [ops.despike(p, x[0], 2)],
    "unchanged": lambda p, x: [ops.unchanged(p, x[0], 1)],
    "affine": lambda p, x: ops.affine(p, x, _WEIGHTS, np.ones(2), [_COUNTS] * 2),
    "network": _network,
    "curve": lambda p, x: ops.curve(p, x, np.tanh, (-2, 2), 15, _COUNTS),
    "membership": _memberships,
    "rules": _rules,
    "guard": lambda p, x: [ops.guard(p, x[0], [(x[1], -1, 1), (x[2], -2, 2)])],
    "cusum": lambda p, x: [ops.cusum(p, x[0], 0.5, 1)],
    "check": lambda p, x: [*ops.check(p, [(s, _BAND) for s in x], 2, 3, slow_tests=1)],
    "latch": lambda p, x: [*ops.check(p, [(x[0], _BAND)], 3, 0)],
    "gated": _gated,
    "window": lambda p, x: [
        reasoning_ops.window(p, x[0], 3, 4),
        reasoning_ops.window(p, x[1], 1, 3, rms_peak=3),
    ],
    "logic": lambda p, x: reasoning_ops.logic(
        p, [[[Condition(x[0], 0), ~Condition(x[1], -1, 1)], [Condition(x[2])]]]
    ),
    "episodes": lambda p, x: [s for pair in reasoning_ops.episodes(p, x, 2, 9) for s in pair],
    "rank": lambda p, x: reasoning_ops.rank(p, x, 2),
    "norm": lambda p, x: [signal_ops.norm(p, x), signal_ops.norm(p, x[:1], 6)],
    "ratio": lambda p, x: [signal_ops.ratio(p, x[0], x[1], 0.01)],
    "product": lambda p, x: [
        signal_ops.product(p, x[0], x[1], divides) for divides in (False, True)
    ],
    "log": lambda p, x: [signal_ops.decibels(p, x[0], 1, 0.01)],
    "hold": _feedback,
    "settle": lambda p, x: [signal_ops.settle(p, x[0], 4, 2)],
    "kalman": _kalman,
    "pole": lambda p, x: [
        signal_ops.pole_radius(p, ops.affine(p, x, np.eye(3), np.zeros(3), [Format(2.0**-23)] * 3))
    ],
}


def specimen(name, on_a_bus=False):
    program = Program()
    channels = [raw_channel(program, 16, max_age=3, due_age=1) for _ in range(CHANNELS)]
    signals = BUILDERS[name](program, channels)
    reports = [Report("Value", [("v", signals[0])], 32), Report("States", [("s", signals[0])], 2)]
    messages = cantools.database.load_string(DBC, "dbc").messages if on_a_bus else []
    on_bus = [(m, s) for m in messages for s in m.signals if not s.is_multiplexer]
    fields = [
        Field(f"c{k}", message, signal, signal.multiplexer_ids and signal.multiplexer_ids[0])
        for k, (message, signal) in enumerate(on_bus)
    ]
    return assemble(program, [*channels, *signals], reports, fields=fields)
