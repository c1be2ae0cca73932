"""The turbofan example: a sticking vane against limit checks, with the graph and distilled."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import Context, Rows, command, trained
from ground.evaluate.replay import Replayer
from ground.extras import DEEP
from ground.logs import Log, read_labels, read_log
from ground.plants import write_runs
from ground.plants.turbofan import TURBOFAN

EXAMPLE = Path(__file__).parent.parent / "examples/turbofan/monitor.toml"
OPTIONS = "--inputs PLA,N2,TAT,ALT --targets VSV,VBV,EGT --rate 1 --history 30 --members 1"
GRAPH_RUNS, MONITOR_RUNS, HEALTHY_RUNS, FAULTY_RUNS = 8, 16, 6, 8
_LIMITED = ("VSV", "EGT", "N1", "FF")


def measure(context: Context) -> Rows:
    if not DEEP.is_installed():
        yield "skipped", DEEP.missing("Training a forecast")
        return
    folder = context.scratch
    paths = write_runs(TURBOFAN.runs([None] * GRAPH_RUNS, seed=0), folder / "train")
    command("forecast", "train", *paths, *OPTIONS.split(), "-o", folder / "engine.onnx")
    plan = [None] * HEALTHY_RUNS + ["vsv_stick"] * FAULTY_RUNS
    tests = [read_log(path) for path in write_runs(TURBOFAN.runs(plan, seed=3), folder / "test")]
    onsets = {label.log: label.start for label in read_labels(folder / "test/labels.csv")}
    others = TURBOFAN.runs([None] * MONITOR_RUNS, seed=2)
    training = [read_log(path) for path in write_runs(others, folder / "monitor")]
    head, vanes, *_ = EXAMPLE.read_text().split("[checks.")
    spec = f"{head}[checks.{vanes}".replace('"engine.onnx"', f"'{folder / 'engine.onnx'}'")
    specs = {
        "forecast check": spec,
        "forecast check, distilled": f"{spec}distil = true",
        "limits at the healthy extremes": _limits(training),
    }
    for name, text in specs.items():
        replayer = trained(text, training, (), folder)
        yield f"sticking vane, {name}", _detections(replayer, tests, onsets)
        for note in replayer.manifest.checks[0].notes:
            yield "its cost", f"{note} Table: {len(replayer.bundle.table):,} bytes"


def _limits(logs: Sequence[Log]) -> str:
    """The tightest limits that, like the calibrated check, raise nothing on the training runs."""
    lines = ["rate_hz = 1"]
    for name in _LIMITED:
        values = np.concatenate([log.channel(name) for log in logs])
        limits = f"min = {float(values.min())}, max = {float(values.max())}"
        lines.append(f"channels.{name} = {{}}")
        lines.append(f"checks.{name} = {{ kind = 'limit', channel = '{name}', {limits} }}")
    return "\n".join(lines)


def _detections(replayer: Replayer, logs: Sequence[Log], onsets: dict[str, float]) -> str:
    delays, false_alarms, healthy_s = [], 0, 0.0
    for log in logs:
        onset = onsets.get(log.name, np.inf)
        alarms = [alarm.time for alarm in replayer.replay(log).alarms]
        delays += [time - onset for time in alarms if time >= onset][:1]
        false_alarms += sum(time < onset for time in alarms)
        healthy_s += min(onset, log.end)
    median = f", median delay {np.median(delays):.0f} s" if delays else ""
    return (
        f"{len(delays)} of {len(onsets)}{median}; {false_alarms} false alarms in"
        f" {healthy_s / 3600:.1f} h"
    )
