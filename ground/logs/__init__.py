"""Reads logs and labels, and aligns samples to ticks."""

from ground.logs.align import Ticks, align
from ground.logs.clock import TimeFormat, TimeUnit
from ground.logs.labels import Label, read_labels
from ground.logs.log import Log
from ground.logs.read import from_frame, read_log

__all__ = [
    "Label",
    "Log",
    "Ticks",
    "TimeFormat",
    "TimeUnit",
    "align",
    "from_frame",
    "read_labels",
    "read_log",
]
