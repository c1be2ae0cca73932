"""The `faultwing` command. Each subcommand imports what it needs only when it runs."""

import sys
from typing import Annotated

import typer

from faultwing.commands import (
    campaign,
    compare,
    demo,
    envelope,
    events,
    factors,
    firmware,
    forecast,
    hil,
    init,
    inspect,
    replay,
    show,
    signatures,
    simulate,
    train,
)
from onboard.errors import BAD_INPUT_STATUS, InputError, one_line

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    inspect.inspect,
    init.init,
    train.train,
    show.show,
    replay.replay,
    replay.evaluate,
    compare.compare,
    campaign.campaign,
    campaign.evidence,
    hil.hil,
    firmware.firmware,
    events.events,
    simulate.simulate,
    factors.factors,
    signatures.signatures,
):
    app.command()(command)
app.add_typer(envelope.app, name="envelope")
app.add_typer(forecast.app, name="forecast")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"faultwing {version('faultwing')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """From sensor logs to a fixed-point health monitor, checked over CAN and serial."""


def main(argv: list[str] | None = None) -> None:
    try:
        app(argv, prog_name="faultwing")
    except (InputError, OSError) as error:
        print(one_line(error), file=sys.stderr)
        sys.exit(BAD_INPUT_STATUS)
