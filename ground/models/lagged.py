"""Models of past outputs, inputs and errors, and the search for how many of each to use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ground.models.base import solve_damped
from ground.models.dynamic import DynamicModel, Series, Tap
from ground.models.prediction_error import LEAST_RUN_IN, Fit, Orders, fit_linear

MOST_PAST, MOST_INPUTS, MOST_ERRORS, MOST_DELAY = 8, 8, 4, 32


@dataclass(eq=False, repr=False)
class LaggedModel(DynamicModel):
    """Orders that are left as None are chosen by the Bayesian information criterion.

    delay: one for all inputs, or one for each.
    free_run: feed back predictions in place of measured outputs, and fit that simulation.
    """

    past: int | None = None
    inputs: int | None = None
    errors: int | None = None
    delay: int | Sequence[int] | None = None
    free_run: bool = False
    orders_: Orders = field(init=False)

    def _best_linear(self, series: Series) -> Fit:
        """From the simplest model, take the best change of one order while any helps."""
        start = self._first_orders(series)
        judged = series.settled(max(start.delays, default=0) + MOST_PAST + LEAST_RUN_IN)
        fits = {start: fit_linear(series, start, self.free_run)}
        best, before = start, None
        while best != before:
            for orders in self._neighbours(best):
                if orders not in fits and 10 * len(orders.taps(False)) < judged.sum():
                    fits[orders] = fit_linear(series, orders, self.free_run)
            before, best = best, min(fits, key=lambda orders: fits[orders].criterion(judged))
        return fits[best]

    def _first_orders(self, series: Series) -> Orders:
        count = series.u.shape[1]
        if self.free_run and (self.errors or not count):
            raise ValueError("a free run needs inputs, and has no errors to feed back")
        if self.delay is None:
            delays = _first_delays(series)
        else:
            delays = (self.delay,) * count if isinstance(self.delay, int) else tuple(self.delay)
        if len(delays) != count:
            raise ValueError(f"delay needs one value, or one for each of the {count} inputs")
        orders = Orders(
            1 if self.past is None else self.past,
            1 if self.inputs is None else self.inputs,
            self.errors or 0,
            delays,
        )
        if min(orders.past, orders.inputs, orders.errors, *delays) < 0 or not orders.taps(False):
            raise ValueError("no order may be negative, and at least one must be above zero")
        return orders

    def _neighbours(self, now: Orders) -> Iterator[Orders]:
        """Poles come in pairs, so the past also grows by two."""
        more = [1, -1] if self.inputs is None and now.delays else []
        pasts = [now.past + step for step in (0, 1, -1, 2) if self.past is None or not step]
        for past in (p for p in pasts if p == now.past or 1 <= p <= MOST_PAST):
            for inputs in (now.inputs + step for step in (0, *more)):
                if inputs == now.inputs or 1 <= inputs <= MOST_INPUTS:
                    yield replace(now, past=past, inputs=inputs)
            for errors in (now.errors + 1, now.errors - 1):
                if self.errors is None and not self.free_run and 0 <= errors <= MOST_ERRORS:
                    yield replace(now, past=past, errors=errors)
        for k, delay in enumerate(now.delays if self.delay is None else ()):
            for step in (s for s in (1, -1) if 0 <= delay + s <= MOST_DELAY):
                moved = replace(now, delays=(*now.delays[:k], delay + step, *now.delays[k + 1 :]))
                yield moved
                if more and 1 <= now.inputs - step <= MOST_INPUTS:
                    yield replace(moved, inputs=now.inputs - step)


def _first_delays(series: Series) -> tuple[int, ...]:
    """For each input, the delay at which two of its values best improve on the output's past."""
    count, judged = series.u.shape[1], series.settled(MOST_DELAY + 2)
    lags = range(min(MOST_DELAY, len(series.y) // 20) + 2)
    past = [series.column(Tap("output", 0, lag)) for lag in (1, 2)]
    inputs = [series.column(Tap("input", k, lag)) for k in range(count) for lag in lags]
    rows = np.array([series.y, *past, *inputs]) * judged
    gram, delays = rows @ rows.T, [0] * count

    def explained(delays: list[int]) -> float:
        used = [1, 2, *(3 + k * len(lags) + d + i for k, d in enumerate(delays) for i in (0, 1))]
        return float(gram[0, used] @ solve_damped(gram[np.ix_(used, used)], gram[used, 0], 1e-9))

    for k in [*range(count)] * 2:
        delays[k] = max(lags[:-1], key=lambda d: explained([*delays[:k], d, *delays[k + 1 :]]))
    return tuple(delays)
