"""One figure for a log: each check's signal, expected value and tests, under the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ground.arrays import Floats, Ints, runs
from ground.evaluate.replay import Replayer
from ground.export.manifest import CheckInfo, Threshold, Trace
from ground.export.table import run_chunks
from ground.logs import Label, Ticks
from ground.report.plots import POINTS, house_style, thinned, to_png
from onboard import State
from onboard._core import lib
from onboard.monitor import STATE_CODES

MAX_PLOTTED_CHECKS = 4
_STATE_COLOURS = {State.STALE: "#b8bec6", State.OUTSIDE: "#e9b949", State.FAULT: "#c62828"}
_OK_COLOUR, _LABEL_COLOUR = "#cfe8d5", "#7b52ab"
_TEST_COLOURS = ["#1f5fa8", "#00897b", "#8d6e63", "#ad1457", "#ef6c00"]
_ALL_NAMED = 3
_LEGEND: dict[str, Any] = {
    "loc": "center left",
    "bbox_to_anchor": (1, 0.5),
    "frameon": False,
    "alignment": "left",
    "title_fontproperties": {"weight": "bold"},
}


@dataclass(frozen=True)
class _Window:
    """The tapped signals' counts over the ticks to be drawn."""

    time: Floats
    counts: dict[int, Ints]

    def values(self, trace: Trace) -> Floats:
        return trace.format.values(self.counts[trace.signal])


def plot_log(
    replayer: Replayer,
    ticks: Ticks,
    labels: Sequence[Label],
    checks: Sequence[CheckInfo],
    span: tuple[float, float],
) -> bytes:
    """A PNG with these checks' states, and plots of the first few that aren't frozen checks."""
    detailed = [check for check in checks if check.kind != "frozen"][:MAX_PLOTTED_CHECKS]
    window = _replay(replayer, ticks, checks, detailed, span)
    heights = [0.35 + 0.16 * len(checks), *[1.05, 0.8] * len(detailed)]
    with house_style():
        figure = Figure(figsize=(11, sum(heights) + 0.55))
        grid = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)
        axes = grid[:, 0]
        _draw_states(axes[0], window, checks, labels)
        for check, upper, lower in zip(detailed, axes[1::2], axes[2::2], strict=True):
            _draw_signal(upper, window, check)
            _draw_tests(lower, window, check)
        for panel in axes[1:]:
            for label in labels:
                panel.axvspan(label.start, label.end, color=_LABEL_COLOUR, alpha=0.1, linewidth=0)
        axes[-1].set(xlabel="time, s", xlim=(span[0], max(span[1], span[0] + 1 / ticks.rate_hz)))
        bottom, top = 0.45 / figure.get_figheight(), 1 - 0.05 / figure.get_figheight()
        figure.subplots_adjust(left=0.135, right=0.85, bottom=bottom, top=top, hspace=0.18)
        return to_png(figure)


def _replay(
    replayer: Replayer,
    ticks: Ticks,
    checks: Sequence[CheckInfo],
    detailed: Sequence[CheckInfo],
    span: tuple[float, float],
) -> _Window:
    traces = [
        t for c in detailed for t in (c.measured, c.expected, *(h.trace for h in c.thresholds))
    ]
    taps = sorted({check.signal for check in checks} | {trace.signal for trace in traces if trace})
    first, last = (max(0, round((edge - ticks.start) * ticks.rate_hz)) for edge in span)
    chunks = run_chunks(replayer.engine, ticks.samples[: last + 1], taps)
    counts = np.vstack([chunk[max(0, first - start) :] for start, chunk in chunks])
    time = ticks.time(first + np.arange(len(counts)))
    return _Window(time, dict(zip(taps, counts.T, strict=True)))


def _short(name: str) -> str:
    return name if len(name) <= 18 else f"{name[:8]}\N{HORIZONTAL ELLIPSIS}{name[-9:]}"


def _draw_states(
    panel: Axes, window: _Window, checks: Sequence[CheckInfo], labels: Sequence[Label]
) -> None:
    time = window.time
    starts = np.unique(np.arange(POINTS) * len(time) // POINTS)
    edges = np.append(time[starts], time[-1])
    for row, check in enumerate(checks, 1):
        panel.broken_barh([(time[0], time[-1] - time[0])], (row - 0.4, 0.8), color=_OK_COLOUR)
        for state, colour in _STATE_COLOURS.items():
            seen = np.logical_or.reduceat(window.counts[check.signal] == STATE_CODES[state], starts)
            bars = [(edges[a], edges[b] - edges[a]) for a, b in runs(seen)]
            panel.broken_barh(bars, (row - 0.4, 0.8), color=colour, linewidth=0.6)
    for label in labels:
        panel.broken_barh(
            [(label.start, label.end - label.start)], (-0.4, 0.8), color=_LABEL_COLOUR
        )
        if time[0] <= label.start <= time[-1]:
            panel.text(label.start, -0.55, _short(label.fault), color=_LABEL_COLOUR, va="bottom")
    panel.set_yticks(range(len(checks) + 1), ["labelled", *(_short(c.name) for c in checks)])
    panel.set_ylim(len(checks) + 0.6, -1.5)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)


def _draw_signal(panel: Axes, window: _Window, check: CheckInfo) -> None:
    for trace, name, colour in [
        (check.measured, "score" if check.regions else "measured", "#263238"),
        (check.expected, "expected", "#f57c00"),
    ]:
        if trace is not None:
            line = thinned(window.time, window.values(trace))
            panel.plot(*line, color=colour, linewidth=0.7, alpha=0.85, label=name)
    if check.regions:
        _draw_regions(panel, window, check)
    panel.set_ylabel(_short(check.channel) + (f", {check.unit}" if check.unit else ""))
    panel.legend(title=_short(check.name), **_LEGEND)


def _draw_regions(panel: Axes, window: _Window, check: CheckInfo) -> None:
    regions = range(min(check.regions), max([*check.regions, _top_region(window, check)]) + 1)
    for region in regions[::2]:
        panel.axhspan(region - 0.5, region + 0.5, color="#000000", alpha=0.05, linewidth=0)
    panel.set(yticks=regions, ylim=(regions.start - 0.8, regions.stop - 0.2))
    undefined = window.counts[check.measured.signal] == lib.FW_MARK_OUTSIDE
    for k, (start, stop) in enumerate(runs(undefined)[:POINTS]):
        span, label = (window.time[start], window.time[stop - 1]), None if k else "undefined"
        panel.axvspan(*span, alpha=0.5, color=_STATE_COLOURS[State.OUTSIDE], label=label)


def _top_region(window: _Window, check: CheckInfo) -> int:
    return round(float(np.nan_to_num(window.values(check.measured), nan=-1e3).max()))


def _draw_tests(panel: Axes, window: _Window, check: CheckInfo) -> None:
    shares = [_share_of_threshold(window.values(t.trace), t) for t in check.thresholds]
    # Of many tests, only those that fail get a colour and a name.
    failing = [k for k, share in enumerate(shares) if (np.abs(share) > 1).any()]
    named = range(len(shares)) if len(shares) <= _ALL_NAMED else failing
    colours = dict(zip(named, _TEST_COLOURS, strict=False))
    for k in sorted(range(len(shares)), key=lambda k: k in colours):
        line = thinned(window.time, np.clip(shares[k], -2, 2))
        name = _short(check.thresholds[k].name) if k in colours else None
        panel.plot(*line, color=colours.get(k, "#c3c9d0"), linewidth=0.7, label=name)
    for limit in (-1, 1):
        panel.axhline(limit, color=_STATE_COLOURS[State.FAULT], linewidth=0.7, linestyle="--")
    panel.set(ylim=(-2.1, 2.1), yticks=[-1, 0, 1], ylabel="/ threshold")
    if colours:
        panel.legend(labelspacing=0.15, **_LEGEND)


def _share_of_threshold(values: Floats, threshold: Threshold) -> Floats:
    """Scaled so that the limits lie at -1 and 1. A lone limit counts from the values'
    safest extreme, or from zero if it was calibrated."""
    low, high = threshold.low, threshold.high
    if low is None and high is None:  # a classifier that only names faults
        return np.zeros_like(values)
    if low is None and high is not None and threshold.calibrated:
        return np.maximum(values / high, -1)
    if low is None or high is None:
        limit = high if low is None else low
        assert limit is not None
        spare = np.nan_to_num(limit - values if low is None else values - limit)
        reach = float(spare.max() if spare.max() > 0 else -spare.min()) or 1.0
        low, high = (limit - 2 * reach, limit) if low is None else (limit, limit + 2 * reach)
    return (2 * values - (low + high)) / ((high - low) or 1.0)
