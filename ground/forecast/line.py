"""Ridge regression inside the graph. On few flights it knows things that the networks don't."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ground.arrays import Floats, thin
from ground.forecast.baselines import MOST_ROWS, PENALTIES, lags_of, scaled_ridge
from ground.forecast.scaling import Scaling
from ground.forecast.windows import Task, Windows


class Examples(NamedTuple):
    """features: (rows, features). changes: (rows, horizon x targets), in usual changes."""

    features: Floats
    changes: Floats

    @classmethod
    def of(cls, scaling: Scaling, windows: Windows) -> Self:
        earlier, features, changes = _earlier_ticks(windows.task), [], []
        for rows in windows.chunks(thin(windows.rows, MOST_ROWS)):
            past, future = (
                torch.as_tensor(part, device=scaling.change.device)
                for part in (windows.past(rows), windows.future(rows))
            )
            features.append(_features(past, earlier).cpu())
            changes.append(scaling.changes(past, future).flatten(1).cpu())
        return cls(np.vstack(features, dtype=np.float64), np.vstack(changes, dtype=np.float64))


class Line(nn.Module):
    """Gives the change as a network does: (batch, horizon, targets), in usual changes."""

    def __init__(self, task: Task, examples: Examples, penalty: float) -> None:
        super().__init__()
        self.penalty, self._horizon, self._earlier = penalty, task.horizon, _earlier_ticks(task)
        scaler, ridge = scaled_ridge(penalty).fit(*examples)
        weights = ridge.coef_.reshape(examples.changes.shape[1], -1) / scaler.scale_
        constants = {"centre": scaler.mean_, "weights": weights.T, "bias": ridge.intercept_}
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    @classmethod
    def best(cls, task: Task, training: Examples, validation: Examples) -> Self:
        lines = [cls(task, training, penalty) for penalty in PENALTIES]
        x, y = torch.as_tensor(validation.features).float(), torch.as_tensor(validation.changes)
        return min(lines, key=lambda line: float((line._of(x) - y).square().mean()))

    def forward(self, past: Tensor) -> Tensor:
        return self._of(_features(past, self._earlier)).unflatten(1, (self._horizon, -1))

    def _of(self, features: Tensor) -> Tensor:
        return (features - self.centre) @ self.weights + self.bias


def _earlier_ticks(task: Task) -> list[int]:
    return (task.history - 1 - lags_of(task)).tolist()


def _features(past: Tensor, earlier: list[int]) -> Tensor:
    return torch.cat([past[:, -1:], past[:, -1:] - past[:, earlier]], dim=1).flatten(1)
