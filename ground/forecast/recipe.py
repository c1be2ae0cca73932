"""The settings of a training run."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Recipe:
    """steps: batches of fine-tuning for each network.

    mask_share: of a window's patches, hidden in pretraining.
    pretraining_share: of the data, used for it. Zero leaves pretraining out.
    pretrained: encoders to start from, written by an earlier run.
    """

    steps: int = 1000
    members: int = 6
    mask_share: float = 0.75
    pretraining_share: float = 0.6
    pretrained: Path | None = None
    seed: int = 0

    @property
    def pretraining_steps(self) -> int:
        return max(1, self.steps // 5)
