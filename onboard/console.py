"""Lines of text out, with no wait for whoever reads them."""

import os
from contextlib import suppress

from onboard.outbox import Outbox

STANDARD_OUTPUT, STANDARD_ERROR = 1, 2
_QUEUED_LINES = 2048
_CLOSE_S = 0.5


class Console:
    """Lines that a stuck reader leaves no room for are dropped, and counted."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._outbox = Outbox(self._write, _QUEUED_LINES)
        self.dropped = 0

    def say(self, line: str) -> None:
        self.dropped += not self._outbox.put(line)

    def close(self) -> None:
        self._outbox.close(_CLOSE_S)

    def _write(self, lines: list[str]) -> None:
        # Not through sys.stdout: Python can't exit while a stuck thread holds that one's lock.
        text = "".join(f"{line}\n" for line in lines).encode(errors="replace")
        with suppress(OSError):
            while text:
                text = text[os.write(self._descriptor, text) :]
