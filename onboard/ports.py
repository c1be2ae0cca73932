"""What a port is, and one on a serial line. pyserial is imported only when one is opened."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

from onboard._core import ffi, lib
from onboard.errors import InputError

Frame: TypeAlias = Any  # a pointer to the core's fw_frame_t

DEFAULT_BAUD = 115_200
POLL_S = 0.05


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
