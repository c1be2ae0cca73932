"""What the rig feeds to a target: a log, a run of a built-in plant, or a raw CAN capture."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ground.evaluate.replay import Replayer
from ground.faults.sensors import TIME_DECIMALS
from ground.logs import Log, Ticks
from hil.session import Sealer
from hil.wire import Message, Stream
from hil.wire.frames import NS, id_text
from onboard._core import lib
from onboard.engine import Engine
from onboard.errors import InputError, closest

PLANT_PREFIX = "plant:"
CAPTURE_SUFFIXES = (".log", ".asc", ".blf", ".trc")
MAX_FRAMES, MAX_TICKS = 20_000_000, 2_000_000


@dataclass(frozen=True, slots=True)
class Burst:
    """Frames that are sent together, `at_s` after the start.

    held_s: a delay on the link. restart: the target is restarted first.
    """

    at_s: float
    messages: list[Message]
    held_s: float = 0.0
    restart: bool = False


@dataclass(frozen=True)
class Recording:
    """onsets: the faults that are known to be in it, and the seconds after its start."""

    log: Log
    onsets: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Capture:
    """Frames in time order, with seconds after the first."""

    path: Path
    frames: list[tuple[float, Message]]


Source: TypeAlias = Log | Recording | Capture | str | PathLike[str]


def open_source(source: Source, replayer: Replayer, seed: int = 0) -> Recording | Capture:
    if isinstance(source, Recording | Capture):
        return source
    if isinstance(source, Log):
        return Recording(source)
    if str(source).startswith(PLANT_PREFIX):
        return _run_plant(str(source), seed)
    if Path(source).suffix.lower() in CAPTURE_SUFFIXES:
        return read_capture(Path(source))
    return Recording(replayer.read(source))


def _run_plant(address: str, seed: int) -> Recording:
    from ground.plants import PLANTS

    name, _, fault = address.removeprefix(PLANT_PREFIX).partition(":")
    if name not in PLANTS:
        raise InputError(f"{address}: no such plant. Give one of {', '.join(PLANTS)}.")
    plant = PLANTS[name]
    if fault and fault not in plant.faults:
        raise InputError(f'{address}: no fault "{fault}". {closest(fault, plant.faults)}.')
    ((_, run),) = plant.runs([fault or None], seed)
    channels = {key: values.astype(np.float32) for key, values in run.channels.items()}
    log = Log(Path(address), run.time, channels)
    return Recording(log, {name: start - log.start for start, _, name in run.faults})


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


def check_size(path: Path, frames: float, ticks: float = 0) -> None:
    if frames > MAX_FRAMES or ticks > MAX_TICKS:
        raise InputError(
            f"{path}: a run of over {MAX_FRAMES:,} frames or {MAX_TICKS:,} ticks. Shorten it, or"
            " set duration_s in a scenario."
        )


def log_bursts(engine: Engine, ticks: Ticks, sensors: int) -> Iterator[Burst]:
    """Each tick's new samples, then its sync."""
    sealer = Sealer(engine)
    for tick, row in enumerate(ticks.samples[:, :sensors]):
        present = np.flatnonzero(~np.isnan(row))
        words = [*zip(present.tolist(), row.view(np.uint32)[present].tolist(), strict=True)]
        messages = [sealer.message(*word) for word in [*words, (lib.FW_ID_SYNC, tick)]]
        yield Burst(round(tick / ticks.rate_hz, TIME_DECIMALS), messages)


def log_streams(replayer: Replayer, ticks: Ticks) -> list[Stream]:
    """Each channel's frames, as close together as they ever come."""
    base, streams = replayer.engine.table.header.base_id, []
    for number, name in enumerate(replayer.bundle.sensors):
        gaps = np.diff(np.flatnonzero(~np.isnan(ticks.samples[:, number])))
        period_ns = int(gaps.min(initial=len(ticks))) * int(NS / ticks.rate_hz)
        streams.append(Stream(name, base + number, lib.FW_FRAME_BYTES, period_ns))
    return streams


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
