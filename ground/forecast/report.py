"""The HTML report of a forecast's training."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ground.arrays import Ints
from ground.forecast.compare import OURS, Comparison
from ground.forecast.forecaster import COVERAGE
from ground.forecast.gaps import LOST_SHARE
from ground.forecast.recipe import Recipe
from ground.forecast.windows import Windows
from ground.report.html import Picture, write_page
from ground.report.plots import house_style, to_png

MAX_PLOTTED_TARGETS = 6
_SHOWN_HORIZONS = 24
_OUR_COLOUR, _MEASURED_COLOUR = "#1f5fa8", "#1d2329"


def write_report(path: Path, name: str, recipe: Recipe, result: Comparison) -> None:
    with house_style():
        figures = {
            "Error against persistence, by how far ahead": _by_step(result),
            "Forecasts end to end, with their intervals, where the targets move most and where"
            " they move as much as usual": _forecasts(result),
        }
        pictures = [Picture(k, to_png(f)) for k, f in figures.items()]
    write_page(
        path,
        "forecast.html",
        name=name,
        recipe=recipe,
        result=result,
        task=result.scored.task,
        ranked=sorted(result.scores.items(), key=lambda item: item[1].ratio),
        ours=result.scores[OURS],
        interval=COVERAGE,
        lost=LOST_SHARE,
        pictures=pictures,
    )


def _by_step(result: Comparison) -> Figure:
    task = result.scored.task
    targets = task.targets[:MAX_PLOTTED_TARGETS]
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    ahead_s = np.arange(1, task.horizon + 1) / task.rate_hz
    panels = figure.subplots(1, len(targets), sharey=True, squeeze=False)[0]
    for k, (target, axes) in enumerate(zip(targets, panels, strict=True)):
        for name, score in result.scores.items():
            axes.plot(ahead_s, score.by_step[:, k], ".-", label=name, lw=2 if name == OURS else 1)
        axes.set(title=target, xlabel="ahead, s", ylim=(0, 1.5))
    figure.legend(handles=panels[0].lines, loc="outside right center", frameon=False)
    return figure


def _forecasts(result: Comparison) -> Figure:
    targets = result.scored.task.targets[:MAX_PLOTTED_TARGETS]
    figure = Figure(figsize=(11, 0.6 + 1.5 * len(targets)), layout="constrained")
    panels = figure.subplots(len(targets), 2, sharex="col", squeeze=False)
    for column, rows in zip(panels.T, _stretches(result.scored), strict=True):
        _draw_stretch(list(column), result, rows)
    for target, axes in zip(targets, panels[:, 0], strict=True):
        axes.set_ylabel(target)
    return figure


def _stretches(windows: Windows) -> list[Ints]:
    """The busiest run of windows a horizon apart, and the middling one."""
    horizon, runs = windows.task.horizon, []
    for part in np.split(windows.rows, np.flatnonzero(np.diff(windows.rows) > 1) + 1):
        tiled = part[::horizon]
        runs += np.array_split(tiled, max(1, len(tiled) // _SHOWN_HORIZONS))
    runs.sort(key=lambda rows: np.square(windows.change(rows) / windows.usual_change).sum())
    return [runs[-1], runs[len(runs) // 2]]


def _draw_stretch(panels: list[Axes], result: Comparison, rows: Ints) -> None:
    windows = result.scored
    number = int(np.searchsorted(windows.first_rows, rows[0], "right")) - 1
    flight, ahead = windows.flights[number], np.arange(1, windows.task.horizon + 1)
    time = flight.ticks.time(rows[:, None] - windows.first_rows[number] + ahead)
    (forecast, low, high), future = result.model.predict(windows.past(rows)), windows.future(rows)
    for k, axes in enumerate(panels):
        axes.plot(time.ravel(), future[:, :, k].ravel(), color=_MEASURED_COLOUR, lw=1)
        axes.plot(time.T, forecast[:, :, k].T, color=_OUR_COLOUR, lw=1.4)
        for times, lows, highs in zip(time, low[:, :, k], high[:, :, k], strict=True):
            axes.fill_between(times, lows, highs, color=_OUR_COLOUR, alpha=0.2, linewidth=0)
    panels[0].legend(panels[0].lines[:2], ["measured", "forecast"], frameon=False)
    panels[-1].set_xlabel(f"time in {flight.name}, s")
