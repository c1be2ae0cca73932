"""Prints every figure of docs/figures.md, or those of the sections named."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import (
    adapt,
    anfis,
    closed_loop,
    clusters,
    damadics,
    dashlink,
    envelope,
    eps,
    faults,
    firmware,
    pipeline,
    rig,
    runtime,
    scale,
    turbofan,
    valve,
    wide,
)
from benchmarks.harness import Context

SECTIONS = {
    "damadics": damadics.measure,
    "adapt": adapt.measure,
    "dashlink": dashlink.measure,
    "wide": wide.measure,
    "closed_loop": closed_loop.measure,
    "eps": eps.measure,
    "valve": valve.measure,
    "faults": faults.measure,
    "clusters": clusters.measure,
    "envelope": envelope.measure,
    "turbofan": turbofan.measure,
    "pipeline": pipeline.measure,
    "scale": scale.measure,
    "runtime": runtime.measure,
    "firmware": firmware.measure,
    "rig": rig.measure,
    "anfis": anfis.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    parser.add_argument("--peers", type=Path, help="a Python that has benchmarks/peers.txt")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)}")
    data = os.environ.get("FAULTWING_DATA")
    for name in arguments.sections or SECTIONS:
        print(f"\n{name}")
        with tempfile.TemporaryDirectory() as scratch:
            context = Context(Path(scratch), Path(data) if data else None, arguments.peers)
            for what, figure in SECTIONS[name](context):
                print(f"  {what:62} {figure}", flush=True)


main()
