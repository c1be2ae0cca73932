"""Each example's firmware on each emulated processor. These are counts, so load doesn't matter."""

import json
from pathlib import Path

from benchmarks.harness import Context, Rows, command
from ground.firmware.boards import EMULATED

EXAMPLES = Path(__file__).parents[1] / "examples"
_FIGURES = (
    "{flash_bytes:,} B flash, {ram_bytes:,} B RAM, {stack_bytes} B stack,"
    " {max_instructions_per_tick:,} instructions a tick, bound {instruction_bound_per_tick:,}"
    "; the link adds {link_instructions_per_tick:,}"
)


def measure(context: Context) -> Rows:
    for plant in ("valve", "eps"):
        runs, bundle = context.scratch / plant, context.scratch / f"{plant}.fwb"
        command("simulate", plant, "--fault", "all", "-o", runs)
        spec, logs = EXAMPLES / plant / "monitor.toml", sorted(runs.glob("*.csv"))
        command("train", spec, *logs, "--labels", runs / "labels.csv", "-o", bundle)
        for board in EMULATED:
            options = ["-o", context.scratch / "project", "--board", board.name, "--json"]
            figures = json.loads(command("firmware", bundle, *options))
            yield f"{plant} on {figures['cpu']}", _FIGURES.format(**figures)
