"""Classifiers that give each fault a signature: near one where it is present, zero elsewhere.

Targets are (rows, faults) of ones and zeros, so a healthy row is all zeros. Two faults that look
alike get a half each, and nothing forces a row to be any fault at all.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from ground.arrays import Floats
from ground.models.anfis import Anfis
from ground.models.base import Affine, Regressor, Scaling
from ground.models.mlp import Mlp


class SignatureMlp(Mlp):
    """Tanh networks fitted by cross-entropy, and averaged into one. It predicts log odds.

    decay: the penalty on large weights, which is what keeps a few examples from being memorised.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (12,),
        networks: int = 1,
        decay: float = 1.0,
        max_iterations: int = 150,
        random_state: int = 0,
    ) -> None:
        super().__init__(hidden, max_iterations, random_state=random_state)
        self.networks = networks
        self.decay = decay

    @staticmethod
    def signatures(outputs: Floats) -> Floats:
        return np.asarray(expit(outputs))

    def _fit(self, x: Floats, y: Floats) -> None:
        present = self.y_scaling_.undo(y) > 0.5
        self.y_scaling_ = Scaling(np.zeros(y.shape[1]), np.ones(y.shape[1]))
        seeds = np.random.default_rng(self.random_state).integers(1 << 31, size=self.networks)
        members = [self._member(x, present, int(seed)) for seed in seeds]
        *hidden, last = zip(*members, strict=True)
        self.layers_ = []
        for depth, layers in enumerate(hidden):
            # The networks share their inputs, and nothing after them.
            own = [layer.weights for layer in layers]
            joined = block_diag(*own) if depth else np.hstack(own)
            self.layers_.append(Affine(joined, np.hstack([layer.bias for layer in layers])))
        weights = np.vstack([layer.weights for layer in last]) / self.networks
        self.layers_.append(Affine(weights, np.mean([layer.bias for layer in last], axis=0)))

    def _member(self, x: Floats, present: np.ndarray, seed: int) -> list[Affine]:
        network = MLPClassifier(
            self.hidden,
            activation="tanh",
            solver="lbfgs",
            alpha=self.decay,
            max_iter=self.max_iterations,
            random_state=seed,
        )
        # Stopping short of convergence is part of the regularisation.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(x.astype(np.float32), present if present.shape[1] > 1 else present[:, 0])
        return [
            Affine(weights.astype(np.float64), bias.astype(np.float64))
            for weights, bias in zip(network.coefs_, network.intercepts_, strict=True)
        ]


class SignatureAnfis(Regressor):
    """Sugeno systems side by side, each with its own fuzzy sets and its share of the signatures.

    rules: in each system, one for each cluster of the rows.
    """

    def __init__(self, rules: int = 8, networks: int = 2, random_state: int = 0) -> None:
        self.rules = rules
        self.networks = networks
        self.random_state = random_state

    @staticmethod
    def signatures(outputs: Floats) -> Floats:
        return np.clip(outputs, 0, 1)

    def _fit(self, x: Floats, y: Floats) -> None:
        # Each part keeps the data's own units, so that it can be lowered on its own.
        x, y = self.x_scaling_.undo(x), self.y_scaling_.undo(y)
        self.parts_ = [
            Anfis(
                shape="gaussian",
                rules="cluster",
                max_rules=self.rules,
                max_iterations=6,
                random_state=self.random_state,
            ).fit(x, share)
            for share in np.array_split(y, min(self.networks, y.shape[1]), axis=1)
        ]

    def _predict(self, x: Floats) -> Floats:
        x = self.x_scaling_.undo(x)
        return self.y_scaling_.apply(np.hstack([part.predict(x) for part in self.parts_]))
