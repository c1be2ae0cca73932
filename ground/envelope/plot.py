"""A picture of one failure's envelope: true, estimated, and before the failure."""

import io

import numpy as np
from matplotlib.figure import Figure

from ground.arrays import Floats
from ground.envelope.bank import Bank
from ground.envelope.boundary import FAST, SLOW, Envelopes, find_envelopes, outline, turn_reach
from ground.envelope.cases import ALTITUDE, CLIMB
from ground.envelope.evaluate import InCore
from ground.report.plots import house_style


def draw(bank: Bank, case: Floats, title: str) -> tuple[bytes, str]:
    """A PNG, and what it shows in words."""
    limits, healthy = bank.aircraft.limits, bank.space.case(case[ALTITUDE], case[CLIMB])
    true = find_envelopes(bank.aircraft, np.array([case, healthy]))
    (estimate,) = (InCore(bank) if len(bank.networks) == 1 else bank).edges(case[None])
    verdict = _describe(true) + ("" if estimate[FAST].max() > 0 else " The bank gives none.")
    with house_style():
        figure = Figure(figsize=(7, 4.4), layout="constrained")
        axes = figure.subplots()
        axes.fill(*outline(true.edges[1]).T, color="#e6e9ed", label="healthy")
        axes.fill(*outline(true.edges[0]).T, color="#a9d6b5", label="true")
        ring = outline(estimate)
        axes.plot(*np.r_[ring, ring[:1]].T, ".-", color="#1f5fa8", lw=1, label="estimated")
        axes.set(xlabel="equivalent airspeed, kt", ylabel="turn rate, deg/s (right is positive)")
        axes.set(xlim=np.multiply(limits.speed_kt, [0.97, 1.02]))
        axes.set(ylim=(-turn_reach(limits), turn_reach(limits)))
        where = f"at {case[ALTITUDE]:,.0f} ft, climbing at {case[CLIMB]:g} deg"
        axes.set_title(f"{title}, {where}\n{verdict}", loc="left", parse_math=False, wrap=True)
        axes.legend(frameon=False, loc="upper right")
        figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
    return picture.getvalue(), verdict


def _describe(true: Envelopes) -> str:
    if true.empty[0]:
        return "The envelope is empty."
    edge = true.edges[0]
    speeds = f"{edge[SLOW].min():.0f} to {edge[FAST].max():.0f} kt"
    split = " It is split, and this is its largest piece." if true.split[0] else ""
    return f"It spans {speeds}, and {edge[0]:.1f} to {edge[1]:.1f} deg/s.{split}"
