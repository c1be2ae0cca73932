"""Plain estimators with scikit-learn's conventions. They know nothing of monitors."""

from ground.models.anfis import Anfis
from ground.models.base import Regressor
from ground.models.linear import Linear
from ground.models.mlp import Mlp

__all__ = ["Anfis", "Linear", "Mlp", "Regressor"]
