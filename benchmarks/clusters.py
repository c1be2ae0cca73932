"""Whether clustering signatures, with no labels, tells the F-14's faults from health."""

from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Context, Rows
from ground.logs import Log
from ground.plants import PLANTS, Injection
from ground.signatures.study import study

_HEALTHY_RUNS, _FAULTY_RUNS, _WINDOWS_S, _SEED = 16, 8, (10.24, 30.0), 2024


def _logs(faults: list[Injection], seeds: range) -> list[Log]:
    runs = PLANTS["f14"].simulate([faults] * len(seeds), [(_SEED, k) for k in seeds])
    return [Log(Path(str(k)), run.time, run.channels) for k, run in zip(seeds, runs, strict=True)]


def measure(context: Context) -> Rows:
    healthy = _logs([], range(_HEALTHY_RUNS))
    for window_s in _WINDOWS_S:
        count = len(study(healthy, "q", window_s).centres)
        yield f"healthy alone, {window_s:g} s windows: clusters", str(count)
    for name in PLANTS["f14"].faults:
        faulty = _logs([Injection(name, 0)], range(_HEALTHY_RUNS, _HEALTHY_RUNS + _FAULTY_RUNS))
        for window_s in _WINDOWS_S:
            clusters = np.array(study(healthy + faulty, "q", window_s).clusters)
            truth = np.indices(clusters.shape)[0] >= _HEALTHY_RUNS
            agreement = adjusted_rand_score(truth.ravel(), clusters.ravel())
            yield f"{name}, {window_s:g} s windows: adjusted Rand index", f"{agreement:.2f}"
