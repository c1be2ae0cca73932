"""The HTML report of a run on the rig, which comes here as data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from ground.arrays import Floats
from ground.report.html import write_page
from ground.report.plots import house_style, to_png

MAX_ROWS = 100
_COLUMNS = 900
_COLOURS = {"Latency": "#1f5fa8", "Target compute": "#00897b", "Rig lateness": "#8d6e63"}
_DEADLINE, _BOUND, _SENSOR, _LINK = "#c62828", "#5a6570", "#7b52ab", "#e9b949"
_FLOOR_MS = 1e-3


def write_timing_report(
    path: Path, run: Mapping[str, Any], timings: Mapping[str, Any], series: Mapping[str, Floats]
) -> None:
    """run: as `faultwing hil --json` prints it. series: the fields of `hil.result.Series`."""
    png = _plot(run, series) if run["ticks"] else None
    write_page(path, "timing.html", run=run, timings=timings, png=png, most=MAX_ROWS)


def _plot(run: Mapping[str, Any], series: Mapping[str, Floats]) -> bytes:
    traces = {
        "Latency": (series["at"], series["latency"]),
        "Target compute": (series["at"], series["compute"]),
        "Rig lateness": (series["sent_at"], series["lateness"]),
    }
    with house_style():
        figure = Figure(figsize=(11, 6), layout="constrained")
        history, tail = figure.subplots(2)
        for name, (time, seconds) in traces.items():
            known = ~np.isnan(seconds)
            if np.any(seconds[known] * 1000 > _FLOOR_MS):
                ms = np.maximum(seconds[known] * 1000, _FLOOR_MS)
                _draw_history(history, time[known], ms, name)
                _draw_tail(tail, ms, name)
        _draw_limits(history, tail, run)
        _draw_events(history, run, float(series["at"].max()))
        history.set(xlabel="Seconds from the start", ylabel="ms", yscale="log")
        tail.set(
            xlabel="ms", ylabel="Share that took at least this long", xscale="log", yscale="log"
        )
        for axis in (history.yaxis, tail.xaxis, tail.yaxis):
            low, high = axis.get_view_interval()
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            axis.set_major_formatter(lambda value, _: f"{value:g}")
            axis.set_minor_formatter("")
        history.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        return to_png(figure)


def _draw_history(panel: Axes, time: Floats, ms: Floats, name: str) -> None:
    """The worst of each column of pixels, so that one stall in a long run still shows."""
    starts = np.unique(np.linspace(0, len(ms), _COLUMNS, endpoint=False).astype(int))
    worst = np.maximum.reduceat(ms, starts)
    panel.plot(time[starts], worst, ".", markersize=2.5, color=_COLOURS[name], label=name)


def _draw_tail(panel: Axes, ms: Floats, name: str) -> None:
    values, firsts = np.unique(np.sort(ms), return_index=True)
    shares = np.append(1 - firsts / len(ms), 1 / len(ms))
    panel.step(np.append(values, values[-1]), shares, color=_COLOURS[name], linewidth=1.2)


def _draw_limits(history: Axes, tail: Axes, run: Mapping[str, Any]) -> None:
    limits = [("Deadline", run["deadline_us"], _DEADLINE)]
    # The bound is for the stated wire, which only a simulated run is sure to have been on.
    if run["target"] == "simulated" and run["analysis"]["reply_bound_us"]:
        limits.append(("Analysed bound", run["analysis"]["reply_bound_us"], _BOUND))
    for name, us, colour in limits:
        history.axhline(us / 1000, color=colour, linestyle="--", linewidth=1, label=name)
        tail.axvline(us / 1000, color=colour, linestyle="--", linewidth=1)


def _draw_events(panel: Axes, run: Mapping[str, Any], end_s: float) -> None:
    labels = {False: "Sensor fault", True: "Link fault"}
    for fault in run["faults"]:
        stop = end_s if fault["end_s"] is None else min(fault["end_s"], end_s)
        if fault["start_s"] <= stop:
            colour, label = _LINK if fault["on_link"] else _SENSOR, labels.pop(fault["on_link"], "")
            panel.axvspan(fault["start_s"], stop, color=colour, alpha=0.2, label=label)
    if alarms := [alarm["at_s"] for alarm in run["alarms"]]:
        top = panel.get_xaxis_transform()
        panel.plot(
            alarms,
            [1.03] * len(alarms),
            "v",
            color=_DEADLINE,
            transform=top,
            clip_on=False,
            label="Alarm",
        )
