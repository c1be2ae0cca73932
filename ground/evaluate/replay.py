"""Runs a log through a bundle, in the same engine that flies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from ground.arrays import Ints
from ground.export.manifest import Manifest
from ground.export.table import run_chunks
from ground.forecast.supply import with_forecasts
from ground.logs import Log, Ticks, align, read_log
from onboard import Bundle, State, read_bundle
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

    def read(self, path: str | PathLike[str]) -> Log:
        return read_log(path, self.manifest.time_format)

    def align(self, log: Log) -> Ticks:
        columns = [channel.column for channel in self.manifest.channels[: len(self.bundle.sensors)]]
        return with_forecasts(self.bundle, align(log, columns, self.bundle.rate_hz))

    def replay(self, log: Log) -> Replay:
        ticks, checks, diagnoser = self.align(log), self.bundle.checks, self.bundle.diagnoser
        taps = [*(check.signal for check in checks), *(diagnoser.places if diagnoser else ())]
        story, monitored = _Story(self.bundle), np.zeros(len(checks), np.int64)
        before: Ints = np.full((1, len(taps)), -1, np.int32)
        for first, codes in run_chunks(self.engine, ticks.samples, taps):
            rows = np.unique(np.flatnonzero(codes != np.vstack([before, codes[:-1]])) // len(taps))
            for time, row in zip(
                ticks.time(first + rows).tolist(), codes[rows].tolist(), strict=True
            ):
                story.tell(time, row)
            states = codes[:, : len(checks)]
            watching = (states == STATE_CODES[State.OK]) | (states == STATE_CODES[State.FAULT])
            monitored += np.count_nonzero(watching, axis=0)
            before = codes[-1:]
        by_check = {check.name: int(n) for check, n in zip(checks, monitored, strict=True)}
        saturated = self.engine.monitor.saturated
        return Replay(
            log.name,
            log.start,
            log.end,
            len(ticks),
            story.events,
            by_check,
            saturated,
            story.diagnoses,
        )


class _Story:
    """Turns the ticks on which something changed into events and diagnoses."""

    def __init__(self, bundle: Bundle) -> None:
        self._diagnoser = bundle.diagnoser
        self._states = {check.name: State.STALE for check in bundle.checks}
        self._diagnosis: Diagnosis | None = None
        self.events: list[TimedEvent] = []
        self.diagnoses: list[TimedDiagnosis] = []

    def tell(self, time: float, codes: list[int]) -> None:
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
