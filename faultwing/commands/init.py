import os
from pathlib import Path
from typing import Annotated

import typer

from faultwing import console


def init(
    logs: console.LogsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="monitor.toml")],
    channels: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Use only these columns.")
    ] = None,
    labels: console.TrainingLabelsOption = None,
    rate: Annotated[
        float | None,
        typer.Option(min=1e-6, max=1e5, help="Ticks a second; by default the median channel's."),
    ] = None,
    max_checks: Annotated[int, typer.Option(min=1, max=256, help="Most relations to check.")] = 24,
    time: console.TimeOption = None,
    time_unit: console.TimeUnitOption = None,
    row_rate: console.RowRateOption = None,
    dbc: console.DbcOption = None,
) -> None:
    """Look at healthy logs, and write a spec for a monitor."""
    from ground.logs import read_labels
    from ground.monitor.spec import parse_spec
    from ground.monitor.spec_text import spec_text
    from ground.monitor.suggest import suggest
    from ground.words import counted

    console.check_output(output, [*logs, labels, dbc])
    time_format = console.log_format(time, time_unit, row_rate, dbc)
    proposal = suggest(
        list(console.read_logs(console.log_paths(logs, labels), time_format)),
        [name.strip() for name in channels.split(",")] if channels else None,
        read_labels(labels) if labels else (),
        rate,
        max_checks,
    )
    dbc_from_spec = os.path.relpath(dbc, output.parent) if dbc else None
    spec = parse_spec(spec_text(proposal, time_format, dbc_from_spec), output)
    console.write_keeping_earlier(output, spec.text.encode())
    print(
        f"Wrote {output}: {counted(len(spec.checks), 'check')} on {len(spec.channels)} of"
        f" {counted(len(proposal.columns), 'channel')}, at {spec.settings.rate_hz:g} Hz."
    )
