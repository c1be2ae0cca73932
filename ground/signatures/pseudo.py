"""The shape of a signal's energy over frequency, whatever its size and duration."""

import numpy as np
from numpy.typing import ArrayLike

from ground.arrays import Floats


def pseudo_power_signature(energy: ArrayLike) -> Floats:
    """The leading singular vector of an energy map, (..., bands, frames), as (..., bands).

    It is the s of the product s(frequency) r(time) that fits the map best. Its length is 1 and no
    element is negative. A map with no energy has a signature of zeros.
    """
    maps = np.asarray_chkfinite(energy, float)
    vectors, sizes, _ = np.linalg.svd(maps, full_matrices=False)
    return np.abs(vectors[..., 0]) * (sizes[..., :1] > 0)
