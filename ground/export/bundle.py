"""Writes a bundle. The same members always give the same bytes."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ground.arrays import Floats
from onboard.bundle import SELF_TEST_HEADER
from onboard.engine import Engine
from onboard.files import replacing

SELF_TEST_ROWS, _SELF_TEST_TICKS = 16, 512


def self_test(table: bytes, samples: Floats) -> bytes:
    """A few rows of samples, cycled for long enough to warm the monitor up, and their hash."""
    rows = np.ascontiguousarray(samples, "<f4").tobytes()
    expected = Engine(table).exercise(rows, _SELF_TEST_TICKS)
    return SELF_TEST_HEADER.pack(_SELF_TEST_TICKS, expected) + rows


def write_bundle(path: Path, members: Mapping[str, bytes]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
