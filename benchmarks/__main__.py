"""Prints the figures of docs/figures.md as one table: all, or the sections or groups named."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Context, Race, duration
from ground.words import quantity

# Each section is a module here, with a function `measure`.
GROUPS = {
    "ratios": "anfis mlp inference ticks plants runtime",
    "interfaces": "commands calls operations links scale",
    "targets": "firmware rig",
    "real": "damadics adapt dashlink faults",
    "simulated": "wide closed_loop eps valve clusters envelope turbofan",
}
SECTIONS = " ".join(GROUPS.values()).split()
_LINE = "{:12} {:64} {:>10}  {:44} {}"
_GAPS_LISTED = 10


def _cells(race: Race) -> list[str]:
    ours, theirs = (
        duration(figure) if race.unit == "s" else f"{figure:.1f} {race.unit}"
        for figure in (race.ours, race.theirs)
    )
    ratio = f"{quantity(race.ratio, digits=3)}x"
    if race.target:
        ratio += f"; {race.target:g}x {'MISSED' if race.is_missed else 'met'}"
    return [race.what, ours, f"{race.peer}, {theirs}", ratio]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join([*GROUPS, *SECTIONS]))
    parser.add_argument("--peers", type=Path, help="has a venv for each benchmarks/peers/*.txt")
    arguments = parser.parse_args()
    sections = " ".join(GROUPS.get(name, name) for name in arguments.names).split() or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)}")
    data, races = os.environ.get("FAULTWING_DATA"), []
    print(_LINE.format("section", "job", "ours", "peer or baseline", "ratio; target"))
    for name in sections:
        with tempfile.TemporaryDirectory() as scratch:
            context = Context(Path(scratch), Path(data) if data else None, arguments.peers)
            for row in import_module(f"benchmarks.{name}").measure(context):
                races += [row] if isinstance(row, Race) else []
                cells = _cells(row) if isinstance(row, Race) else [*row, "", ""]
                print(_LINE.format(name, *cells).rstrip(), flush=True)
    races.sort(key=lambda race: (not race.is_missed, race.ratio / (race.target or 1)))
    for race in races[:_GAPS_LISTED]:
        print(_LINE.format("worst first", *_cells(race)))


main()
