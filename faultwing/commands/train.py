from pathlib import Path
from typing import Annotated

import typer

from faultwing import console


def train(
    spec: Annotated[Path, typer.Argument(metavar="monitor.toml")],
    logs: console.LogsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.fwb")],
    labels: console.TrainingLabelsOption = None,
) -> None:
    """Fit a spec to healthy logs, set its thresholds, and write a bundle."""
    from ground.export.bundle import write_bundle
    from ground.export.manifest import Manifest
    from ground.logs import read_labels
    from ground.monitor import train as training
    from ground.monitor.package import package
    from ground.monitor.spec import read_spec
    from ground.report.explain import bundle_lines
    from ground.words import duration
    from onboard import read_bundle

    console.check_output(output, [spec, *logs, labels])
    parsed, known_faults = read_spec(spec), read_labels(labels) if labels else ()
    with console.progress_bar() as progress:
        read = console.read_logs(console.log_paths(logs, labels), parsed.settings.time_format)
        trained = training.train(parsed, read, known_faults, progress)
    write_bundle(output, package(trained))
    console.say(f"Trained on {duration(trained.bench.data.hours)} of healthy time.")
    print(*bundle_lines(Manifest.of(read_bundle(output)), rules=False), sep="\n")
    print(f"Wrote {output}.")
