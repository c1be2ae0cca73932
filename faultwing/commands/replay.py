from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultwing import console
from faultwing.logs import labels_for, log_paths, read_logs
from onboard.errors import InputError

if TYPE_CHECKING:
    from ground.evaluate.batch import Batch
    from ground.evaluate.score import Evaluation

ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a report with plots.")
]
_EVENTS_PRINTED = 200


def replay(
    bundle: console.BundleArgument,
    logs: console.LogsArgument,
    as_json: console.JsonFlag = False,
    report: ReportOption = None,
    scheduler: console.SchedulerOption = None,
) -> None:
    """Run logs through a bundle, and list the events."""
    batch = _evaluate(bundle, logs, None, 0, report, scheduler)
    if as_json:
        replays = [log.replay.to_json() for log in batch.evaluation.logs]
        console.print_json({"logs": replays, "errors": batch.errors})
    else:
        _print_events(batch.evaluation)
    console.fail_on(batch.errors)


def _print_events(evaluation: "Evaluation") -> None:
    from ground.evaluate.score import monitored_share
    from ground.words import counted

    for result in (log.replay for log in evaluation.logs):
        share = monitored_share(evaluation.manifest, [result])
        print(f"{result.log}: {counted(len(result.alarms), 'alarm')}, {share:.1%} monitored")
        many = len(result.events) > _EVENTS_PRINTED
        lines = [
            (e.time, f"{e.state:7}  {e.check}") for e in (result.alarms if many else result.events)
        ]
        lines += [(time, f"{'cause':7}  {diagnosis}") for time, diagnosis in result.diagnoses]
        for time, text in sorted(lines, key=lambda line: line[0])[:_EVENTS_PRINTED]:
            print(f"{time:14.14g} s  {text}")
        if many or len(lines) > _EVENTS_PRINTED:
            print(f"This is only part; --json gives all {len(result.events):,} events.")


def evaluate(
    bundle: console.BundleArgument,
    logs: console.LogsArgument,
    labels: console.LabelsOption,
    settle: console.SettleOption = 0,
    folds: Annotated[
        int | None,
        typer.Option(help="Cross-validate by flight. Give the spec in place of the bundle."),
    ] = None,
    as_json: console.JsonFlag = False,
    report: ReportOption = None,
    scheduler: console.SchedulerOption = None,
) -> None:
    """Score a bundle's alarms against labelled faults."""
    errors: list[str] = []
    if folds is None and bundle.suffix == ".toml":
        raise InputError(f"{bundle}: this is a spec. Give its trained bundle, or add --folds.")
    if folds is None:
        batch = _evaluate(bundle, logs, labels, settle, report, scheduler)
        evaluation, errors = batch.evaluation, batch.errors
    elif report:
        raise InputError("--report: it plots one bundle, and --folds trains several. Drop one.")
    else:
        evaluation = _cross_validate(bundle, logs, labels, settle, folds, scheduler)
    if as_json:
        console.print_json(evaluation.to_json() | {"errors": errors})
    else:
        _print_scores(evaluation)
    console.fail_on(errors)


def _print_scores(evaluation: "Evaluation") -> None:
    from ground.words import quantity

    totals = evaluation.to_json()
    header, isolation = ["log", "fault", "start, s", "delay, s", "first check"], totals["isolation"]
    diagnoses = evaluation.manifest.diagnoser is not None
    rows = [
        [found.label.log, found.label.fault, f"{found.label.start:.14g}"]
        + ([quantity(found.delay_s or 0), found.alarm.check] if found.alarm else ["missed", ""])
        + ([str(found.diagnosis or "")] if diagnoses else [])
        for found in evaluation.isolations
    ]
    if rows:
        console.print_table(header + ["diagnosis"] * diagnoses, rows)
        print()
        console.print_table(
            ["fault", "labels", "detected", "median delay, s", "named"],
            [
                [fault, *("" if value is None else f"{value:g}" for value in row.values())]
                for fault, row in totals["by_fault"].items()
            ],
        )
    delay = totals["median_delay_s"]
    print(
        f"Detected {totals['detected']} of {totals['faults']} faults"
        + ("" if delay is None else f", with a median delay of {delay:g} s")
        + f". Monitored {totals['monitored_share']:.1%} of the time."
    )
    if isolation and rows:
        print(f"Named {isolation['named']} of {isolation['labels']} as their labels do.")
    print(*evaluation.caveats, evaluation.rate_verdict, sep="\n")


def _cross_validate(
    path: Path, logs: list[Path], labels: Path, settle_s: float, folds: int, scheduler: str | None
) -> "Evaluation":
    from ground.evaluate.crossval import cross_validate
    from ground.monitor.spec import read_spec

    if path.suffix == ".fwb":
        raise InputError(f"{path}: --folds trains once for each fold. Give the spec instead.")
    spec, paths = read_spec(path), log_paths(logs, labels)
    known_faults, read = labels_for(paths, labels), list(read_logs(paths, spec.log_format))
    with console.progress_bar() as progress:
        return cross_validate(spec, read, known_faults, folds, settle_s, progress, scheduler)


def _evaluate(
    bundle: Path,
    logs: list[Path],
    labels: Path | None,
    settle_s: float,
    report: Path | None,
    scheduler: str | None,
) -> "Batch":
    from ground.evaluate.batch import score_logs, was_trained_on
    from ground.evaluate.replay import Replayer

    console.check_output(report, [bundle, *logs, labels])
    replayer, paths = Replayer(bundle), log_paths(logs, labels)
    known_faults = labels_for(paths, labels) if labels else ()
    batch = score_logs(replayer, paths, known_faults, settle_s, scheduler)
    if not batch.paths:
        console.fail_on(batch.errors)
    for note in (note for log in batch.evaluation.logs for note in log.replay.notes):
        console.say(note)
    if labels and (seen := sum(was_trained_on(replayer, path) for path in batch.paths)):
        console.say(f"The bundle was trained on {seen} of these logs, which flatters its scores.")
    if report:
        from ground.report.page import write_report

        write_report(report, replayer, batch.evaluation, batch.paths, labelled=labels is not None)
        console.say(f"Wrote {report}.")
    return batch
