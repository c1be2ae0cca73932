"""Training a 4-6-3-1 network against scipy and scikit-learn, on one thread.

Where a fit ends depends on its first weights, so each race is the median of several seeds.
scipy is given our own first weights, standard units and analytic Jacobian.
"""

import time
import warnings
from collections.abc import Callable
from statistics import median_low

import numpy as np
from scipy.optimize import least_squares
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.fitting import Curve, curve_of, to_equal_error
from benchmarks.harness import Context, Rows
from benchmarks.tasks import Task, large_surface
from ground import Mlp
from ground.arrays import Floats
from ground.models.base import Scaling, one_thread
from ground.models.mlp import first_weights, forward, layers_of, weight_jacobian

_SIZES, _SEEDS = [4, 6, 3, 1], range(5)
_STEPS = (3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200, 300)
_SCIPY_STEPS, _LBFGS_STEPS = 150, (25, 50, 100, 200, 400, 800)


def measure(context: Context) -> Rows:
    peers: dict[str, Callable[[Task, int], Curve]] = {
        "scipy least_squares": _scipy,
        "scikit-learn L-BFGS": _scikit_learn,
    }
    for rows in (1000, 20_000):
        tasks = [large_surface(seed) for seed in _SEEDS]
        tasks = [t._replace(x_train=t.x_train[:rows], y_train=t.y_train[:rows]) for t in tasks]
        ours = [
            curve_of([Mlp(max_iterations=n, random_state=seed) for n in _STEPS], task, 1)
            for seed, task in zip(_SEEDS, tasks, strict=True)
        ]
        for peer, train in peers.items():
            with one_thread():
                theirs = list(map(train, tasks, _SEEDS))
            what, pairs = f"Mlp.fit, {rows:,} rows", zip(ours, theirs, strict=True)
            races = {(r := to_equal_error(what, a, peer, b, target=4)).ratio: r for a, b in pairs}
            yield races[median_low(races)]


def _scipy(task: Task, seed: int) -> Curve:
    start, path = time.perf_counter(), []
    inputs, targets = Scaling.of(task.x_train), Scaling.of(task.y_train)
    x, y = inputs.apply(task.x_train).T.copy(), targets.apply(task.y_train)

    def output(weights: Floats, x: Floats) -> Floats:
        return forward(layers_of(_SIZES, weights), x)[-1][0]

    def jacobian(weights: Floats) -> Floats:
        path.append((time.perf_counter() - start, weights.copy()))
        layers = layers_of(_SIZES, weights)
        return weight_jacobian(layers, forward(layers, x), 0).T

    first = first_weights(_SIZES, np.random.default_rng(seed))
    least_squares(lambda w: output(w, x) - y, first, jacobian, method="lm", max_nfev=_SCIPY_STEPS)
    x_test = inputs.apply(task.x_test).T
    return [(seconds, task.rmse(targets.undo(output(w, x_test)))) for seconds, w in path]


def _scikit_learn(task: Task, seed: int) -> Curve:
    settings = {"activation": "tanh", "solver": "lbfgs", "tol": 0, "random_state": seed}
    nets = [MLPRegressor(hidden_layer_sizes=(6, 3), max_iter=n, **settings) for n in _LBFGS_STEPS]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return curve_of([make_pipeline(StandardScaler(), net) for net in nets], task, 1)
