"""Finds a table's time column, and turns it into seconds."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.logs.log_format import (
    PER_SECOND,
    TIME_NAME,
    UNIT_SPELLINGS,
    WHOSE,
    LogFormat,
    unit_in_name,
)
from ground.logs.order import typical_step
from ground.logs.sheet import Sheet
from onboard.errors import InputError, closest

_DOUBTFUL_STEP_S = 100
# The years 1990 to 2099 as a spreadsheet counts them, and rows up to about 10 s apart.
_DAYS, _DOUBTFUL_STEP_DAYS = (32_874, 73_050), 1.2e-4
_STEPS_SAMPLED = 100_000
_DATE_NAME = re.compile(f"{WHOSE}(date|day)")


def find_time_column(sheet: Sheet, wanted: str | None) -> str:
    columns = sheet.cells.columns
    if wanted is not None:
        if wanted not in columns:
            raise InputError(
                f'{sheet.path}: no time column "{wanted}". {closest(wanted, columns)}; correct'
                " time_column in the spec, or --time."
            )
        return wanted
    named = [name for name in columns if TIME_NAME.fullmatch(name.lower())]
    dated = [name for name, kind in sheet.cells.schema.items() if kind.is_temporal()]
    if not named + dated:
        raise InputError(
            f'{sheet.path}: no time column. Name one "time", or give time_column or row_rate_hz'
            " in the spec (--time or --row-rate, with no spec)."
        )
    # A bare "T" is often a temperature, so it comes last.
    return min(named + dated, key=lambda name: ("time" not in name.lower(), name == "T"))


class Clock:
    """Reads the times of a table's rows, piece by piece."""

    def __init__(self, sheet: Sheet, log_format: LogFormat) -> None:
        self._rate_hz, self._rows = log_format.row_rate_hz, 0
        self._unit: str | None = log_format.unit
        self._first_date: pl.Series | None = None
        self.columns = [] if self._rate_hz else [find_time_column(sheet, log_format.column)]
        others = [name for name in sheet.cells.columns if name not in self.columns]
        if self.columns and _is_time_of_day(sheet.cells[self.columns[0]]):
            self.columns += [name for name in others if _DATE_NAME.fullmatch(name.lower())][:1]

    def without_untimed_rows(self, sheet: Sheet) -> Sheet:
        """Avionics write rows before they know the date. Elsewhere a missing time is an error."""
        if len(self.columns) < 2 or not sheet.cells[self.columns[0]].has_nulls():
            return sheet
        timed = sheet.cells[self.columns[0]].is_not_null()
        note = f"{sheet.path}: left out {(~timed).sum():,} rows that have no time."
        cells, lines = sheet.cells.filter(timed), sheet.lines[timed.to_numpy()]
        return replace(sheet, cells=cells, lines=lines, notes=(*sheet.notes, note))

    def seconds(self, sheet: Sheet) -> Floats:
        """On the log's own axis, or from the first row where it has dates."""
        first, self._rows = self._rows, self._rows + sheet.cells.height
        if self._rate_hz:
            return np.arange(first, self._rows) / self._rate_hz
        column = self.columns[0]
        if len(empty := sheet.cells[column].is_null().arg_true()):
            raise InputError(f'{sheet.place(empty[0])}: no time in column "{column}". Fill it in.')
        numbers, bad = sheet.numbers(column)
        if len(bad) == len(numbers):
            dates = _dates(sheet, self.columns)
            self._first_date = dates.gather([0]) if self._first_date is None else self._first_date
            elapsed = dates if dates.dtype == pl.Duration else dates - self._first_date
            return elapsed.dt.total_nanoseconds().to_numpy() / 1e9
        values = numbers.to_numpy()
        if not np.isfinite(values).all():
            raise InputError(sheet.not_a_number(column, int(np.isfinite(values).argmin())))
        self._unit = self._unit or _unit_of(sheet, column, values[:_STEPS_SAMPLED])
        return values / PER_SECOND[self._unit]


def _is_time_of_day(cells: pl.Series) -> bool:
    first = cells.drop_nulls().head(1)
    return cells.dtype == pl.String and bool(first.str.contains(r"^\d\d?:\d\d:\d\d").any())


def _unit_of(sheet: Sheet, column: str, values: Floats) -> str:
    stated = unit_in_name(column) or sheet.units.get(column, "").lower()
    if stated in UNIT_SPELLINGS:
        return UNIT_SPELLINGS[stated]
    step = typical_step(values)
    if step >= _DOUBTFUL_STEP_S:
        raise InputError(
            f'{sheet.path}: column "{column}" rises by {step:g} a row, which may not be seconds.'
            ' Give time_unit = "s", "ms", "us" or "ns" in the spec (--time-unit, with no spec).'
        )
    if _DAYS[0] <= values[0] <= _DAYS[1] and 0 < step <= _DOUBTFUL_STEP_DAYS:
        raise InputError(
            f'{sheet.path}: column "{column}" looks like a spreadsheet\'s day numbers. Save it as'
            ' dates or, if it is seconds, give time_unit = "s" (--time-unit, with no spec).'
        )
    return "s"


def _dates(sheet: Sheet, columns: list[str]) -> pl.Series:
    """From a column of dates and times, or from a time column and a date column."""
    written = sheet.cells[columns[0]]
    if len(columns) == 2:
        written = sheet.cells[columns[1]].cast(pl.String) + " " + written
    dates = written
    if _is_time_of_day(written):
        dates = written.str.to_time("%H:%M:%S%.f", strict=False)
    elif written.dtype == pl.String and re.match(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d", written[0] or ""):
        dates = written.str.to_datetime(time_zone="UTC", strict=False)
    elif written.dtype == pl.String:
        dates = _day_and_month_in_either_order(written)
    if not dates.dtype.is_temporal() or dates.has_nulls():
        row = dates.is_null().arg_max() or 0
        raise InputError(
            f'{sheet.place(row)}: "{written[row]}" in column "{columns[0]}" is not a time.'
            " Use seconds, or dates like 2031-03-25 14:30:00.5."
        )
    return dates


def _day_and_month_in_either_order(written: pl.Series) -> pl.Series:
    """Times count from the first row, so the order matters only if a log crosses midnight. The
    right one then makes that a step of one day, and the wrong one a month."""
    tidy = written.str.replace(r"^(\d\d?)[./-](\d\d?)[./-](\d{4})[ T]+", "$1/$2/$3 ")
    formats = [f"{order}/%Y %H:%M:%S%.f" for order in ("%d/%m", "%m/%d")]
    readings = [tidy.str.to_datetime(format, strict=False) for format in formats]
    return min(
        readings,
        key=lambda dates: (dates.null_count(), np.ptp(dates.to_physical().fill_null(0).to_numpy())),
    )
