"""The regression tasks that trainers are compared on. Needs numpy alone, so peers can share it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


class Task(NamedTuple):
    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array

    def rmse(self, predicted: ArrayLike) -> float:
        return float(np.sqrt(np.mean((np.ravel(predicted) - self.y_test) ** 2)))


def mackey_glass(history: float = 0.0) -> Task:
    """Jang's 1993 task: x(t + 6) from x(t - 18), x(t - 12), x(t - 6) and x(t), with tau = 17.

    history: x before the start. The series is chaotic, so this changes every row.
    """
    step, delay = 0.1, 170
    x = [1.2]
    for k in range(11_230):
        past = x[k - delay] if k >= delay else history
        drive = 0.2 * past / (1 + past**10)
        k1 = drive - 0.1 * x[k]
        k2 = drive - 0.1 * (x[k] + step * k1 / 2)
        k3 = drive - 0.1 * (x[k] + step * k2 / 2)
        k4 = drive - 0.1 * (x[k] + step * k3)
        x.append(x[k] + step * (k1 + 2 * k2 + 2 * k3 + k4) / 6)
    series, t = np.array(x[::10]), np.arange(118, 1118)
    inputs, targets = series[t[:, None] - np.arange(18, -1, -6)], series[t + 6]
    return Task(inputs[:500], targets[:500], inputs[500:], targets[500:])


def large_surface(seed: int = 0) -> Task:
    """20,000 rows of a curved function of four inputs, with noise 0.01. The test rows are clean."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (25_000, 4))
    a, b, c, d = x.T
    y = (
        np.sin(2.5 * a * b + c)
        + 0.5 * np.tanh(4 * (c - 0.3)) * d
        + 0.3 * np.exp(-3 * (a**2 + d**2))
    )
    return Task(x[:20_000], y[:20_000] + rng.normal(0, 0.01, 20_000), x[20_000:], y[20_000:])


# The task, the fuzzy sets for each input, and the seconds after which a peer is stopped.
ANFIS_TASKS: dict[str, tuple[Callable[[], Task], int, float]] = {
    "Mackey-Glass from 0": (partial(mackey_glass, 0.0), 2, 15),
    "Mackey-Glass from 1.2": (partial(mackey_glass, 1.2), 2, 15),
    "20,000 rows": (large_surface, 3, 60),
}
