"""The settings of a training run."""

from dataclasses import dataclass
from pathlib import Path

_FEWEST_STEPS, _MOST_STEPS, _WINDOWS_A_STEP = 1000, 4000, 16


@dataclass(frozen=True)
class Recipe:
    """steps: batches of fine-tuning for each network. By default, more for more data.

    mask_share: of a window's patches, hidden in pretraining.
    pretraining_share: of the data, used for it. Zero leaves pretraining out.
    pretrained: encoders to start from, written by an earlier run.
    """

    steps: int | None = None
    members: int = 6
    mask_share: float = 0.75
    pretraining_share: float = 0.6
    pretrained: Path | None = None
    seed: int = 0

    def schedule(self, windows: int) -> tuple[int, int]:
        """The steps of pretraining and of fine-tuning, for so many training windows."""
        steps = self.steps or min(max(windows // _WINDOWS_A_STEP, _FEWEST_STEPS), _MOST_STEPS)
        return max(1, steps // 5), steps
