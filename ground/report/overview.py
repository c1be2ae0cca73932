"""A page of plots of every channel in some logs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ground.logs import Log
from ground.report.html import write_page
from ground.report.plots import house_style, thinned, to_png

MAX_CHANNELS_PLOTTED = 240
_COLUMNS, _ROWS = 3, 8


def plot_channels(log: Log) -> list[bytes]:
    """PNGs of the channels that vary."""
    varying = [name for name, v in log.channels.items() if len(np.unique(v[np.isfinite(v)])) > 1]
    shown, each = varying[:MAX_CHANNELS_PLOTTED], _COLUMNS * _ROWS
    return [_sheet(log, shown[first : first + each]) for first in range(0, len(shown), each)]


def write_overview(path: Path, pictures: Sequence[tuple[str, list[bytes]]]) -> None:
    write_page(path, "overview.html", logs=pictures, most=MAX_CHANNELS_PLOTTED)


def _sheet(log: Log, names: list[str]) -> bytes:
    rows = -(-len(names) // _COLUMNS)
    with house_style():
        figure = Figure(figsize=(11, 1.45 * rows))
        for k, name in enumerate(names):
            panel = figure.add_subplot(rows, _COLUMNS, k + 1)
            valid = np.isfinite(log.channels[name])
            time = log.times(name)[valid] - log.start
            panel.plot(*thinned(time, log.channels[name][valid]), linewidth=0.7)
            panel.set_title(f"{name[-44:]}, {log.units.get(name, '')}".rstrip(", "), fontsize=8.5)
            panel.set_xlim(0, (log.end - log.start) or 1)
        edge = 0.25 / figure.get_figheight()
        figure.subplots_adjust(0.07, edge, 0.98, 1 - edge, wspace=0.25, hspace=0.6)
        return to_png(figure)
