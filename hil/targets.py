"""What the rig can talk to."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from hil.process import running
from hil.ptys import Pty, SlcanAdapter
from onboard.can_port import CanPort
from onboard.ports import Port, SerialLine, SerialPort

Link: TypeAlias = Literal["serial", "can"]

_WRITE_TIMEOUT_S = 5  # a USB device that has hung takes no more bytes


@dataclass(frozen=True)
class Connection:
    """ended: says how the target ended, or gives None while it runs or where that is unknown.

    pid: of a process that is itself the monitor. overruns: frames that the rig's end has dropped.
    """

    port: Port
    ended: Callable[[], str | None] = lambda: None
    pid: int | None = None
    overruns: Callable[[], int] = lambda: 0

    def resident_bytes(self) -> int | None:
        """The process's peak, where the system tells."""
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{self.pid}/status").read_text()
            return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", status)[0])
        return None


@contextmanager
def onboard_process(bundle: Path, link: Link) -> Iterator[Connection]:
    """`faultwing-onboard` as a process of its own, on the far side of a pty."""
    with closing(Pty()) as pty:
        if link == "serial":
            port: Port = SerialPort(pty)
            options = ["--serial", pty.device]
        else:
            port = SlcanAdapter(pty)
            options = ["--can", f"slcan:{pty.device}", "--can-option", "sleep_after_open=0"]
        # -P: a folder named onboard in the user's working directory is not ours.
        command = [sys.executable, "-P", "-m", "onboard", str(bundle.absolute()), *options]
        with running(command) as (ended, pid):
            yield Connection(port, ended, pid)


@contextmanager
def external_device(
    address: str, link: Link, baud: int, can_options: Mapping[str, Any] | None = None
) -> Iterator[Connection]:
    """A target that the user has started, on a pyserial URL or a python-can INTERFACE:CHANNEL."""
    if link == "serial":
        with closing(SerialPort(SerialLine(address, baud, _WRITE_TIMEOUT_S))) as line:
            yield Connection(line)
    else:
        with closing(CanPort(address, can_options)) as bus:
            yield Connection(bus, overruns=lambda: bus.overruns)
