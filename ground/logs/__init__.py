"""Reads logs and labels, and aligns samples to ticks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ground.logs.align import Ticks, align
from ground.logs.log import Log
from ground.logs.log_format import LogFormat, TimeUnit

if TYPE_CHECKING:
    from ground.logs.labels import Label, read_labels
    from ground.logs.read import from_frame, read_log

__all__ = [
    "Label",
    "Log",
    "LogFormat",
    "Ticks",
    "TimeUnit",
    "align",
    "from_frame",
    "read_labels",
    "read_log",
]
_READERS = {"Label": "labels", "read_labels": "labels", "from_frame": "read", "read_log": "read"}


def __getattr__(name: str) -> Any:
    # These load polars, which a command that reads no log shouldn't wait for.
    if name in _READERS:
        return getattr(import_module(f"{__name__}.{_READERS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
