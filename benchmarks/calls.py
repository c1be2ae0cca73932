"""Each public Python call on a small and a large input, with the peak that it allocates.

Other sections have `Monitor.step` (ticks), `Rig.run` (links) and the plants.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Context, Rows, best_seconds, duration
from benchmarks.sensors import pump_bundle
from benchmarks.signals import write_log
from ground import Anfis, Linear, Mlp, signatures
from ground.faults import Bias
from ground.logs import align, from_frame, read_log
from ground.models import Armax, Narmax, Recurrent
from onboard import Monitor, read_bundle

_SIZES, _RATE_HZ = (2000, 200_000), 100

Calls = Iterator[tuple[str, Callable[[], object]]]


def measure(context: Context) -> Rows:
    bundle = pump_bundle(context.scratch / "pump.fwb")
    for opener in (read_bundle, Monitor):
        yield opener.__name__, _cost(partial(opener, bundle))
    paths = [write_log(context.scratch / f"{rows}.csv", rows, 8) for rows in _SIZES]
    for (name, small), (_, large) in zip(*map(_calls, paths), strict=True):
        yield "{}, {:,} and {:,} rows".format(name, *_SIZES), f"{_cost(small)}; {_cost(large)}"


def _cost(call: Callable[[], object]) -> str:
    seconds = best_seconds(call, 2)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{duration(seconds)}, {peak / 2**20:.1f} MiB"


def _calls(path: Path) -> Calls:
    log, frame = read_log(path), pl.read_csv(path)
    source, lagged, curved, smooth, *_ = (c.astype(float) for c in log.channels.values())
    yield "read_log", partial(read_log, path)
    yield "from_frame", partial(from_frame, frame)
    yield "align", partial(align, log, list(log.channels), 1)
    yield "Bias.inject", partial(Bias(channel=frame.columns[1], start_s=9, amount=1).inject, log)
    x = np.column_stack([source, lagged, smooth])
    for static in (Linear(), Mlp(), Anfis()):
        yield f"{type(static).__name__}.fit", partial(static.fit, x, curved)
        yield f"{type(static).__name__}.predict", partial(static.predict, x)
    for dynamic in (Armax(), Narmax(), Recurrent()):
        yield f"{type(dynamic).__name__}.fit", partial(dynamic.fit, source, smooth)
        yield f"{type(dynamic).__name__}.predict", partial(dynamic.predict, source, smooth)
    yield "band_energies", partial(signatures.band_energies, source, _RATE_HZ, [0, 5, 20, 50], 1)
    scalogram = partial(signatures.scalogram, source, _RATE_HZ, np.geomspace(2, 32, 13))
    yield "scalogram", scalogram
    yield "pseudo_power_signature", partial(signatures.pseudo_power_signature, scalogram())
    parts = np.split(scalogram(), len(source) // 100, axis=1)
    found = [signatures.pseudo_power_signature(part) for part in parts]
    yield "SignatureClusters.fit", partial(signatures.SignatureClusters().fit, found)
