"""Runs a log through a bundle, in the same engine that flies."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from ground.arrays import Ints
from ground.export.manifest import Manifest
from ground.export.table import run_chunks
from ground.logs import Log, Ticks, align, read_log
from onboard import Bundle, State, read_bundle
from onboard.engine import Engine
from onboard.monitor import STATE_CODES, STATES_BY_CODE


class TimedEvent(NamedTuple):
    time: float
    check: str
    state: State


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

    @property
    def alarms(self) -> list[TimedEvent]:
        return [event for event in self.events if event.state is State.FAULT]

    def to_json(self) -> dict[str, Any]:
        return {
            "log": self.log,
            "start": self.start,
            "end": self.end,
            "events": [event._asdict() for event in self.events],
            "diagnoses": [],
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
        return align(
            log, [channel.column for channel in self.manifest.channels], self.bundle.rate_hz
        )

    def replay(self, log: Log) -> Replay:
        ticks, checks = self.align(log), self.bundle.checks
        before: Ints = np.full((1, len(checks)), STATE_CODES[State.STALE], np.int32)
        events, monitored = [], np.zeros(len(checks), np.int64)
        for first, codes in run_chunks(self.engine, ticks.samples, [c.signal for c in checks]):
            rows, columns = np.nonzero(codes != np.vstack([before, codes[:-1]]))
            events += [
                TimedEvent(time, checks[column].name, STATES_BY_CODE[code])
                for time, column, code in zip(
                    ticks.time(first + rows).tolist(),
                    columns.tolist(),
                    codes[rows, columns].tolist(),
                    strict=True,
                )
            ]
            watching = (codes == STATE_CODES[State.OK]) | (codes == STATE_CODES[State.FAULT])
            monitored += np.count_nonzero(watching, axis=0)
            before = codes[-1:]
        by_check = {check.name: int(n) for check, n in zip(checks, monitored, strict=True)}
        saturated = self.engine.monitor.saturated
        return Replay(log.name, log.start, log.end, len(ticks), events, by_check, saturated)
