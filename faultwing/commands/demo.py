import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from faultwing.console import write_keeping_earlier


def demo(
    plant: Annotated[Literal["eps", "valve"], typer.Argument(metavar="[eps|valve]")] = "eps",
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")] = Path("faultwing-demo"),
) -> None:
    """Run the whole chain on a simulated aircraft electrical system, or valve."""
    training, unseen = output / plant / "training", output / plant / "unseen"
    spec, bundle, report = (output / f"{plant}.{suffix}" for suffix in ("toml", "fwb", "html"))
    if plant == "eps":
        _simulate_electrical_system(training, unseen)
        write_keeping_earlier(spec, Path(__file__).with_name("demo_eps.toml").read_bytes())
        print(f"\nWrote {spec}, which has the tests, the matrix, and what feeds what.")
    else:
        _run("simulate", plant, "-o", training, "--runs", "12", "--seed", "1")
        _run("simulate", plant, "-o", unseen, "--fault", "all", "--runs", "1", "--seed", "2")
        _run("init", training / "*.csv", "-o", spec)
    _run("train", spec, *_labelled(training), "-o", bundle)
    _run("evaluate", bundle, *_labelled(unseen), "--report", report)
    flown = unseen / {"eps": "eps_paper_s2_001.csv", "valve": "valve_f18_s2_001.csv"}[plant]
    for link in (["serial", "--baud", "921600"], ["can"]):
        # A busy desktop can stall any process for longer than a tick at 100 Hz.
        _run("hil", bundle, flown, "--link", *link, "--deadline-ms", "1000")
    print(f"\nOpen the report: {report}")


def _simulate_electrical_system(training: Path, unseen: Path) -> None:
    _run("simulate", "eps", "-o", training, "--fault", "all", "--seed", "1")
    for options in [
        "--fault all",
        "--fault F3+F7",
        "--fault F2 --intermittent 0.6",
        "--scenario paper",
    ]:
        seed = "3" if "intermittent" in options else "2"
        _run("simulate", "eps", "-o", unseen, *options.split(), "--runs", "1", "--seed", seed)


def _labelled(folder: Path) -> list[str | Path]:
    return [folder / "*.csv", "--labels", folder / "labels.csv"]


def _run(*words: str | Path) -> None:
    """Show a command as the user would type it, and run it."""
    from faultwing.cli import app

    arguments, shown = [], []
    for word in words:
        if isinstance(word, Path) and word.name == "*.csv":
            arguments += sorted(map(str, word.parent.glob(word.name)))
            shown.append(f"{shlex.quote(str(word.parent))}/{word.name}")
        else:
            arguments.append(str(word))
            shown.append(shlex.quote(str(word)))
    print(f"\n$ faultwing {' '.join(shown)}", flush=True)
    if status := app(arguments, standalone_mode=False):
        raise typer.Exit(status)
