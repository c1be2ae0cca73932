"""Isolation of real faults: ALFA by flight, and DAMADICS with one fault left out at a time."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import NO_DATA, Context, Rows, trained
from ground.evaluate.crossval import cross_validate
from ground.evaluate.score import score_log
from ground.logs import Label, Log, read_labels, read_log
from ground.monitor.spec import read_spec

UAV = Path(__file__).parents[1] / "examples/uav/monitor.toml"
# The channels that both actuators have. A bypass leaves the stem obeying its command, which the
# level controller then moves; with no air the stem stops obeying.
ACTUATOR = """
rate_hz = 1
[channels]
CV = { unit = "%" }
X = { unit = "%" }
[features]
rX = { kind = "residual", output = "X", lags_s = { CV = [0, 2, 5] } }
[checks.fault]
kind = "classifier"
inputs = ["rX", "CV"]
baseline_s = 1000
means_s = [10]
hidden = [4]
decay = 10
threshold = 0.5
reach = 10
"""
_BEFORE_S = 1500


def _alfa(folder: Path) -> Rows:
    logs = [read_log(path) for path in sorted(folder.glob("2018*.csv"))]
    evaluation = cross_validate(read_spec(UAV), logs, read_labels(folder / "labels.csv"), 5)
    totals, events = evaluation.to_json(), evaluation.detections
    surfaces = [d.delay_s for d in events if d.label.fault != "engine" and d.delay_s is not None]
    told = sum(
        bool(d.named) and (d.named[0] == "engine") == (d.label.fault == "engine") for d in events
    )
    yield "ALFA: precision, recall", f"{totals['precision']:.1%}, {totals['recall']:.1%}"
    yield "ALFA: median delay", f"{totals['median_delay_s']:g} s"
    yield "ALFA: median delay, control surfaces", f"{statistics.median(surfaces):.1f} s"
    yield "ALFA: engine told from control surface", f"{told} of {len(events)}"
    yield "ALFA: false alarms", evaluation.rate_verdict
    yield "ALFA: time monitored", f"{totals['monitored_share']:.1%}"


def _around(log: Log, label: Label, labels: Sequence[Label]) -> Log:
    """The fault and the time before it, from two minutes after any earlier one."""
    earlier = [o.end + 120 for o in labels if o.log == label.log and o.end < label.start]
    kept = (log.time >= max([label.start - _BEFORE_S, *earlier])) & (log.time <= label.end)
    channels = {name: values[kept] for name, values in log.channels.items()}
    return Log(Path(f"{log.name}@{label.start:g}"), log.time[kept], channels)


def _damadics(folder: Path, scratch: Path) -> Rows:
    labels = read_labels(folder / "labels.csv")
    logs = [_around(read_log(folder / label.log), label, labels) for label in labels]
    own = [Label(log.name, x.start, x.end, x.fault) for log, x in zip(logs, labels, strict=True)]
    for k, label in enumerate(own):
        replayer = trained(ACTUATOR, logs[:k] + logs[k + 1 :], own, scratch)
        (found,) = score_log(replayer.replay(logs[k]), [label]).isolations
        yield f"DAMADICS {label.fault}, {label.log}", str(found.diagnosis or "missed")


def measure(context: Context) -> Rows:
    if context.data is None:
        yield NO_DATA
        return
    yield from _damadics(context.data / "damadics", context.scratch)
    yield from _alfa(context.data / "alfa")
