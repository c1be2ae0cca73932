import shutil
import subprocess
from pathlib import Path

import pytest

from ground.firmware.boards import CORTEX_M4, EMULATED
from ground.firmware.build import cross_build
from ground.firmware.project import STUBS, write_project
from onboard import read_bundle


@pytest.fixture(scope="session")
def images(bundle, tmp_path_factory):
    """One for each processor, with every operation built in."""
    folder = tmp_path_factory.mktemp("whole")
    project = write_project(read_bundle(bundle), folder, CORTEX_M4, every_operation=True)
    return [cross_build(project, board) for board in EMULATED]


@pytest.fixture(scope="session")
def aarch64(tmp_path_factory):
    """The command that runs exercise.c there, or None without the tools."""
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        return None
    program = tmp_path_factory.mktemp("aarch64") / "exercise"
    sources = [Path(__file__).with_name("exercise.c"), *STUBS.glob("core/*.c")]
    flags = ["-O3", "-static", "-I", STUBS / "core"]
    subprocess.run(["aarch64-linux-gnu-gcc", *flags, *sources, "-o", program], check=True)
    return ["qemu-aarch64", program]
