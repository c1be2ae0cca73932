"""A port that outlasts its link, and never makes its caller wait to send."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from onboard._core import ffi
from onboard.errors import InputError
from onboard.outbox import Outbox
from onboard.ports import POLL_S, Frame, Port

RETRY_S = 0.5
QUEUED_FRAMES = 4096
_CLOSE_S = 0.5
_FRAME_BYTES = ffi.sizeof("fw_frame_t")


class LastingPort:
    """Opens the link at once, and again whenever receiving from it fails.

    Frames go out on another thread. Those that the link refuses, or is too slow for, are counted
    in `unsent`. `report` hears when the link goes and comes.
    """

    def __init__(self, open_port: Callable[[], Port], report: Callable[[str], None]) -> None:
        self._open_port, self._report = open_port, report
        self._port: Port | None = open_port()
        self._retry_at = 0.0
        self._writing = threading.Lock()
        self._outgoing = bytearray()
        self._outbox = Outbox(self._write, QUEUED_FRAMES)
        self._malformed_before = self._unread_before = self._overflowed = self._refused = 0
        self.reconnects = 0

    @property
    def malformed(self) -> int:
        port = self._port
        return self._malformed_before + (port.malformed if port else 0)

    @property
    def unread(self) -> int:
        """Frames that the system dropped before they were read, where the port can tell."""
        return self._unread_before + getattr(self._port, "overruns", 0)

    @property
    def unsent(self) -> int:
        return self._overflowed + self._refused

    def receive(self, wait_s: float = POLL_S) -> Iterator[Frame]:
        if self._port is None:
            self._reconnect(wait_s)
            return
        try:
            yield from self._port.receive(wait_s)
        except OSError as error:
            self._report(f"The link was lost ({error}).")
            self._drop()

    def send(self, frame: Frame) -> None:
        self._outgoing += ffi.buffer(frame)

    def flush(self) -> None:
        frames, self._outgoing = self._outgoing, bytearray()
        count = len(frames) // _FRAME_BYTES
        if count and not self._outbox.put(frames, count):
            self._overflowed += count

    def close(self) -> None:
        self._outbox.close(_CLOSE_S)
        self._drop()

    def _reconnect(self, wait_s: float) -> None:
        if time.monotonic() < self._retry_at:
            time.sleep(wait_s)
            return
        try:
            self._port = self._open_port()
        except (InputError, OSError):
            self._retry_at = time.monotonic() + RETRY_S
        else:
            self.reconnects += 1
            self._report("The link is back.")

    def _drop(self) -> None:
        self._malformed_before, self._unread_before = self.malformed, self.unread
        port, self._port = self._port, None
        self._retry_at = time.monotonic() + RETRY_S
        # Closing may write too, so a port that is stuck in a write is left to the system.
        if port is not None and self._writing.acquire(timeout=_CLOSE_S):
            with suppress(OSError):
                port.close()
            self._writing.release()

    def _write(self, batches: list[bytearray]) -> None:
        frames = ffi.from_buffer("fw_frame_t[]", b"".join(batches))
        with self._writing:
            port = self._port
            if port is None:
                self._refused += len(frames)
                return
            # A CAN bus with no listener refuses frames and still delivers, so it stays open.
            try:
                for k in range(len(frames)):
                    port.send(frames + k)
                port.flush()
            except OSError:
                self._refused += len(frames)
