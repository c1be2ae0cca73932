"""The paper's layout: a small network for each subsystem and boundary point."""

import numpy as np
from joblib import Parallel, delayed
from scipy.linalg import block_diag

from ground.arrays import Floats
from ground.envelope.cases import Space
from ground.envelope.sweep import Progress, Sweep
from ground.models import Mlp
from ground.models.base import Affine

SUBSYSTEMS = 64  # the healthy aircraft, and the 63 combinations of failures
_FEWEST_ENVELOPES, _STEPS, _ODDS = 4, 30, 8.0


def fit_paper(
    space: Space, data: Sweep, hidden: int, restarts: int, seed: int, jobs: int, progress: Progress
) -> list[list[Affine]]:
    """For each subsystem, its networks side by side as two layers."""
    subsystems = space.subsystems(data.cases)
    model = Mlp((hidden,), _STEPS, 0, random_state=seed, bayesian=True, restarts=restarts)
    work = (delayed(_fit_subsystem)(model, data.take(subsystems == k)) for k in range(SUBSYSTEMS))
    networks = []
    for layers in Parallel(jobs, return_as="generator")(work):
        networks.append(layers)
        progress("Training", len(networks), SUBSYSTEMS)
    return networks


def _fit_subsystem(model: Mlp, data: Sweep) -> list[Affine]:
    found, columns, outputs = data.take(~data.empty), data.cases.shape[1], data.edges.shape[1] + 1
    if len(found.cases) < _FEWEST_ENVELOPES:
        never = Affine(np.zeros((1, outputs)), np.full(outputs, -_ODDS))
        return [Affine(np.zeros((columns, 1)), np.zeros(1)), never]
    used = np.ptp(data.cases, axis=0) > 0

    def fit(cases: Floats, wanted: Floats) -> list[Affine]:
        return model.fit(cases[:, used], wanted).in_own_units()

    points = [fit(found.cases, point) for point in found.edges.T]
    firsts, lasts = zip(*points, fit(data.cases, np.where(data.empty, -_ODDS, _ODDS)), strict=True)
    weights = np.eye(columns)[:, used] @ np.hstack([layer.weights for layer in firsts])
    return [
        Affine(weights, np.hstack([layer.bias for layer in firsts])),
        Affine(block_diag(*(n.weights for n in lasts)), np.hstack([n.bias for n in lasts])),
    ]
