from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultwing import console

if TYPE_CHECKING:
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
) -> None:
    """Run logs through a bundle, and list the events."""
    from ground.evaluate.score import monitored_share
    from ground.words import counted

    evaluation = _evaluate(bundle, logs, None, 0, report)
    if as_json:
        console.print_json({"logs": [log.replay.to_json() for log in evaluation.logs]})
        return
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
    labels: Annotated[Path, typer.Option(metavar="labels.csv", help="log,start,end,fault")],
    settle: Annotated[
        float, typer.Option(min=0, help="Seconds after a fault in which alarms aren't false.")
    ] = 0,
    folds: Annotated[
        int | None,
        typer.Option(help="Cross-validate by flight. Give the spec in place of the bundle."),
    ] = None,
    as_json: console.JsonFlag = False,
    report: ReportOption = None,
) -> None:
    """Score a bundle's alarms against labelled faults."""
    from ground.words import quantity

    if folds is None:
        evaluation = _evaluate(bundle, logs, labels, settle, report)
    else:
        evaluation = _cross_validate(bundle, logs, labels, settle, report, folds)
    totals = evaluation.to_json()
    if as_json:
        console.print_json(totals)
        return
    header, isolation = ["log", "fault", "start, s", "delay, s", "first check"], totals["isolation"]
    rows = [
        [found.label.log, found.label.fault, f"{found.label.start:.14g}"]
        + ([quantity(found.delay_s or 0), found.alarm.check] if found.alarm else ["missed", ""])
        + ([str(found.diagnosis or "")] if isolation else [])
        for found in evaluation.isolations
    ]
    if rows:
        console.print_table(header + ["diagnosis"] * bool(isolation), rows)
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
    print(evaluation.rate_verdict)


def _cross_validate(
    path: Path, logs: list[Path], labels: Path, settle_s: float, report: Path | None, folds: int
) -> "Evaluation":
    from ground.evaluate.crossval import cross_validate
    from ground.logs.labels import read_labels
    from ground.monitor.spec import read_spec
    from onboard.errors import InputError

    if path.suffix == ".fwb":
        raise InputError(f"{path}: --folds trains once for each fold. Give the spec instead.")
    if report:
        raise InputError("--report: it plots one bundle, and --folds trains several. Drop one.")
    spec, known_faults = read_spec(path), read_labels(labels)
    read = list(console.read_logs(console.log_paths(logs, labels), spec.settings.time_format))
    with console.progress_bar() as progress:
        return cross_validate(spec, read, known_faults, folds, settle_s, progress)


def _evaluate(
    bundle: Path, logs: list[Path], labels: Path | None, settle_s: float, report: Path | None
) -> "Evaluation":
    from ground.evaluate.replay import Replayer
    from ground.evaluate.score import Evaluation, score_log
    from ground.logs.labels import labels_of, read_labels

    console.check_output(report, [bundle, *logs, labels])
    replayer, paths = Replayer(bundle), console.log_paths(logs, labels)
    known_faults = read_labels(labels) if labels else []
    scores = []
    for log in console.read_logs(paths, replayer.manifest.time_format):
        scores.append(score_log(replayer.replay(log), labels_of(log, known_faults), settle_s))
        if clipped := scores[-1].replay.saturated:
            console.say(f"{log.path}: {clipped:,} samples were clipped to their channel's range.")
    evaluation = Evaluation(replayer.manifest, scores)
    if report:
        from ground.report.page import write_report

        write_report(report, replayer, evaluation, paths, labelled=labels is not None)
        console.say(f"Wrote {report}.")
    return evaluation
