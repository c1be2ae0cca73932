"""Trains one ANFIS peer on one task, and prints (seconds, test RMSE) at each checkpoint."""

import contextlib
import io
import json
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
import torch

from benchmarks.tasks import ANFIS_TASKS, Task

Curve = Iterator[tuple[float, float]]


def anfis_toolbox(task: Task, sets: int) -> Curve:
    """It can't resume, so each checkpoint is a run of its own."""
    from anfis_toolbox import ANFISRegressor

    for epochs in (3**k for k in count()):
        model = ANFISRegressor(
            n_mfs=sets, mf_type="bell", epochs=epochs, learning_rate=0.1, random_state=0
        )
        start = time.perf_counter()
        model.fit(task.x_train, task.y_train)
        yield time.perf_counter() - start, task.rmse(model.predict(task.x_test))


def neuro_fuzzy_toolbox(task: Task, sets: int) -> Curve:
    from neuro_fuzzy_toolbox import Hybrid_learning_algorithm, h_ANFIS

    x, y = torch.tensor(task.x_train), torch.tensor(task.y_train)
    model = h_ANFIS(x.shape[1], sets, dtype=torch.float64)
    model.init_premises(x)
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), batch_size=len(x))

    def train() -> None:
        epochs = 25 if len(x) < 1000 else 5
        trainer = Hybrid_learning_algorithm(
            epochs, torch.nn.MSELoss(), optimizer_params={"lr": 0.01}
        )
        trainer(model, batches, verbose=False)

    return _resumed(train, lambda: task.rmse(np.asarray(model.predict(torch.tensor(task.x_test)))))


def xanfis(task: Task, sets: int) -> Curve:
    """Its rules are not on a grid: each has Gaussians of its own."""
    from xanfis import AnfisRegressor

    x, y = task.x_train, task.y_train
    model = AnfisRegressor(
        num_rules=sets ** x.shape[1],
        epochs=1,
        batch_size=len(x),
        optim_params={"lr": 0.01},
        early_stopping=False,
        valid_rate=None,
        verbose=False,
    ).fit(x, y)
    model.epochs, batches = 25 if len(x) < 1000 else 5, model.process_data(x, y)
    return _resumed(lambda: model._fit(batches), lambda: task.rmse(model.predict(task.x_test)))


def _resumed(train: Callable[[], object], error: Callable[[], float]) -> Curve:
    seconds = 0.0
    while True:
        start = time.perf_counter()
        train()
        seconds += time.perf_counter() - start
        yield seconds, error()


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (anfis_toolbox, neuro_fuzzy_toolbox, xanfis)}
    make_task, sets, budget_s = ANFIS_TASKS[sys.argv[2]]
    curve = []
    with contextlib.redirect_stdout(io.StringIO()):
        for point in peers[sys.argv[1].replace("-", "_")](make_task(), sets):
            curve.append(point)
            if point[0] > budget_s:
                break
    print(json.dumps(curve))
