"""Optional dependencies."""

from importlib.util import find_spec

from onboard.errors import InputError


def require(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs the {extra} extra. In faultwing's source folder, run:"
            f" pip install '.[{extra}]'"
        )
