"""Everything that happens before flight: logs, models, training, export and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ground.models import Anfis, Linear, Mlp

__all__ = ["Anfis", "Linear", "Mlp"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, which replay and the rig shouldn't pay for.
    if name in __all__:
        return getattr(import_module("ground.models"), name)
    raise AttributeError(f"module 'ground' has no attribute {name!r}")
