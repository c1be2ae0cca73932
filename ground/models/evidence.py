"""Bayesian regularisation: the weight decay that the data give most evidence for (MacKay, 1992)."""

import numpy as np

from ground.arrays import Floats

FIRST_DECAY, _LEAST_DECAY, _MOST_DECAY = 1e-2, 1e-9, 1e6


def next_decay(decay: float, curvature: Floats, weights: Floats, errors: Floats) -> float:
    """One re-estimate, for the cost |errors|^2 + decay |weights|^2, where curvature is J'J."""
    stiffness = np.maximum(np.linalg.eigvalsh(curvature), 0)
    determined = float(np.sum(stiffness / (stiffness + decay)))
    noise = np.vdot(errors, errors) / max(errors.size - determined, 1)
    spread = max(float(weights @ weights), 1e-30) / max(determined, 1e-30)
    return float(np.clip(noise / spread, _LEAST_DECAY, _MOST_DECAY))
