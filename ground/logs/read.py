"""From a file to a `Log`."""

import re
import sys
from collections.abc import Iterator, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.logs.clock import Clock
from ground.logs.formats import READERS
from ground.logs.formats.streams import to_log
from ground.logs.log import Log
from ground.logs.log_format import LogFormat
from ground.logs.order import check_one_clock
from ground.logs.sheet import PARQUET_SUFFIXES, Sheet, read_sheets
from onboard.errors import InputError

LOG_SUFFIXES = (".csv", ".tsv", *PARQUET_SUFFIXES, *READERS)
MAX_WHOLE_BYTES, MAX_MESSAGE_LOG_BYTES = 8 << 30, 1 << 30
PIECE_BYTES = 32 << 20
_UNIT_IN_NAME = re.compile(r".+ [(\[]([^\d\])][^\])]*)[)\]]")


def read_log(source: str | PathLike[str], log_format: LogFormat | None = None) -> Log:
    """Read a whole log, in any format that docs/logs.md lists."""
    _check_size(Path(source), MAX_WHOLE_BYTES)
    (log,) = read_pieces(Path(source), log_format or LogFormat(), sys.maxsize)
    return log


def read_pieces(path: Path, log_format: LogFormat, piece_bytes: int = PIECE_BYTES) -> Iterator[Log]:
    """A large table comes as several logs, one after another. Any other log comes whole."""
    if path.suffix.lower() in READERS:
        yield _read_messages(path, log_format.dbc)
        return
    sheets = read_sheets(path, piece_bytes)
    first = next(sheets)
    clock, end = Clock(first, log_format), None
    for sheet in map(clock.without_untimed_rows, chain([first], sheets)):
        if sheet.cells.height:
            log = _from_sheet(sheet, clock)
            if end is not None and log.start < end:
                raise InputError(f"{sheet.place(0)}: time goes back near here. Sort the rows.")
            end = log.end
            yield log
    if end is None:
        raise InputError(f"{path}: there are no rows under the header. Export it again.")


def from_frame(frame: Any, name: str = "frame", log_format: LogFormat | None = None) -> Log:
    """A log from a polars or pandas data frame, or from a mapping of columns."""
    if not isinstance(frame, pl.DataFrame | Mapping):
        # pandas keeps time in its index as often as in a column.
        indexed = frame.index.name is not None or frame.index.dtype.kind in "mM"
        frame = frame.reset_index(drop=not indexed)
        frame = {str(column): frame[column].to_numpy() for column in frame.columns}
    cells = pl.DataFrame(frame, strict=False)
    if cells.is_empty():
        raise InputError(f"{name}: the frame is empty. Give one with rows.")
    sheet = Sheet(Path(name), cells, np.arange(cells.height) + 1)
    return _from_sheet(sheet, Clock(sheet, log_format or LogFormat()))


def _check_size(path: Path, most: int) -> None:
    if path.stat().st_size > most:
        raise InputError(f"{path}: over the limit of {most >> 30} GiB. Split the log.")


def _read_messages(path: Path, dbc: str | None) -> Log:
    _check_size(path, MAX_MESSAGE_LOG_BYTES)
    try:
        streams = list(READERS[path.suffix.lower()](path, dbc))
    except InputError:
        raise
    # Each library fails in its own ways on a damaged file, and none of them lists these.
    except Exception as error:
        reason = f"{type(error).__name__}: {error!s:.120}"
        raise InputError(
            f"{path}: can't be read as a {path.suffix} log ({reason}). Copy it again."
        ) from None
    return to_log(path, streams)


def _from_sheet(sheet: Sheet, clock: Clock) -> Log:
    time = clock.seconds(sheet)
    names = [name for name in sheet.cells.columns if name not in clock.columns]
    channels, text, flaws = _read_channels(sheet, names)
    check_one_clock(sheet, time, channels)
    notes = sheet.notes
    if early := np.count_nonzero(time[1:] < time[:-1]):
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
