"""A recording's entries as rows of a table, with each alarm put into words."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ground.export.manifest import CheckInfo, Threshold, Trace
from ground.recorder.read import Entry, Facts, Run
from ground.words import counted, quantity
from onboard.records import Kind

_BREACHES_TOLD = 3


class Breach(NamedTuple):
    test: Threshold
    value: float
    limit: float

    def __str__(self) -> str:
        unit, excess = self.test.unit, self.value - self.limit
        return (
            f"{self.test.name} was {quantity(self.value, unit)}, {quantity(abs(excess), unit, 3)}"
            f" {'below' if excess < 0 else 'above'} its limit of {quantity(self.limit, unit)}"
        )


@dataclass(frozen=True)
class Row:
    """time: the tick over the rate, in seconds. utc: by the board's clock, which may be unset.

    An alarm has its first failing `test`, the test's `value`, the `limit` that this passed and,
    if the check's model has rules, the strongest.
    """

    boot: int
    run: int
    bundle: str
    tick: int
    time: float | None
    utc: str
    kind: str
    check: str
    state: str
    text: str
    test: str = ""
    value: float | None = None
    limit: float | None = None
    unit: str = ""
    rule: str = ""


def rows(run: Run) -> Iterator[Row]:
    return (row(run, entry) for entry in run.entries)


def row(run: Run, entry: Entry) -> Row:
    record, facts = entry.record, entry.facts
    utc = datetime.fromtimestamp(record.unix_s, UTC).isoformat(timespec="milliseconds")
    where = run.boot, run.number, f"{run.bundle_crc:08X}", record.tick, run.time(record.tick), utc
    what = Kind(record.kind).name.lower(), facts.check, str(facts.state or "")
    check = check_of(run, facts)
    if check is None or not (failed := breaches(check, facts)):
        return Row(*where, *what, facts.text)
    rules = check.model.rules if check.model else []
    rule = rules[facts.rule] if 0 <= facts.rule < len(rules) else ""
    test, value, limit = failed[0]
    clauses = [str(breach) for breach in failed[:_BREACHES_TOLD]]
    if len(failed) > _BREACHES_TOLD:
        clauses.append(f"{counted(len(failed) - _BREACHES_TOLD, 'more test')} failed")
    if test.trace != check.measured:
        clauses += _comparison(check, facts)
    text = "; ".join(clauses) + (f". Strongest rule: {rule}" if rule else ".")
    return Row(*where, *what, text, test.name, value, limit, test.unit, rule)


def check_of(run: Run, facts: Facts) -> CheckInfo | None:
    checks = run.manifest.checks if run.manifest else []
    return next((check for check in checks if check.name == facts.check), None)


def breaches(check: CheckInfo, facts: Facts) -> list[Breach]:
    """The check's tests that were failing on the tick of its alarm, in its own order."""
    found = []
    for test in check.thresholds:
        if (value := _value(facts, test.trace)) is None:
            continue
        if test.low is not None and value < test.low:
            found.append(Breach(test, value, test.low))
        elif test.high is not None and value > test.high:
            found.append(Breach(test, value, test.high))
    return found


def _value(facts: Facts, trace: Trace | None) -> float | None:
    if trace is None or trace.signal not in facts.counts:
        return None
    value = float(trace.format.values(np.array(facts.counts[trace.signal])))
    return None if math.isnan(value) else value


def _comparison(check: CheckInfo, facts: Facts) -> Iterator[str]:
    measured, expected = _value(facts, check.measured), _value(facts, check.expected)
    if measured is not None:
        where = "" if expected is None else f" where {quantity(expected, check.unit)} was expected"
        yield f"{check.channel} read {quantity(measured, check.unit)}{where}"


def as_text(cell: object) -> object:
    """A spreadsheet would run a name such as =A1 as a formula."""
    is_risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_risky else cell


def is_table_of_entries(path: Path) -> bool:
    header = to_csv([]).rstrip()
    with path.open("rb") as file:
        return file.read(len(header)) == header


def to_csv(table: Iterable[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(column.name for column in fields(Row))
    writer.writerows(map(as_text, astuple(row)) for row in table)
    return text.getvalue().encode()
