"""Finds channels in the user's own DBC, and describes them as fields for the core to decode."""

import logging
import math
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cantools
from cantools.database import Database, Message, Signal
from cantools.database.errors import UnsupportedDatabaseFormatError

from onboard._core import lib
from onboard.errors import InputError, closest

MAX_DBC_BYTES = 16 << 20
# It warns of messages that share a name, which in a log simply share their channels.
logging.getLogger("cantools").setLevel(logging.ERROR)

_FRAME_BITS, _WIDEST_SELECTOR = 8 * lib.FW_FRAME_BYTES, 32


@dataclass(frozen=True)
class Field:
    """Where a channel is on the bus. selected: the multiplexer's value that carries it."""

    channel: str
    message: Message
    signal: Signal
    selected: int | None

    def record(self, channel_number: int) -> tuple[Any, ...]:
        """As a `fw_field_t`."""
        selector, selected = (0, 0, 0, 0), 0
        if self.selected is not None:
            switch = self.message.get_signal_by_name(str(self.signal.multiplexer_signal))
            selector, selected = _bits(switch), self.selected % (1 << switch.length)
        return (
            frame_id(self.message),
            channel_number,
            self.message.length,
            _bits(self.signal),
            selector,
            selected,
            struct.unpack("<II", struct.pack("<d", self.signal.scale)),
            struct.unpack("<II", struct.pack("<d", self.signal.offset)),
        )


def frame_id(message: Message) -> int:
    """The identifier as the core's frames hold it."""
    return message.frame_id | (lib.FW_EXTENDED if message.is_extended_frame else 0)


def dbc_text(path: Path) -> str:
    """The text of a DBC that is known to parse."""
    return _load(path)[0]


def read_dbc(path: Path) -> Database:
    return _load(path)[1]


def _load(path: Path) -> tuple[str, Database]:
    if path.stat().st_size > MAX_DBC_BYTES:
        raise InputError(f"{path}: over {MAX_DBC_BYTES >> 20} MiB. Give a DBC of one bus.")
    # The format's own encoding is Windows-1252. Only names and numbers are used, and are ASCII.
    text = path.read_text("utf-8-sig", errors="replace")
    try:
        database = cantools.database.load_string(text, "dbc", strict=False)
    except UnsupportedDatabaseFormatError as error:
        raise InputError(f"{path}: {error.e_dbc!s:.160}. Correct the DBC there.") from None
    assert isinstance(database, Database)
    return text, database


def find_fields(
    spec: Path, dbc: str | None, signals: Mapping[str, str | None], base_id: int
) -> list[Field]:
    """signals: for every channel, its name on the user's bus as MESSAGE.SIGNAL, if it has one."""
    wanted = {channel: name for channel, name in signals.items() if name is not None}
    if dbc is None:
        if wanted:
            raise InputError(
                f'{spec}: channels.{min(wanted)}.signal: no DBC to find it in. Add dbc = "FILE"'
                " at the top."
            )
        return []
    path = spec.parent / dbc
    database = read_dbc(path)
    _check_clear(database, path, base_id, len(signals))
    # Messages that share a name share their channels, as they do in a log.
    known = defaultdict(list)
    for message in database.messages:
        for signal in message.signals:
            known[f"{message.name}.{signal.name}"].append((message, signal))
    fields = []
    for channel, name in wanted.items():
        place = f"{spec}: channels.{channel}.signal"
        if name not in known:
            raise InputError(f'{place}: {path} has no "{name}". {closest(name, known)}.')
        for message, signal in known[name]:
            if obstacle := next(_obstacles(message, signal), None):
                raise InputError(f"{place}: {name} {obstacle}. Choose another signal.")
            cases: list[int | None] = [*(signal.multiplexer_ids or [])]
            fields += [Field(channel, message, signal, case) for case in cases or [None]]
    if len(fields) > lib.FW_MAX_FIELDS:
        raise InputError(
            f"{spec}: {len(fields):,} signals and multiplexer values are over the limit of"
            f" {lib.FW_MAX_FIELDS:,}. Listen to fewer."
        )
    return fields


def _check_clear(database: Database, path: Path, base_id: int, channels: int) -> None:
    """Two nodes that send one identifier garble each other."""
    names = {frame_id(message): message.name for message in database.messages}
    own = [*range(channels), *range(lib.FW_ID_SYNC, lib.FW_ID_DIGEST + 1)]

    def clashes(base: int) -> list[int]:
        return [base + number for number in own if base + number in names]

    if clashes(base_id):
        taken = clashes(base_id)[0]
        free = next((b for b in range(lib.FW_MAX_BASE_ID, -1, -1) if not clashes(b)), None)
        remedy = "No can_base_id is clear of them all: give the monitor a bus with more room"
        raise InputError(
            f"{path}: {names[taken]} has identifier {taken:#x}, which the monitor uses too."
            f" {remedy if free is None else f'Set can_base_id = {free:#x} in the spec'}."
        )


def _obstacles(message: Message, signal: Signal) -> Iterator[str]:
    if message.length > lib.FW_FRAME_BYTES:
        yield f"is in a message of {message.length} bytes, and the limit is {lib.FW_FRAME_BYTES}"
    if not _is_within(message, signal):
        yield "lies outside its message"
    if signal.multiplexer_ids:
        yield from _multiplexer_obstacles(
            message, signal.multiplexer_signal, signal.multiplexer_ids
        )
    if signal.is_float and signal.length not in (32, 64):
        yield f"is a float of {signal.length} bits"
    if not (math.isfinite(signal.scale) and math.isfinite(signal.offset)):
        yield "has a scale or offset that isn't finite"


def _multiplexer_obstacles(message: Message, name: str | None, cases: list[int]) -> Iterator[str]:
    """The core compares a multiplexer's bits, and cantools its value. The two must agree."""
    switch = next((signal for signal in message.signals if signal.name == name), None)
    if switch is None:
        yield "is multiplexed, and the DBC doesn't say by what"
    elif switch.multiplexer_ids:
        yield "is under two levels of multiplexing, and the limit is one"
    elif switch.length > _WIDEST_SELECTOR:
        yield f"has a multiplexer of over {_WIDEST_SELECTOR} bits"
    elif not _is_within(message, switch):
        yield "has a multiplexer that lies outside its message"
    elif switch.is_float or (switch.scale, switch.offset) != (1, 0):
        yield "has a multiplexer that is scaled, or is a float"
    elif max(cases) >> (switch.length - switch.is_signed):
        yield f"is sent when {name} is {max(cases)}, which that can't hold"


def _is_within(message: Message, signal: Signal) -> bool:
    return 0 < signal.length <= 8 * message.length - _first_bit(signal)


def _first_bit(signal: Signal) -> int:
    """Counted from the start of the message in the signal's own bit order."""
    return signal.start ^ 7 if signal.byte_order == "big_endian" else signal.start


def _bits(signal: Signal) -> tuple[int, int, int, int]:
    """As a `fw_bits_t`."""
    big_endian = signal.byte_order == "big_endian"
    lowest = _FRAME_BITS - _first_bit(signal) - signal.length if big_endian else signal.start
    whole = lib.FW_BITS_SIGNED if signal.is_signed else lib.FW_BITS_UNSIGNED
    return lowest, signal.length, big_endian, lib.FW_BITS_FLOAT if signal.is_float else whole
