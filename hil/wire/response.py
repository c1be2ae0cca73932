"""Worst-case response times on CAN, after Davis, Burns, Bril and Lukkien (2007)."""

from collections.abc import Sequence
from typing import NamedTuple

from hil.wire.frames import BitTiming, Stream, ceil_div, rank

_ERROR_BITS = 31
_MOST_INSTANCES = 1000


class _Demand(NamedTuple):
    cost: int
    period: int
    jitter: int


def bus_load(timing: BitTiming, streams: Sequence[Stream]) -> float:
    """The share of time that the bus is busy, if every frame is as long as it can be."""
    return sum(timing.longest_ns(stream) / stream.period_ns for stream in streams)


def response_times(
    timing: BitTiming, streams: Sequence[Stream], error_interval_ns: int | None = None
) -> list[int | None]:
    """For each stream, the longest from being due to having arrived. None: there is no bound."""
    return [response_time(timing, streams, stream, error_interval_ns) for stream in streams]


def response_time(
    timing: BitTiming,
    streams: Sequence[Stream],
    own: Stream,
    error_interval_ns: int | None = None,
    pause_ns: int | None = None,
) -> int | None:
    """pause_ns: `own` ends an exchange that stops for this long on the way.

    The pause is charged as if it held the bus, along with one more frame of lower priority,
    which may have started just before the pause ended.
    """
    cost, others = timing.longest_ns(own), [stream for stream in streams if stream is not own]
    above = [
        _Demand(timing.longest_ns(stream), stream.period_ns, stream.jitter_ns)
        for stream in others
        if rank(stream.id) <= rank(own.id)
    ]
    blocking = max((timing.longest_ns(s) for s in others if rank(s.id) > rank(own.id)), default=0)
    if error_interval_ns is not None:
        resent = max([cost, *(demand.cost for demand in above)])
        above.append(_Demand(_ERROR_BITS * timing.bit_ns + resent, error_interval_ns, cost))
    if pause_ns is not None:
        above.append(_Demand(pause_ns + blocking, own.period_ns, 0))
    return _worst_instance(
        _Demand(cost, own.period_ns, own.jitter_ns), above, blocking, timing.bit_ns
    )


def _worst_instance(own: _Demand, above: list[_Demand], blocking: int, bit: int) -> int | None:
    """A later instance in the busy period can fare worse than the first, so all are tried."""
    level = [*above, own]
    if sum(demand.cost / demand.period for demand in level) >= 1:
        return None
    limit = _MOST_INSTANCES * own.period
    busy = _settle(blocking, level, 0, own.cost, limit)
    if busy + own.jitter > limit:
        return None
    worst, wait = 0, 0
    for instance in range(ceil_div(busy + own.jitter, own.period)):
        wait = _settle(blocking + instance * own.cost, above, bit, wait, 2 * limit)
        worst = max(worst, own.jitter + wait - instance * own.period + own.cost)
    return worst


def _settle(fixed: int, demands: list[_Demand], margin: int, start: int, limit: int) -> int:
    """The least time from `start` that holds all the work due in it, or one past the limit."""
    time = start
    while time <= limit:
        work = fixed + sum(ceil_div(time + d.jitter + margin, d.period) * d.cost for d in demands)
        if work <= time:
            break
        time = work
    return time
