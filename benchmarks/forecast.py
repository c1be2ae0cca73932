"""The default forecast against its rivals on real flights, leaving one flight out.

It takes several minutes a flight, so `make bench` leaves it out:
python -m benchmarks.forecast DATA
"""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import NO_DATA, Context, Figures, best_seconds, command
from ground.forecast.graph import Graph

DASHLINK_TARGETS = "N1_1,N2_1,EGT_1,FF_1"
DASHLINK_INPUTS = f"{DASHLINK_TARGETS},PLA_1,OIP_1,N1T,N1C,ALT,ALTR,MACH,CAS,TAT,PTCH"
CITATION_TARGETS = "N1_1,N2_1,ITT_1,FF_1"
CITATION_INPUTS = f"{CITATION_TARGETS},OIP_1,N1_2,N2_2,ITT_2,FF_2,ALT,MACH,CAS,TAT"
_CALLS = 1000


def measure(context: Context) -> Figures:
    if context.data is None:
        yield NO_DATA
        return
    model = context.scratch / "model.onnx"
    for name, inputs, targets in [
        ("citation", CITATION_INPUTS, CITATION_TARGETS),
        ("dashlink", DASHLINK_INPUTS, DASHLINK_TARGETS),
    ]:
        logs = sorted((context.data / name).glob("*.parquet"))
        arguments = [*logs, "--inputs", inputs, "--targets", targets, "--rate", 1, "-o", model]
        yield from _leave_one_out(name, logs, arguments)
    start = time.perf_counter()
    command("forecast", "train", *arguments)
    peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    yield "default training", f"{time.perf_counter() - start:.0f} s, at most {peak_mib:.0f} MiB"
    graph = Graph.read(model)
    past = np.ones((1, graph.shape.history, graph.shape.inputs), np.float32)
    seconds = best_seconds(lambda: [graph.run(past) for _ in range(_CALLS)]) / _CALLS
    yield "one inference", f"{seconds * 1e6:.0f} us"


def _leave_one_out(name: str, logs: Sequence[Path], arguments: Sequence[object]) -> Figures:
    folds = [
        json.loads(command("forecast", "train", *arguments, "--test", log, "--rivals", "--json"))
        for log in logs
    ]
    for model in folds[0]["models"]:
        ratios = [fold["models"][model]["relative_mse"] for fold in folds]
        each = ", ".join(f"{ratio:.3f}" for ratio in ratios)
        yield f"{name}, {model}: MSE over persistence's", f"{np.mean(ratios):.3f} ({each})"
    shares = [np.mean(list(fold["coverage"].values())) for fold in folds]
    yield f"{name}: within the 90% interval", ", ".join(f"{share:.1%}" for share in shares)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for row in measure(Context(Path(scratch), Path(sys.argv[1]), None)):
            print(*row, sep=": ", flush=True)
