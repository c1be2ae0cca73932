"""Ridge and extra trees. Both forecast the change, from the latest sample and its distance from
nine earlier ones, and both have the setting that does best on the validation flights."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ground.arrays import Floats, Ints, thin
from ground.forecast.windows import Task, Windows

Predict: TypeAlias = Callable[[Windows, Ints], Floats]  # gives (rows, horizon, targets)

MOST_ROWS, PENALTIES, _LAGS = 20_000, (1.0, 1e1, 1e2, 1e3, 1e4), 9
_TREES, _TRIAL_TREES = 100, 10


def persistence(windows: Windows, rows: Ints) -> Floats:
    return np.repeat(windows.targets[rows, None], windows.task.horizon, axis=1)


def scaled_ridge(penalty: float) -> Any:
    return make_pipeline(StandardScaler(), Ridge(penalty))


def ridge(training: Windows, validation: Windows, final: Windows) -> Predict:
    return _fit(_choose([*map(scaled_ridge, PENALTIES)], training, validation), final)


def extra_trees(training: Windows, validation: Windows, final: Windows) -> Predict:
    choices = [
        ExtraTreesRegressor(_TRIAL_TREES, min_samples_leaf=leaf, max_features=0.3, random_state=0)
        for leaf in (3, 10)
    ]
    return _fit(_choose(choices, training, validation).set_params(n_estimators=_TREES), final)


def lags_of(task: Task) -> Ints:
    lags = np.unique(np.geomspace(1, task.history, _LAGS + 1)[:-1].round().astype(int))
    return np.minimum(lags, task.history - 1)


def _features(windows: Windows, rows: Ints) -> Floats:
    lags = lags_of(windows.task)
    now = windows.samples[rows].astype(np.float64)
    return np.hstack([now, *(now - windows.samples[rows - lag] for lag in lags)])


def _fit(estimator: Any, windows: Windows) -> Predict:
    fitted = thin(windows.rows, MOST_ROWS)
    usual = windows.usual_change
    wanted = (windows.change(fitted) / usual).reshape(len(fitted), -1)
    estimator.fit(_features(windows, fitted), wanted if wanted.shape[1] > 1 else wanted[:, 0])

    def predict(others: Windows, rows: Ints) -> Floats:
        change = estimator.predict(_features(others, rows)).reshape(len(rows), -1, len(usual))
        return others.targets[rows, None] + change * usual

    return predict


def _choose(estimators: Sequence[Any], training: Windows, validation: Windows) -> Any:
    rows = thin(validation.rows, MOST_ROWS)

    def error(estimator: Any) -> float:
        errors = _fit(estimator, training)(validation, rows) - validation.future(rows)
        return float(np.mean(np.square(errors / training.usual_change)))

    return min(estimators, key=error)
