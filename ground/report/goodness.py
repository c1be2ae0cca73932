"""Whether a model is good, in words and plots, and the report of a training."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ground.export.manifest import Goodness, Manifest
from ground.report import explain
from ground.report.html import write_page
from ground.report.plots import house_style, to_png
from ground.report.verdicts import goodness_text

MAX_PLOTTED_MODELS = 48
_INK, _BAND = "#1f5fa8", "#cfe8d5"


def write_training_report(path: Path, bundle: str, manifest: Manifest) -> None:
    tested = [(c.name, c.model.goodness) for c in manifest.checks if c.model and c.model.goodness]
    pictures = {name: plot_goodness(goodness) for name, goodness in tested[:MAX_PLOTTED_MODELS]}
    write_page(
        path,
        "training.html",
        bundle=bundle,
        manifest=manifest,
        pictures=pictures,
        explain=explain,
        goodness_text=goodness_text,
    )


def plot_goodness(goodness: Goodness) -> bytes:
    """A PNG of the autocorrelation, and of the quantiles against a Gaussian's."""
    lags, bound = 1 + np.arange(len(goodness.autocorrelation)), 1.96 / math.sqrt(goodness.samples)
    gaussian, own = np.transpose(goodness.quantiles)
    with house_style():
        figure = Figure(figsize=(9, 2.2))
        memory, shape = figure.subplots(1, 2, width_ratios=[2, 1])
        memory.axhspan(-bound, bound, color=_BAND, linewidth=0)
        memory.bar(lags, goodness.autocorrelation, 0.4, color=_INK)
        memory.set(xlabel="lag, samples", ylabel="autocorrelation")
        shape.plot(gaussian, gaussian, color=_BAND, linewidth=5)
        shape.plot(gaussian, own, ".", color=_INK)
        shape.set(xlabel="a Gaussian, deviations", ylabel="the residual")
        figure.subplots_adjust(left=0.08, right=0.98, bottom=0.22, top=0.96, wspace=0.25)
        return to_png(figure)
