"""Plain estimators with scikit-learn's conventions. They know nothing of monitors."""

from ground.models.anfis import Anfis
from ground.models.armax import Armax
from ground.models.base import Regressor
from ground.models.dynamic import DynamicModel, Tap
from ground.models.linear import Linear
from ground.models.mlp import Mlp
from ground.models.narmax import Narmax
from ground.models.recurrent import Recurrent

__all__ = [
    "Anfis",
    "Armax",
    "DynamicModel",
    "Linear",
    "Mlp",
    "Narmax",
    "Recurrent",
    "Regressor",
    "Tap",
]
