"""CAN captures, decoded by a DBC, and MDF4 files of either signals or frames."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ground.extras import require
from ground.logs.formats.streams import Stream, gather
from onboard.errors import InputError


def read_capture(path: Path, dbc: str | None) -> Iterator[Stream]:
    """Channels are MESSAGE.SIGNAL."""
    if dbc is None:
        raise InputError(
            f"{path}: a CAN capture needs its DBC. Give --dbc, or log_dbc in the spec."
        )
    import can
    import cantools

    database: Any = cantools.database.load_string(dbc, "dbc", strict=False)
    messages = {(m.frame_id, m.is_extended_frame): m for m in database.messages}
    passed_over: Counter[str] = Counter()

    def decoded(frames: Any) -> Iterator[tuple[str, float, dict[str, Any]]]:
        for frame in frames:
            message = messages.get((frame.arbitration_id, bool(frame.is_extended_id)))
            if frame.is_error_frame or frame.is_remote_frame or message is None:
                passed_over["that the DBC doesn't describe"] += 1
                continue
            try:
                fields = message.decode(bytes(frame.data), decode_choices=False)
            except cantools.database.DecodeError:
                passed_over["that don't fit their message"] += 1
            else:
                yield message.name, frame.timestamp, fields

    with can.LogReader(path) as frames:
        streams = list(gather(decoded(frames)))
    for stream in streams:
        signals = database.get_message_by_name(stream.name).signals
        units = {f"{stream.name}.{signal.name}": signal.unit for signal in signals}
        yield Stream(stream.name, stream.time, stream.channels, units)
    for reason, count in passed_over.items():
        yield Stream("", note=f"passed over {count:,} frames {reason}.")


def read_mdf(path: Path, dbc: str | None) -> Iterator[Stream]:
    """Signals keep their names, with the group's number added to one that repeats."""
    require("logs", "asammdf", f"{path}: reading MDF4")
    from asammdf import MDF

    with MDF(path) as mdf:
        has_frames = "CAN_DataFrame" in mdf.channels_db
        signals = [] if has_frames else list(mdf.iter_channels(raw=False))
    if has_frames:
        yield from read_capture(path, dbc)
    repeats = Counter(signal.name for signal in signals)
    for signal in signals:
        name = signal.name if repeats[signal.name] == 1 else f"{signal.name}[{signal.group_index}]"
        valid = signal.validate()
        yield Stream(name, valid.timestamps, {name: valid.samples}, {name: signal.unit})
