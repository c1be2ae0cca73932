from pathlib import Path
from typing import Annotated

import typer

from faultwing import console
from faultwing.logs import labels_for, log_paths

TrialsOption = Annotated[int, typer.Option(min=1, max=10_000, help="Times to try each fault at.")]
WithinOption = Annotated[
    float | None, console.number(1e-6, 1e7, "Seconds to catch it in; 100 ticks by default.")
]


def campaign(
    bundle: console.BundleArgument,
    logs: console.LogsArgument,
    labels: console.TrainingLabelsOption = None,
    trials: TrialsOption = 10,
    within: WithinOption = None,
    seed: console.SeedOption = 0,
    scheduler: console.SchedulerOption = None,
    as_json: console.JsonFlag = False,
) -> None:
    """Inject sensor faults into healthy logs, and find the smallest caught."""
    from ground.evaluate.campaign import run_campaign
    from ground.evaluate.replay import Replayer
    from ground.report.campaign import campaign_notes, campaign_table

    paths = log_paths(logs, labels)
    known_faults = labels_for(paths, labels)
    found = run_campaign(Replayer(bundle), paths, known_faults, trials, within, seed, scheduler)
    if as_json:
        console.print_json(found.to_json())
    else:
        console.print_table(*campaign_table(found))
        print(*campaign_notes(found), sep="\n")
    console.fail_on(found.errors)


def evidence(
    bundle: console.BundleArgument,
    logs: console.LogsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html")],
    labels: Annotated[
        Path | None, typer.Option(metavar="labels.csv", help="Without it, the logs are healthy.")
    ] = None,
    hil: Annotated[
        list[Path] | None, typer.Option(metavar="RUN.json", help="From `hil --json`; repeatable.")
    ] = None,
    settle: console.SettleOption = 0,
    trials: TrialsOption = 10,
    within: WithinOption = None,
    scheduler: console.SchedulerOption = None,
) -> None:
    """Write one report for a review, from logs that training didn't see."""
    from ground.evaluate.batch import score_logs
    from ground.evaluate.campaign import refuse_if_seen, run_campaign
    from ground.evaluate.replay import Replayer
    from ground.logs.log import file_digest
    from ground.report.evidence import Evidence, read_hil_result
    from ground.report.page import write_report

    console.check_output(output, [bundle, *logs, labels, *(hil or ())])
    replayer, paths = Replayer(bundle), log_paths(logs, labels)
    runs = [read_hil_result(path, replayer.manifest) for path in hil or ()]
    digests = {bundle.name: file_digest(bundle)} | {
        p.name: refuse_if_seen(replayer, p) for p in paths
    }
    known_faults = labels_for(paths, labels)
    batch = score_logs(replayer, paths, known_faults, settle, scheduler)
    console.fail_on(batch.errors)
    found = run_campaign(replayer, paths, known_faults, trials, within, 0, scheduler)
    for error in found.errors:
        console.say(error)
    write_report(output, replayer, batch.evaluation, paths, True, Evidence(digests, found, runs))
    print(f"Wrote {output}.")
