"""`init` and `train`, unedited, on NASA's ADAPT power test bed, leaving one run out."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import NO_DATA, Context, Rows, trained
from ground.evaluate.score import score_log
from ground.logs import LogFormat, read_labels, read_log
from ground.logs.labels import labels_of
from ground.monitor.spec_text import spec_text
from ground.monitor.suggest import suggest


@dataclass(frozen=True)
class Outcome:
    """delay_s: to the first alarm that names the faulty sensor at all, so that an unrelated
    alarm after the fault's start earns nothing. blamed: the first candidate of the first alarm."""

    sensor: str
    delay_s: float | None
    earlier_alarms: int
    blamed: str | None


def leave_one_out(data: Path, scratch: Path) -> list[Outcome]:
    labels = read_labels(data / "adapt/labels.csv")
    logs = [read_log(path) for path in sorted(data.glob("adapt/Exp_*.csv"))]
    outcomes = []
    for held_out in logs:
        others = [log for log in logs if log is not held_out]
        spec = spec_text(suggest(others, labels=labels), LogFormat())
        replay = trained(spec, others, labels, scratch).replay(held_out)
        score = score_log(replay, labels_of(held_out, labels))
        (found,) = score.detections
        first = (d.candidates[0] for time, d in replay.diagnoses if time >= found.label.start)
        sensor = found.label.fault.partition(":")[0]
        since = ((time - found.label.start, d.candidates) for time, d in replay.diagnoses)
        naming = (delay for delay, candidates in since if delay >= 0 and sensor in candidates)
        outcomes.append(Outcome(sensor, next(naming, None), score.false_alarms, next(first, None)))
    return outcomes


def measure(context: Context) -> Rows:
    if context.data is None:
        yield NO_DATA
        return
    for run in leave_one_out(context.data, context.scratch):
        delay = "missed" if run.delay_s is None else f"{run.delay_s:.1f} s"
        yield run.sensor, f"{delay}, first names {run.blamed}, {run.earlier_alarms} earlier alarms"
