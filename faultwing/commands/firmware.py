from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from faultwing import console

if TYPE_CHECKING:
    from hil.emulation.measure import Figures


def firmware(
    bundle: console.BundleArgument,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The project's folder.")
    ],
    board: Annotated[
        Literal["cortex-m4", "cortex-m0", "rv32", "posix", "template"],
        typer.Option(help="What `make` builds for. The last two are measured on cortex-m4."),
    ] = "cortex-m4",
    free_running: Annotated[
        bool, typer.Option("--free-running", help="Tick on the board's timer, not on sync frames.")
    ] = False,
    all_operations: Annotated[
        bool, typer.Option("--all-operations", help="Keep operations that the bundle doesn't use.")
    ] = False,
    as_json: console.JsonFlag = False,
) -> None:
    """Write a bundle as a C project, and measure its flash, RAM, stack and work."""
    from ground.extras import FIRMWARE
    from ground.firmware.boards import BOARDS, CORTEX_M4, EMULATED
    from ground.firmware.limits import Limits
    from ground.firmware.project import write_project
    from onboard import read_bundle

    opened, chosen = read_bundle(bundle), BOARDS[board]
    limits = Limits.of(opened)
    project = write_project(opened, output, chosen, all_operations, free_running)
    console.say(f"Wrote {output}. Run `make` there to build {Path('build', chosen.image)}.")
    if as_json:
        FIRMWARE.require("Measuring it")
    elif limits != Limits():
        FIRMWARE.require("Checking the spec's [firmware] limits")
    elif not FIRMWARE.is_installed():
        console.say(FIRMWARE.missing("Cross-building or measuring it"))
        return

    from ground.firmware.build import cross_build
    from hil.emulation.measure import measure

    image = cross_build(project, chosen if chosen in EMULATED else CORTEX_M4)
    figures = measure(image, opened, free_running)
    failures = list(figures.failures(limits))
    if as_json:
        where = {"board": image.board.name, "image": str(image.path)}
        console.print_json(where | asdict(figures) | {"failures": failures})
    else:
        _print(figures, image.path, opened.rate_hz)
    for failure in failures:
        console.say(f"{bundle}: {failure}.")
    if failures:
        raise typer.Exit(1)


def _print(figures: "Figures", image: Path, rate_hz: float) -> None:
    most, bound = figures.max_instructions_per_tick, figures.instruction_bound_per_tick
    link = figures.link_instructions_per_tick
    console.print_table(
        [figures.cpu, str(image)],
        [
            ["flash", f"{figures.flash_bytes:,} bytes"],
            ["RAM", f"{figures.ram_bytes:,} bytes, and {figures.stack_bytes:,} of stack"],
            ["longest tick", f"{most:,} instructions, of {figures.ticks_measured} ticks measured"],
            ["bound", f"{bound:,} instructions a tick, so {bound * rate_hz:,.0f} a second"],
            *([["link", f"{link:,} more a tick, for frames and the UART"]] if link else []),
        ],
    )
