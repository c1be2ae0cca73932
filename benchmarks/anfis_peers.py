"""Trains the peers on Mackey-Glass, in their own environment, and prints their progress as JSON.

Each gives (seconds, test RMSE) at checkpoints. Taking a peer's best checkpoint favours it.
"""

import contextlib
import json
import sys
import time
from collections.abc import Iterator

import anfis_toolbox
import neuro_fuzzy_toolbox
import numpy as np
import torch

from benchmarks.tasks import Task, mackey_glass

Curve = Iterator[tuple[float, float]]


def run_anfis_toolbox(task: Task) -> Curve:
    for epochs in (10, 30, 100, 300):
        model = anfis_toolbox.ANFISRegressor(
            n_mfs=2, mf_type="bell", epochs=epochs, learning_rate=0.1, random_state=0
        )
        start = time.perf_counter()
        model.fit(task.x_train, task.y_train)
        yield time.perf_counter() - start, task.rmse(model.predict(task.x_test))


def run_neuro_fuzzy_toolbox(task: Task) -> Curve:
    x, y = torch.tensor(task.x_train), torch.tensor(task.y_train)
    model = neuro_fuzzy_toolbox.h_ANFIS(4, 2, dtype=torch.float64)
    model.init_premises(x)
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), batch_size=len(x))
    seconds = 0.0
    for _ in range(16):
        trainer = neuro_fuzzy_toolbox.Hybrid_learning_algorithm(
            25, torch.nn.MSELoss(), optimizer_params={"lr": 0.01}
        )
        start = time.perf_counter()
        trainer(model, batches, verbose=False)
        seconds += time.perf_counter() - start
        yield seconds, task.rmse(np.asarray(model.predict(torch.tensor(task.x_test))))


if __name__ == "__main__":
    torch.set_num_threads(1)
    series = mackey_glass(float(sys.argv[1]))
    with contextlib.redirect_stdout(sys.stderr):
        curves = {
            "anfis-toolbox": list(run_anfis_toolbox(series)),
            "neuro-fuzzy-toolbox": list(run_neuro_fuzzy_toolbox(series)),
        }
    print(json.dumps(curves))
