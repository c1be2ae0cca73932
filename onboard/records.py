"""The flight recorder's bytes. docs/recorder.md describes them."""

import struct
import zlib
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from onboard.errors import InputError

FORMAT_VERSION = 1
SUFFIX = ".fwr"
MAGIC = b"FWR"
MAX_RECORD_BYTES = 16 << 20

FREEZE_HEADER = struct.Struct("<II")  # the ticks that a freeze frame reaches back, and its signals
INPUTS_HEADER = struct.Struct("<II")  # channels, and 1 if latches were cleared just before
_ENVELOPE = struct.Struct("<3sIBI")  # magic, CRC, version, length of the rest
_CRC_FROM = 7
_STAMP = struct.Struct("<BIIIqQd")


class Kind(IntEnum):
    MANIFEST = 1
    EVENT = 2
    DIAGNOSIS = 3
    NOTE = 4
    FREEZE = 5
    INPUTS = 6


class Record(NamedTuple):
    """Every record says where it belongs, so that losing one never changes another's meaning.

    boot: counts starts of the process. run: counts the bundles that this boot has run before.
    tick: with its wraps undone. row: how many ticks the run had run before that one.
    """

    kind: int
    boot: int
    run: int
    bundle_crc: int
    tick: int
    row: int
    unix_s: float
    payload: bytes


class Damage(NamedTuple):
    """Bytes that are no record."""

    offset: int
    length: int


def encode(record: Record, offset: int) -> bytes:
    """The CRC starts from the record's offset, so that a stray copy of one is not a record."""
    body = _STAMP.pack(*record[:-1]) + record.payload
    covered = _ENVELOPE.pack(MAGIC, 0, FORMAT_VERSION, len(body))[_CRC_FROM:] + body
    return MAGIC + zlib.crc32(covered, offset).to_bytes(4, "little") + covered


def scan(content: bytes, name: str) -> Iterator[Record | Damage]:
    """A file's sound records, and the stretches between them."""
    sound_to, at = 0, content.find(MAGIC)
    while at >= 0:
        body = _body(content, at, name)
        if body is None:
            at = content.find(MAGIC, at + 1)
            continue
        if at > sound_to:
            yield Damage(sound_to, at - sound_to)
        yield Record._make((*_STAMP.unpack_from(body), bytes(body[_STAMP.size :])))
        sound_to = at + _ENVELOPE.size + len(body)
        at = content.find(MAGIC, sound_to)
    if sound_to < len(content):
        yield Damage(sound_to, len(content) - sound_to)


def _body(content: bytes, at: int, name: str) -> memoryview | None:
    start = at + _ENVELOPE.size
    if start > len(content):
        return None
    _, crc, version, length = _ENVELOPE.unpack_from(content, at)
    if length > min(MAX_RECORD_BYTES, len(content) - start):
        return None
    if zlib.crc32(memoryview(content)[at + _CRC_FROM : start + length], at) != crc:
        return None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{name}: recorder format {version}, but this faultwing reads format"
            f" {FORMAT_VERSION}. Upgrade faultwing."
        )
    return memoryview(content)[start : start + length] if length >= _STAMP.size else None
