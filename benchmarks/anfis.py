"""ANFIS training against its PyPI peers, each on one thread."""

import json
import os
import subprocess
from functools import partial

from benchmarks.harness import Context, Rows, best_seconds
from benchmarks.tasks import Task, large_surface, mackey_glass
from ground import Anfis

_EQUAL_ERROR = 1.05


def measure(context: Context) -> Rows:
    for history in (0.0, 1.2):
        name, task = f"Mackey-Glass, x = {history:g} before the start", mackey_glass(history)
        seconds, error = _fit(Anfis(2), task, 5)
        yield f"{name}: 16 rules", f"RMSE {error:.5f} in {seconds:.3f} s"
        for label, model in [
            ("Jang's hybrid rule", Anfis(2, method="hybrid")),
            ("16 clustered Gaussian rules", Anfis(shape="gaussian", rules="cluster", max_rules=16)),
        ]:
            yield f"  {label}", "RMSE {1:.5f} in {0:.3f} s".format(*_fit(model, task, 2))
        for peer, curve in _peer_curves(context, history).items():
            best = min(rmse for _, rmse in curve)
            taken = next(s for s, rmse in curve if rmse <= max(best, _EQUAL_ERROR * error))
            yield (
                f"  {peer}",
                f"best RMSE {best:.5f}; {taken:.1f} s, {taken / seconds:.0f} times ours",
            )
    seconds, error = _fit(Anfis(3), large_surface(), 1)
    yield "20,000 rows, 81 rules", f"RMSE {error:.5f} in {seconds:.2f} s"


def _fit(model: Anfis, task: Task, repeats: int) -> tuple[float, float]:
    seconds = best_seconds(partial(model.fit, task.x_train, task.y_train), repeats)
    return seconds, task.rmse(model.predict(task.x_test))


def _peer_curves(context: Context, history: float) -> dict[str, list[tuple[float, float]]]:
    if context.peers is None:
        return {}
    words = [str(context.peers), "-m", "benchmarks.anfis_peers", str(history)]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.run(words, env=one_thread, check=True, capture_output=True).stdout)
