"""Tells systemd how the process is doing, and feeds its watchdog."""

import os
from contextlib import suppress


class Supervisor:
    """systemd's notification socket. Does nothing when systemd didn't start the process."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._feed_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 4e6
        self._feed_at = 0.0
        if address:
            import socket

            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)

    def tell(self, message: str) -> None:
        if self._address:
            with suppress(OSError):  # a busy systemd must not hold up the monitor
                self._socket.sendto(message.encode(errors="replace"), self._address)

    def feed_watchdog(self, now: float) -> None:
        if self._feed_s and now >= self._feed_at:
            self._feed_at = now + self._feed_s
            self.tell("WATCHDOG=1")

    def close(self) -> None:
        if self._address:
            self._socket.close()
