"""What a port is, and one on a serial line. pyserial is imported only when one is opened."""

import errno
from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

from onboard._core import ffi, lib
from onboard.errors import InputError

Frame: TypeAlias = Any  # a pointer to the core's fw_frame_t

DEFAULT_BAUD = 115_200
POLL_S = 0.05
_READ_BYTES = 4096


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
    """A device, which no other faultwing may have open, or a pyserial URL.

    write_timeout_s: a write that takes longer raises OSError. By default it waits for ever.
    """

    def __init__(
        self, url: str, baud: int = DEFAULT_BAUD, write_timeout_s: float | None = None
    ) -> None:
        import serial

        if url.lower().startswith("rfc2217://"):
            write_timeout_s = None  # it takes none, and its socket has one of its own
        try:
            self._serial: Any = serial.serial_for_url(
                url, baudrate=baud, timeout=POLL_S, write_timeout=write_timeout_s, exclusive=True
            )
        except Exception as error:  # among them termios.error, and KeyError for a URL's options
            if getattr(error, "errno", None) == errno.EWOULDBLOCK:
                raise InputError(f"{url}: another program has it open. Stop that one.") from None
            raise InputError(
                f"{url}: can't open it ({error}). Give a serial device or a pyserial URL."
            ) from None

    def read(self, wait_s: float = POLL_S) -> bytes:
        first = self._read(1, wait_s)
        waiting = self._serial.in_waiting
        if waiting == 1:  # which is what socket:// says of any number
            return first + self._read(_READ_BYTES, 0)
        return first + self._read(waiting, POLL_S)

    def _read(self, most: int, wait_s: float) -> bytes:
        # The public setter configures the device again, which takes 100 ms over RFC 2217.
        self._serial._timeout = wait_s
        return self._serial.read(most)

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
        """If the line refuses them the frames are dropped, and never sent late."""
        outgoing, self._outgoing = self._outgoing, bytearray()
        self._line.write(bytes(outgoing))

    def close(self) -> None:
        self._line.close()
