"""What commands share: arguments, and printing. Only results go to standard output."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from onboard.errors import BAD_INPUT_STATUS, InputError
from onboard.files import write_whole

if TYPE_CHECKING:
    from ground.logs import Log, TimeFormat, TimeUnit

BundleArgument = Annotated[Path, typer.Argument(metavar="MODEL.fwb")]
LogsArgument = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="Logs, or folders of them.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
TimeOption = Annotated[str | None, typer.Option("--time", help="The time column's name.")]
TimeUnitOption = Annotated[
    Literal["s", "ms", "us", "ns"] | None, typer.Option(help="The time column's unit.")
]
RowRateOption = Annotated[
    float | None, typer.Option(min=1e-6, max=1e9, help="Rows a second, if there is no time column.")
]
DbcOption = Annotated[Path | None, typer.Option(metavar="FILE.dbc", help="For CAN captures.")]
SettleOption = Annotated[
    float, typer.Option(min=0, help="Seconds after a fault in which alarms aren't false.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster, not the local cores.")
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
    """The files, each once, less the labels, which a pattern such as runs/*.csv also matches."""
    labels_path = labels and labels.resolve()
    once = {file.resolve(): file for path in paths for file in _files(path)}
    logs = [p for whole, p in once.items() if p.name != "labels.csv" and whole != labels_path]
    if not logs:
        raise InputError(f"{paths[0]}: these are labels. Give at least one log.")
    if labels is not None:
        from ground.logs.labels import check_distinct_names

        check_distinct_names(logs)
    return logs


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inside = (file for file in path.rglob("[!.]*") if _is_log(file) and file.is_file())
    if not (files := sorted(inside)):
        raise InputError(f"{path}: this folder has no logs. Give one that has, or files.")
    return files


def _is_log(path: Path) -> bool:
    from ground.logs.read import LOG_SUFFIXES

    return path.suffix.lower() in LOG_SUFFIXES


def log_format(
    time: str | None, unit: "TimeUnit | None", row_rate: float | None, dbc: Path | None
) -> "TimeFormat":
    from ground.logs import TimeFormat

    if dbc is None:
        return TimeFormat(time, unit, row_rate)
    from ground.export.bus import dbc_text

    return TimeFormat(time, unit, row_rate, dbc_text(dbc))


def fail_on(errors: Sequence[str]) -> None:
    """For logs that couldn't be used, once all that could be done with the rest is done."""
    for error in errors:
        say(error)
    if errors:
        raise typer.Exit(BAD_INPUT_STATUS)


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
    if not is_table and _is_log(output):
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
