"""Reads a bundle: a zip of data, with no code in it. docs/formats.md describes its members."""

import json
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from onboard._core import lib
from onboard.diagnosis import Diagnoser
from onboard.engine import Engine, TableError
from onboard.errors import InputError
from onboard.forecast import Forecast, are_wired

FORMAT_VERSION = 1
MANIFEST, TABLE, SELF_TEST = "manifest.json", "table.bin", "selftest.bin"
DBC, LOG_DBC, SPEC = "link.dbc", "logs.dbc", "monitor.toml"
SELF_TEST_HEADER = struct.Struct("<II")  # ticks, expected hash

MAX_BUNDLE_BYTES = 256 << 20
MAX_MEMBER_BYTES = {
    MANIFEST: 8 << 20,
    TABLE: 32 << 20,
    SELF_TEST: 4 << 20,
    DBC: 4 << 20,
    SPEC: 4 << 20,
}
MAX_SELF_TEST_TICKS = 1 << 16
_MAX_DIRECTORY_BYTES = 1 << 19
_ZIP_END = struct.Struct("<4s16x4s8xI6x")  # a zip64 locator's place, the end record, its size field
_CHUNK_BYTES = 1 << 16
_FORECASTS = "forecasts/"
_MEMBER_NAME = re.compile(
    "|".join(
        [*map(re.escape, [MANIFEST, TABLE, SELF_TEST, DBC, LOG_DBC, SPEC]), r"models/\w+\.onnx"]
    )
    + rf"|{_FORECASTS}\w+\.onnx"
)


@dataclass(frozen=True)
class Check:
    name: str
    signal: int


@dataclass(frozen=True)
class Bundle:
    """A bundle whose table the core has accepted, and which has passed its self-test.

    crc: the CRC-32 of the whole file, which names the bundle in heartbeats and records.
    """

    path: Path
    crc: int
    manifest: Mapping[str, Any]
    table: bytes
    self_test: bytes
    rate_hz: float
    channels: tuple[str, ...]
    checks: tuple[Check, ...]
    diagnoser: Diagnoser | None
    forecasts: tuple[Forecast, ...]
    graphs: Mapping[str, bytes]

    @property
    def sensors(self) -> tuple[str, ...]:
        """The channels that come over the link. The host supplies the rest, from forecasts."""
        return self.channels[: len(self.channels) - sum(len(f.channels) for f in self.forecasts)]

    def member(self, name: str) -> bytes:
        """One file of the bundle, such as `link.dbc`."""
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(name)


def damaged(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path}: not a usable bundle: {reason}. Copy it again, or make it with `faultwing train`."
    )


def read_bundle(source: str | PathLike[str]) -> Bundle:
    path = Path(source)
    crc, (manifest_bytes, *members), graphs = _read_members(path)
    try:
        manifest = json.loads(manifest_bytes)
        version = manifest["format"]
        is_ours = version == FORMAT_VERSION
        bundle = _describe(path, crc, manifest, graphs, *members) if is_ours else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise damaged(path, f"{MANIFEST} is malformed ({error!r})") from None
    if bundle is None:
        raise InputError(
            f"{path}: bundle format {version}, but this faultwing reads format {FORMAT_VERSION}."
            " Upgrade faultwing."
        )
    _verify(bundle)
    return bundle


def _read_members(path: Path) -> tuple[int, list[bytes], dict[str, bytes]]:
    with path.open("rb") as file:
        try:
            _check_end(path, file)
            with zipfile.ZipFile(file) as archive:
                _check_directory(path, archive.infolist())
                if name := archive.testzip():
                    raise damaged(path, f"{name} fails its CRC")
                members = [archive.read(name) for name in (MANIFEST, TABLE, SELF_TEST)]
                graphs = {
                    n: archive.read(n) for n in archive.namelist() if n.startswith(_FORECASTS)
                }
            return file_crc(file), members, graphs
        except InputError:
            raise
        except KeyError as error:
            raise damaged(path, str(error.args[0]).lower()) from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
            ValueError,
        ) as error:
            raise damaged(path, f"the zip can't be read ({error})") from None


def file_crc(file: BinaryIO) -> int:
    file.seek(0)
    crc = 0
    while chunk := file.read(_CHUNK_BYTES):
        crc = zlib.crc32(chunk, crc)
    return crc


def _check_end(path: Path, file: BinaryIO) -> None:
    """zipfile reads the whole directory before anything can be checked, so bound it first."""
    size = file.seek(0, os.SEEK_END)
    if size > MAX_BUNDLE_BYTES:
        raise damaged(path, f"it holds more than {MAX_BUNDLE_BYTES >> 20} MiB")
    file.seek(max(0, size - _ZIP_END.size))
    locator, signature, directory_bytes = _ZIP_END.unpack(file.read().rjust(_ZIP_END.size))
    if signature != b"PK\5\6":
        raise damaged(path, "it is not a zip, or is cut short")
    if locator == b"PK\6\7" or directory_bytes > _MAX_DIRECTORY_BYTES:
        raise damaged(path, "it has too many members")


def _check_directory(path: Path, members: list[zipfile.ZipInfo]) -> None:
    if len({member.filename for member in members}) < len(members):
        raise damaged(path, "two members have one name")
    for member in members:
        if not _MEMBER_NAME.fullmatch(member.filename):
            raise damaged(path, f"{member.filename!r} doesn't belong in one")
        # Stored members can't expand, so reading one never takes more memory than the file's size.
        if member.compress_type != zipfile.ZIP_STORED:
            raise damaged(path, f"{member.filename} is compressed")
        most = MAX_MEMBER_BYTES.get(member.filename, MAX_BUNDLE_BYTES)
        if max(member.file_size, member.compress_size) > most:
            raise damaged(path, f"{member.filename} is larger than {most >> 20} MiB")
    if sum(max(m.file_size, m.compress_size) for m in members) > MAX_BUNDLE_BYTES:
        raise damaged(path, f"it holds more than {MAX_BUNDLE_BYTES >> 20} MiB")


def _describe(
    path: Path, crc: int, manifest: Any, graphs: dict[str, bytes], table: bytes, self_test: bytes
) -> Bundle:
    return Bundle(
        path,
        crc,
        manifest,
        table,
        self_test,
        float(manifest["rate_hz"]),
        tuple(str(channel["name"]) for channel in manifest["channels"]),
        tuple(Check(str(check["name"]), int(check["signal"])) for check in manifest["checks"]),
        Diagnoser.from_manifest(manifest["diagnoser"]) if manifest["diagnoser"] else None,
        tuple(map(Forecast.from_manifest, manifest.get("forecasts", ()))),
        graphs,
    )


def _verify(bundle: Bundle) -> None:
    try:
        engine = Engine(bundle.table)
    except TableError as error:
        raise damaged(bundle.path, str(error)) from None
    places = bundle.diagnoser.places if bundle.diagnoser else ()
    if (
        bundle.manifest.get("identity") != engine.identity
        or len(bundle.channels) != engine.channel_count
        or not are_wired(bundle.forecasts, engine.channel_count)
        or not all(forecast.graph in bundle.graphs for forecast in bundle.forecasts)
        or not bundle.checks
        or not {check.signal for check in bundle.checks} <= _state_signals(engine)
        or not all(0 <= place < engine.table.signal_count for place in places)
        or not 0 < bundle.rate_hz < float("inf")
    ):
        raise damaged(bundle.path, f"{MANIFEST} doesn't describe {TABLE}")
    header, rows = (
        bundle.self_test[: SELF_TEST_HEADER.size],
        bundle.self_test[SELF_TEST_HEADER.size :],
    )
    ticks, expected = SELF_TEST_HEADER.unpack(header) if rows else (0, 0)
    if not 0 < ticks <= MAX_SELF_TEST_TICKS or engine.exercise(rows, ticks) != expected:
        raise damaged(bundle.path, "it fails its self-test")


def _state_signals(engine: Engine) -> set[int]:
    return {op.outputs[0] for op in engine.operations() if op.opcode == lib.FW_OP_CHECK}
