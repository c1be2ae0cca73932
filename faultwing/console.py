"""What commands share: options, output files, and printing.

Only results go to standard output.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from onboard.errors import BAD_INPUT_STATUS, InputError
from onboard.files import write_whole


def number(low: float, high: float, help: str) -> Any:
    """An option for a float in a range. typer's own `min` and `max` let NaN through."""

    def check(option: typer.CallbackParam, value: float | None) -> float | None:
        if value is not None:
            require(option.opts[0], value, low, high)
        return value

    return typer.Option(callback=check, help=help)


def require(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{option}: give a value from {low:g} to {high:g}.")


BundleArgument = Annotated[Path, typer.Argument(metavar="MODEL.fwb")]
LogsArgument = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="Logs, or folders of them.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
SeedOption = Annotated[int, typer.Option(min=0)]
SettleOption = Annotated[
    float, number(0, 1e9, "Seconds after a fault in which alarms aren't false.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster, not the local cores.")
]
LabelsOption = Annotated[Path, typer.Option(metavar="labels.csv", help="log,start,end,fault")]
TrainingLabelsOption = Annotated[
    Path | None, typer.Option(metavar="labels.csv", help="Faults to keep out of the healthy time.")
]


def say(text: str) -> None:
    print(text, file=sys.stderr)


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def is_log(path: Path) -> bool:
    from ground.logs.read import LOG_SUFFIXES

    return path.suffix.lower() in LOG_SUFFIXES


def fail_on(errors: Sequence[str]) -> None:
    """For logs that couldn't be used, once all that could be done with the rest is done."""
    for error in errors:
        say(error)
    if errors:
        raise typer.Exit(BAD_INPUT_STATUS)


def check_output(
    output: Path | None, inputs: Iterable[Path | None], is_table: bool = False
) -> None:
    """Refuse, before any work is done, to write over an input, a log or a folder."""
    if output is None or not output.exists():
        return
    if output.is_dir():
        raise InputError(f"{output}: this is a folder. Give the name of a file.")
    if any(path is not None and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: this is also an input. Write to another file.")
    # With its value forgotten, an option takes the first log of a pattern such as *.csv.
    if not is_table and is_log(output):
        raise InputError(f"{output}: this looks like a log, and would be lost. Name another file.")


def check_outputs(
    outputs: Iterable[Path | None], inputs: Sequence[Path | None], table: Path | None = None
) -> None:
    """As `check_output`, and refuse to write one output over another.

    table: the output, if any, that may replace a file that looks like a log.
    """
    taken = set()
    for output in filter(None, outputs):
        check_output(output, inputs, is_table=output is table)
        if output.resolve() in taken:
            raise InputError(f"{output}: two outputs have this name. Give each its own.")
        taken.add(output.resolve())


def write_keeping_earlier(path: Path, content: bytes) -> None:
    """For a file that the user may have spent hours editing."""
    if path.exists() and path.read_bytes() != content:
        backups = (path.with_name(f"{path.name}.{k}.bak") for k in count(1))
        backup = next(backup for backup in backups if not backup.exists())
        write_whole(backup, path.read_bytes())
        say(f"Kept the earlier {path} as {backup}.")
    write_whole(path, content)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. Elsewhere, a line every few seconds, so that a job's log shows life."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    next_line_at = time.monotonic() + 2
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading", total=None)

        def update(doing: str, done: int, total: int) -> None:
            nonlocal next_line_at
            bar.update(task, description=doing, completed=done, total=total)
            if not console.is_terminal and time.monotonic() >= next_line_at:
                say(f"{done / total:4.0%} {doing}")
                next_line_at = time.monotonic() + 5

        yield update
