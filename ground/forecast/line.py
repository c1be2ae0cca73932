"""Ridge regression inside the graph. On few flights it knows things that the networks don't."""

import numpy as np
import torch
from torch import Tensor, nn

from ground.arrays import Floats, thin
from ground.forecast.baselines import MOST_ROWS, PENALTIES, lags_of, scaled_ridge
from ground.forecast.scaling import Scaling
from ground.forecast.windows import Windows


class Line(nn.Module):
    """Gives the change as a network does: (batch, horizon, targets), in usual changes."""

    def __init__(self, scaling: Scaling, windows: Windows, penalty: float) -> None:
        super().__init__()
        self.penalty, self._horizon = penalty, windows.task.horizon
        self._earlier = (windows.task.history - 1 - lags_of(windows.task)).tolist()
        x, y = self._examples(scaling, windows)
        scaler, ridge = scaled_ridge(penalty).fit(x, y)
        weights = ridge.coef_.reshape(y.shape[1], -1) / scaler.scale_
        constants = {"centre": scaler.mean_, "weights": weights.T, "bias": ridge.intercept_}
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    @classmethod
    def best(cls, scaling: Scaling, training: Windows, validation: Windows) -> "Line":
        lines = [cls(scaling, training, penalty) for penalty in PENALTIES]
        x, y = map(torch.as_tensor, lines[0]._examples(scaling, validation))
        return min(lines, key=lambda line: float((line._of(x.float()) - y).square().mean()))

    def forward(self, past: Tensor) -> Tensor:
        return self._of(self._features(past)).unflatten(1, (self._horizon, -1))

    def _of(self, features: Tensor) -> Tensor:
        return (features - self.centre) @ self.weights + self.bias

    def _features(self, past: Tensor) -> Tensor:
        return torch.cat([past[:, -1:], past[:, -1:] - past[:, self._earlier]], dim=1).flatten(1)

    def _examples(self, scaling: Scaling, windows: Windows) -> tuple[Floats, Floats]:
        features, changes = [], []
        for rows in windows.chunks(thin(windows.rows, MOST_ROWS)):
            past, future = (
                torch.as_tensor(part, device=scaling.change.device)
                for part in (windows.past(rows), windows.future(rows))
            )
            features.append(self._features(past).cpu())
            changes.append(scaling.changes(past, future).flatten(1).cpu())
        return np.vstack(features, dtype=np.float64), np.vstack(changes, dtype=np.float64)
