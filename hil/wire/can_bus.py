"""A CAN bus in virtual time: arbitration, stuffing, other nodes' traffic and error frames."""

import math
import random
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from hil.wire.frames import BitTiming, Delivery, Message, Stream, rank

ERROR_FRAME_BITS = 23  # two overlapping flags, the delimiter, and the space before the next frame
_PAYLOADS = 4


class _Waiting(NamedTuple):
    rank: int
    queued_ns: int
    due_ns: int
    message: Message


class CanBus:
    """The same arguments always give the same run.

    traffic: each stream is a node of its own, under the stream's name.
    error_interval_ns: disturbances come between one and two of these apart. One that hits a
    frame destroys it, and the frame contends again after the error frame.
    """

    def __init__(
        self,
        timing: BitTiming,
        traffic: Sequence[Stream] = (),
        error_interval_ns: int | None = None,
        seed: int = 0,
    ) -> None:
        self._timing, self._random = timing, random.Random(seed)
        self._queues: dict[str, deque[_Waiting]] = defaultdict(deque)
        self._traffic = {stream.name: self._instances(stream) for stream in traffic}
        for node, instances in self._traffic.items():
            self._queues[node].append(next(instances))
        self._disturbances = self._disturbance_times(error_interval_ns)
        self._disturbance_ns = next(self._disturbances)
        self._sending: Delivery | None = None
        self._free_ns = 0
        self.error_frames = 0

    def submit(self, node: str, message: Message, at_ns: int) -> None:
        self._queues[node].append(_Waiting(rank(message.id), at_ns, at_ns, message))

    def next_delivery(self, until_ns: int) -> Delivery | None:
        while self._sending is None:
            heads = [(queue[0], node) for node, queue in self._queues.items() if queue]
            start = max(self._free_ns, min((h.queued_ns for h, _ in heads), default=until_ns))
            # A frame that is yet to be submitted for `until_ns` has a right to contend.
            if start >= until_ns:
                return None
            self._transmit(min(entry for entry in heads if entry[0].queued_ns <= start)[1], start)
        if self._sending.arrived_ns > until_ns:
            return None
        delivery, self._sending = self._sending, None
        return delivery

    def _transmit(self, node: str, start_ns: int) -> None:
        queue = self._queues[node]
        end_ns = start_ns + self._timing.duration_ns(queue[0].message)
        while self._disturbance_ns <= start_ns:
            self._disturbance_ns = next(self._disturbances)
        if self._disturbance_ns < end_ns:
            self._free_ns = int(self._disturbance_ns) + ERROR_FRAME_BITS * self._timing.bit_ns
            self.error_frames += 1
            return
        sent = queue.popleft()
        self._sending, self._free_ns = Delivery(node, sent.message, sent.due_ns, end_ns), end_ns
        if node in self._traffic:
            queue.append(next(self._traffic[node]))

    def _instances(self, stream: Stream) -> Iterator[_Waiting]:
        """Extremes are favoured, since the worst cases lie there."""
        choose = self._random.choice
        payloads = [
            bytes(stream.size),
            *(self._random.randbytes(stream.size) for _ in range(_PAYLOADS)),
        ]
        messages = [Message(stream.id, payload, stream.fd) for payload in payloads]
        delays = [0, stream.jitter_ns, self._random.randint(0, stream.jitter_ns)]
        for due_ns in count(
            choose([0, self._random.randrange(stream.period_ns)]), stream.period_ns
        ):
            yield _Waiting(rank(stream.id), due_ns + choose(delays), due_ns, choose(messages))

    def _disturbance_times(self, interval_ns: int | None) -> Iterator[float]:
        at_ns = 0
        while interval_ns is not None:
            at_ns += self._random.randint(interval_ns, 2 * interval_ns)
            yield at_ns
        yield math.inf
