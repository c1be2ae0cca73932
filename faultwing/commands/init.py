import os
from pathlib import Path
from typing import Annotated

import typer

from faultwing import console
from faultwing.logs import (
    LogOptions,
    channel_names,
    labels_for,
    log_paths,
    read_logs,
    with_log_options,
)


@with_log_options
def init(
    logs: console.LogsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="monitor.toml")],
    channels: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Use only these columns.")
    ] = None,
    labels: console.TrainingLabelsOption = None,
    rate: Annotated[
        float | None, console.number(1e-6, 1e5, "Ticks a second; by default the median channel's.")
    ] = None,
    max_checks: Annotated[int, typer.Option(min=1, max=256, help="Most relations to check.")] = 24,
    *,
    log_options: LogOptions,
) -> None:
    """Look at healthy logs, and write a spec for a monitor."""
    from ground.monitor.spec import parse_spec
    from ground.monitor.spec_text import spec_text
    from ground.monitor.suggest import suggest
    from ground.words import counted

    dbc = log_options.dbc
    console.check_output(output, [*logs, labels, dbc])
    paths = log_paths(logs, labels)
    proposal = suggest(
        list(read_logs(paths, log_options.format)),
        channel_names(channels),
        labels_for(paths, labels),
        rate,
        max_checks,
    )
    dbc_from_spec = os.path.relpath(dbc, output.parent) if dbc else None
    spec = parse_spec(spec_text(proposal, log_options.format, dbc_from_spec), output)
    console.write_keeping_earlier(output, spec.text.encode())
    print(
        f"Wrote {output}: {counted(len(spec.checks), 'check')} on {len(spec.channels)} of"
        f" {counted(len(proposal.columns), 'channel')}, at {spec.settings.rate_hz:g} Hz."
    )
