import os
from contextlib import closing

from hil.ptys import Pty
from onboard.files import write_whole


def test_a_link_is_followed_and_stays_a_link(tmp_path):
    (link := tmp_path / "latest").symlink_to(tmp_path / "kept")
    write_whole(link, b"new")
    assert link.is_symlink()
    assert (tmp_path / "kept").read_bytes() == b"new"


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_a_device_is_written_to(tmp_path):
    with closing(Pty()) as pty:
        (link := tmp_path / "device").symlink_to(pty.device)
        write_whole(link, b"new")
        assert pty.read(30) == b"new"
