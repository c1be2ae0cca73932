"""Reads labels.csv: when each fault was present. All other time is healthy."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from os import PathLike
from pathlib import Path, PureWindowsPath

from ground.logs.log import Log
from ground.logs.sheet import Sheet, read_sheet
from onboard.errors import InputError

COLUMNS = ("log", "start", "end", "fault")


@dataclass(frozen=True)
class Label:
    log: str
    start: float
    end: float
    fault: str
    place: str = ""


def read_labels(source: str | PathLike[str]) -> list[Label]:
    sheet = read_sheet(Path(source))
    columns = {name.lower(): name for name in sheet.cells.columns}
    if missing := [name for name in COLUMNS if name not in columns]:
        raise InputError(
            f'{sheet.path}: no column "{missing[0]}". The header must be {",".join(COLUMNS)}.'
        )
    logs, faults = (_filled(sheet, columns[name]) for name in ("log", "fault"))
    starts, ends = (_seconds(sheet, columns[name]) for name in ("start", "end"))
    labels = [
        # Windows paths split on both kinds of slash.
        Label(PureWindowsPath(log).name, start, end, fault, sheet.place(row))
        for row, (log, start, end, fault) in enumerate(zip(logs, starts, ends, faults, strict=True))
    ]
    for label in labels:
        if label.end < label.start:
            raise InputError(f"{label.place}: the fault ends before it starts. Swap the times.")
    # A row given twice is one fault.
    return list({astuple(label)[:4]: label for label in labels}.values())


def labels_of(log: Log, labels: Sequence[Label]) -> list[Label]:
    return labels_within(log.path, log.start, log.end, labels)


def labels_within(path: Path, start: float, end: float, labels: Sequence[Label]) -> list[Label]:
    """One log's labels. A near miss is refused, or its fault would be taken for healthy time."""
    for label in labels:
        if label.log != path.name and label.log.lower() in (path.name.lower(), path.stem.lower()):
            raise InputError(f'{label.place}: write "{label.log}" as "{path.name}".')
    own = [label for label in labels if label.log == path.name]
    for label in own:
        if label.start > end or label.end < start:
            raise InputError(
                f"{label.place}: {label.start:.14g} to {label.end:.14g} s is outside {path.name},"
                f" which runs from {start:.14g} to {end:.14g} s. Use the log's own time axis."
            )
    return own


def check_distinct_names(paths: Sequence[Path]) -> None:
    """Labels know a log by its base name alone."""
    seen: dict[str, Path] = {}
    for path in paths:
        if path.name in seen:
            raise InputError(
                f"{path}: labels can't tell it from {seen[path.name]}. Give each log its own name."
            )
        seen[path.name] = path


def _filled(sheet: Sheet, column: str) -> list[str]:
    cells = sheet.cells[column]
    if len(empty := cells.is_null().arg_true()):
        raise InputError(f'{sheet.place(empty[0])}: column "{column}" is empty. Fill it in.')
    return [str(cell) for cell in cells]


def _seconds(sheet: Sheet, column: str) -> list[float]:
    _filled(sheet, column)
    values = sheet.numbers(column)[0].to_list()
    for row, value in enumerate(values):
        if value is None or not math.isfinite(value):
            raise InputError(
                f'{sheet.place(row)}: "{sheet.cells[column][row]}" in column "{column}" is not a'
                " number. Give seconds on the log's own time axis."
            )
    return values
