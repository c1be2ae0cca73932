"""Carries frames over a serial line or a CAN bus. Each library is imported only when used."""

import errno
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeAlias

from onboard._core import ffi, lib
from onboard.errors import InputError

Frame: TypeAlias = Any  # a pointer to the core's fw_frame_t

DEFAULT_BAUD = 115_200
POLL_S = 0.05
_FULL_QUEUE_TRIES, _FULL_QUEUE_WAIT_S = 500, 200e-6
_SO_MEMINFO, _MEMINFO_BYTES = 55, 36  # Linux's socket statistics, which end with the drops


def new_frame() -> Frame:
    return ffi.new("fw_frame_t *")


def fill_frame(frame: Frame, identifier: int, data: bytes | bytearray) -> None:
    frame.id, frame.length = identifier, len(data)
    ffi.memmove(frame.data, data, min(len(data), lib.FW_FRAME_BYTES))


def frame_data(frame: Frame) -> bytes:
    return ffi.buffer(frame.data)[: frame.length]


class Port(Protocol):
    """One end of a link. Its methods raise OSError once the link is gone."""

    @property
    def malformed(self) -> int:
        """How often what arrived was not a frame at all."""

    def receive(self, wait_s: float = POLL_S) -> Iterator[Frame]:
        """Frames that have come, waiting at most so long. Each is valid until the next."""

    def send(self, frame: Frame) -> None:
        """Send a frame, by the next flush at the latest."""

    def flush(self) -> None: ...

    def close(self) -> None: ...


class Line(Protocol):
    """A stream of bytes."""

    def read(self, wait_s: float = POLL_S) -> bytes:
        """Whatever has come, waiting at most so long."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class SerialLine:
    def __init__(self, url: str, baud: int = DEFAULT_BAUD) -> None:
        import serial

        try:
            self._serial = serial.serial_for_url(url, baudrate=baud, timeout=POLL_S)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{url}: can't open it ({error}). Give a serial device or a pyserial URL."
            ) from None

    def read(self, wait_s: float = POLL_S) -> bytes:
        if wait_s != self._serial.timeout:  # setting it reconfigures the device
            self._serial.timeout = wait_s
        first = self._serial.read(1)
        return first + self._serial.read(self._serial.in_waiting)

    def write(self, data: bytes) -> None:
        self._serial.write(data)

    def close(self) -> None:
        self._serial.close()


class SerialPort:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._decoder = ffi.new("fw_serial_t *")
        self._at = ffi.new("size_t *")
        self._frame = new_frame()
        self._encoded = ffi.new("uint8_t[]", lib.FW_SERIAL_BYTES)
        self._incoming = b""
        self._outgoing = bytearray()

    @property
    def malformed(self) -> int:
        return self._decoder.malformed

    def receive(self, wait_s: float = POLL_S) -> Iterator[Frame]:
        if self._at[0] == len(self._incoming):
            self._incoming, self._at[0] = self._line.read(wait_s), 0
        data = self._incoming
        while lib.fw_serial_decode(self._decoder, data, len(data), self._at, self._frame):
            yield self._frame

    def send(self, frame: Frame) -> None:
        lib.fw_serial_encode(frame, self._encoded)
        self._outgoing += ffi.buffer(self._encoded)

    def flush(self) -> None:
        self._line.write(bytes(self._outgoing))
        self._outgoing.clear()

    def close(self) -> None:
        self._line.close()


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
