"""A transformer on patches of a window, and the decoder that pretrains it as a masked autoencoder.

After He et al., "Masked autoencoders are scalable vision learners": the encoder sees only the
patches that are left, and a light decoder rebuilds the rest.
"""

import math

import torch
from torch import Tensor, nn

from ground.forecast.scaling import Scaling
from ground.forecast.windows import Task

PATCHES, WIDTH, DEPTH, HEADS = 10, 32, 2, 2
_HEAD_WIDTH, _DROPOUT = 128, 0.1


def patch_ticks(task: Task) -> int:
    return math.ceil(task.history / PATCHES)


def patches(scaling: Scaling, past: Tensor, ticks: int) -> Tensor:
    """(batch, PATCHES, inputs * (ticks + 2)): each channel's moves, then its level and mismatch.

    A history that doesn't fill the patches is padded with its first sample.
    """
    if short := PATCHES * ticks - past.shape[1]:
        past = torch.cat([past[:, :1].expand(-1, short, -1), past], dim=1)
    moves = scaling.moves(past).unflatten(1, (PATCHES, ticks)).transpose(2, 3)
    return torch.cat([moves, scaling.levels(past[:, ticks - 1 :: ticks])], dim=3).flatten(2)


class Layer(nn.Module):
    """Self-attention and a perceptron, each normalised first and added to its input."""

    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.attend(tokens).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        weights = (query @ key.transpose(2, 3) / math.sqrt(WIDTH / HEADS)).softmax(dim=3)
        tokens = tokens + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return tokens + self.perceptron(tokens)


class Encoder(nn.Module):
    """Only `embed` depends on the channels, so the rest carries over to another engine type."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.embed = nn.Linear(len(task.inputs) * (patch_ticks(task) + 2), WIDTH)
        self.places = nn.Parameter(0.2 * torch.randn(PATCHES, WIDTH))
        self.layers = nn.Sequential(*(Layer() for _ in range(DEPTH)), nn.LayerNorm(WIDTH))

    def forward(self, patches: Tensor, kept: Tensor | None = None) -> Tensor:
        """kept: (batch, some, WIDTH), the numbers of the patches that are not masked."""
        tokens = self.embed(patches) + self.places
        return self.layers(tokens if kept is None else tokens.gather(1, kept))


class Autoencoder(nn.Module):
    def __init__(self, encoder: Encoder, mask_share: float) -> None:
        super().__init__()
        self.encoder, self.kept = encoder, PATCHES * (1 - mask_share)
        self.blank = nn.Parameter(torch.zeros(WIDTH))
        self.places = nn.Parameter(0.2 * torch.randn(PATCHES, WIDTH))
        self.decoder = nn.Sequential(
            Layer(), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, encoder.embed.in_features)
        )

    def forward(self, patches: Tensor) -> Tensor:
        """The mean squared error over the masked patches."""
        # Rounded at random, so that the share is right on average.
        count = min(max(int(self.kept + torch.rand(())), 1), PATCHES - 1)
        order = torch.rand(patches.shape[:2], device=patches.device).argsort(dim=1)
        kept = order[:, :count, None].expand(-1, -1, WIDTH)
        tokens = self.blank.expand(len(patches), PATCHES, -1)
        tokens = tokens.scatter(1, kept, self.encoder(patches, kept))
        errors = (self.decoder(tokens + self.places) - patches).square().mean(dim=2)
        return errors.gather(1, order[:, count:]).mean()


class Mae(nn.Module):
    """The encoder with a forecasting head, which also sees the latest patch as it is."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.ticks, self.encoder = patch_ticks(task), Encoder(task)
        self.head = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(2 * WIDTH + self.encoder.embed.in_features, _HEAD_WIDTH),
            nn.ReLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH),
            nn.ReLU(),
            nn.Linear(_HEAD_WIDTH, 2 * task.horizon * len(task.targets)),
        )

    def view(self, scaling: Scaling, past: Tensor) -> Tensor:
        return patches(scaling, past, self.ticks)

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.encoder(patches)
        return self.head(torch.cat([tokens[:, -1], tokens.mean(dim=1), patches[:, -1]], dim=1))
