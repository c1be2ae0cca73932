"""The time of each of the core's operations: the tests' specimen of it, and 100 in one table.

Delays of one signal share a line, so 100 of them cost what one does.
"""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.harness import Context, Rows, best_seconds, duration
from ground.export.program import Program
from ground.export.table import assemble, run_whole
from onboard.engine import Engine

_TICKS, _COPIES = 4000, 100


def measure(_: Context) -> Rows:
    specimens = import_module("tests.core.specimens")  # by name, as tests have no types
    samples = np.random.default_rng(0).normal(size=(_TICKS, specimens.CHANNELS))
    for name, build in {"channels alone": lambda *_: [], **specimens.BUILDERS}.items():
        cells = []
        for copies in (1, _COPIES):
            program = Program()
            channels = [program.add_channel(c, "", 0, 16, (1, 3)) for c in "abc"]
            signals = [signal for _ in range(copies) for signal in build(program, channels)]
            engine = Engine(assemble(program, [*channels, *signals]).content)
            tick_s = best_seconds(partial(run_whole, engine, samples, [0])) / _TICKS
            cells.append(f"{duration(tick_s)}, {4 * engine.table.memory_words:,} B")
        yield f"{name}: a tick and its RAM, for 1 and {_COPIES}", "; ".join(cells)
