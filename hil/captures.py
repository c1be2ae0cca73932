"""A raw CAN capture as the rig's source."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from ground.faults.sensors import TIME_DECIMALS
from hil.bursts import MAX_FRAMES, Burst, check_size
from hil.session import Sealer
from hil.wire import Message, Stream
from hil.wire.frames import NS, id_text
from onboard._core import lib
from onboard.engine import Engine
from onboard.errors import InputError

CAPTURE_SUFFIXES = (".log", ".asc", ".blf", ".trc")


@dataclass(frozen=True)
class Capture:
    """Frames in time order, with seconds after the first."""

    path: Path
    frames: list[tuple[float, Message]]


def read_capture(path: Path) -> Capture:
    """Data frames of up to 8 bytes. The monitor can hear no others."""
    import can

    path.stat()
    frames = []
    try:
        with can.LogReader(path) as reader:
            for m in reader:
                if not (m.is_error_frame or m.is_remote_frame or len(m.data) > lib.FW_FRAME_BYTES):
                    identifier = m.arbitration_id | (lib.FW_EXTENDED if m.is_extended_id else 0)
                    frames.append((m.timestamp, Message(identifier, bytes(m.data))))
                if len(frames) > MAX_FRAMES:
                    break
    except Exception as error:  # python-can's readers share no class of error
        raise InputError(
            f"{path}: can't be read as a CAN capture after frame {len(frames):,} ({error!s:.80})."
            " Record it with `candump -l`, or give a log as CSV."
        ) from None
    check_size(path, len(frames))
    if not frames or not np.isfinite([time for time, _ in frames]).all():
        raise InputError(f"{path}: it has no timed CAN frames. Record it with `candump -l`.")
    frames.sort(key=lambda frame: frame[0])
    # Stamps since 1970 are good to a microsecond, and no further.
    return Capture(path, [(round(time - frames[0][0], 6), message) for time, message in frames])


def as_input(capture: Capture, engine: Engine, duration_s: float) -> Capture:
    """Without what a monitor itself said when the capture was made."""
    base = engine.table.header.base_id
    frames = [
        (time, message)
        for time, message in capture.frames
        if time < duration_s and not lib.FW_ID_HELLO <= message.id - base <= lib.FW_ID_DIGEST
    ]
    heard = {base + number for number in range(engine.channel_count)} | bus_ids(engine)
    if not any(message.id in heard for _, message in frames):
        raise InputError(
            f"{capture.path}: none of its frames is one that the monitor listens to. Map the"
            " channels to this bus's DBC in the spec, and train again."
        )
    return replace(capture, frames=frames)


def bus_ids(engine: Engine) -> set[int]:
    """Those of the user's own messages that the monitor listens to."""
    return {field.id for field in engine.table.fields[0 : engine.table.header.fields.count]}


def capture_bursts(engine: Engine, capture: Capture, rate_hz: float) -> Iterator[Burst]:
    """Every frame at its own time. Unless the capture has syncs, one is added each period."""
    sealer, sync_id = Sealer(engine), engine.table.header.base_id + lib.FW_ID_SYNC
    synced = any(message.id == sync_id for _, message in capture.frames)
    syncs = (
        Burst(round(tick / rate_hz, TIME_DECIMALS), [sealer.message(lib.FW_ID_SYNC, tick)])
        for tick in count()
    )
    sync = next(syncs)
    for time, message in capture.frames:
        while not synced and sync.at_s < time:
            yield sync
            sync = next(syncs)
        yield Burst(time, [message])
    if not synced:
        yield sync


def capture_streams(engine: Engine, capture: Capture) -> list[Stream]:
    """For each identifier, a period and the least jitter that explains every frame with it."""
    times, sizes = defaultdict(list), dict[int, int]()
    for time, message in capture.frames:
        times[message.id].append(time)
        sizes[message.id] = max(sizes.get(message.id, 0), len(message.data))
    times.pop(engine.table.header.base_id + lib.FW_ID_SYNC, None)
    streams = []
    for identifier, stamps in times.items():
        gaps = np.diff(stamps)
        period = float(min(np.median(gaps), np.mean(gaps))) if len(gaps) else 0
        period = period or capture.frames[-1][0] or 1
        ahead = period * np.arange(len(stamps)) - stamps
        jitter = np.max(ahead - np.minimum.accumulate(ahead))
        name, size = id_text(identifier), sizes[identifier]
        streams.append(Stream(name, identifier, size, round(period * NS), round(jitter * NS)))
    return streams
