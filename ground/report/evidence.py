"""What a review asks of a bundle, beyond its replay: provenance, campaign, size and timing."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ground.evaluate.campaign import Campaign
from ground.export.manifest import Manifest
from ground.report.plots import house_style, to_png
from onboard.errors import InputError

_PLOTTED_CHANNELS, _COLUMNS = 24, 4
_HIL_KEYS = {"verdict", "link", "target", "ticks", "mismatches", "deadline_misses", "latency_us"}


@dataclass(frozen=True)
class Evidence:
    """digests: the SHA-256 of the bundle and of each log. hil: documents of `hil --json`."""

    digests: dict[str, str]
    campaign: Campaign
    hil: Sequence[dict[str, Any]]


def read_hil_result(path: Path, manifest: Manifest) -> dict[str, Any]:
    try:
        result = json.loads(path.read_bytes())
    except ValueError:
        result = None
    if not isinstance(result, dict) or not set(result) >= _HIL_KEYS:
        raise InputError(f"{path}: not a result of the rig. Save one from `faultwing hil --json`.")
    if result.get("identity") != manifest.identity:
        raise InputError(f"{path}: this run was of another bundle. Run the rig on this one.")
    return result


def plot_delays(campaign: Campaign) -> bytes:
    """Delay against size for each channel, over the sizes that were caught at least once."""
    sized = [c for c in campaign.curves if c.kind in ("bias", "drift", "noise", "intermittent")]
    names = list(dict.fromkeys(curve.channel for curve in sized))[:_PLOTTED_CHANNELS]
    rows = -(-len(names) // _COLUMNS)
    with house_style():
        figure = Figure(figsize=(11, 0.4 + 1.9 * rows), layout="constrained")
        panels = {name: figure.add_subplot(rows, _COLUMNS, k + 1) for k, name in enumerate(names)}
        for curve in (curve for curve in sized if curve.channel in panels):
            sizes = [point.size for point in curve.points]
            delays: Any = [point.median_delay_s for point in curve.points]
            panel = panels[curve.channel]
            panel.plot(sizes, delays, marker="o", markersize=3, linewidth=1, label=curve.kind)
            panel.set(
                xscale="log", xlim=(sizes[0] / 1.5, sizes[-1] * 1.5), ylim=(0, campaign.within_s)
            )
            panel.set(xlabel=f"{curve.channel[-28:]}, {curve.unit}".rstrip(", "), ylabel="delay, s")
            panel.xaxis.set_major_formatter("{x:g}")
        legend = panels[names[0]].get_legend_handles_labels()
        figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False)
        return to_png(figure)
