"""What the rig can talk to."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from hil.ptys import Pty, SlcanAdapter
from onboard.ports import CanPort, Port, SerialLine, SerialPort

Link: TypeAlias = Literal["serial", "can"]

_STOP_S = 5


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
    with closing(Pty()) as pty, tempfile.TemporaryFile() as errors:
        if link == "serial":
            port: Port = SerialPort(pty)
            options = ["--serial", pty.device]
        else:
            port = SlcanAdapter(pty)
            options = ["--can", f"slcan:{pty.device}", "--can-option", "sleep_after_open=0"]
        # -P: a folder named onboard in the user's working directory is not ours.
        command = [sys.executable, "-P", "-m", "onboard", str(bundle.absolute()), *options]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors
        )

        def ended() -> str | None:
            if process.poll() is None:
                return None
            errors.seek(0)
            last_words = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            return f"it exited with status {process.returncode}. {last_words}".strip()

        try:
            yield Connection(port, ended, process.pid)
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@contextmanager
def external_device(
    address: str, link: Link, baud: int, can_options: Mapping[str, Any] | None = None
) -> Iterator[Connection]:
    """A target that the user has started, on a pyserial URL or a python-can INTERFACE:CHANNEL."""
    if link == "serial":
        with closing(SerialPort(SerialLine(address, baud))) as line:
            yield Connection(line)
    else:
        with closing(CanPort(address, can_options)) as bus:
            yield Connection(bus, overruns=lambda: bus.overruns)
