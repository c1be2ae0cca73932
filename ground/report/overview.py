"""A page of plots of every channel in some logs."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ground.logs import Log
from ground.report.page import TEMPLATES
from ground.report.plots import STYLE, envelope, to_png
from onboard.files import write_whole

MAX_CHANNELS_PLOTTED = 240
_COLUMNS, _ROWS = 3, 8


def plot_channels(log: Log) -> list[str]:
    """PNGs, in base 64, of the channels that vary."""
    return [base64.b64encode(png).decode() for png in _sheets(log)]


def write_overview(path: Path, pictures: Sequence[tuple[str, list[str]]]) -> None:
    page = TEMPLATES.get_template("overview.html").render(logs=pictures, most=MAX_CHANNELS_PLOTTED)
    write_whole(path, page.encode())


def _sheets(log: Log) -> Iterator[bytes]:
    varying = [name for name, v in log.channels.items() if len(np.unique(v[np.isfinite(v)])) > 1]
    for first in range(0, min(len(varying), MAX_CHANNELS_PLOTTED), _COLUMNS * _ROWS):
        names = varying[first : first + _COLUMNS * _ROWS]
        rows = -(-len(names) // _COLUMNS)
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(11, 1.45 * rows))
            for k, name in enumerate(names):
                panel, valid = (
                    figure.add_subplot(rows, _COLUMNS, k + 1),
                    np.isfinite(log.channels[name]),
                )
                time = log.times(name)[valid] - log.start
                panel.plot(*envelope(time, log.channels[name][valid]), linewidth=0.7)
                panel.set_title(
                    f"{name[-44:]}, {log.units.get(name, '')}".rstrip(", "), fontsize=8.5
                )
                panel.set_xlim(0, (log.end - log.start) or 1)
            edge = 0.25 / figure.get_figheight()
            figure.subplots_adjust(0.07, edge, 0.98, 1 - edge, wspace=0.25, hspace=0.6)
            yield to_png(figure)
