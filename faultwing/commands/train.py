from pathlib import Path
from typing import Annotated

import typer

from faultwing import console
from faultwing.logs import labels_for, log_paths, read_logs


def train(
    spec: Annotated[Path, typer.Argument(metavar="monitor.toml")],
    logs: console.LogsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.fwb")],
    labels: console.TrainingLabelsOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also plot how good each model is.")
    ] = None,
) -> None:
    """Fit a spec to healthy logs, set its thresholds, and write a bundle."""
    from ground.export.bundle import write_bundle
    from ground.export.manifest import Manifest
    from ground.monitor import train as training
    from ground.monitor.package import package
    from ground.monitor.spec import read_spec
    from ground.report.explain import bundle_lines
    from ground.words import duration
    from onboard import read_bundle

    console.check_outputs([output, report], [spec, *logs, labels])
    parsed, paths = read_spec(spec), log_paths(logs, labels)
    known_faults = labels_for(paths, labels)
    with console.progress_bar() as progress:
        read = read_logs(paths, parsed.log_format)
        trained = training.train(parsed, read, known_faults, progress)
    write_bundle(output, package(trained))
    console.say(f"Trained on {duration(trained.bench.data.hours)} of healthy time.")
    manifest = Manifest.of(read_bundle(output))
    print(*bundle_lines(manifest, rules=False), sep="\n")
    if report:
        from ground.report.goodness import write_training_report

        write_training_report(report, output.name, manifest)
    print(f"Wrote {output}.")
