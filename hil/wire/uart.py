"""A serial line in virtual time."""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from hil.wire.frames import NS, Delivery, Message, ceil_div
from onboard._core import lib

_BITS_PER_BYTE = 10  # 8N1


def uart_frame_ns(baud: int) -> int:
    return ceil_div(lib.FW_SERIAL_BYTES * _BITS_PER_BYTE * NS, baud)


class Uart:
    """Each node has a direction to itself.

    latency_ns: by sending node, how often the adapter at the far end hands over what it holds.
    """

    def __init__(self, baud: int, latency_ns: Mapping[str, int]) -> None:
        self._frame_ns, self._latency_ns = uart_frame_ns(baud), latency_ns
        self._free_ns: dict[str, int] = defaultdict(int)
        self._under_way: list[tuple[int, int, Delivery]] = []

    def submit(self, node: str, message: Message, at_ns: int) -> None:
        end_ns = self._free_ns[node] = max(at_ns, self._free_ns[node]) + self._frame_ns
        every_ns = self._latency_ns.get(node) or 1
        arrived_ns = ceil_div(end_ns, every_ns) * every_ns
        delivery = Delivery(node, message, at_ns, arrived_ns)
        heapq.heappush(self._under_way, (arrived_ns, end_ns, delivery))

    def next_delivery(self, until_ns: int) -> Delivery | None:
        if self._under_way and self._under_way[0][0] <= until_ns:
            return heapq.heappop(self._under_way)[-1]
        return None
