"""Ways to fill a gap from inside the window that has already been received."""

import numpy as np
from scipy.interpolate import interp1d

from ground.arrays import Floats, Mask

METHODS = {
    "hold": "previous",
    "nearest": "nearest",
    "linear": "linear",
    "quadratic": "quadratic",
    "cubic": "cubic",
}
LOST_SHARE, _FEWEST_KEPT = 0.2, 4


def lose(history: int, rng: np.random.Generator) -> Mask:
    """Which ticks of a window are kept. The oldest few always are, so that a cubic can be had."""
    return (rng.random(history) >= LOST_SHARE) | (np.arange(history) < _FEWEST_KEPT)


def fill(window: Floats, kept: Mask, method: str) -> Floats:
    """(history, channels). The last sample is held, since there is none after it to aim at."""
    ticks = np.flatnonzero(kept)
    if len(ticks) == len(kept):
        return window
    curve = interp1d(ticks, window[ticks], METHODS[method], axis=0)
    return curve(np.minimum(np.arange(len(kept)), ticks[-1])).astype(np.float32)
