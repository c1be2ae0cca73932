"""From a file to a `Log`."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.logs.clock import TimeFormat, check_one_clock, find_time_column, read_seconds
from ground.logs.log import Log
from ground.logs.sheet import Sheet, read_sheet
from onboard.errors import InputError

_UNIT_IN_NAME = re.compile(r".+ [(\[]([^\d\])][^\])]*)[)\]]")


def read_log(source: str | PathLike[str], time_format: TimeFormat | None = None) -> Log:
    """Read a CSV or Parquet table with a time column and one column a channel."""
    time_format = time_format or TimeFormat()
    sheet = read_sheet(Path(source))
    time_column = find_time_column(sheet, time_format.column)
    if sheet.cells.height == 0:
        raise InputError(f"{sheet.path}: there are no rows under the header. Export it again.")
    time = read_seconds(sheet, time_column, time_format.unit)
    names = [name for name in sheet.cells.columns if name != time_column]
    channels, text, flaws = _read_channels(sheet, names)
    check_one_clock(sheet, time, channels)
    notes = sheet.notes
    if early := np.count_nonzero(np.diff(time) < 0):
        order = np.argsort(time, kind="stable")
        time, channels = time[order], {name: values[order] for name, values in channels.items()}
        notes += (f"{sheet.path}: {early} rows were a little out of time order, and were sorted.",)
    named_units = {name: match[1] for name in names if (match := _UNIT_IN_NAME.fullmatch(name))}
    return Log(sheet.path, time, channels, named_units | sheet.units, tuple(text), flaws, notes)


def _read_channels(
    sheet: Sheet, names: list[str]
) -> tuple[dict[str, Floats], list[str], dict[str, str]]:
    channels, text, flaws = {}, [], {}
    for name in names:
        values, bad = sheet.numbers(name)
        if len(bad) == 0:
            # Samples travel as binary32, so this is the value that the monitor will see.
            channels[name] = values.cast(pl.Float32).to_numpy()
        elif len(bad) <= values.count() or _is_dressed_number(sheet, name):
            flaws[name] = sheet.not_a_number(name, bad[0])
        else:
            text.append(name)
    return channels, text, flaws


def _is_dressed_number(sheet: Sheet, name: str) -> bool:
    """Numbers written as 1,234.5 or 12 %, which must not be passed over as text."""
    cells = sheet.cells[name].drop_nulls().head(1000)
    if cells.dtype != pl.String:
        return False
    return 2 * cells.str.contains(r"^[-+]?\d[\d., '\u00a0\u202f]*%?$").sum() > len(cells)
