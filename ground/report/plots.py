"""What every figure shares: its style, and how it becomes a small PNG."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ground.arrays import Floats

POINTS = 1600  # about two for each pixel across a page
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 12),
    "text.parse_math": False,  # a channel's name may hold dollar signs
}


def house_style() -> AbstractContextManager[None]:
    """A figure must be both built and drawn within this."""
    return matplotlib.rc_context(_STYLE)


def to_png(figure: Figure) -> bytes:
    """With a palette, which makes a report a third of the size. Median cut keeps broad areas
    true to their colour, and in a report that is their meaning."""
    figure.set_dpi(110)
    canvas, png = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.quantize(256, Image.Quantize.MEDIANCUT).save(png, "png")
    return png.getvalue()


def thinned(time: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Few enough points to draw quickly, with every peak kept."""
    if len(time) <= 2 * POINTS:
        return time, values
    starts = np.arange(POINTS) * len(time) // POINTS
    extremes = [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
    return np.repeat(time[starts], 2), np.column_stack(extremes).ravel()
