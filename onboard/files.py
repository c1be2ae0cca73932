"""Output files that are whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from onboard.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only once all is on disk.

    A link is followed, and a device or a pipe is written to: none of them is replaced.
    """
    if path.is_char_device() or path.is_fifo():
        with path.open("wb") as file:
            yield file
        return
    if path.is_block_device() or path.is_socket():
        raise InputError(f"{path}: not a file. Give a file's name.")
    target = Path(os.path.realpath(path))
    partial = target.parent / f".{target.name}.{os.getpid()}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def sync_folder(folder: Path) -> None:
    """A file's name survives power loss only once its folder is on disk too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def locked(path: Path, doing: str) -> Iterator[None]:
    """Keep a file or folder to this process. The system lets go if the process dies."""
    import fcntl  # POSIX only, and the ground's commands have no need of it

    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{path}: another faultwing-onboard {doing}.") from None
        yield
    finally:
        os.close(descriptor)
