"""A table of cells from a CSV or Parquet file, before any column has a meaning."""

import csv
import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from ground.arrays import Ints
from ground.logs.csv_layout import HEAD_BYTES, UNNAMED, Layout, find_layout
from onboard.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
_NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-"]
_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Sheet:
    """`lines` holds each row's number in the file, as an editor would show it."""

    path: Path
    cells: pl.DataFrame
    lines: Ints
    units: dict[str, str] = field(default_factory=dict)
    decimal_comma: bool = False
    notes: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        is_text = self.path.suffix and not _is_parquet(self.path)
        return f"{self.path}, {'line' if is_text else 'row'} {self.lines[row]}"

    def numbers(self, column: str) -> tuple[pl.Series, pl.Series]:
        """The column as floats with nulls, and the rows whose cells were not numbers."""
        cells = self.cells[column]
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64), pl.Series(dtype=pl.UInt32)
        if cells.dtype != pl.String:
            return cells.clear(len(cells)).cast(pl.Null), cells.is_not_null().arg_true()
        if self.decimal_comma:
            # Beside decimal commas a point groups thousands, so it must not parse as a decimal.
            cells = cells.str.replace_many([".", ","], ["'", "."])
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            cells = cells.str.to_lowercase().str.replace("\u2212", "-").replace(_TRUTH)
            values = cells.cast(pl.Float64, strict=False)
        return values, (values.is_null() & ~cells.is_in(_NO_VALUE)).arg_true()

    def not_a_number(self, column: str, row: int) -> str:
        return (
            f'{self.place(row)}: "{self.cells[column][row]}" in column "{column}" is not a plain'
            " number. Correct the cell, or empty it."
        )


def read_sheet(path: Path) -> Sheet:
    """A small table, whole, with a CSV file's cells as text."""
    (sheet,) = read_sheets(path, sys.maxsize, as_text=True)
    return sheet


def read_sheets(path: Path, piece_bytes: int, as_text: bool = False) -> Iterator[Sheet]:
    """A table in one or more pieces of about that size."""
    with path.open("rb") as file:
        try:
            if _is_parquet(path):
                yield from _read_parquet(path, piece_bytes)
            else:
                yield from _read_csv(path, file, piece_bytes, as_text)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
            reason = str(error).splitlines()[0]
            raise InputError(
                f"{path}: can't be read as a table ({reason}). Export it again."
            ) from None


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET_SUFFIXES


def _read_parquet(path: Path, piece_bytes: int) -> Iterator[Sheet]:
    table = pl.scan_parquet(path, glob=False)
    rows = table.select(pl.len()).collect().item()
    step = max(1, piece_bytes // (8 * len(table.collect_schema())))
    for first in range(0, max(rows, 1), step):
        cells = table.slice(first, min(step, rows)).collect()
        yield Sheet(path, cells, np.arange(cells.height) + first + 1)


def _read_csv(path: Path, file: BinaryIO, piece_bytes: int, as_text: bool) -> Iterator[Sheet]:
    head = file.read(HEAD_BYTES)
    layout = find_layout(path, head)
    layout = replace(layout, numeric=frozenset()) if as_text else layout
    before_data = head.split(layout.line_end, layout.first_line)[: layout.first_line]
    at, size = sum(len(line) + 1 for line in before_data), file.seek(0, io.SEEK_END)
    first_line = layout.first_line + 1
    while True:
        length = _whole_lines(file, at, piece_bytes, size, layout.line_end)
        file.seek(max(at, at + length - HEAD_BYTES))
        unended = file.read(min(length, HEAD_BYTES)).rpartition(layout.line_end)[2]
        file.seek(at)
        # polars maps a file that it is given whole, which saves copying it.
        is_whole = at + length >= size and first_line == layout.first_line + 1
        cells = _parse(path if is_whole else file.read(length), layout)
        yield _tidy(path, cells, layout, first_line, unended)
        at, first_line = at + length, first_line + cells.height
        if at >= size:
            return


def _whole_lines(file: BinaryIO, at: int, about: int, size: int, line_end: bytes) -> int:
    """How many bytes from `at` make about that many, and end with a line."""
    if size - at <= about:
        return max(0, size - at)
    file.seek(at + about)
    beyond = file.read(HEAD_BYTES).find(line_end)
    return size - at if beyond < 0 else about + beyond + 1


def _parse(block: bytes | Path, layout: Layout) -> pl.DataFrame:
    """Numbers parse several times faster than text, which is needed only to explain a bad cell."""
    try:
        return _parse_as(block, layout, layout.numeric)
    except pl.exceptions.ComputeError:
        return _parse_as(block, layout, frozenset())


def _parse_as(block: bytes | Path, layout: Layout, numeric: frozenset[str]) -> pl.DataFrame:
    # One column more than the header has, to catch rows that run over.
    schema = {n: pl.Float64 if n in numeric else pl.String for n in [*layout.names, ""]}
    return pl.read_csv(
        block,
        has_header=False,
        skip_lines=layout.first_line if isinstance(block, Path) else 0,
        glob=False,
        schema=schema,
        separator=layout.separator,
        eol_char=layout.line_end.decode(),
        encoding="utf8" if numeric else "utf8-lossy",
        truncate_ragged_lines=True,
        missing_columns="insert",
        raise_if_empty=False,
    ).with_columns(pl.col(pl.String).str.strip_chars(" \t\r\0\xa0").replace("", None))


def _tidy(
    path: Path, cells: pl.DataFrame, layout: Layout, first_line: int, unended: bytes
) -> Sheet:
    """Without empty rows, empty unnamed columns, or a last line that was cut short."""
    lines, names = np.arange(cells.height) + first_line, layout.names
    if len(overrun := cells[""].is_not_null().arg_true()):
        raise InputError(
            f"{path}, line {lines[overrun[0]]}: more cells than the header's {len(names)}."
            " Remove the extra cells, or name their columns."
        )
    blank = [n for n in names if n.startswith(UNNAMED) and cells[n].null_count() == cells.height]
    cells = cells.drop("", *blank)
    notes: tuple[str, ...] = ()
    if unended.strip(b" \r\0") and unended.count(layout.separator.encode()) + 1 < len(names):
        notes = (f"{path}, line {lines[-1]}: the last line is cut short, and was left out.",)
        cells, lines = cells[:-1], lines[:-1]
    if all(column.has_nulls() for column in cells):
        keep = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        cells, lines = cells.filter(keep), lines[keep.to_numpy()]
    return Sheet(path, cells, lines, layout.units, layout.decimal_comma, notes)
