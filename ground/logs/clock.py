"""Finds a table's time column, turns it into seconds, and checks that it is one clock."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.logs.sheet import Sheet
from onboard.errors import InputError, closest

TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns"]

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIT_SPELLINGS = {unit: unit for unit in _PER_SECOND} | {
    "sec": "s",
    "secs": "s",
    "seconds": "s",
    "msec": "ms",
    "usec": "us",
    "\N{MICRO SIGN}s": "us",
}
_TIME_NAME = re.compile(
    rf"(time|timestamp|datetime|t|elapsed|date)[ _]*[(\[]?({'|'.join(_UNIT_SPELLINGS)})?[)\]]?"
)
_DOUBTFUL_STEP_S = 100
_WILD_GAP_RATIO, _WILD_GAP_S = 1000, 3600
_REORDER_STEPS = 10


@dataclass(frozen=True)
class TimeFormat:
    """What the user says of a log's time. Whatever is None is found from the log."""

    column: str | None = None
    unit: TimeUnit | None = None

    @property
    def per_second(self) -> float:
        """How many of a column's units make a second, for writing one that reads back."""
        return _PER_SECOND[self.unit or _UNIT_SPELLINGS[_unit_in_name(self.column or "") or "s"]]


def _unit_in_name(column: str) -> str | None:
    match = _TIME_NAME.fullmatch(column.lower())
    return match[2] if match else None


def find_time_column(sheet: Sheet, wanted: str | None) -> str:
    columns = sheet.cells.columns
    if wanted is not None:
        if wanted not in columns:
            raise InputError(
                f'{sheet.path}: no time column "{wanted}". {closest(wanted, columns)}; correct'
                " time_column in the spec, or --time."
            )
        return wanted
    named = [name for name in columns if _TIME_NAME.fullmatch(name.lower())]
    dated = [name for name, kind in sheet.cells.schema.items() if kind.is_temporal()]
    if not named + dated:
        raise InputError(
            f'{sheet.path}: no time column. Name one "time", or give time_column in the spec'
            " (--time for `init`)."
        )
    # A bare "T" is often a temperature, so it comes last.
    return min(named + dated, key=lambda name: (not name.lower().startswith("time"), name == "T"))


def read_seconds(sheet: Sheet, column: str, unit: TimeUnit | None) -> Floats:
    """Seconds on the log's own axis, or from the first row where it has dates."""
    cells = sheet.cells[column]
    if len(empty := cells.is_null().arg_true()):
        raise InputError(f'{sheet.place(empty[0])}: no time in column "{column}". Fill it in.')
    numbers, bad = sheet.numbers(column)
    if len(bad) == len(cells):
        return _from_dates(sheet, column)
    values = numbers.to_numpy()
    if len(bad := np.flatnonzero(~np.isfinite(values))):  # type: ignore[assignment]
        raise InputError(sheet.not_a_number(column, int(bad[0])))
    return values / _PER_SECOND[unit or _unit_of(sheet, column, values)]


def _unit_of(sheet: Sheet, column: str, values: Floats) -> str:
    stated = _unit_in_name(column) or sheet.units.get(column, "").lower()
    if stated in _UNIT_SPELLINGS:
        return _UNIT_SPELLINGS[stated]
    step = typical_step(values)
    if step >= _DOUBTFUL_STEP_S:
        raise InputError(
            f'{sheet.path}: column "{column}" rises by {step:g} a row, which may not be seconds.'
            ' Give time_unit = "s", "ms", "us" or "ns" in the spec (--time-unit for `init`).'
        )
    return "s"


def _from_dates(sheet: Sheet, column: str) -> Floats:
    cells = sheet.cells[column]
    if cells.dtype == pl.String:
        if re.fullmatch(r"\d\d?:\d\d:\d\d(\.\d+)?", cells[0]):
            cells = cells.str.to_time("%H:%M:%S%.f", strict=False)
        elif re.match(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d", cells[0]):
            cells = cells.str.to_datetime(time_zone="UTC", strict=False)
    if not cells.dtype.is_temporal() or cells.has_nulls():
        row = cells.is_null().arg_max() or 0
        raise InputError(
            f'{sheet.place(row)}: "{sheet.cells[column][row]}" in column "{column}" is not a time.'
            " Use seconds, or dates like 2031-03-25 14:30:00.5."
        )
    elapsed = cells if cells.dtype == pl.Duration else cells - cells.gather([0])
    return elapsed.dt.total_nanoseconds().to_numpy() / 1e9


def typical_step(time: Floats) -> float:
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if np.any(steps > 0) else 0.0


def check_one_clock(sheet: Sheet, time: Floats, channels: dict[str, Floats]) -> None:
    """Refuse times that can't be one run. Rows a little out of order are fine."""
    if len(time) < 3:
        return
    ordered = np.sort(time)
    gaps = np.diff(ordered)
    widest = int(gaps.argmax())
    if gaps[widest] > max(_WILD_GAP_S, _WILD_GAP_RATIO * (gaps.sum() - gaps[widest])):
        raise _two_clocks(sheet, time, channels, time > ordered[widest])
    behind = np.maximum.accumulate(time) - time
    if len(rows := np.flatnonzero(behind > _REORDER_STEPS * typical_step(time))):
        row = int(rows[0])
        raise InputError(
            f"{sheet.place(row)}: time goes back from {time[row] + behind[row]:.14g} to"
            f" {time[row]:.14g} s. Sort the rows, or split the file where its clock restarts."
        )


def _two_clocks(
    sheet: Sheet, time: Floats, channels: dict[str, Floats], late: np.ndarray
) -> InputError:
    odd = late if late.sum() <= len(late) / 2 else ~late
    row = int(odd.argmax())
    alone = [
        f'"{name}"'
        for name, values in channels.items()
        if np.isnan(values[~odd]).all() and not np.isnan(values[odd]).all()
    ]
    remedy = (
        f"{', '.join(alone)} is on another clock; move it to that of the other channels."
        if alone
        else "Correct the time, or split the file there."
    )
    return InputError(
        f"{sheet.place(row)}: time {time[row]:.14g} s is far from the rest of the log, which is"
        f" near {time[~odd][0]:.14g} s. {remedy}"
    )
