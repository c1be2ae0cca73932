"""Reads a user's TOML file into checked sections, and explains a mistake in one line."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from onboard.errors import InputError, closest

MAX_TOML_BYTES = 1 << 20

SectionT = TypeVar("SectionT", bound=BaseModel)


def read_text(path: Path, what: str) -> str:
    """what: such as "a spec"."""
    if path.stat().st_size > MAX_TOML_BYTES:
        raise InputError(f"{path}: too large to be {what}. Give its TOML file here.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save {what} as UTF-8 TOML.") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}. Correct the TOML there.") from None


def read_blocks(
    kinds: Mapping[str, type[SectionT]], tables: dict[str, dict[str, Any]], path: Path, group: str
) -> dict[str, SectionT]:
    blocks = {}
    for name, table in tables.items():
        kind = table.get("kind")
        if not isinstance(kind, str) or kind not in kinds:
            raise InputError(f"{path}: {group}.{name}.kind: give one of {', '.join(kinds)}.")
        blocks[name] = read_section(kinds[kind], table, path, f"{group}.{name}.")
    return blocks


def read_section(kind: type[SectionT], table: Any, path: Path, prefix: str) -> SectionT:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the better clue.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        place = (prefix + ".".join(str(p) for p in first["loc"] if _is_key(p))).rstrip(".")
        where = f"{path}: {place}" if place else path
        raise InputError(f"{where}: {_explain(first, kind)}.") from None


def _is_key(part: str | int) -> bool:
    """pydantic's paths also name the branches of a union, which mean nothing to the user."""
    return isinstance(part, str) and "[" not in part and not part.startswith("constrained-")


def _explain(error: ErrorDetails, kind: type[BaseModel]) -> str:
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key. {closest(str(error['loc'][-1]), _keys_beside(error, kind))}"
        case "missing":
            return "missing. Add it"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return "should be a table, such as { key = value }"
        case "too_short" if not error["input"]:
            return "empty. Add at least one"
        case "too_short":
            return f"too short. Give at least {error['ctx']['min_length']}"
    return f"{error['msg'].removeprefix('Input ')}, not {error['input']!r:.40}"


def _keys_beside(error: ErrorDetails, kind: type[BaseModel]) -> list[str]:
    """The keys of the section that an unknown one is in, which may lie deep within `kind`."""
    for part in error["loc"][:-1]:
        if isinstance(part, str) and part in kind.model_fields:
            kind = next(_sections_in(kind.model_fields[part].annotation), kind)
    return list(kind.model_fields)


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)
