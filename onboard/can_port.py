"""Carries frames over a CAN bus. python-can is imported only when one is opened."""

import errno
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from onboard._core import lib
from onboard.errors import InputError
from onboard.ports import POLL_S, Frame, fill_frame, frame_data, new_frame

_FULL_QUEUE_TRIES, _FULL_QUEUE_WAIT_S = 500, 200e-6
_SO_MEMINFO, _MEMINFO_BYTES = 55, 36  # Linux's socket statistics, which end with the drops


class CanPort:
    """A python-can bus, named as INTERFACE:CHANNEL."""

    def __init__(self, address: str, options: Mapping[str, Any] | None = None) -> None:
        import can

        interface, _, channel = address.partition(":")
        remedy = "Give a python-can INTERFACE:CHANNEL, such as socketcan:can0."
        if not channel:
            raise InputError(f"{address}: no channel. {remedy}")
        try:
            self._bus = can.Bus(channel, interface, **(options or {}))
        except (can.CanError, OSError, ValueError, TypeError) as error:
            raise InputError(f"{address}: can't open it ({error}). {remedy}") from None
        self._can = can
        self._frame = new_frame()
        self.malformed = 0

    @property
    def overruns(self) -> int:
        """Frames that SocketCAN dropped, in silence, because they weren't read in time."""
        if type(self._bus).__name__ != "SocketcanBus":
            return 0
        import socket

        ours: socket.socket = vars(self._bus)["socket"]
        statistics = ours.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO_BYTES)
        return int.from_bytes(statistics[-4:], sys.byteorder)

    def receive(self, wait_s: float = POLL_S) -> Iterator[Frame]:
        try:
            message = self._bus.recv(wait_s)
        except (self._can.CanError, ValueError, IndexError) as error:
            self._recover(error)
            return
        if message is None or message.is_remote_frame:
            return
        if message.is_error_frame or message.dlc != len(message.data):
            self.malformed += 1
            return
        extended = lib.FW_EXTENDED if message.is_extended_id else 0
        fill_frame(self._frame, message.arbitration_id | extended, message.data)
        yield self._frame

    def _recover(self, error: Exception) -> None:
        if isinstance(error.__cause__, OSError):
            raise error.__cause__
        self.malformed += 1
        # slcan keeps a byte that isn't text, and fails on it for ever unless it is flushed.
        if isinstance(error.__cause__, UnicodeError) and hasattr(self._bus, "flush"):
            self._bus.flush()

    def send(self, frame: Frame) -> None:
        message = self._can.Message(
            arbitration_id=frame.id & ~lib.FW_EXTENDED,
            is_extended_id=bool(frame.id & lib.FW_EXTENDED),
            data=frame_data(frame),
        )
        # SocketCAN's queue holds ten frames by default, and refuses more instead of blocking.
        for tries_left in reversed(range(_FULL_QUEUE_TRIES)):
            try:
                return self._bus.send(message)
            except self._can.CanError as error:
                if error.error_code != errno.ENOBUFS or not tries_left:
                    raise OSError(str(error)) from error
            time.sleep(_FULL_QUEUE_WAIT_S)
        return None

    def flush(self) -> None:
        """python-can has no buffer of its own to flush."""

    def close(self) -> None:
        try:
            self._bus.shutdown()
        except self._can.CanError as error:
            raise OSError(str(error)) from error
