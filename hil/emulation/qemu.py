"""The Cortex-M4 image in QEMU, as a target on the far side of its UART."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ground.extras import FIRMWARE
from ground.firmware.boards import CORTEX_M4
from ground.firmware.project import write_project
from hil.process import running
from hil.ptys import Pty
from hil.targets import Connection
from onboard import read_bundle
from onboard.errors import InputError
from onboard.ports import SerialPort

QEMU = "qemu-system-arm"
_MACHINE = ["-M", "mps2-an386", "-display", "none", "-monitor", "none", "-nic", "none"]


@contextmanager
def cortex_m4(bundle: Path) -> Iterator[Connection]:
    """Builds the bundle's image as `faultwing firmware` does, and boots it."""
    if shutil.which(QEMU) is None:
        raise InputError(
            f"--target cortex-m4: {QEMU} isn't on the PATH. Install it with"
            " `apt install qemu-system-arm`."
        )
    FIRMWARE.require("--target cortex-m4")
    from ground.firmware.build import cross_build

    with tempfile.TemporaryDirectory() as folder:
        project = write_project(read_bundle(bundle), Path(folder), CORTEX_M4)
        with booted(cross_build(project, CORTEX_M4).path) as connection:
            yield connection


@contextmanager
def booted(image: Path) -> Iterator[Connection]:
    with closing(Pty()) as pty:
        uart = ["-chardev", f"serial,id=link,path={pty.device}", "-serial", "chardev:link"]
        with running([QEMU, *_MACHINE, *uart, "-kernel", str(image)]) as (ended, _):
            yield Connection(SerialPort(pty), ended)
