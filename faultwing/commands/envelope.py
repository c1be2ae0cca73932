from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from faultwing import console
from onboard.errors import InputError
from onboard.files import write_whole

if TYPE_CHECKING:
    from ground.envelope.aircraft import Aircraft
    from ground.envelope.bank import Bank
    from ground.envelope.judge import Score

app = typer.Typer(no_args_is_help=True, help="What a damaged aircraft can still fly.")

AircraftOption = Annotated[
    Path | None, typer.Option(metavar="aircraft.toml", help="By default, NASA's GTM.")
]
BankOption = Annotated[Path | None, typer.Option(metavar="BANK.npz", help="By default, the GTM's.")]
FailuresOption = Annotated[
    list[str] | None,
    typer.Option("--failure", metavar="NAME[=VALUE]", help="Such as left_engine or rudder_jam=8."),
]
AltitudeOption = Annotated[float, console.number(-2000, 36_000, "Pressure altitude.")]
ClimbOption = Annotated[float, console.number(-60, 60, "Flight-path angle.")]
CasesOption = Annotated[int, typer.Option(min=256, max=1_000_000, help="Failures to draw.")]
JobsOption = Annotated[int | None, typer.Option(min=1, max=256, help="By default, one a core.")]
CASES = 32_768


def _aircraft(path: Path | None) -> "Aircraft":
    from ground.envelope.aircraft import GTM, read_aircraft

    return read_aircraft(path or GTM)


def _bank(path: Path | None) -> "Bank":
    from ground.envelope.bank import GTM_BANK, read_bank

    return read_bank(path or GTM_BANK)


@app.command()
def fit(
    tables: Annotated[Path, typer.Argument(metavar="TABLES", help="CSV, or the GTM's .mat.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="aircraft.toml")],
    aircraft: AircraftOption = None,
) -> None:
    """Write an aircraft's file again, with derivatives fitted to aerodynamic tables."""
    from pydantic import ValidationError

    from ground.envelope.aircraft import COEFFICIENTS, GTM, read_aircraft
    from ground.envelope.fit import as_toml, fit_aircraft, read_tables
    from ground.envelope.gtm_tables import read_gtm_tables

    console.check_output(output, [tables])
    plane = read_aircraft(aircraft or GTM, fitted=False)
    read = (read_gtm_tables if tables.suffix == ".mat" else read_tables)(tables)
    try:
        plane, errors = fit_aircraft(plane, read)
    except ValueError as error:
        problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{tables}: {problem}.") from None
    console.write_keeping_earlier(output, as_toml(plane).encode())
    rows = [[name or "undamaged", *(f"{e:.4f}" for e in rms)] for name, rms in errors.items()]
    console.print_table(["RMS error", *COEFFICIENTS], rows)


@app.command()
def trim(
    speed_kt: Annotated[float, console.number(1, 1000, "Equivalent airspeed.")],
    altitude_ft: AltitudeOption,
    climb_deg: ClimbOption = 0,
    turn_deg_s: Annotated[float, console.number(-180, 180, "Positive to the right.")] = 0,
    failures: FailuresOption = None,
    aircraft: AircraftOption = None,
    as_json: console.JsonFlag = False,
) -> None:
    """Find the controls for a steady manoeuvre. Exits 1 if it can't be flown."""
    from ground.envelope.cases import Space
    from ground.envelope.point import trim_point

    plane = _aircraft(aircraft)
    case = Space.of(plane).parse(altitude_ft, climb_deg, failures or [])
    point = trim_point(plane, case, speed_kt, turn_deg_s)
    if as_json:
        console.print_json(asdict(point))
    else:
        figures = [[k, f"{v:z8.2f}"] for k, v in asdict(point).items() if isinstance(v, float)]
        stability = "stable" if point.stable else "unstable"
        console.print_table(
            ["flyable", f"yes, and {stability}" if point.flyable else "no"], figures
        )
    if not point.flyable:
        console.say(f"This can't be flown steadily: {'; '.join(point.reasons)}.")
        raise typer.Exit(1)


@app.command()
def sweep(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    aircraft: AircraftOption = None,
    cases: CasesOption = CASES,
    seed: console.SeedOption = 0,
    jobs: JobsOption = None,
    scheduler: console.SchedulerOption = None,
) -> None:
    """Find the envelopes of many failures, for `train`. Run it again to resume."""
    from ground.envelope import sweep as sweeping

    with console.progress_bar() as progress:
        found = sweeping.sweep(
            _aircraft(aircraft), cases, seed, output, jobs or -1, progress, scheduler
        )
    print(f"{cases:,} cases in {output}: {found.empty.sum():,} empty, {found.split.sum():,} split.")


@app.command()
def train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BANK.npz")],
    aircraft: AircraftOption = None,
    sweep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, BANK.sweep beside the bank.")
    ] = None,
    cases: CasesOption = CASES,
    layout: Annotated[
        Literal["shared", "paper"], typer.Option(help="Or a network a point and subsystem.")
    ] = "shared",
    hidden: Annotated[
        list[int] | None, typer.Option(min=1, max=512, help="A layer's size; repeat for more.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, max=100_000, help="Of the shared network.")] = 100,
    restarts: Annotated[int, typer.Option(min=1, max=100, help="Of the paper's networks.")] = 10,
    risk: Annotated[
        float, console.number(1e-4, 0.5, "States called flyable that may not be.")
    ] = 0.01,
    seed: console.SeedOption = 0,
    jobs: JobsOption = None,
    scheduler: console.SchedulerOption = None,
    as_json: console.JsonFlag = False,
) -> None:
    """Sweep, or resume sweeping, then train and calibrate a bank of networks."""
    from ground.envelope import sweep as sweeping
    from ground.envelope.bank import write_bank
    from ground.envelope.train import Design, train_bank

    if layout == "paper" and hidden and (len(hidden) > 1 or hidden[0] > 32):
        raise InputError("--hidden: the paper's networks have one layer. Give one size, up to 32.")
    console.check_output(output, [aircraft])
    sizes = tuple(hidden or (Design.hidden if layout == "shared" else [4]))
    plane, design = _aircraft(aircraft), Design(layout, sizes, epochs, restarts, risk, seed)
    folder = sweep or output.with_name(f"{output.stem}.sweep")
    with console.progress_bar() as progress:
        data = sweeping.sweep(plane, cases, seed, folder, jobs or -1, progress, scheduler)
        bank, score = train_bank(plane, data, design, jobs or -1, progress, scheduler)
    write_bank(output, bank)
    console.say(f"Wrote {output}, of {bank.weights:,} weights. On the cases that calibrated it:")
    _print_score(score, as_json)


@app.command()
def evaluate(
    bank: BankOption = None,
    cases: Annotated[int, typer.Option(min=1, max=100_000)] = 2048,
    seed: console.SeedOption = 0,
    as_json: console.JsonFlag = False,
) -> None:
    """Score a bank, through the integer core, against direct trimming of unseen failures."""
    from ground.envelope.evaluate import evaluate_bank

    with console.progress_bar() as progress:
        score = evaluate_bank(_bank(bank), cases, seed, progress)
    _print_score(score, as_json)


@app.command()
def plot(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.png")],
    altitude_ft: AltitudeOption = 800,
    climb_deg: ClimbOption = 0,
    failures: FailuresOption = None,
    bank: BankOption = None,
) -> None:
    """Draw the true envelope, the bank's estimate, and the healthy aircraft's."""
    from ground.envelope.plot import draw

    if output.suffix.lower() != ".png":
        raise InputError(f"{output}: the plot is a PNG. Give a name that ends in .png.")
    console.check_output(output, [bank])
    networks = _bank(bank)
    console.require("--altitude-ft", altitude_ft, *networks.aircraft.limits.altitude_ft)
    console.require("--climb-deg", climb_deg, *networks.aircraft.limits.climb_deg)
    case = networks.space.parse(altitude_ft, climb_deg, failures or [])
    picture, verdict = draw(networks, case, ", ".join(failures or ["healthy"]))
    write_whole(output, picture)
    print(f"Wrote {output}. {verdict}")


def _print_score(score: "Score", as_json: bool) -> None:
    if as_json:
        console.print_json(asdict(score))
        return
    console.print_table(
        ["cases", f"{score.cases:,}, of which {score.empty_cases:,} are rightly empty"],
        [
            ["intersection over union", f"{score.median_iou:.3f} at the median"],
            ["", f"{score.fifth_percentile_iou:.3f} at the fifth percentile"],
            ["called flyable, but not", f"{score.unflyable_share:.2%}"],
            ["flyable, but not called so", f"{score.missed_share:.2%}"],
        ],
    )
