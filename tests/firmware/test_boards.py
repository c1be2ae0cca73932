"""Whole images, byte for byte against the link that faultwing-onboard runs."""

import os
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from ground.firmware.boards import POSIX
from ground.firmware.project import write_project
from hil.emulation import qemu
from hil.emulation.boot import boot, sensor_bytes
from hil.emulation.measure import self_test_rows
from hil.emulation.work import as_ticks, hostile_rows
from onboard import read_bundle
from onboard._core import ffi, lib
from onboard.engine import Engine
from onboard.errors import InputError
from onboard.ports import new_frame
from tests.core.strict import WARNINGS

needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def frames_in(stream):
    decoder, at = ffi.new("fw_serial_t *"), ffi.new("size_t *")
    while lib.fw_serial_decode(decoder, stream, len(stream), at, frame := new_frame()):
        yield frame


def contents(frames):
    """Less the counters, and the replies that say that syncs have stopped: both depend on time."""
    answers = [frame for frame in frames if not frame.data[3] & lib.FW_FLAG_SILENT]
    return [(frame.id, bytes(frame.data[3:8])) for frame in answers]


@pytest.fixture(scope="module")
def talk(bundle):
    """What the sensors send, with junk and a damaged frame in it, and the frames of the answer."""
    opened = read_bundle(bundle)
    engine = Engine(opened.table)
    sent = sensor_bytes(engine, as_ticks(hostile_rows(self_test_rows(opened), 60), skip_every=50))
    sent = sent[:240] + b"\x01" * 50 + sent[240:605] + b"\x55" + sent[606:]
    link, counters = ffi.new("fw_link_t *"), ffi.new("uint16_t[]", engine.channel_count)
    lib.fw_link_open(link, engine.monitor, counters, len(counters))
    answers = []
    for frame in frames_in(sent):
        lib.fw_link_receive(link, frame)
        while lib.fw_link_reply(link, reply := new_frame()):
            answers.append(reply)
    assert len(answers) > 170
    return sent, contents(answers)


@pytest.fixture(scope="module")
def project(bundle, tmp_path_factory):
    return write_project(read_bundle(bundle), tmp_path_factory.mktemp("posix"), POSIX).folder


@pytest.fixture(scope="module")
def posix(project):
    subprocess.run(["make", "-C", project, f"CFLAGS={' '.join(WARNINGS)}"], check=True)
    return project / "build/posix"


def test_each_emulated_board_answers_as_the_host_does(images, talk):
    for image in images:
        assert contents(frames_in(boot(image, talk[0]).sent)) == talk[1]


@pytest.mark.parametrize("member", ["table", "self_test"])
def test_damaged_flash_never_answers(bundle, images, talk, member):
    content, image = getattr(read_bundle(bundle), member)[8:], images[0]
    flash = bytearray(image.flash)
    flash[flash.index(content) + len(content) - 2] ^= 0x10
    assert boot(replace(image, flash=bytes(flash)), talk[0]).sent == b""


@needs_make
def test_the_posix_port_answers_as_the_host_does(posix, talk):
    assert contents(frames_in(subprocess.check_output(posix, input=talk[0]))) == talk[1]


@needs_make
def test_the_firmware_says_when_syncs_have_stopped(posix):
    with subprocess.Popen(posix, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        (frame,) = frames_in(process.stdout.read(lib.FW_SERIAL_BYTES))
    assert frame.data[3] == lib.FW_FLAG_SILENT


def test_free_running_firmware_ticks_by_itself_and_skips_after_a_stall(bundle, tmp_path):
    project = write_project(read_bundle(bundle), tmp_path, POSIX, free_running=True)
    sources = [*project.sources, Path(__file__).with_name("scripted_board.c")]
    subprocess.run(["cc", *project.flags, "-O0", *sources], cwd=tmp_path, check=True)
    lines = subprocess.check_output(tmp_path / "a.out", text=True).splitlines()
    ticks = [tuple(map(int, line.split())) for line in lines]
    assert ticks == [(0, 0), (1, 1), (2, 2), (3, 4), (4, 4), (5, 5), (20, 20), (21, 21)]


@needs_make
@pytest.mark.parametrize("can", [0, 1])
def test_the_template_builds_for_either_link(project, can):
    flags = f"CFLAGS=-Werror -DLINK_IS_CAN={can}"
    subprocess.run(["make", "-BC", project, "BOARD=template", flags], check=True)
    assert (project / "build/template.elf").read_bytes().startswith(b"\x7fELF")


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmake_builds_the_same_firmware(project, talk, tmp_path):
    subprocess.run(["cmake", "-S", project, "-B", tmp_path], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    answer = subprocess.check_output(tmp_path / "posix", input=talk[0])
    assert contents(frames_in(answer)) == talk[1]


@pytest.mark.skipif(not shutil.which(qemu.QEMU), reason=f"needs {qemu.QEMU}")
def test_qemu_answers_over_its_uart(bundle, talk):
    answers, give_up = [], time.monotonic() + 120
    with qemu.cortex_m4(bundle) as connection:
        for frame in frames_in(talk[0]):
            connection.port.send(frame)
        connection.port.flush()
        while len(answers) < len(talk[1]) and time.monotonic() < give_up:
            assert connection.ended() is None
            for frame in connection.port.receive():
                answers += contents([frame])
    assert answers == talk[1]


def test_without_qemu_it_says_what_to_install(bundle, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(InputError, match="apt install qemu-system-arm"), qemu.cortex_m4(bundle):
        pass
