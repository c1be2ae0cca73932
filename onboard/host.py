"""What the process asks of Linux: a real-time schedule, and systemd's supervision."""

import os
from contextlib import suppress

from onboard.errors import InputError

# MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT. The last keeps threads' unused stacks out of memory.
_LOCK_ALL_ONCE_TOUCHED = 7


def pin_to_cpu(cpu: int) -> None:
    """For this thread, and those that it starts from now on."""
    allowed = sorted(os.sched_getaffinity(0))
    if cpu not in allowed:
        raise InputError(f"--cpu {cpu}: not available. Give one of {str(allowed)[1:-1]}.")
    os.sched_setaffinity(0, {cpu})


def set_priority(priority: int) -> None:
    """For this thread, and those that it starts from now on."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except OSError as error:
        raise InputError(
            f"--priority: {error.strerror}. Raise `ulimit -r`, or LimitRTPRIO in the unit."
        ) from None


def lock_memory() -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).mlockall(_LOCK_ALL_ONCE_TOUCHED) != 0:
        raise InputError(
            f"--lock-memory: {os.strerror(ctypes.get_errno())}. Run with `ulimit -l unlimited`,"
            " or LimitMEMLOCK=infinity in the unit."
        )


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
