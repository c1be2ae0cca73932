"""Works out from a CSV file's first lines how the rest is laid out."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from onboard.errors import InputError

MAX_COLUMNS = 10_000
UNNAMED = "unnamed column "
HEAD_BYTES, _HEAD_LINES = 1 << 20, 200
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_NUMBER_OR_DATE = re.compile(r"[-+.,]?\d[\d.,:eE+\- TZ/]*")


@dataclass(frozen=True)
class Layout:
    """first_line: the lines before the data. numeric: columns that start out as plain numbers."""

    separator: str
    line_end: bytes
    first_line: int
    names: list[str]
    units: dict[str, str]
    numeric: frozenset[str]
    decimal_comma: bool


def find_layout(path: Path, head: bytes) -> Layout:
    if b"\0" in head[:4096]:
        raise InputError(f"{path}: not a UTF-8 text file. Save it as UTF-8 CSV, or as Parquet.")
    line_end = "\n" if b"\n" in head else "\r"
    lines = head.decode("utf-8-sig", "replace").split(line_end)[:_HEAD_LINES]
    separator, header, rows = _find_header(path, lines)
    names = [cell or f"{UNNAMED}{k + 1}" for k, cell in enumerate(rows[header])]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: over {MAX_COLUMNS} columns. Export only those that you need.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f'{path}, line {header + 1}: two columns are named "{name}". Rename one.')
    units, first_line = _find_units(rows, header)
    cells = [(n, c) for row in rows[first_line:] for n, c in zip(names, row, strict=False) if c]
    comma = separator != "," and any("," in c and _NUMBER.fullmatch(c) for _, c in cells)
    worded = {name for name, cell in cells if not _NUMBER.fullmatch(cell)}
    numeric = frozenset() if comma else frozenset(name for name, _ in cells) - worded
    named_units = {n: u.strip("#[]()") for n, u in zip(names, units, strict=False) if u}
    return Layout(separator, line_end.encode(), first_line, names, named_units, numeric, comma)


def _find_header(path: Path, lines: list[str]) -> tuple[str, int, list[list[str]]]:
    """The separator, the header's index, and the lines as cells. Titles are passed over."""
    tables = {
        separator: [
            [c.strip() for c in next(csv.reader([n], delimiter=separator), [])] for n in lines
        ]
        for separator in "\t;,"
    }
    found = [(s, k, rows) for s, rows in tables.items() if (k := _header_index(rows)) is not None]
    if found:
        return max(found, key=lambda choice: _fit(choice[2][choice[1] :]))
    rows = tables[","]
    if rows[0] and not any(row[1:] for row in rows) and not _NUMBER.fullmatch(rows[0][0]):
        return ",", 0, rows
    raise InputError(
        f"{path}: no header row. A table starts with its column names, separated by commas,"
        " semicolons or tabs."
    )


def _fit(rows: list[list[str]]) -> tuple[int, int]:
    """How well a separator fits: the rows as wide as the header, then that width."""
    return sum(len(row) == len(rows[0]) for row in rows), len(rows[0])


def _header_index(rows: list[list[str]]) -> int | None:
    """The first row that names about as many columns as the rows below it fill."""
    filled = [sum(map(bool, row)) for row in rows]
    widest = max(filled, default=0)
    for index, row in enumerate(rows):
        if filled[index] >= max(2, widest - 1 - widest // 4) and not row[0].startswith("#"):
            return None if all(_NUMBER.fullmatch(cell) for cell in row if cell) else index
    return None


def _find_units(rows: list[list[str]], header: int) -> tuple[list[str], int]:
    """The units, and the first line of data. Garmin's units are a comment above the header."""
    above, below = rows[header - 1] if header else [], rows[header + 1 : header + 3]
    if len(above) == len(rows[header]) and above[0].startswith("#"):
        return above, header + 1
    has_numbers = [any(map(_NUMBER_OR_DATE.fullmatch, row)) for row in below]
    return (below[0], header + 2) if has_numbers == [False, True] else ([], header + 1)
