"""The `deep` extra, as training a forecast needs it."""

from importlib.util import find_spec

from ground.extras import DEEP
from onboard.errors import InputError

MISSING = DEEP.missing("Training a forecast")


def has_extra() -> bool:
    return all(map(find_spec, DEEP.modules))


def require_extra() -> None:
    if not has_extra():
        raise InputError(MISSING)
