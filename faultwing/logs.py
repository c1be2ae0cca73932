"""How commands find and read the logs that they are given."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from faultwing import console
from onboard.errors import InputError

if TYPE_CHECKING:
    from ground.logs import Label, Log, LogFormat


@dataclass(frozen=True)
class LogOptions:
    """How to read logs, for a command that has no spec or bundle to say so."""

    time: Annotated[str | None, typer.Option("--time", help="The time column's name.")] = None
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None, typer.Option(help="The time column's unit.")
    ] = None
    row_rate: Annotated[
        float | None, console.number(1e-6, 1e9, "Rows a second, if there is no time column.")
    ] = None
    dbc: Annotated[Path | None, typer.Option(metavar="FILE.dbc", help="For CAN captures.")] = None

    @cached_property
    def format(self) -> "LogFormat":
        from ground.logs import LogFormat

        if self.dbc is None:
            return LogFormat(self.time, self.time_unit, self.row_rate)
        from ground.export.bus import dbc_text

        return LogFormat(self.time, self.time_unit, self.row_rate, dbc_text(self.dbc))


def with_log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of `LogOptions` in place of the command's `log_options`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "log_options"]
    shared = inspect.signature(LogOptions).parameters
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

    def run(**options: Any) -> None:
        log_options = LogOptions(**{name: options.pop(name) for name in shared})
        command(**options, log_options=log_options)

    update_wrapper(run, command)
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    return run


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
    """Hidden folders are passed over: editors keep copies of files in them."""
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if console.is_log(file)
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise InputError(f"{path}: this folder has no logs. Give one that has, or files.")
    return files


def read_logs(paths: Iterable[Path], log_format: "LogFormat") -> Iterator["Log"]:
    from ground.logs import read_log

    for path in paths:
        log = read_log(path, log_format)
        for note in log.notes:
            console.say(note)
        yield log


def read_labels(path: Path | None) -> Sequence["Label"]:
    from ground import logs

    return logs.read_labels(path) if path else ()


def labels_for(logs: Sequence[Path], path: Path | None) -> Sequence["Label"]:
    """As `read_labels`, with a note where a slip would make faults count as healthy time."""
    labels, names = read_labels(path), {log.name for log in logs}
    if labels and names.isdisjoint(label.log for label in labels):
        console.say(f"{path}: it names none of these logs, so all their time counts as healthy.")
    for beside in () if path else dict.fromkeys(log.with_name("labels.csv") for log in logs):
        with suppress(InputError, OSError):
            if not names.isdisjoint(label.log for label in read_labels(beside)):
                console.say(f"{beside}: its faults count as healthy time. Give it to --labels.")
    return labels


def channel_names(text: str | None) -> list[str] | None:
    """From an option's A,B,C."""
    return [name.strip() for name in text.split(",")] if text else None
