"""A log, whatever file it came from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ground.arrays import Floats
from onboard.errors import InputError, closest


@dataclass(frozen=True)
class Log:
    """Rows in time order. Each channel has a value for every row, and NaN means no new sample.

    time: seconds, (rows,).
    text: the columns that hold no numbers.
    flaws: for a column of numbers with something else in it, the error that using it raises.
    notes: what the reader changed or dropped, for the user to see.
    clocks: for a channel that is sampled apart from the rest, its own times. `time` then holds just
    the log's start and end.
    """

    path: Path
    time: Floats
    channels: Mapping[str, Floats]
    units: Mapping[str, str] = field(default_factory=dict)
    text: tuple[str, ...] = ()
    flaws: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    clocks: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def start(self) -> float:
        return float(self.time[0])

    @property
    def end(self) -> float:
        return float(self.time[-1])

    def channel(self, name: str) -> Floats:
        if name in self.flaws:
            raise InputError(self.flaws[name])
        if name in self.text:
            raise InputError(f'{self.path}: column "{name}" holds text. Use a column of numbers.')
        if name not in self.channels:
            raise InputError(
                f'{self.path}: no channel "{name}". {closest(name, self.channels)}; correct the'
                ' name. In a spec, a channel can also be given a column = "...".'
            )
        return self.channels[name]

    def times(self, name: str) -> Floats:
        """The time of each of a channel's values."""
        return self.clocks.get(name, self.time)

    def sample_intervals(self, name: str) -> Floats:
        """Seconds between one channel's samples, leaving out repeated stamps."""
        intervals = np.diff(self.times(name)[~np.isnan(self.channel(name))])
        return intervals[intervals > 0]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_units(log: Log, units: Mapping[str, str]) -> None:
    """Refuse a log that states another unit for a column than earlier logs did."""
    for column, unit in units.items():
        stated = log.units.get(column, "")
        if unit and stated and stated.replace(" ", "") != unit.replace(" ", ""):
            raise InputError(
                f'{log.path}: "{column}" is in {stated}, and in {unit} in the training logs.'
                " Convert it, or spell the unit the same way."
            )
