"""Groups signatures that look alike, with no labels and no count given."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted, validate_data

from ground.arrays import Floats, Ints, thin
from ground.models.base import one_thread

_FLOOR, _MOST_ROWS, _STARTS = 1e-12, 2000, 3
_LEAST_VARIANCE = 0.002  # differences under about 5% in a band's energy never make a cluster


class SignatureClusters(ClusterMixin, BaseEstimator):
    """A Gaussian mixture over the signatures' logarithms, so that a weak band counts as much as a
    strong one. The integrated completed likelihood picks the count, which may be one.

    labels_: each signature's cluster. Cluster 0 is the largest.
    centres_: each cluster's typical signature, (clusters, bands).
    """

    def __init__(self, max_clusters: int = 8, random_state: int = 0) -> None:
        self.max_clusters = max_clusters
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit to signatures, (rows, bands)."""
        shapes = _shapes(validate_data(self, X, ensure_min_samples=2, ensure_non_negative=True))
        sample = shapes[thin(np.arange(len(shapes)), _MOST_ROWS)]
        most = min(self.max_clusters, len(np.unique(sample.round(3), axis=0)))
        with one_thread():
            fits = [self._mixture(count, sample) for count in range(1, most + 1)]
        self._best = min(fits, key=lambda fit: _completed_bic(fit, sample))
        sizes = np.bincount(self._best.predict(shapes), minlength=self._best.n_components)
        self._by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        centres = np.exp(self._best.means_[self._by_size])
        self.centres_ = centres / np.linalg.norm(centres, axis=1, keepdims=True)
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        check_is_fitted(self)
        signatures = validate_data(self, X, reset=False, ensure_non_negative=True)
        return self._best.predict_proba(_shapes(signatures))[:, self._by_size].argmax(axis=1)

    def _mixture(self, count: int, shapes: Floats) -> GaussianMixture:
        # With few rows for its bands the covariance is nearly singular, and any split looks good.
        rows, bands = shapes.shape
        shrinkage = np.median(shapes.var(axis=0)) * (bands / rows) ** 2
        return GaussianMixture(
            count,
            covariance_type="tied",
            reg_covar=_LEAST_VARIANCE + shrinkage,
            n_init=_STARTS,
            max_iter=500,
            random_state=self.random_state,
        ).fit(shapes)


def _completed_bic(fit: GaussianMixture, shapes: Floats) -> float:
    """BIC, plus a charge for overlap, or one skewed cloud would become several clusters."""
    return fit.bic(shapes) + 2 * entr(fit.predict_proba(shapes)).sum()


def _shapes(signatures: Floats) -> Floats:
    logs = np.log(signatures + _FLOOR)
    return logs - logs.mean(axis=1, keepdims=True)
