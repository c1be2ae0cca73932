"""Writes TOML a line at a time, so that a file can have comments and its own layout."""

import json
import re
from typing import Any


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_pair(key: str, value: Any) -> str:
    return f"{toml_key(key)} = {toml_value(value)}"


def toml_value(value: Any) -> str:
    """TOML on one line, which the libraries that write TOML don't keep to."""
    if isinstance(value, dict):
        return f"{{ {', '.join(toml_pair(*item) for item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    return f"{value:.12g}"
