from pathlib import Path
from typing import Annotated

import typer

from faultwing import console
from onboard.errors import InputError


def simulate(
    plant: Annotated[
        str,
        typer.Argument(
            metavar="PLANT", help="eps, valve, ship, f14, turbofan or gtm, or a variant."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    fault: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|all", help="Join several with +. By default every run is healthy."
        ),
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="A fixed timeline, such as the eps's paper.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="How many; with all, of each fault.")
    ] = None,
    seed: console.SeedOption = 0,
    start: Annotated[
        float | None, typer.Option(metavar="S", help="When faults start. By default, at random.")
    ] = None,
    end: Annotated[
        float | None, typer.Option(metavar="S", help="When they end. By default, with the run.")
    ] = None,
    severity: Annotated[
        float | None, typer.Option(help="Up to 1. By default, about the fault's usual one.")
    ] = None,
    ramp: Annotated[
        float | None, typer.Option(metavar="S", help="Faults grow over this long.")
    ] = None,
    intermittent: Annotated[
        float | None, typer.Option(metavar="S", help="Faults come and go with this period.")
    ] = None,
    duty: Annotated[
        float | None, typer.Option(help="The share of each period that they act for: 0.5.")
    ] = None,
    noise: Annotated[float, typer.Option(help="Scales the sensors' noise.")] = 1.0,
    waveforms: Annotated[
        bool, typer.Option("--waveforms", help="Log sampled waveforms, not RMS values.")
    ] = False,
) -> None:
    """Write logs and labels from a simulated plant."""
    from ground.plants import PLANTS, write_runs
    from ground.words import counted

    if plant not in PLANTS:
        raise InputError(f"{plant}: no such plant. Give one of {', '.join(PLANTS)}.")
    model = PLANTS[plant]
    shape = {"start": start, "end": end, "severity": severity, "ramp_s": ramp}
    shape |= {"period_s": intermittent, "duty": duty}
    fixed = {field: value for field, value in shape.items() if value is not None}
    if fixed and fault is None:
        raise InputError("--fault: the options that shape a fault need one. Name it, or give all.")
    if duty is not None and intermittent is None:
        raise InputError("--duty: only an intermittent fault has one. Add --intermittent PERIOD.")
    if scenario is not None and fault is not None:
        raise InputError("--scenario: it brings its own faults. Leave out --fault.")
    if scenario is not None and scenario not in model.scenarios:
        known = ", ".join(model.scenarios) or "none"
        raise InputError(f'--scenario: the {plant} has no "{scenario}". It has {known}.')
    plan = model.plan(scenario, runs or 1) if scenario else model.plan(fault, runs)
    paths = write_runs(model.runs(plan, seed, noise, waveforms, **fixed), output)
    print(f"Wrote {counted(len(paths), 'log')} and labels.csv in {output}.")
