"""The healthy time in some logs, on ticks, with what is known of each channel."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from ground.arrays import Floats, Ints, Mask, runs
from ground.logs import Label, Log, Ticks, align
from ground.logs.labels import labels_of
from ground.logs.log import check_units
from ground.monitor.feature import FeatureSpec
from ground.monitor.schema import ChannelSpec
from onboard.errors import InputError

FOLDS = 4
FEWEST_TICKS = 50
_MISSED_SAMPLES, _FLICKER_STEPS = 3, 1.5


@dataclass(frozen=True)
class Stretch:
    """An unbroken run of healthy ticks. The monitor starts afresh on each."""

    log: str
    ticks: Ticks
    first_row: int

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + len(self.ticks))


@dataclass(frozen=True)
class Channel:
    """due_age_ticks: the oldest that a sample gets in the usual run of the logs.

    period: ticks between samples, typically. step: the smallest change that it can show.
    memory_ticks: how far back its value looks. feature: what computes it, if the logs don't.
    """

    name: str
    column: str
    unit: str
    due_age_ticks: int
    max_age_ticks: int
    period: int
    centre: float
    swing: float
    step: float
    memory_ticks: int = 0
    feature: FeatureSpec | None = None

    @property
    def flicker(self) -> float:
        """The least threshold on it: a reading that flickers by one step is no fault."""
        return _FLICKER_STEPS * self.step


@dataclass(frozen=True)
class Episode:
    """The rows, in the labelled logs, over which one fault was the only one."""

    fault: str
    rows: range


@dataclass(frozen=True)
class HealthyData:
    """Rows number the ticks of all the stretches, end to end.

    channels: those of the logs first, in the samples' order, and then features.
    labelled: the logs that have faults, whole, for blocks that learn from examples.
    """

    rate_hz: float
    channels: dict[str, Channel]
    stretches: list[Stretch]
    labelled: list[Stretch] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    logged_units: dict[str, str] = field(default_factory=dict)

    @property
    def logged(self) -> dict[str, Channel]:
        return {name: c for name, c in self.channels.items() if c.feature is None}

    @property
    def rows(self) -> int:
        return self.stretches[-1].rows.stop

    @property
    def hours(self) -> float:
        return self.rows / self.rate_hz / 3600

    @property
    def typical_length(self) -> int:
        """Ticks in the stretch that the median tick lies in."""
        lengths = np.sort([len(stretch.ticks) for stretch in self.stretches])
        return int(lengths[np.searchsorted(lengths.cumsum(), self.rows / 2)])

    def samples(self, name: str) -> Floats:
        """Every valid sample of one channel, in order."""
        column = list(self.channels).index(name)
        values = np.concatenate([s.ticks.samples[:, column] for s in self.stretches])
        return values[np.isfinite(values)].astype(np.float64)

    def fault_rows(self, fault: str, settling: int) -> list[Ints]:
        """Each example of a fault alone, less its first `settling` ticks, as labelled rows."""
        settled = (episode.rows[settling:] for episode in self.episodes if episode.fault == fault)
        return [np.arange(rows.start, rows.stop) for rows in settled if rows]

    def locate(self, row: int) -> tuple[str, float]:
        stretch = next(stretch for stretch in self.stretches if row < stretch.rows.stop)
        return stretch.log, float(stretch.ticks.time(np.array(row - stretch.first_row)))

    def folds(self) -> list[slice]:
        """Unbroken parts to hold out in turn, cut between logs where that is nearly even.

        Shuffled rows would hide drift, and the differences from one flight to the next.
        """
        starts = np.array([stretch.first_row for stretch in self.stretches])
        count = 3 if len(starts) == 3 else FOLDS
        cuts = [0]
        for even in (self.rows * k // count for k in range(1, count)):
            nearest = int(starts[np.abs(starts - even).argmin()])
            cuts.append(nearest if abs(nearest - even) < 0.45 * self.rows / count else even)
        return [slice(start, stop) for start, stop in pairwise([*cuts, self.rows])]


def gather_healthy(
    logs: Iterable[Log],
    channels: Mapping[str, ChannelSpec],
    rate_hz: float,
    labels: Sequence[Label] = (),
) -> HealthyData:
    columns = [spec.column or name for name, spec in channels.items()]
    stretches: list[Stretch] = []
    labelled: list[Stretch] = []
    episodes: list[Episode] = []
    units: dict[str, str] = {}
    rows, paths = 0, []
    for log in logs:
        paths.append(log.path)
        check_units(log, units)
        units |= {column: log.units[column] for column in columns if column in log.units}
        ticks = align(log, columns, rate_hz)
        faults = _faults_present(ticks, labels_of(log, labels))
        count = sum(faults.values(), np.zeros(len(ticks), int))
        if faults:
            first = labelled[-1].rows.stop if labelled else 0
            labelled.append(Stretch(log.name, ticks, first))
            episodes += [
                Episode(fault, range(first + start, first + stop))
                for fault, present in faults.items()
                for start, stop in runs(present & (count == 1))
            ]
        for start, stop in runs(count == 0):
            stretches.append(Stretch(log.name, ticks.part(start, stop), rows))
            rows += stop - start
    where = f"{paths[0]}" + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    if rows < FEWEST_TICKS:
        raise InputError(
            f"{where}: only {rows} healthy ticks at {rate_hz:g} Hz, and training needs"
            f" {FEWEST_TICKS}. Give longer logs, or raise rate_hz."
        )
    described = {
        name: _describe(name, spec, [s.ticks.samples[:, k] for s in stretches], rate_hz, where)
        for k, (name, spec) in enumerate(channels.items())
    }
    return HealthyData(rate_hz, described, stretches, labelled, episodes, paths, units)


def _faults_present(ticks: Ticks, labels: Sequence[Label]) -> dict[str, Mask]:
    time = ticks.time(np.arange(len(ticks)))
    faults = {label.fault: np.zeros(len(ticks), bool) for label in labels}
    for label in labels:
        faults[label.fault] |= (time >= label.start) & (time <= label.end)
    return faults


def _describe(
    name: str, spec: ChannelSpec, parts: list[Floats], rate_hz: float, where: str
) -> Channel:
    values = np.concatenate([part[np.isfinite(part)] for part in parts]).astype(np.float64)
    if len(values) == 0:
        raise InputError(
            f'{where}: channel "{name}" has no healthy samples. Add a log that has some, or'
            " remove the checks that use it."
        )
    intervals: Ints = np.concatenate([np.diff(np.flatnonzero(np.isfinite(p))) for p in parts])
    period, long, longest = np.quantile(intervals if len(intervals) else [1], [0.5, 0.9, 0.99])
    max_age = _MISSED_SAMPLES * long if spec.max_age_s is None else spec.max_age_s * rate_hz
    max_age_ticks = min(math.floor(max_age + 1e-6), 1 << 30)
    # Percentiles, so that a glitch costs no resolution.
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    low, high = (low, high) if high > low else (values.min(), values.max())
    steps = np.diff(np.unique(values))
    return Channel(
        name=name,
        column=spec.column or name,
        unit=spec.unit,
        due_age_ticks=min(math.ceil(longest) - 1, max_age_ticks),
        max_age_ticks=max_age_ticks,
        period=round(period),
        centre=float(low + high) / 2,
        swing=float(high - low) / 2,
        step=float(np.median(steps)) if len(steps) else 0.0,
    )
