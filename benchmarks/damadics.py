"""`init` and `train`, unedited, on each morning of the DAMADICS recordings; scored on the rest."""

import json
import statistics
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import NO_DATA, Context, Rows, command

SETTLE_S = 600


@dataclass(frozen=True)
class Totals:
    faults: int
    detected: int
    false_alarms: int
    healthy_hours: float
    median_delay_s: float
    monitored_share: float


def score_defaults(data: Path, scratch: Path) -> Totals:
    folder, results = data / "damadics", []
    for train in sorted(folder.glob("*_train.csv")):
        test = train.with_name(train.name.replace("_train", "_test"))
        spec, bundle = scratch / f"{train.stem}.toml", scratch / f"{train.stem}.fwb"
        command("init", train, "-o", spec)
        command("train", spec, train, "-o", bundle)
        options = ["--labels", folder / "labels.csv", "--settle", SETTLE_S, "--json"]
        results.append(json.loads(command("evaluate", bundle, test, *options)))
    delays = [d["delay_s"] for r in results for d in r["detections"] if d["delay_s"] is not None]
    return Totals(
        faults=sum(r["faults"] for r in results),
        detected=len(delays),
        false_alarms=sum(r["false_alarms"] for r in results),
        healthy_hours=sum(r["healthy_hours"] for r in results),
        median_delay_s=statistics.median(delays),
        monitored_share=statistics.mean(r["monitored_share"] for r in results),
    )


def measure(context: Context) -> Rows:
    if context.data is None:
        yield NO_DATA
        return
    totals = score_defaults(context.data, context.scratch)
    yield "faults detected", f"{totals.detected} of {totals.faults}"
    yield "false alarms", f"{totals.false_alarms} in {totals.healthy_hours:.1f} h"
    yield "median delay", f"{totals.median_delay_s:g} s"
    yield "time monitored", f"{totals.monitored_share:.1%}"
    bundle = min(context.scratch.glob("*.fwb"))
    log = context.data / "damadics" / f"{bundle.stem.replace('_train', '_test')}.csv"
    for link in ("serial", "can"):
        run = json.loads(command("hil", bundle, log, "--link", link, "--json"))
        latency = "p50 {p50:.0f}, p99 {p99:.0f}, max {max:.0f} us".format(**run["latency_us"])
        yield f"hil over {link}, {run['ticks']} ticks", f"{run['mismatches']} mismatches; {latency}"
