"""Runs a bundle. Needs only cffi, and the library of the link in use."""

from onboard.bundle import Bundle, read_bundle
from onboard.errors import InputError
from onboard.monitor import Event, Monitor, State

__all__ = ["Bundle", "Event", "InputError", "Monitor", "State", "read_bundle"]
