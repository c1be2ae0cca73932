"""Runs a log through a bundle, in the same engine that flies."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ground.arrays import Ints
from ground.export.manifest import ChannelInfo, Manifest
from ground.export.table import run_on
from ground.forecast.supply import with_forecasts
from ground.logs import Log, LogFormat, Ticks, align, read_log
from ground.logs.align import align_pieces
from ground.logs.log import check_units
from ground.logs.read import PIECE_BYTES, read_pieces
from onboard import Bundle, State, read_bundle
from onboard.bundle import LOG_DBC
from onboard.diagnosis import Diagnosis
from onboard.engine import Engine
from onboard.monitor import STATE_CODES, STATES_BY_CODE


class TimedEvent(NamedTuple):
    time: float
    check: str
    state: State


class TimedDiagnosis(NamedTuple):
    time: float
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Replay:
    """monitored_ticks: for each check, the ticks that it spent in `ok` or `fault`.

    saturated: samples that lay beyond their channel's fixed-point range.
    """

    log: str
    start: float
    end: float
    ticks: int
    events: list[TimedEvent]
    monitored_ticks: dict[str, int]
    saturated: int
    diagnoses: Sequence[TimedDiagnosis] = ()
    notes: Sequence[str] = ()

    @property
    def alarms(self) -> list[TimedEvent]:
        return [event for event in self.events if event.state is State.FAULT]

    def to_json(self) -> dict[str, Any]:
        return {
            "log": self.log,
            "start": self.start,
            "end": self.end,
            "events": [event._asdict() for event in self.events],
            "diagnoses": [{"time": time, **found.to_json()} for time, found in self.diagnoses],
            "saturated_samples": self.saturated,
        }


class Replayer:
    """A bundle, ready to read logs as its spec says and to run them."""

    def __init__(self, bundle: Bundle | str | PathLike[str]) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else read_bundle(bundle)
        self.manifest = Manifest.of(self.bundle)

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.bundle.table)

    @cached_property
    def log_format(self) -> LogFormat:
        with suppress(KeyError):
            return replace(self.manifest.log_format, dbc=self.bundle.member(LOG_DBC).decode())
        return self.manifest.log_format

    def __reduce__(self) -> tuple[type["Replayer"], tuple[Path]]:
        """Another process opens the bundle for itself."""
        return Replayer, (self.bundle.path.absolute(),)

    def read(self, path: str | PathLike[str]) -> Log:
        return read_log(path, self.log_format)

    def align(self, log: Log) -> Ticks:
        ticks = align(self._checked(log), self._columns, self.bundle.rate_hz)
        return with_forecasts(self.bundle, ticks)

    @property
    def sensors(self) -> list[ChannelInfo]:
        """The channels that come from logs. Any others are forecasts."""
        return self.manifest.channels[: len(self.bundle.sensors)]

    @property
    def _columns(self) -> list[str]:
        return [channel.column for channel in self.sensors]

    def _checked(self, log: Log) -> Log:
        check_units(log, {channel.column: channel.logged_unit for channel in self.sensors})
        return log

    def replay(self, log: Log) -> Replay:
        return self._replay([log])

    def replay_file(self, path: Path, piece_bytes: int = PIECE_BYTES) -> Replay:
        """A table is read a piece at a time, so it may be larger than memory."""
        if self._has_forecasts:
            return self.replay(self.read(path))
        return self._replay(read_pieces(path, self.log_format, piece_bytes))

    def _replay(self, pieces: Iterable[Log]) -> Replay:
        story = _Story(self.bundle)
        self.engine.reset()
        for ticks in self._aligned(map(story.begin, pieces)):
            for _, codes in run_on(self.engine, ticks.samples, story.taps):
                story.follow(ticks, codes)
        return story.told(self.engine.monitor.saturated)

    def _aligned(self, pieces: Iterable[Log]) -> Iterable[Ticks]:
        if self._has_forecasts:
            return map(self.align, pieces)
        return align_pieces(map(self._checked, pieces), self._columns, self.bundle.rate_hz)

    @property
    def _has_forecasts(self) -> bool:
        """Their windows would straddle pieces, so such a bundle takes each log whole."""
        return len(self.sensors) < len(self.manifest.channels)


class _Story:
    """Turns each tick's states and diagnosis into what changed, and when."""

    def __init__(self, bundle: Bundle) -> None:
        self._diagnoser = bundle.diagnoser
        self.taps = [check.signal for check in bundle.checks]
        self.taps += bundle.diagnoser.places if bundle.diagnoser else ()
        self._states = {check.name: State.STALE for check in bundle.checks}
        self._monitored = np.zeros(len(bundle.checks), np.int64)
        self._diagnosis: Diagnosis | None = None
        self._name, self._start, self._end, self._ticks = "", math.inf, 0.0, 0
        self._notes: list[str] = []
        self.events: list[TimedEvent] = []
        self.diagnoses: list[TimedDiagnosis] = []

    def begin(self, piece: Log) -> Log:
        self._name, self._start, self._end = piece.name, min(self._start, piece.start), piece.end
        self._notes += piece.notes
        return piece

    def follow(self, ticks: Ticks, codes: Ints) -> None:
        """codes: the taps of the next ticks."""
        changed = np.flatnonzero(codes[1:] != codes[:-1]) // len(self.taps) + 1
        rows = np.unique(np.append(0, changed))
        held, times = codes[rows], ticks.time(self._ticks + rows)
        for time, row in zip(times.tolist(), held.tolist(), strict=True):
            self._tell(time, row)
        states = held[:, : len(self._states)]
        watching = (states == STATE_CODES[State.OK]) | (states == STATE_CODES[State.FAULT])
        self._monitored += np.diff(rows, append=len(codes)) @ watching
        self._ticks += len(codes)

    def told(self, saturated: int) -> Replay:
        if saturated:
            clipped = f"{saturated:,} samples were clipped to their channel's range"
            self._notes.append(f"{self._name}: {clipped}.")
        return Replay(
            log=self._name,
            start=self._start,
            end=self._end,
            ticks=self._ticks,
            events=self.events,
            monitored_ticks=dict(zip(self._states, self._monitored.tolist(), strict=True)),
            saturated=saturated,
            diagnoses=self.diagnoses,
            notes=self._notes,
        )

    def _tell(self, time: float, codes: list[int]) -> None:
        """codes: each check's state, and then the diagnoser's places."""
        for (name, before), code in zip(self._states.items(), codes, strict=False):
            if STATES_BY_CODE[code] is not before:
                self._states[name] = STATES_BY_CODE[code]
                self.events.append(TimedEvent(time, name, STATES_BY_CODE[code]))
        diagnosis = None
        if self._diagnoser and State.FAULT in self._states.values():
            diagnosis = self._diagnoser.read(codes[len(self._states) :])
            if diagnosis != self._diagnosis:
                self.diagnoses.append(TimedDiagnosis(time, diagnosis))
        self._diagnosis = diagnosis
