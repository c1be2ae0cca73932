"""What the rig feeds to a target: a log, a run of a built-in plant, or a raw CAN capture."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ground.evaluate.replay import Replayer
from ground.faults.sensors import TIME_DECIMALS
from ground.logs import Log, Ticks
from hil.bursts import Burst
from hil.captures import CAPTURE_SUFFIXES, Capture, read_capture
from hil.session import Sealer
from hil.wire import Stream
from hil.wire.frames import NS
from onboard._core import lib
from onboard.engine import Engine
from onboard.errors import InputError, closest

PLANT_PREFIX = "plant:"


@dataclass(frozen=True)
class Recording:
    """onsets: the faults that are known to be in it, and the seconds after its start."""

    log: Log
    onsets: Mapping[str, float] = field(default_factory=dict)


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
