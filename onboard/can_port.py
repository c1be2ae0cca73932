"""A port on a CAN bus. python-can is imported only when one is opened."""

import errno
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from typing import Any

from onboard._core import lib
from onboard.errors import InputError
from onboard.ports import POLL_S, Frame, fill_frame, frame_data, new_frame

_FULL_QUEUE_TRIES, _FULL_QUEUE_WAIT_S = 500, 200e-6
_MOST_FAILURES_IN_A_ROW = 1000
_SO_MEMINFO, _MEMINFO_BYTES = 55, 36  # Linux's socket statistics, which end with the drops


def parse_can_options(pairs: Iterable[str]) -> dict[str, str]:
    """From each KEY=VALUE. python-can itself reads numbers and truth values from the text."""
    options = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f'--can-option: "{pair}" has no value. Give KEY=VALUE.')
        options[key] = value
    return options


class _ReadAhead:
    """slcan asks its serial device for one byte at a time, at two system calls each.

    It sets nothing on the device afterwards, as long as `send` is given no timeout.
    """

    def __init__(self, device: Any) -> None:
        self._device, self._ahead, self._size = device, BytesIO(), 0

    @property
    def in_waiting(self) -> int:
        return self._size - self._ahead.tell() or self._device.in_waiting

    def read(self, size: int) -> bytes:
        if data := self._ahead.read(size):
            return data
        data = self._device.read(max(size, self._device.in_waiting))
        self._ahead, self._size = BytesIO(data), len(data)
        return self._ahead.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._device, name)


class CanPort:
    """A python-can bus, named as INTERFACE:CHANNEL.

    Its interfaces share no class of error: on junk, or with no driver, they raise almost anything.
    """

    def __init__(self, address: str, options: Mapping[str, Any] | None = None) -> None:
        import logging

        import can

        # It would log to standard error, where a stuck reader would stop this thread.
        logging.getLogger("can").setLevel(logging.CRITICAL)
        interface, _, channel = address.partition(":")
        remedy = "Give a python-can INTERFACE:CHANNEL, such as socketcan:can0"
        if not channel:
            raise InputError(f"{address}: no channel. {remedy}.")
        try:
            self._bus: Any = can.Bus(channel, interface, **(options or {}))
        except Exception as error:
            raise InputError(
                f"{address}: can't open it ({error}). {remedy}, whose driver is installed."
            ) from None
        if interface == "slcan":
            slcan: Any = self._bus
            slcan.serialPortOrig = _ReadAhead(slcan.serialPortOrig)
        self._can, self._interface = can, interface
        self._frame = new_frame()
        self.malformed = self._failures_in_a_row = 0

    @property
    def overruns(self) -> int:
        """Frames that SocketCAN dropped, in silence, because they weren't read in time."""
        if self._interface != "socketcan":
            return 0
        from socket import SOL_SOCKET

        statistics = self._bus.socket.getsockopt(SOL_SOCKET, _SO_MEMINFO, _MEMINFO_BYTES)
        return int.from_bytes(statistics[-4:], sys.byteorder)

    def receive(self, wait_s: float = POLL_S) -> Iterator[Frame]:
        try:
            message = self._bus.recv(wait_s)
        except Exception as error:
            self._recover(error.__cause__ or error)
            return
        self._failures_in_a_row = 0
        if message is None or message.is_remote_frame:
            return
        if message.is_error_frame or message.dlc != len(message.data):
            self.malformed += 1
            return
        extended = lib.FW_EXTENDED if message.is_extended_id else 0
        fill_frame(self._frame, message.arbitration_id | extended, message.data)
        yield self._frame

    def _recover(self, cause: BaseException) -> None:
        """Vendors' drivers report a lost adapter as they do junk, but on every call."""
        self._failures_in_a_row += 1
        if isinstance(cause, OSError) or self._failures_in_a_row > _MOST_FAILURES_IN_A_ROW:
            raise OSError(str(cause))
        self.malformed += 1
        # slcan keeps a line that isn't text, and fails on it for ever. Its `flush` would also
        # throw away the sound frames behind that line.
        if self._interface == "slcan":
            getattr(self._bus, "_buffer", []).clear()

    def send(self, frame: Frame) -> None:
        message = self._can.Message(
            arbitration_id=frame.id & ~lib.FW_EXTENDED,
            is_extended_id=bool(frame.id & lib.FW_EXTENDED),
            data=frame_data(frame),
        )
        for tries_left in reversed(range(_FULL_QUEUE_TRIES)):
            try:
                self._bus.send(message)
                return
            except self._can.CanError as error:
                # A full queue refuses frames and doesn't block. The kernel's holds ten by default
                # and says ENOBUFS; a socket's or a vendor's gives an error with no cause.
                is_full = error.error_code == errno.ENOBUFS or error.__cause__ is None
                if not (is_full and tries_left):
                    raise OSError(str(error)) from error
            time.sleep(_FULL_QUEUE_WAIT_S)

    def flush(self) -> None:
        """python-can has no buffer of its own to flush."""

    def close(self) -> None:
        with suppress(self._can.CanError):
            self._bus.shutdown()
        # If it can't say goodbye, slcan leaves its device open. Linux would then give the adapter
        # another name when it came back.
        if self._interface == "slcan":
            self._bus.serialPortOrig.close()
