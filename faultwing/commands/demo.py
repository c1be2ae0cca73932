import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer


def demo(
    plant: Annotated[Literal["valve"], typer.Argument(metavar="[PLANT]")] = "valve",
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")] = Path("faultwing-demo"),
) -> None:
    """Run the whole chain on a simulated plant."""
    healthy, faulty = output / "healthy", output / "faulty"
    spec, bundle, report = output / "monitor.toml", output / f"{plant}.fwb", output / "report.html"
    _run("simulate", plant, "-o", healthy, "--runs", "12", "--seed", "1")
    _run("simulate", plant, "-o", faulty, "--fault", "all", "--runs", "1", "--seed", "2")
    _run("init", healthy / "*.csv", "-o", spec)
    _run("train", spec, healthy / "*.csv", "-o", bundle)
    _run(
        "evaluate", bundle, faulty / "*.csv", "--labels", faulty / "labels.csv", "--report", report
    )
    for link in ("serial", "can"):
        _run("hil", bundle, faulty / f"{plant}_f18_s2_001.csv", "--link", link)
    print(f"\nOpen the report: {report}")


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
