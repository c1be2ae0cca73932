"""Work that may block, handed to a thread of its own so that no tick waits for it."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")


class Outbox(Generic[T]):
    """A queue of bounded weight, whose thread calls `deliver` on all that is waiting.

    `put` never blocks: it refuses what doesn't fit. Items weigh until they are delivered.
    """

    def __init__(self, deliver: Callable[[list[T]], None], capacity: int) -> None:
        self._deliver, self._capacity = deliver, capacity
        self._queue: SimpleQueue[tuple[T, int] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._weight = 0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def put(self, item: T, weight: int = 1, spare: int = 0) -> bool:
        """False, with nothing queued, unless the item fits with `spare` left over."""
        with self._lock:
            if self._weight + weight + spare > self._capacity:
                return False
            self._weight += weight
        self._queue.put((item, weight))
        return True

    def close(self, timeout_s: float) -> bool:
        """Deliver what is waiting. False if that is still going on after the timeout."""
        self._queue.put(None)
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _work(self) -> None:
        while self._deliver_waiting():
            pass

    def _deliver_waiting(self) -> bool:
        waiting = [self._queue.get()]
        waiting += [self._queue.get() for _ in range(self._queue.qsize())]
        entries = [entry for entry in waiting if entry is not None]
        if entries:
            self._deliver([item for item, _ in entries])
        with self._lock:
            self._weight -= sum(weight for _, weight in entries)
        return len(entries) == len(waiting)
