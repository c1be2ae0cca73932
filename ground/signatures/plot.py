"""One picture of a study: each cluster's signature, and the logs that differ most."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ground.arrays import Floats
from ground.report.plots import house_style, to_png
from ground.signatures.study import SLICES, Study, Windows, band_edges
from ground.words import counted

MAX_PLOTTED_LOGS = 4
_RANGE_DB, _FLOOR = 15, 1e-30


def plot_study(study: Study) -> bytes:
    """A PNG. The logs shown are those with the most windows outside the largest cluster."""
    unusual = np.argsort([-np.count_nonzero(c) for c in study.clusters], kind="stable")
    shown = sorted(unusual[:MAX_PLOTTED_LOGS])
    usual = np.median(np.concatenate([log.energy for log in study.logs]), axis=(0, 2))
    with house_style():
        heights = [2.8] + [2.3] * len(shown)
        figure = Figure(figsize=(11, sum(heights)), layout="constrained")
        top, *panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        _draw_centres(top.subplots(), study)
        for k, panel in zip(shown, panels, strict=True):
            raw, bands = panel.subplots(2, sharex=True, height_ratios=[1, 1.5])
            _draw_signal(raw, study, k)
            mesh = _draw_energy(bands, study.logs[k], study.hertz, usual)
            panel.colorbar(mesh, ax=[raw, bands], pad=0.01, label="dB from the band's median")
        return to_png(figure)


def _draw_centres(axes: Axes, study: Study) -> None:
    sizes = np.bincount(np.concatenate(study.clusters))
    for k, (centre, size) in enumerate(zip(study.centres, sizes, strict=True)):
        label = f"cluster {k}: {counted(size, 'window')}"
        axes.loglog(study.hertz, centre, "o-", markersize=3, color=f"C{k}", label=label)
    axes.set_title(f"Signatures of {study.channel}, over {study.window_s:.4g} s", loc="left")
    axes.set(xlabel="Hz", ylabel="relative energy")
    _plain_ticks(axes.xaxis)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_signal(axes: Axes, study: Study, k: int) -> None:
    log = study.logs[k].log
    values = log.channel(study.channel)
    seen = np.isfinite(values)
    axes.plot(log.times(study.channel)[seen], values[seen], color="#333333", linewidth=0.4)
    for start, end, cluster in study.stretches(k):
        axes.axvspan(start, end, color=f"C{cluster}", alpha=0.25, linewidth=0)
    axes.set_title(f"{log.name}, shaded by cluster", loc="left")
    axes.set(ylabel=study.channel, xlim=(log.start, log.end))


def _draw_energy(axes: Axes, log: Windows, hertz: Floats, usual: Floats) -> QuadMesh:
    decibels = 10 * np.log10((log.energy + _FLOOR) / (usual[:, None] + _FLOOR))
    # A blank column after each window covers any gap before the next.
    columns = np.pad(decibels, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)
    time = np.linspace(log.starts, log.ends, SLICES + 1, axis=1).ravel()
    axes.set(xlabel="time, s", ylabel="Hz", yscale="log")
    _plain_ticks(axes.yaxis)
    cells, edges = np.hstack(list(columns))[:, :-1], band_edges(hertz)
    return axes.pcolormesh(time, edges, cells, cmap="RdBu_r", vmin=-_RANGE_DB, vmax=_RANGE_DB)


def _plain_ticks(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
