"""A table of cells from a CSV or Parquet file, before any column has a meaning."""

import csv
import io
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ground.arrays import Ints
from onboard.errors import InputError

MAX_COLUMNS = 10_000
_HEAD_BYTES, _HEAD_LINES = 1 << 20, 60
_NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-"]
_UNNAMED = "unnamed column "
_TRUTH = {"true": "1", "false": "0"}
_NUMBER_PATTERN = r"^[-+\u2212]?[.,]?\d"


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
        return f"{self.path}, {'row' if _is_parquet(self.path) else 'line'} {self.lines[row]}"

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
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    try:
        return _read_parquet(path) if _is_parquet(path) else _read_csv(path, head)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path}: can't be read as a table ({reason}). Export it again.") from None


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _read_parquet(path: Path) -> Sheet:
    cells = pl.read_parquet(path, glob=False)
    return Sheet(path, cells, pl.int_range(1, cells.height + 1, eager=True).to_numpy())


def _read_csv(path: Path, head: bytes) -> Sheet:
    if b"\0" in head[:4096]:
        raise InputError(f"{path}: not a UTF-8 text file. Save it as UTF-8 CSV, or as Parquet.")
    line_end = "\n" if b"\n" in head else "\r"
    first_lines = head.decode("utf-8-sig", "replace").split(line_end)[:_HEAD_LINES]
    separator, header_line, names = _find_header(path, first_lines)
    # One column more than the header has, to catch rows that run over.
    schema = dict.fromkeys([*names, ""], pl.String)
    cells = pl.read_csv(
        path,
        has_header=False,
        schema=schema,
        separator=separator,
        eol_char=line_end,
        skip_lines=header_line,
        encoding="utf8-lossy",
        truncate_ragged_lines=True,
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    ).select(pl.all().str.strip_chars().replace("", None))
    lines = pl.int_range(header_line + 1, header_line + 1 + cells.height, eager=True)
    if len(overrun := cells[""].is_not_null().arg_true()):
        raise InputError(
            f"{path}, line {lines[overrun[0]]}: more cells than the header's {len(names)}."
            " Remove the extra cells, or name their columns."
        )
    keep = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    notes: tuple[str, ...] = ()
    unended = _after_last_line_end(path, line_end)
    if unended and unended.count(separator) + 1 < len(names) and cells.height and keep[-1]:
        keep[-1] = False
        notes = (f"{path}, line {lines[-1]}: the last line is cut short, and was left out.",)
    blank = [n for n in names if n.startswith(_UNNAMED) and cells[n].null_count() == cells.height]
    cells, lines = cells.drop("", *blank).filter(keep), lines.filter(keep)
    units = _units_row(cells)
    body = cells[bool(units) :]
    comma = separator != "," and _has_decimal_commas(body)
    return Sheet(path, body, lines[bool(units) :].to_numpy(), units, comma, notes)


def _find_header(path: Path, lines: list[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's line number, and its names. Titles above it are passed over."""
    tables = {
        separator: [next(csv.reader([line], delimiter=separator), []) for line in lines]
        for separator in "\t;,"
    }
    headers = {separator: _header_index(rows) for separator, rows in tables.items()}
    found = [(index, separator) for separator, index in headers.items() if index is not None]
    if not found:
        raise InputError(
            f"{path}: no header row. A table starts with its column names, separated by commas,"
            " semicolons or tabs."
        )
    index, separator = max(found, key=lambda at: _widths(tables[at[1]][at[0] :]))
    cells = [cell.strip() for cell in tables[separator][index]]
    names = [cell or f"{_UNNAMED}{k + 1}" for k, cell in enumerate(cells)]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: over {MAX_COLUMNS} columns. Export only those that you need.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f'{path}, line {index + 1}: two columns are named "{name}". Rename one.')
    return separator, index + 1, names


def _widths(rows: list[list[str]]) -> tuple[int, int]:
    """How well a separator fits: the rows as wide as the header, then that width."""
    return sum(len(row) == len(rows[0]) for row in rows), len(rows[0])


def _header_index(rows: list[list[str]]) -> int | None:
    """The first row that names about as many columns as the rows below it fill."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    for index, row in enumerate(rows):
        if filled[index] >= max(2, widest - 1 - widest // 4) and not row[0].startswith("#"):
            numbers = pl.Series(row).str.strip_chars().cast(pl.Float64, strict=False)
            return index if numbers.null_count() else None
    return None


def _after_last_line_end(path: Path, line_end: str) -> str:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, io.SEEK_END) - _HEAD_BYTES))
        return file.read().decode(errors="replace").rpartition(line_end)[2].strip()


def _units_row(cells: pl.DataFrame) -> dict[str, str]:
    """A first row with no numbers in it, above rows that have some."""
    if cells.height < 2:
        return {}
    first, second = (pl.Series(cells.row(k), dtype=pl.String) for k in range(2))
    if first.str.contains(r"^[-+.,]?\d[\d.,:eE+\- TZ]*$").any():
        return {}
    if not second.str.contains(_NUMBER_PATTERN).any():
        return {}
    return {name: unit.strip("[]()") for name, unit in cells.row(0, named=True).items() if unit}


def _has_decimal_commas(cells: pl.DataFrame) -> bool:
    commas = pl.all().str.contains(r"^[-+]?[\d.]*,\d+([eE][-+]?\d+)?$").any()
    return any(cells.select(commas).row(0))
