"""From the log's units to what a network learns from, and back. It is part of the graph."""

import numpy as np
import torch
from torch import Tensor, nn

from ground.arrays import Floats, thin
from ground.forecast.windows import Windows

_ROWS = 20_000
_MOST_SPREADS = 5.0
_STEP_SHARE = 0.1
_DAMPING = 1e-3


class Scaling(nn.Module):
    """Each channel is seen three ways, since an engine is steady for most of a flight.

    moves: its distance from the latest sample, compressed by asinh, so that the first hint of a
    transient and a slam to full power both register.
    levels: its standard score, clipped.
    mismatches: how far it is from what the other channels imply, such as a speed from its demand.
    """

    def __init__(self, windows: Windows) -> None:
        super().__init__()
        task, rows = windows.task, thin(windows.rows, _ROWS)
        inputs = windows.samples[:, : len(task.inputs)]
        now = inputs[rows].astype(np.float64)
        centre, spread = now.mean(axis=0), _or_one(now.std(axis=0))
        levels = (now - centre) / spread
        step = _STEP_SHARE * _rms(inputs[rows + task.horizon] - now)
        anchor, offset = _anchor(windows, now, windows.targets[rows])
        change = windows.future(rows) - (now @ anchor + offset)[:, None]
        constants = {
            "centre": centre,
            "spread": spread,
            "step": step,
            "mismatch": _mismatch(levels),
            "anchor": anchor,
            "offset": offset,
            "change": _rms(change.reshape(-1, len(task.targets))),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def moves(self, past: Tensor) -> Tensor:
        return torch.asinh((past - past[:, -1:]) / self.step) / 2

    def levels(self, samples: Tensor) -> Tensor:
        """(..., inputs) to (..., inputs, 2): the level, and the mismatch."""
        levels = ((samples - self.centre) / self.spread).clamp(-_MOST_SPREADS, _MOST_SPREADS)
        return torch.stack([levels, torch.asinh(levels @ self.mismatch)], dim=-1)

    def start(self, past: Tensor) -> Tensor:
        """(batch, 1, targets): where the targets are now. Networks forecast the change from it."""
        return past[:, -1:] @ self.anchor + self.offset

    def changes(self, past: Tensor, future: Tensor) -> Tensor:
        """What is to be forecast, in usual changes."""
        return (future - self.start(past)) / self.change


def _or_one(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)


def _rms(values: Floats) -> Floats:
    return _or_one(np.sqrt(np.mean(np.square(values, dtype=np.float64), axis=0)))


def _mismatch(levels: Floats) -> Floats:
    """A column of the inverse covariance gives one channel's residual on all the others."""
    covariance = levels.T @ levels / len(levels)
    weights = np.linalg.inv(covariance + _DAMPING * np.eye(len(covariance)))
    return weights / _rms(levels @ weights)


def _anchor(windows: Windows, now: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """A target that is an input is itself. Any other is a linear estimate from the inputs."""
    centre, mean = now.mean(axis=0), targets.mean(axis=0, dtype=np.float64)
    anchor = np.linalg.lstsq(now - centre, targets - mean, rcond=1e-6)[0]
    offset = mean - centre @ anchor
    for target, column in enumerate(windows.task.target_columns):
        if column < len(anchor):
            anchor[:, target], offset[target] = np.arange(len(anchor)) == column, 0
    return anchor, offset
