"""Reads a bundle: a zip of data, with no code in it. docs/formats.md describes its members."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from onboard._core import lib
from onboard.diagnosis import Diagnoser
from onboard.engine import Engine, TableError
from onboard.errors import InputError

FORMAT_VERSION = 1
MANIFEST, TABLE, SELF_TEST = "manifest.json", "table.bin", "selftest.bin"
DBC, SPEC = "link.dbc", "monitor.toml"
SELF_TEST_HEADER = struct.Struct("<II")  # ticks, expected hash

MAX_BUNDLE_BYTES = 256 << 20
MAX_SELF_TEST_TICKS = 1 << 16
_MEMBER_NAME = re.compile(
    "|".join([*map(re.escape, [MANIFEST, TABLE, SELF_TEST, DBC, SPEC]), r"models/\w+\.onnx"])
)


@dataclass(frozen=True)
class Check:
    name: str
    signal: int


@dataclass(frozen=True)
class Bundle:
    """A bundle whose table the core has accepted, and which has passed its self-test."""

    path: Path
    manifest: Mapping[str, Any]
    table: bytes
    self_test: bytes
    rate_hz: float
    channels: tuple[str, ...]
    checks: tuple[Check, ...]
    diagnoser: Diagnoser | None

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
    manifest_bytes, table, self_test = _read_members(path)
    try:
        manifest = json.loads(manifest_bytes)
        version = manifest["format"]
        bundle = _describe(path, manifest, table, self_test) if version == FORMAT_VERSION else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise damaged(path, f"{MANIFEST} is malformed ({error!r})") from None
    if bundle is None:
        raise InputError(
            f"{path}: bundle format {version}, but this faultwing reads format {FORMAT_VERSION}."
            " Upgrade faultwing."
        )
    _verify(bundle)
    return bundle


def _read_members(path: Path) -> list[bytes]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_directory(path, archive.infolist())
                return [archive.read(name) for name in (MANIFEST, TABLE, SELF_TEST)]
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


def _check_directory(path: Path, members: list[zipfile.ZipInfo]) -> None:
    for member in members:
        if not _MEMBER_NAME.fullmatch(member.filename):
            raise damaged(path, f"{member.filename!r} doesn't belong in one")
        # Stored members can't expand, so reading one never takes more memory than the file's size.
        if member.compress_type != zipfile.ZIP_STORED:
            raise damaged(path, f"{member.filename} is compressed")
    if sum(max(m.file_size, m.compress_size) for m in members) > MAX_BUNDLE_BYTES:
        raise damaged(path, f"it holds more than {MAX_BUNDLE_BYTES >> 20} MiB")


def _describe(path: Path, manifest: Any, table: bytes, self_test: bytes) -> Bundle:
    return Bundle(
        path,
        manifest,
        table,
        self_test,
        float(manifest["rate_hz"]),
        tuple(str(channel["name"]) for channel in manifest["channels"]),
        tuple(Check(str(check["name"]), int(check["signal"])) for check in manifest["checks"]),
        Diagnoser.from_manifest(manifest["diagnoser"]) if manifest["diagnoser"] else None,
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
    signals, first_output = set(), engine.channel_count
    for op in engine.table.ops[0 : engine.table.header.ops.count]:
        if op.opcode == lib.FW_OP_CHECK:
            signals.add(first_output)
        first_output += op.outputs
    return signals
