"""Optional dependencies, and the one line that says how to install them."""

from dataclasses import dataclass
from importlib.util import find_spec

from onboard.errors import InputError


@dataclass(frozen=True)
class Extra:
    name: str
    modules: tuple[str, ...]

    def is_installed(self) -> bool:
        return all(map(find_spec, self.modules))

    def missing(self, purpose: str) -> str:
        return (
            f"{purpose} needs the {self.name} extra. In faultwing's source folder, run:"
            f" pip install '.[{self.name}]'"
        )

    def require(self, purpose: str) -> None:
        if not self.is_installed():
            raise InputError(self.missing(purpose))


DEEP = Extra("deep", ("torch", "onnxscript"))
FIRMWARE = Extra("firmware", ("ziglang", "unicorn", "pypcode", "elftools"))


def require(extra: str, module: str, purpose: str) -> None:
    """For a job that needs just one of an extra's modules."""
    Extra(extra, (module,)).require(purpose)
