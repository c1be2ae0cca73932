from pathlib import Path
from typing import Annotated, Literal

import typer

from faultwing import console
from onboard.errors import InputError
from onboard.ports import DEFAULT_BAUD

_EXIT_STATUS = {"pass": 0, "fail": 1, "invalid": 3}


def hil(
    bundle: console.BundleArgument,
    log: Annotated[Path, typer.Argument(metavar="LOG")],
    link: Literal["serial", "can"] = "serial",
    target: Literal["process", "external"] = "process",
    port: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An external target's serial URL or INTERFACE:CHANNEL."),
    ] = None,
    baud: Annotated[int, typer.Option(help="For an external serial target.")] = DEFAULT_BAUD,
    speed: Annotated[
        str, typer.Option(metavar="X|max", help="A multiple of real time, or lockstep.")
    ] = "max",
    deadline_ms: Annotated[
        float | None, typer.Option(help="For each reply; by default the tick's period.")
    ] = None,
    as_json: console.JsonFlag = False,
) -> None:
    """Feed a log to a target, and check its answers and timing."""
    from ground.words import quantity
    from hil import Rig

    deadline_s = None if deadline_ms is None else deadline_ms / 1000
    rig = Rig(bundle, link, target, port, _speed(speed), deadline_s, baud)
    (read,) = console.read_logs([log], rig.replayer.manifest.time_format)
    with console.progress_bar() as progress:
        result = rig.run(read, lambda done, total: progress(f"Feeding over {link}", done, total))
    if as_json:
        console.print_json(result.to_json())
    else:
        print(
            f"{result.verdict.upper()}: {result.ticks:,} ticks over {link}, {result.mismatches:,}"
            f" mismatches, {result.deadline_misses:,} misses of the"
            f" {quantity(result.deadline_us / 1000, 'ms')} deadline."
        )
        for name, times in [
            ("Latency", result.latency_us),
            ("Rig lateness", result.rig_lateness_us),
        ]:
            if times:
                print(
                    f"{name}, us: p50 {times.p50:,.0f}, p99 {times.p99:,.0f}, max {times.max:,.0f}."
                )
        for reason in result.reasons:
            print(f"{reason.rstrip('.')}.")
    if status := _EXIT_STATUS[result.verdict]:
        raise typer.Exit(status)


def _speed(text: str) -> float | None:
    try:
        return None if text == "max" else float(text)
    except ValueError:
        raise InputError(f'--speed: "{text}" is not a speed. Give a number, or max.') from None
