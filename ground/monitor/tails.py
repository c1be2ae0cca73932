"""Sets a threshold from a statistic's healthy history.

Where the budget allows an alarm or more in the data, the threshold is the peak of that rank.
It usually allows far less, and the threshold lies beyond anything seen. Real residuals have much
heavier tails than a Gaussian, so peaks are taken to thin out as a power of their size. The power
is fixed, because one fitted to a few dozen peaks swings the threshold severalfold from one
day's logs to the next.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d

from ground.arrays import Floats, Mask, runs

TAIL_POWER = 8  # a peak twice as high is 2^8 times as rare
_BLOCKS, _SHORTEST_BLOCK = 256, 8
_HIGH_LEVEL = 0.7  # a quantile of the blocks' maxima
_UPSET_RATIO, _HOURS_PER_UPSET = 3.0, 5


@dataclass(frozen=True)
class Excursion:
    peak: float
    rows: slice


def excursions(values: Floats, persistence: int) -> tuple[float, list[Excursion]]:
    """A high level of |values|, and each spell above it, highest first.

    A peak counts only as far as it lasts `persistence` ticks. NaN is passed over.
    """
    rows = np.flatnonzero(~np.isnan(values))
    sizes = minimum_filter1d(np.abs(values[rows]), persistence, mode="constant")
    if not sizes.any():
        return 0.0, []
    length = max(_SHORTEST_BLOCK, len(sizes) // _BLOCKS)
    maxima = np.maximum.reduceat(sizes, np.arange(0, len(sizes), length))
    level = float(np.quantile(maxima[maxima > 0], _HIGH_LEVEL))
    spells = [
        Excursion(
            float(maxima[start:stop].max()),
            slice(rows[start * length], rows[: stop * length][-1] + 1),
        )
        for start, stop in runs(maxima > level)
    ]
    return level, sorted(spells, key=lambda spell: -spell.peak)


def upsets(values: Floats, persistence: int, hours: float) -> Mask:
    """The rows of the few excursions that tower over all others: unlabelled faults or glitches.

    One of them would blind the check. Milder ones stay in, since what happened once in the logs
    will happen again, and so do those that recur, such as every flight's engine start.
    """
    spells = excursions(values, persistence)[1]
    most = min(1 + int(hours / _HOURS_PER_UPSET), max(1, len(spells) // 8), len(spells) - 2)
    cliffs = [k for k in range(1, most + 1) if spells[k - 1].peak > _UPSET_RATIO * spells[k].peak]
    mask = np.zeros(len(values), bool)
    for spell in spells[: max(cliffs, default=0)]:
        mask[spell.rows] = True
    return mask


def threshold(
    values: Floats, persistence: int, alarms: float, upset: Mask, power: float = TAIL_POWER
) -> float:
    """The level that data as long as `values` should pass `alarms` times, upsets aside."""
    level, spells = excursions(values, persistence)
    peaks = [spell.peak for spell in spells if not upset[spell.rows].any()] + [level]
    if alarms >= 1:
        return peaks[min(int(alarms) - 1, len(peaks) - 1)]
    return peaks[0] * alarms ** (-1 / power)
