"""The rig's end of a pseudo-terminal, as a serial line or as a CAN adapter."""

import os
import select
import tty
from collections.abc import Iterator

from onboard._core import lib
from onboard.ports import POLL_S, Frame, Line, fill_frame, frame_data, new_frame


class Pty:
    """A target opens `device` as it would a serial port."""

    def __init__(self) -> None:
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.device = os.ttyname(self._slave)
        self._unsent = b""

    def read(self, wait_s: float = POLL_S) -> bytes:
        writing = [self._master] if self._unsent else []
        readable, writable, _ = select.select([self._master], writing, [], wait_s)
        if writable:
            self.write(b"")
        return os.read(self._master, 1 << 16) if readable else b""

    def write(self, data: bytes) -> None:
        """Never blocks, so a target that has stopped reading can't hang the rig."""
        self._unsent += data
        try:
            self._unsent = self._unsent[os.write(self._master, self._unsent) :]
        except BlockingIOError:
            return

    def close(self) -> None:
        os.close(self._master)
        os.close(self._slave)


class SlcanAdapter:
    """Plays the adapter to a target that uses python-can's `slcan` interface.

    python-can can't be this end too, since it opens devices by name and a pty's master has none.
    """

    def __init__(self, line: Line) -> None:
        self._line = line
        self._frame = new_frame()
        self._incoming = b""
        self._outgoing: list[bytes] = []
        self.malformed = 0

    def receive(self, wait_s: float = POLL_S) -> Iterator[Frame]:
        if b"\r" not in self._incoming:
            self._incoming += self._line.read(wait_s)
        while b"\r" in self._incoming:
            command, _, self._incoming = self._incoming.partition(b"\r")
            if not command.startswith(b"t"):
                continue  # opening the channel, setting its bit rate and the like
            try:
                fill_frame(self._frame, int(command[1:4], 16), bytes.fromhex(command[5:].decode()))
            except ValueError:
                self.malformed += 1
            else:
                yield self._frame

    def send(self, frame: Frame) -> None:
        data = frame_data(frame).hex().upper().encode()
        head = b"T%08X" if frame.id & lib.FW_EXTENDED else b"t%03X"
        self._outgoing.append(
            head % (frame.id & ~lib.FW_EXTENDED) + b"%d%s\r" % (frame.length, data)
        )

    def flush(self) -> None:
        self._line.write(b"".join(self._outgoing))
        self._outgoing.clear()

    def close(self) -> None:
        self._line.close()
