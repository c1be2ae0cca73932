"""A campaign's findings in words, for the terminal and for reports."""

from ground.evaluate.campaign import CAVEAT, KINDS, RELIABLE, Campaign, Curve
from ground.words import quantity


def _finding(curve: Curve) -> str:
    point = curve.smallest
    if point is None:
        return "blind"
    delay = f"in {quantity(point.median_delay_s or 0, 's', 3)}"
    return f"{quantity(point.size, curve.unit)} {delay}" if point.size else delay


def campaign_table(campaign: Campaign) -> tuple[list[str], list[list[str]]]:
    rows: dict[str, list[str]] = {}
    for curve in campaign.curves:
        rows.setdefault(curve.channel, [curve.channel]).append(_finding(curve))
    return ["channel", *KINDS], list(rows.values())


def campaign_notes(campaign: Campaign) -> list[str]:
    trials = campaign.curves[0].points[0].trials
    return [
        f"Each cell is the smallest fault that was caught within {quantity(campaign.within_s, 's')}"
        f" in at least {RELIABLE:.0%} of {trials} trials, and its median delay. Blind means that"
        " even the largest was not. A dropout is caught when its checks read stale.",
        CAVEAT,
    ]
