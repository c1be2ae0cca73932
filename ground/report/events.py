"""The HTML report of a flight recording: every entry, and a freeze frame for each alarm."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ground.arrays import Floats
from ground.export.manifest import CheckInfo, Threshold, Trace
from ground.recorder import Recording, Run, explain
from ground.recorder.read import Entry, Freeze
from ground.report.html import write_page
from ground.report.plots import house_style, to_png

MAX_PLOTTED_ALARMS, MAX_ROWS = 24, 2000
_RED = "#c62828"


@dataclass(frozen=True)
class Alarm:
    row: explain.Row
    summary: str
    diagnosis: str
    png: bytes | None


def write_report(path: Path, recording: Recording, rows: Sequence[explain.Row]) -> None:
    """A recording that is too long shows its latest alarms and entries."""
    alarms = [(run, alarm) for run in recording.runs for alarm in run.alarms]
    write_page(
        path,
        "events.html",
        recording=recording,
        boots=len({run.boot for run in recording.runs}),
        alarm_count=len(alarms),
        alarms=[_alarm(run, alarm) for run, alarm in alarms[-MAX_PLOTTED_ALARMS:]],
        row_count=len(rows),
        rows=rows[-MAX_ROWS:],
    )


def _alarm(run: Run, entry: Entry) -> Alarm:
    check, freeze = explain.check_of(run, entry.facts), run.freeze(entry)
    picture = None
    if run.manifest and check and freeze:
        failed = explain.breaches(check, entry.facts)
        test = failed[0].test if failed else check.thresholds[0]
        seconds = (freeze.ticks - entry.record.tick) / run.manifest.rate_hz
        picture = _plot(seconds, freeze, check, test)
    return Alarm(
        explain.row(run, entry), check.summary if check else "", run.diagnosis(entry), picture
    )


def _plot(seconds: Floats, freeze: Freeze, check: CheckInfo, test: Threshold) -> bytes:
    def draw(panel: Axes, trace: Trace, name: str, colour: str) -> None:
        values = trace.format.values(freeze.counts[trace.signal])
        panel.plot(seconds, values, ".-", color=colour, linewidth=0.8, markersize=2, label=name)

    with house_style():
        figure = Figure(figsize=(10, 2.3), layout="constrained")
        left, right = figure.subplots(1, 2, sharex=True)
        draw(left, check.measured, "measured", "#263238")
        if check.expected:
            draw(left, check.expected, "expected", "#f57c00")
        draw(right, test.trace, test.name, "#1f5fa8")
        for k, limit in enumerate(x for x in (test.low, test.high) if x is not None):
            right.axhline(limit, color=_RED, linewidth=0.7, ls="--", label="" if k else "limit")
        for panel, name, unit in [(left, check.channel, check.unit), (right, test.name, test.unit)]:
            panel.axvline(0, color=_RED, linewidth=0.7)
            panel.set(xlabel="seconds from the alarm", ylabel=", ".join(filter(None, [name, unit])))
            panel.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
        return to_png(figure)
