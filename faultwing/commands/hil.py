from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from faultwing import console
from onboard.can_port import parse_can_options
from onboard.errors import InputError
from onboard.ports import DEFAULT_BAUD

if TYPE_CHECKING:
    from hil import Result

_EXIT_STATUS = {"pass": 0, "fail": 1, "invalid": 3}


def _file(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words)


def hil(
    bundle: console.BundleArgument,
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A log, a CAN capture, or plant:NAME[:FAULT].")
    ],
    link: Literal["serial", "can"] = "serial",
    target: Literal["process", "cortex-m4", "external", "simulated"] = "process",
    port: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An external target's serial URL or INTERFACE:CHANNEL."),
    ] = None,
    baud: Annotated[
        int | None, typer.Option(help=f"By default the scenario's, or {DEFAULT_BAUD}.")
    ] = None,
    can_option: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For python-can, such as bitrate=500000."),
    ] = None,
    speed: Annotated[
        str, typer.Option(metavar="X|max", help="A multiple of real time, or lockstep.")
    ] = "max",
    deadline_ms: Annotated[
        float | None, typer.Option(help="For each reply; by default the tick's period.")
    ] = None,
    scenario: Annotated[Path | None, _file("FILE.toml", "Wire, faults and requirements.")] = None,
    report: Annotated[Path | None, _file("FILE.html", "Write a report with plots.")] = None,
    junit: Annotated[Path | None, _file("FILE.xml", "Write the verdicts as JUnit XML.")] = None,
    capture: Annotated[Path | None, _file("FILE.log", "Write the frames as candump does.")] = None,
    as_json: console.JsonFlag = False,
) -> None:
    """Feed a log to a target, and check its answers and timing."""
    from hil import Rig, outputs
    from hil.sources import Recording, open_source

    console.check_outputs([report, junit, capture], [bundle, log, scenario])
    deadline_s = None if deadline_ms is None else deadline_ms / 1000
    options = parse_can_options(can_option or [])
    rig = Rig(bundle, link, target, port, _speed(speed), deadline_s, baud, scenario, options)
    source = open_source(log, rig.replayer, rig.scenario.seed)
    for note in source.log.notes if isinstance(source, Recording) else ():
        console.say(note)
    if rig.speed and target != "simulated":
        # A progress bar is drawn by a thread, which would hold up the pacing.
        console.say(f"Feeding over {link} at {rig.speed:g} times real time.")
        result = rig.run(source, capture=capture)
    else:
        with console.progress_bar() as progress:
            result = rig.run(source, lambda *done: progress(f"Feeding over {link}", *done), capture)
    if as_json:
        console.print_json(result.to_json())
    else:
        _print(result, in_full=scenario is not None)
    for path, write in [(junit, outputs.write_junit), (report, outputs.write_html)]:
        if path is not None:
            write(path, result)
    if status := _EXIT_STATUS[result.verdict]:
        raise typer.Exit(status)


def _speed(text: str) -> float | None:
    try:
        return None if text == "max" else float(text)
    except ValueError:
        raise InputError(f'--speed: "{text}" is not a speed. Give a number, or max.') from None


def _print(result: "Result", in_full: bool) -> None:
    from ground.words import counted, quantity

    print(
        f"{result.verdict.upper()}: {counted(result.ticks, 'tick')} over {result.link},"
        f" {result.mismatches:,} {'mismatch' if result.mismatches == 1 else 'mismatches'},"
        f" {result.deadline_misses:,} {'miss' if result.deadline_misses == 1 else 'misses'} of the"
        f" {quantity(result.deadline_us / 1000, 'ms')} deadline."
    )
    rows = [
        [name, t.source, *(f"{x:,.0f}" for x in (t.samples, t.p50, t.p99, t.max, t.misses))]
        for name, t in result.timings.items()
    ]
    if rows:
        console.print_table(
            ["microseconds", "basis", "samples", "p50", "p99", "max", "misses"], rows
        )
    analysis = result.analysis
    bound = "a tick and its reply may not fit in a period"
    if analysis.reply_bound_us is not None:
        bound = f"a reply within {quantity(analysis.reply_bound_us / 1000, 'ms', 4)}"
        bound += "" if analysis.tick_source else " plus the tick's own time"
    print(f"Analysed for {analysis.wire}: load {quantity(analysis.load_percent, '%', 3)}, {bound}.")
    if not in_full:
        for reason in result.reasons:
            print(f"{reason.rstrip('.')}.")
        return
    print()
    console.print_table(
        ["requirement", "verdict", "found"],
        [[f.id, f.verdict, f"{f.found} ({f.source})"] for f in result.requirements],
    )
    if result.faults:
        print()
        rows = [[fault.name, fault.kind, fault.evidence] for fault in result.faults]
        console.print_table(["fault", "kind", "evidence"], rows)
