"""The `firmware` extra."""

from importlib.util import find_spec

from onboard.errors import InputError

_MODULES = ("ziglang", "unicorn", "pypcode", "elftools")


def has_extra() -> bool:
    return all(map(find_spec, _MODULES))


def missing_extra(purpose: str) -> str:
    return (
        f"{purpose} needs the firmware extra."
        " In faultwing's source folder, run: pip install '.[firmware]'"
    )


def require_extra(purpose: str) -> None:
    if not has_extra():
        raise InputError(missing_extra(purpose))
