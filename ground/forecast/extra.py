"""The `deep` extra."""

from importlib.util import find_spec

from onboard.errors import InputError

MISSING = (
    "Training a forecast needs the deep extra."
    " In faultwing's source folder, run: pip install '.[deep]'"
)


def has_extra() -> bool:
    return all(map(find_spec, ("torch", "onnxscript")))


def require_extra() -> None:
    if not has_extra():
        raise InputError(MISSING)
