"""What a count of false alarms shows of their rate."""

from ground.words import counted, duration, quantity


def _poisson_mean(count: int, chance: float) -> float:
    """The mean at which `count` events or more have that chance."""
    from scipy.special import gammaincinv  # slow to load, and a plain replay never gets here

    return float(gammaincinv(count, chance))


def rate_bound(alarms: int, hours: float) -> float | None:
    """The one-sided 95% upper bound on a Poisson rate, for each hour."""
    return _poisson_mean(alarms + 1, 0.95) / hours if hours > 0 else None


def judge_rate(alarms: int, hours: float, budget: float) -> str:
    """What a count of false alarms does and doesn't show."""
    bound = rate_bound(alarms, hours)
    if bound is None:
        return "No healthy time was monitored, so the false-alarm rate is unknown."
    seen = (
        f"{counted(alarms, 'false alarm')} in {duration(hours)} monitored: with 95% confidence"
        f" the rate is under {quantity(bound, digits=2)} an hour"
    )
    if bound <= budget:
        return f"{seen}, within the budget of {budget:g}."
    if alarms and _poisson_mean(alarms, 0.05) / hours > budget:
        return f"{seen}. It is clearly over the budget of {budget:g}."
    needed = duration(bound * hours / budget)
    return (
        f"{seen}. The hours are too few to show the budget of {budget:g}; that would take {needed}"
        " with no further alarm."
    )
