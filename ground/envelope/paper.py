"""The paper's layout: a small network for each subsystem and boundary point."""

from functools import partial

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import clone

from ground import fleet
from ground.arrays import Floats
from ground.envelope.cases import Space
from ground.envelope.sweep import Sweep
from ground.models import Mlp
from ground.models.base import Affine
from ground.progress import Progress

SUBSYSTEMS = 64  # the healthy aircraft, and the 63 combinations of failures
_FEWEST_ENVELOPES, _STEPS, _ODDS = 4, 30, 8.0


def fit_paper(
    space: Space,
    data: Sweep,
    model: Mlp,
    jobs: int,
    progress: Progress,
    scheduler: str | None,
) -> list[list[Affine]]:
    """For each subsystem, its copies of the model side by side as two layers."""
    subsystems = space.subsystems(data.cases)
    shares = (data.take(subsystems == k) for k in range(SUBSYSTEMS))
    networks = []
    for layers in fleet.spread(partial(_fit_subsystem, model), shares, scheduler, jobs):
        networks.append(layers)
        progress("Training", len(networks), SUBSYSTEMS)
    return networks


def point_model(hidden: int, restarts: int, seed: int) -> Mlp:
    return Mlp((hidden,), _STEPS, 0, random_state=seed, bayesian=True, restarts=restarts)


def _fit_subsystem(model: Mlp, data: Sweep) -> list[Affine]:
    found, columns, outputs = data.take(~data.empty), data.cases.shape[1], data.edges.shape[1] + 1
    if len(found.cases) < _FEWEST_ENVELOPES:
        never = Affine(np.zeros((1, outputs)), np.full(outputs, -_ODDS))
        return [Affine(np.zeros((columns, 1)), np.zeros(1)), never]
    used = np.ptp(data.cases, axis=0) > 0

    def fit(cases: Floats, wanted: Floats) -> list[Affine]:
        return clone(model).fit(cases[:, used], wanted).in_own_units()

    points = [fit(found.cases, point) for point in found.edges.T]
    firsts, lasts = zip(*points, fit(data.cases, np.where(data.empty, -_ODDS, _ODDS)), strict=True)
    weights = np.eye(columns)[:, used] @ np.hstack([layer.weights for layer in firsts])
    return [
        Affine(weights, np.hstack([layer.bias for layer in firsts])),
        Affine(block_diag(*(n.weights for n in lasts)), np.hstack([n.bias for n in lasts])),
    ]
