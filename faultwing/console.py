"""What commands share: arguments, and printing. Only results go to standard output."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from onboard.errors import InputError
from onboard.files import write_whole

if TYPE_CHECKING:
    from ground.logs import Log, TimeFormat

_LOG_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq")

BundleArgument = Annotated[Path, typer.Argument(metavar="MODEL.fwb")]
LogsArgument = Annotated[list[Path], typer.Argument(metavar="LOG...", help="CSV or Parquet logs.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
TimeOption = Annotated[str | None, typer.Option("--time", help="The time column's name.")]
TimeUnitOption = Annotated[
    Literal["s", "ms", "us", "ns"] | None, typer.Option(help="The time column's unit.")
]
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


def log_paths(paths: Sequence[Path], labels: Path | None = None) -> list[Path]:
    """The paths, each once, less the labels, which a pattern such as runs/*.csv also matches."""
    labels_path = labels and labels.resolve()
    once = {path.resolve(): path for path in paths}
    logs = [p for whole, p in once.items() if p.name != "labels.csv" and whole != labels_path]
    if not logs:
        raise InputError(f"{paths[0]}: these are labels. Give at least one log.")
    if labels is not None:
        from ground.logs.labels import check_distinct_names

        check_distinct_names(logs)
    return logs


def read_logs(paths: Iterable[Path], time_format: "TimeFormat") -> Iterator["Log"]:
    from ground.logs import read_log

    for path in paths:
        log = read_log(path, time_format)
        for note in log.notes:
            say(note)
        yield log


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
    if not is_table and output.suffix.lower() in _LOG_SUFFIXES:
        raise InputError(f"{output}: this looks like a log, and would be lost. Name another file.")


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
    import time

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
