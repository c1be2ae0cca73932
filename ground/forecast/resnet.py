"""ResNet18 and SENet18 with one-dimensional convolutions, as rivals to the transformer.

They have the originals' 18 layers at a quarter of the width, which suits a few flights of data.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ground.forecast.scaling import Scaling
from ground.forecast.windows import Task

_WIDTHS = (16, 16, 16, 32, 32, 64, 64, 128, 128)
_SQUEEZE = 4


def _convolution(before: int, after: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm1d(after)
    )


class Excitation(nn.Module):
    """Weighs each feature by what the means of them all say."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // _SQUEEZE
        self.gate = nn.Sequential(
            nn.Linear(width, narrow), nn.ReLU(), nn.Linear(narrow, width), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features.mean(dim=2))[:, :, None]


class Block(nn.Module):
    def __init__(self, before: int, after: int, excite: bool) -> None:
        super().__init__()
        stride = 1 if before == after else 2
        self.body = nn.Sequential(
            _convolution(before, after, 3, stride),
            nn.ReLU(),
            _convolution(after, after, 3),
            Excitation(after) if excite else nn.Identity(),
        )
        self.shortcut = nn.Identity() if stride == 1 else _convolution(before, after, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return (self.body(features) + self.shortcut(features)).relu()


class ResNet18(nn.Module):
    def __init__(self, task: Task, excite: bool = False) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _convolution(3 * len(task.inputs), _WIDTHS[0], 7, 2),
            nn.ReLU(),
            nn.MaxPool1d(3, 2, 1),
            *(Block(before, after, excite) for before, after in pairwise(_WIDTHS)),
        )
        self.head = nn.Linear(2 * _WIDTHS[-1], 2 * task.horizon * len(task.targets))

    def view(self, scaling: Scaling, past: Tensor) -> Tensor:
        """(batch, features, history), latest first, so that no stride skips the present."""
        features = torch.cat([scaling.moves(past), scaling.levels(past).flatten(2)], dim=2)
        return features.flip(1).transpose(1, 2)

    def forward(self, features: Tensor) -> Tensor:
        features = self.body(features)
        return self.head(torch.cat([features[:, :, 0], features.mean(dim=2)], dim=1))


class SeNet18(ResNet18):
    def __init__(self, task: Task) -> None:
        super().__init__(task, excite=True)
