from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultwing import console
from onboard.errors import InputError

if TYPE_CHECKING:
    from ground.recorder import Recording
    from ground.recorder.explain import Row

_ROWS_PRINTED = 200


def events(
    source: Annotated[
        Path, typer.Argument(metavar="DIR", help="A flight recorder's folder, or one .fwr file.")
    ],
    boot: Annotated[int | None, typer.Option(metavar="N", help="Only this boot.")] = None,
    as_json: console.JsonFlag = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every entry.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report with freeze frames.")
    ] = None,
    freeze_frames: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each alarm's freeze frame as CSV.")
    ] = None,
    logs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the recorded inputs as logs.")
    ] = None,
    replay: Annotated[
        Path | None,
        typer.Option(metavar="MODEL.fwb", help="Check that the inputs give the same events again."),
    ] = None,
) -> None:
    """Read the flight recorder, and explain each alarm."""
    from ground.recorder import explain
    from onboard.files import write_whole

    _check_outputs(csv, report, [freeze_frames, logs], [replay, source, *source.glob("*.fwr")])
    recording = _read(source, boot, inputs=bool(logs or replay))
    rows = [row for run in recording.runs for row in explain.rows(run)]
    replays, agrees = _replay(recording, replay) if replay else ({}, True)
    if csv:
        write_whole(csv, explain.to_csv(rows))
        console.say(f"Wrote {csv}.")
    if report:
        from ground.report.events import write_report

        write_report(report, recording, rows)
        console.say(f"Wrote {report}.")
    _write_tables(recording, freeze_frames, logs)
    if as_json:
        entries = [asdict(row) for row in rows]
        console.print_json({"entries": entries, "damage": recording.notes, "replays": replays})
    else:
        _print(rows)
        for run, verdict in replays.items():
            print(f"Replay of {run}: {verdict}.")
    if not agrees:
        raise typer.Exit(1)


def _check_outputs(
    csv: Path | None, report: Path | None, folders: list[Path | None], inputs: list[Path | None]
) -> None:
    from ground.recorder.explain import is_table_of_entries

    # Of the files that look like logs, only a table that this command wrote may be replaced.
    table = csv if csv and csv.is_file() and is_table_of_entries(csv) else None
    console.check_outputs([report, csv], inputs, table)
    for folder in folders:
        if folder and folder.is_file():
            raise InputError(f"{folder}: this is a file. Give the name of a folder.")


def _read(source: Path, boot: int | None, inputs: bool) -> "Recording":
    from ground.recorder import Recording, read_recording

    whole = read_recording(source, inputs)
    runs = [run for run in whole.runs if boot in (None, run.boot)]
    if not runs:
        first, last = whole.runs[0].boot, whole.runs[-1].boot
        raise InputError(f"{source}: no boot {boot}. Give one from {first} to {last}.")
    if inputs and not any(run.inputs for run in runs):
        raise InputError(f"{source}: no inputs were recorded. Run with --record-inputs.")
    for note in whole.notes:
        console.say(note)
    return Recording(source, runs, whole.notes)


def _replay(recording: "Recording", path: Path) -> tuple[dict[str, str], bool]:
    """A verdict for each run of this bundle, and whether some were replayed and none differed."""
    from ground.recorder.inputs import compare_with_replay
    from onboard import read_bundle

    bundle = read_bundle(path)
    runs = [run for run in recording.runs if run.bundle_crc == bundle.crc]
    if not runs:
        flown = ", ".join(dict.fromkeys(f"{run.bundle_crc:08X}" for run in recording.runs))
        raise InputError(f"{path}: this is bundle {bundle.crc:08X}. Give one that ran: {flown}.")
    found = {run.name: compare_with_replay(run, bundle) for run in runs}
    results = found.values()
    agrees = any(each.ticks for each in results) and not any(each.difference for each in results)
    return {name: str(agreement) for name, agreement in found.items()}, agrees


def _write_tables(recording: "Recording", freeze_frames: Path | None, logs: Path | None) -> None:
    from ground.recorder.tables import write_freeze_frames, write_logs
    from ground.words import counted

    if freeze_frames:
        paths = [path for run in recording.runs for path in write_freeze_frames(run, freeze_frames)]
        console.say(f"Wrote {counted(len(paths), 'freeze frame')} to {freeze_frames}.")
    if logs:
        for path, reasons in (log for run in recording.runs for log in write_logs(run, logs)):
            caveat = f" Its replay may differ from the flight: {', '.join(reasons)}."
            console.say(f"Wrote {path}.{caveat if reasons else ''}")


def _print(rows: list["Row"]) -> None:
    shown = rows
    if len(rows) > _ROWS_PRINTED:
        shown = [row for row in rows if row.state in ("fault", "")][-_ROWS_PRINTED:]
    for (boot, _, bundle), grouped in groupby(shown, key=lambda r: (r.boot, r.run, r.bundle)):
        run = list(grouped)
        print(f"Boot {boot}, bundle {bundle}, from {run[0].utc[:19].replace('T', ' ')} UTC")
        for row in run:
            time = f"tick {row.tick}" if row.time is None else f"{row.time:.10g} s"
            what = ": ".join(filter(None, [row.check, row.text]))
            print(f"{time:>16}  {row.state or row.kind:9}  {what}")
    if shown is not rows:
        print(f"These are only the latest alarms and notes; --csv gives all {len(rows):,} entries.")
