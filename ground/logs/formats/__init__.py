"""Logs in which each message has its own clock, each read by its usual library."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ground.logs.formats import autopilots, buses, dashlink
from ground.logs.formats.streams import Stream

Reader = Callable[[Path, str | None], Iterable[Stream]]  # from the file, and a DBC's text

READERS: dict[str, Reader] = {
    ".ulg": autopilots.read_ulog,
    ".bin": autopilots.read_ardupilot,
    ".tlog": autopilots.read_ardupilot,
    ".log": buses.read_capture,
    ".asc": buses.read_capture,
    ".blf": buses.read_capture,
    ".mf4": buses.read_mdf,
    ".mat": dashlink.read_mat,
}
