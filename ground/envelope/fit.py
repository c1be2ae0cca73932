"""Fits the 102 derivatives to aerodynamic tables, by least squares."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.envelope.aircraft import COEFFICIENTS, TERMS, Aircraft, terms
from ground.logs.sheet import Sheet, read_sheet
from ground.tomltext import toml_key, toml_pair
from onboard.errors import InputError, closest

COLUMNS = (
    *("alpha_deg", "beta_deg", "p_hat", "q_hat", "r_hat"),
    *("aileron_deg", "elevator_deg", "rudder_deg"),
)
WHOLE = ""  # the name of the undamaged aircraft's table
_LARGEST = 1e6
_TO_RADIANS = np.array([np.pi / 180 if name.endswith("deg") else 1 for name in COLUMNS])


@dataclass(frozen=True)
class Table:
    """variables: (rows, 8) as in COLUMNS. coefficients: (rows, 6); for damage, their change."""

    variables: Floats
    coefficients: Floats


def read_tables(path: Path) -> dict[str, Table]:
    """By damage case. A column that isn't known is refused: it may be a variable, misspelt."""
    sheet, known = read_sheet(path), (*COLUMNS, *COEFFICIENTS, "damage")
    columns = sheet.cells.columns
    if unknown := set(columns) - set(known):
        name = min(unknown)
        raise InputError(f'{path}: no use for column "{name}". {closest(name, known)}.')
    if missing := set(COEFFICIENTS) - set(columns):
        raise InputError(f'{path}: no column "{min(missing)}". Give all six coefficients.')
    values = np.column_stack([_numbers(sheet, name) for name in known[:-1]])
    unnamed = pl.Series([WHOLE] * len(values), dtype=pl.String)
    cases = sheet.cells.get_column("damage", default=unnamed).fill_null(WHOLE).to_numpy()
    if WHOLE not in cases:
        raise InputError(f"{path}: no rows for the undamaged aircraft. Add them.")
    return {name: Table(*np.hsplit(values[cases == name], [8])) for name in dict.fromkeys(cases)}


def _numbers(sheet: Sheet, column: str) -> Floats:
    if column not in sheet.cells.columns:
        return np.zeros(len(sheet.cells))
    values = sheet.numbers(column)[0].cast(pl.Float64).to_numpy()
    if len(bad := np.flatnonzero(~(np.abs(values) < _LARGEST))):
        raise InputError(f"{sheet.place(bad[0])}: {column} is not a usable number. Give one.")
    return values


def fit_table(table: Table) -> tuple[Floats, Floats]:
    """The derivatives (terms, 6), and each coefficient's RMS error. A variable needs two values
    in the table for its slope, and three for its curvature; otherwise they are zero."""
    design = terms((table.variables * _TO_RADIANS).T).T
    values = np.array([len(np.unique(column)) for column in table.variables.T])
    known = np.r_[True, values > 1, values > 2]
    sizes = np.abs(design[:, known]).max(axis=0)
    solution, _, rank, _ = np.linalg.lstsq(design[:, known] / sizes, table.coefficients, 1e-9)
    if rank < known.sum():
        raise ValueError("some variables only change together. Add rows that vary them apart")
    derivatives = np.zeros((len(TERMS), len(COEFFICIENTS)))
    derivatives[known] = solution / sizes[:, None]
    return derivatives, np.sqrt(np.mean((design @ derivatives - table.coefficients) ** 2, axis=0))


def fit_aircraft(
    aircraft: Aircraft, tables: Mapping[str, Table]
) -> tuple[Aircraft, dict[str, Floats]]:
    """The aircraft with each table's derivatives, and each table's RMS errors."""
    document, errors = aircraft.model_dump(exclude_defaults=True), {}
    for name, table in tables.items():
        derivatives, errors[name] = fit_table(table)
        rows = [[float(f"{round(value, 7) + 0:.5g}") for value in row] for row in derivatives]
        owner = document
        if name != WHOLE:
            owner = document.setdefault("damage", {}).setdefault(name, {})
        owner["derivatives"] = {t: row for t, row in zip(TERMS, rows, strict=True) if any(row)}
    return Aircraft.model_validate(document), errors


def as_toml(aircraft: Aircraft) -> str:
    return "\n".join(_toml_lines(aircraft.model_dump(exclude_defaults=True), ())) + "\n"


def _toml_lines(table: Mapping[str, Any], path: tuple[str, ...]) -> list[str]:
    lines = [toml_pair(k, value) for k, value in table.items() if not isinstance(value, dict)]
    if path and (lines or not table):
        note = f"  # {', '.join(COEFFICIENTS)}" * (path[-1] == "derivatives")
        lines = ["", f"[{'.'.join(path)}]{note}", *lines]
    for key, value in table.items():
        lines += _toml_lines(value, (*path, toml_key(key))) if isinstance(value, dict) else []
    return lines
