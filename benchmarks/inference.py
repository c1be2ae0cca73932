"""One inference from C: the core against emlearn's generated code, each at its best flags.

Both take float32 samples, in a loop of C over many rows, and their answers are checked.
"""

import ctypes
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import NO_PEERS, Context, Race, Rows, side_by_side
from benchmarks.nets import SIZES, Net
from ground.arrays import Floats
from ground.export.lower import lowerings
from ground.export.program import Format, Program
from ground.export.table import assemble
from ground.firmware.project import STUBS

_ROWS, _TOLERANCE = 2000, 1e-3
_FLAGS = [["-O2"], ["-O3"], ["-O3", "-march=native"]]
_OUT = Format.spanning(0, 1)

_OURS = """
#include "fw_engine.h"
static const uint32_t table[] = {%(words)s};
static const uint16_t taps[] = {%(taps)s};
void run(const uint32_t *x, int32_t *y, int rows) {
    static int32_t memory[4096];
    static fw_monitor_t monitor;
    const fw_trace_t trace = {taps, sizeof taps / sizeof *taps, y, NULL};
    if (monitor.started || fw_load(&monitor, table, sizeof table, memory, 4096) == FW_OK)
        fw_run(&monitor, x, rows, &trace);
}
"""
_THEIRS = """
%(source)s
void run(const float *x, float *y, int rows) {
    for (int k = 0; k < rows; k++)
        net_regress(x + k * %(inputs)d, %(inputs)d, y + k * %(outputs)d, %(outputs)d);
}
"""

Job = Callable[[], object]


def measure(context: Context) -> Rows:
    if context.peers is None:
        yield NO_PEERS
        return
    for net in (Net.drawn(sizes, _ROWS) for sizes in SIZES):
        ours = {" ".join(flags): _ours(net, flags, context.scratch) for flags in _FLAGS}
        for what, more in [("IEEE arithmetic", []), ("-ffast-math", ["-ffast-math"])]:
            theirs = _theirs(net, more, context)
            times = side_by_side(*ours.values(), *theirs.values(), rounds=25)
            our_s, our_flags = min(zip(times[: len(ours)], ours, strict=True))
            their_s, their_flags = min(zip(times[len(ours) :], theirs, strict=True))
            yield Race(
                f"{net.name} from C ({our_flags}), against {what}",
                our_s / _ROWS,
                f"emlearn {their_flags}",
                their_s / _ROWS,
                target=2 if net.x.shape[1] < 10 else 5,
            )


def _ours(net: Net, flags: Sequence[str], scratch: Path) -> Job:
    program, inputs = Program(), net.x.shape[1]
    channels = [program.add_channel(f"x{k}", "", 0, 1, (1, 1)) for k in range(inputs)]
    cheapest = lowerings(net.model, np.ones(inputs))[0]
    outputs = cheapest(program, channels, [_OUT] * len(net.arrays[-1]))
    table = assemble(program, outputs)
    source = _OURS % {
        "words": ",".join(map(str, np.frombuffer(table.content, np.uint32))),
        "taps": ",".join(str(table.number(signal)) for signal in outputs),
    }
    words = [*flags, f"-I{STUBS}/core", *map(str, STUBS.glob("core/*.c"))]
    return _built(net, source, words, scratch, lambda y: _OUT.values(y.view(np.int32)))


def _theirs(net: Net, more: Sequence[str], context: Context) -> dict[str, Job]:
    np.savez(context.scratch / "net.npz", *net.arrays)
    written = context.ask_peer("current", "emlearn_net", context.scratch / "net.npz")
    source = _THEIRS % {"inputs": net.x.shape[1], "outputs": len(net.arrays[-1]), **written}
    words = [*more, f"-I{written['headers']}"]
    return {
        " ".join(flags): _built(net, source, [*flags, *words], context.scratch, np.asarray)
        for flags in _FLAGS
    }


def _built(
    net: Net, source: str, words: Sequence[str], scratch: Path, values: Callable[[Floats], Floats]
) -> Job:
    """values: reads the outputs' words."""
    library = scratch / f"{len(list(scratch.iterdir()))}.so"
    shared = ["cc", "-shared", "-fPIC", "-flto", "-fno-semantic-interposition", "-o", str(library)]
    subprocess.run([*shared, *words, "-xc", "-", "-lm"], input=source.encode(), check=True)
    expected = net.model.predict(net.x)
    y = np.zeros(expected.shape, np.float32)
    job = partial(ctypes.CDLL(str(library)).run, net.x.ctypes, y.ctypes, len(y))
    job()
    assert np.abs(values(y) - expected).max() < _TOLERANCE
    return job
