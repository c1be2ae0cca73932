"""PX4's ULog, and ArduPilot's DataFlash and telemetry logs."""

import sys
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any

from ground.extras import require
from ground.logs.formats.streams import Stream, gather

# These describe the log or the vehicle's set-up, and are no measurements.
_NOT_SAMPLES = {"FMT", "FMTU", "UNIT", "MULT", "PARM", "FILE", "PARAM_VALUE", "BAD_DATA"}
_GROUND_STATION_IDS = range(250, 256)


def read_ulog(path: Path, _: str | None) -> Iterator[Stream]:
    """Channels are TOPIC.FIELD, and TOPIC[1].FIELD for a second instance."""
    require("logs", "pyulog", f"{path}: reading ULog")
    from pyulog import ULog

    with redirect_stdout(sys.stderr):
        ulog = ULog(str(path))
    if ulog.file_corruption:
        yield Stream("", note="part of the file is damaged, and was passed over.")
    for topic in ulog.data_list:
        name = f"{topic.name}[{topic.multi_id}]" if topic.multi_id else topic.name
        fields = (f for f in topic.data if f != "timestamp" and not f.startswith("_padding"))
        channels = {f"{name}.{field}": topic.data[field] for field in fields}
        yield Stream(name, topic.data["timestamp"] / 1e6, channels)


def read_ardupilot(path: Path, _: str | None) -> list[Stream]:
    """Channels are MESSAGE.FIELD, and MESSAGE[1].FIELD for a second instance."""
    require("logs", "pymavlink", f"{path}: reading ArduPilot's logs")
    from pymavlink import DFReader, mavutil

    # By class, since mavlink_connection reads some file names as a host or a program to run.
    kind = mavutil.mavlogfile if path.suffix.lower() == ".tlog" else DFReader.DFReader_binary
    with redirect_stdout(sys.stderr), closing(kind(str(path))) as source:
        return list(gather(_samples(source)))


def _samples(source: Any) -> Iterator[tuple[str, float, dict[str, Any]]]:
    for message in iter(source.recv_msg, None):
        fields = message.to_dict()
        kind = fields.pop("mavpackettype")
        if kind in _NOT_SAMPLES or kind.startswith("UNKNOWN"):
            continue
        if hasattr(message, "fmt"):
            instance_field = message.fmt.instance_field
        elif message.get_srcSystem() in _GROUND_STATION_IDS:
            continue
        else:
            instance_field = message._instance_field
        if instance := fields.pop(instance_field, None):
            kind = f"{kind}[{instance}]"
        yield kind, message._timestamp, fields
