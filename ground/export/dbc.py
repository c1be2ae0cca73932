"""Describes a monitor's link as a DBC file."""

import re
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cantools.database import Database, Message, Node, Signal
from cantools.database.conversion import BaseConversion

from ground.export.table import Report, Table
from onboard import heartbeat
from onboard._core import lib
from onboard.engine import Engine
from onboard.monitor import STATES_BY_CODE

SENSORS, MONITOR = "Sensors", "Monitor"
_LONGEST_NAME = 24
_WORD_BIT = 32
_FLAGS = ["Started", "Silent", "Saturated", "Dropped"]


def identifiers(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Distinct C identifiers for users' names, which may hold anything."""
    taken, result = {name.lower() for name in reserved}, []
    for name in names:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        stem = (stem if stem[:1].isalpha() else f"n{stem}")[:_LONGEST_NAME]
        candidate, copy = stem, 1
        while candidate.lower() in taken:
            copy += 1
            candidate = f"{stem}_{copy}"
        taken.add(candidate.lower())
        result.append(candidate)
    return result


def _plain(text: str) -> str:
    """DBC strings have no dependable escapes, and many tools read them as ASCII."""
    return re.sub(r'[^ -~]|["\\;]', "_", text.replace("\N{DEGREE SIGN}", "deg"))


def link_dbc(table: Table, reports: Sequence[Report], sensors: int) -> bytes:
    """Channels after the first `sensors` are supplied by the host, and have no frames."""
    engine = Engine(table.content)
    view, base = engine.table, engine.table.header.base_id

    def message(offset: int, name: str, fields: list[Signal], note: str, data_id: int) -> Message:
        outgoing = offset > lib.FW_ID_HELLO
        envelope = [Signal("Crc", 0, 16), Signal("Counter", 16, 8)]
        flags = [Signal(flag, 24 + bit, 1) for bit, flag in enumerate(_FLAGS)] if outgoing else []
        return Message(
            base + offset,
            name,
            lib.FW_FRAME_BYTES,
            [*envelope, *flags, *fields],
            comment=f"{_plain(note)} E2E profile 5, data ID 0x{data_id:04X}.",
            senders=[MONITOR if outgoing else SENSORS],
        )

    messages = []
    names = identifiers((channel.name for channel in table.inputs), ["Crc", "Counter"])
    for k, (channel, name) in enumerate(zip(table.inputs[:sensors], names, strict=False)):
        value = _field(name, 0, 32, unit=_plain(channel.unit), is_float=True)
        note = f"A sample of {channel.name}."
        messages.append(message(k, f"In_{name}", [value], note, view.channels[k].data_id))
    for offset, name, word, note in [
        (lib.FW_ID_SYNC, "Sync", "Tick", "Runs this tick on the samples so far."),
        (lib.FW_ID_HELLO, "Hello", "Timed", "Asks for Identity, and with 1 for Elapsed too."),
        (lib.FW_ID_ELAPSED, "Elapsed", "Nanoseconds", "How long this tick took."),
        (lib.FW_ID_IDENTITY, "Identity", "TableCrc", "Names the running table."),
        (lib.FW_ID_TICK, "Reply", "Tick", "Opens the reply to a tick."),
        (lib.FW_ID_DIGEST, "Digest", "Hash", "Closes the reply, with a hash of every signal."),
    ]:
        messages.append(message(offset, name, [_field(word, 0, 32)], note, offset))
    for k, report in enumerate(reports):
        note = f"Reports {', '.join(name for name, _ in report.fields)}."
        fields, data_id = _report_fields(report), view.reports[k].data_id
        messages.append(message(lib.FW_ID_REPORT + k, report.name, fields, note, data_id))
    checks = [name for report in reports if report.bits == 2 for name, _ in report.fields]
    for offset, (name, note, layout) in enumerate(heartbeat.FRAMES, heartbeat.FIRST_ID):
        messages.append(message(offset, name, _heartbeat_fields(layout, checks), note, offset))
    messages.sort(key=lambda message: message.frame_id)
    return Database(messages, [Node(SENSORS), Node(MONITOR)]).as_dbc_string().encode("ascii")


def _choices(meanings: Mapping[int, str]) -> OrderedDict[int, Any]:
    return OrderedDict((code, _plain(str(meaning))) for code, meaning in meanings.items())


def _heartbeat_fields(fields: Sequence[heartbeat.Field], checks: Sequence[str]) -> list[Signal]:
    choices = {
        "State": _choices(STATES_BY_CODE),
        "OldestFault": _choices(dict(enumerate(["none", *checks]))),
    }
    signals, start = [], _WORD_BIT
    for name, bits, meaning, unit, _ in fields:
        conversion = BaseConversion.factory(choices=choices.get(name))
        signals.append(Signal(name, start, bits, conversion=conversion, unit=unit, comment=meaning))
        start += bits
    return signals


def _report_fields(report: Report) -> list[Signal]:
    names = identifiers((name for name, _ in report.fields), ["Crc", "Counter", *_FLAGS])
    meanings = STATES_BY_CODE if report.bits == 2 else dict(enumerate(report.meanings))
    if meanings:
        choices = _choices(meanings)
        return [_field(name, k, report.bits, choices=choices) for k, name in enumerate(names)]
    return [
        _field(name, k, report.bits, signed=True, scale=s.format.scale, offset=s.format.offset)
        for k, (name, (_, s)) in enumerate(zip(names, report.fields, strict=True))
    ]


def _field(
    name: str, index: int, bits: int, unit: str = "", signed: bool = False, **conversion: Any
) -> Signal:
    return Signal(
        name,
        _WORD_BIT + index * bits,
        bits,
        is_signed=signed,
        conversion=BaseConversion.factory(**conversion),
        unit=unit,
    )
