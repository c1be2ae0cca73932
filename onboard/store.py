"""Records on disk: numbered files that are only ever appended to, within a budget of bytes."""

import errno
import os
import re
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from onboard.files import sync_folder
from onboard.records import SUFFIX, Record, encode

_NAME = re.compile(rf"([0-9]{{1,9}})-([0-9]+)\.(\w+){re.escape(SUFFIX)}")
_PARTS, _LARGEST_PART_BYTES = 16, 16 << 20
_BLOCK_BYTES = 4096


class StoredFile(NamedTuple):
    boot: int
    part: int
    stream: str
    path: Path


def stored_files(folder: Path) -> list[StoredFile]:
    """Oldest first."""
    matches = ((_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted(StoredFile(int(m[1]), int(m[2]), m[3], path) for m, path in matches if m)


def _on_disk(size: int) -> int:
    return (size // _BLOCK_BYTES + 1) * _BLOCK_BYTES


class Store:
    """One stream of one boot. Its oldest files, from any boot, are deleted to make room."""

    def __init__(self, folder: Path, stream: str, boot: int, budget_bytes: int) -> None:
        self._folder, self._stream, self._boot, self._budget = folder, stream, boot, budget_bytes
        self._part_bytes = min(budget_bytes // _PARTS, _LARGEST_PART_BYTES)
        paths = [file.path for file in stored_files(folder) if file.stream == stream]
        self._older = deque((path, _on_disk(path.stat().st_size)) for path in paths)
        self._older_bytes = sum(size for _, size in self._older)
        self._part, self._size = 0, 0
        self._file: int | None = None
        self._manifest: Record | None = None

    def commit(self, manifest: Record, records: list[Record]) -> None:
        """On return the records are on disk, in a file that also has their manifest.

        OSError: none of them is, and the next commit tries again in the same place.
        """
        if self._size >= self._part_bytes:
            self._finish_part()
        content = bytearray()
        for record in records if manifest is self._manifest else [manifest, *records]:
            content += encode(record, self._size + len(content))
        self._make_room(len(content))
        self._append(content)
        self._manifest = manifest

    def close(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            with suppress(OSError):  # all that was committed is already on disk
                os.close(file)

    @property
    def _path(self) -> Path:
        return self._folder / f"{self._boot:06}-{self._part:06}.{self._stream}{SUFFIX}"

    def _finish_part(self) -> None:
        self.close()
        self._older.append((self._path, _on_disk(self._size)))
        self._older_bytes += _on_disk(self._size)
        self._part, self._size, self._manifest = self._part + 1, 0, None

    def _make_room(self, length: int) -> None:
        needed = _on_disk(self._size + length)
        if needed > self._budget:
            raise OSError(errno.EFBIG, "the records are larger than the recorder's budget")
        while self._older_bytes + needed > self._budget:
            self._older[0][0].unlink(missing_ok=True)
            self._older_bytes -= self._older.popleft()[1]

    def _append(self, content: bytearray) -> None:
        if self._file is None:
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o644)
        try:
            written = 0
            while written < len(content):
                written += os.pwrite(self._file, content[written:], self._size + written)
            os.fsync(self._file)
            if self._size == 0:
                sync_folder(self._folder)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._file, self._size)
            raise
        self._size += len(content)
