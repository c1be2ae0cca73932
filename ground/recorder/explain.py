"""A recording's entries as rows of a table, with each alarm put into words."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime

import numpy as np

from ground.export.manifest import CheckInfo, Threshold, Trace
from ground.recorder.read import Entry, Facts, Run
from ground.words import quantity
from onboard.records import Kind


@dataclass(frozen=True)
class Row:
    """time: the tick over the rate, in seconds. utc: by the board's clock, which may be unset.

    An alarm has the `test` that raised it, the test's `value`, the `limit` that this passed and,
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
    if check is None or (test := raising_test(check, facts)) is None:
        return Row(*where, *what, facts.text)
    value, limit = _value(facts, test.trace), test.low if facts.cause < 0 else test.high
    rules = check.model.rules if check.model else []
    rule = rules[facts.rule] if 0 <= facts.rule < len(rules) else ""
    comparison = "" if test.trace == check.measured else _comparison(check, facts)
    text = f"{_breach(test, value, limit, facts.cause)}{comparison}."
    if rule:
        text += f" Strongest rule: {rule}"
    return Row(*where, *what, text, test.name, value, limit, test.unit, rule)


def check_of(run: Run, facts: Facts) -> CheckInfo | None:
    checks = run.manifest.checks if run.manifest else []
    return next((check for check in checks if check.name == facts.check), None)


def raising_test(check: CheckInfo, facts: Facts) -> Threshold | None:
    """The test that raised a fault."""
    number = abs(facts.cause) - 1
    return check.thresholds[number] if 0 <= number < len(check.thresholds) else None


def _value(facts: Facts, trace: Trace | None) -> float | None:
    if trace is None or trace.signal not in facts.counts:
        return None
    value = float(trace.format.values(np.array(facts.counts[trace.signal])))
    return None if math.isnan(value) else value


def _breach(test: Threshold, value: float | None, limit: float | None, cause: int) -> str:
    if value is None or limit is None:
        return f"{test.name} passed its limit"
    excess, side = quantity(abs(value - limit), test.unit, 3), "below" if cause < 0 else "above"
    return (
        f"{test.name} was {quantity(value, test.unit)}, {excess} {side} its limit of"
        f" {quantity(limit, test.unit)}"
    )


def _comparison(check: CheckInfo, facts: Facts) -> str:
    measured, expected = _value(facts, check.measured), _value(facts, check.expected)
    if measured is None:
        return ""
    text = f"; {check.channel} read {quantity(measured, check.unit)}"
    return (
        text if expected is None else f"{text} where {quantity(expected, check.unit)} was expected"
    )


def as_text(cell: object) -> object:
    """A spreadsheet would run a name such as =A1 as a formula."""
    is_risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_risky else cell


def to_csv(table: Iterable[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(column.name for column in fields(Row))
    writer.writerows(map(as_text, astuple(row)) for row in table)
    return text.getvalue().encode()
