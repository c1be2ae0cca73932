from pathlib import Path
from typing import Annotated

import typer

from onboard.errors import InputError


def simulate(
    plant: Annotated[str, typer.Argument(metavar="PLANT", help="Such as valve.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    fault: Annotated[
        str | None, typer.Option(metavar="NAME|all", help="By default every run is healthy.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="How many; with all, of each fault.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write logs and labels from a simulated plant."""
    from ground.plants import PLANTS, write_runs
    from ground.words import counted

    if plant not in PLANTS:
        raise InputError(f"{plant}: no such plant. Give one of {', '.join(PLANTS)}.")
    model = PLANTS[plant]
    paths = write_runs(model.runs(model.plan(fault, runs), seed), output)
    print(f"Wrote {counted(len(paths), 'log')} and labels.csv in {output}.")
