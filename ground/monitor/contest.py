"""Whether a costlier model's errors are enough smaller to be worth it."""

import numpy as np

from ground.arrays import Floats
from ground.export.program import Signal

# Noiseless data leaves a residual of rounding alone, which is no yardstick for anything.
LEAST_SPREAD_OF_RANGE = 1e-4
_WORTH_ITS_COST = 0.8  # of the cheaper model's error


def block_losses(errors: Floats, blocks: int) -> Floats:
    return np.array([np.sqrt(np.mean(block**2)) for block in np.array_split(errors, blocks)])


def least_spread(output: Signal, values: Floats) -> float:
    return max(LEAST_SPREAD_OF_RANGE * float(np.ptp(values)), 16 * output.format.scale)


def is_worse(loss: Floats, best: Floats, negligible: float) -> bool:
    """By enough to matter, and by more than two standard errors over the blocks."""
    excess = loss - best
    clear = excess.mean() > max(2 * excess.std(ddof=1) / np.sqrt(len(excess)), negligible)
    return bool(clear and np.linalg.norm(best) < _WORTH_ITS_COST * np.linalg.norm(loss))
