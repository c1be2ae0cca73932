"""A bundle in plain words, for the terminal and for reports."""

from collections.abc import Iterator

from ground.evaluate.rates import judge_rate
from ground.export.manifest import CheckInfo, Manifest, Threshold
from ground.report.verdicts import goodness_text
from ground.words import counted, quantity

_ALARMS_LISTED = 5
_FEW_LOGS = 4  # fewer show little of how one flight differs from the next


def threshold_text(threshold: Threshold) -> str:
    low, high, unit = threshold.low, threshold.high, threshold.unit
    if low is not None and high is not None and low == -high:
        return f"{threshold.name} beyond \N{PLUS-MINUS SIGN}{quantity(high, unit, 3)}"
    sides = [
        f"{word} {quantity(limit, unit, 7 if threshold.name == 'value' else 3)}"
        for word, limit in [("below", low), ("above", high)]
        if limit is not None
    ]
    return f"{threshold.name} {' or '.join(sides)}"


def trigger_text(check: CheckInfo) -> str:
    if all(test.low is None and test.high is None for test in check.thresholds):
        return "never; it only names faults"
    tests, lasting = map(threshold_text, check.thresholds), quantity(check.persistence_s, "s", 3)
    if check.kind == "matrix":
        return f"a row matches for {lasting}; the tests are {', '.join(tests)}"
    return f"{', or '.join(tests)}, for {lasting}"


def model_text(check: CheckInfo) -> str:
    if check.model is None:
        return ""
    spread = quantity(check.model.residual_spread, check.unit, 2)
    error = quantity(check.model.fixed_point_error, check.unit, 2)
    return f"{check.model.kind}; healthy residual {spread}, fixed-point error at most {error}"


def footprint_text(manifest: Manifest) -> str:
    size = manifest.footprint
    return (
        f"{size.table_bytes:,} bytes of table and {size.memory_bytes:,} bytes of memory. A tick"
        f" runs at most {counted(size.operations, 'operation')}, which read"
        f" {size.constants_read_per_tick:,} constants."
    )


def calibration_lines(manifest: Manifest) -> Iterator[str]:
    found = manifest.calibration
    verdict = judge_rate(found.false_alarms, found.hours, found.budget_per_hour)
    yield f"On held-out parts of the training logs, {verdict}"
    if len(found.logs) < _FEW_LOGS:
        yield (
            f"With only {counted(len(found.logs), 'log')}, that says little of other flights or"
            " days, which may alarm far more often."
        )
    for alarm in found.alarms[:_ALARMS_LISTED]:
        yield f"{alarm.check} alarmed at {alarm.time:.14g} s in {alarm.log}."
    if found.alarms:
        yield "If these were real faults, label them and train again."


def bundle_lines(manifest: Manifest, rules: bool = True) -> Iterator[str]:
    yield (
        f"{counted(len(manifest.checks), 'check')} on {counted(len(manifest.channels), 'channel')}"
        f" at {manifest.rate_hz:g} Hz; table {manifest.identity:08X}."
    )
    for check in manifest.checks:
        yield ""
        yield f"{check.name}: {check.summary}"
        yield f"  fault: {trigger_text(check)}"
        if check.model:
            yield f"  model: {model_text(check)}"
            yield from (f"    {rule}" for rule in check.model.rules if rules)
            if check.model.goodness:
                yield f"  residual: {goodness_text(check.model.goodness)}"
        yield from (f"  {note}" for note in check.notes)
    yield ""
    yield footprint_text(manifest)
    yield from calibration_lines(manifest)
