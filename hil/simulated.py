"""A target in virtual time: the real core, behind a model of the wire."""

from collections.abc import Iterator

from hil.clock import VirtualClock
from hil.script import HostLink
from hil.wire import Delivery, Message, Wire
from onboard import Bundle
from onboard._core import lib
from onboard.ports import POLL_S, Frame, fill_frame, frame_data, new_frame

RIG, TARGET = "the rig", "the target"
_LONGEST_ELAPSED_NS = (1 << 32) - 1


class SimulatedPort:
    """The rig's end. Waiting on it is what moves the clock.

    fd: the rig's and the target's frames are CAN FD.
    """

    malformed = 0

    def __init__(
        self, bundle: Bundle, wire: Wire, clock: VirtualClock, tick_ns: int, fd: bool = False
    ) -> None:
        self._target, self._wire, self._clock = HostLink(bundle), wire, clock
        self._tick_ns, self._fd = tick_ns, fd
        self._busy_until_ns = 0
        self._frame = new_frame()

    def receive(self, wait_s: float = POLL_S) -> Iterator[Frame]:
        until_ns = self._clock.after(wait_s)
        while delivery := self._wire.next_delivery(until_ns):
            self._clock.ns = max(self._clock.ns, delivery.arrived_ns)
            if delivery.node in (RIG, TARGET):
                fill_frame(self._frame, delivery.message.id, delivery.message.data)
            if delivery.node == RIG:
                self._serve(delivery)
            elif delivery.node == TARGET:
                yield self._frame
                return
        self._clock.ns = until_ns

    def _serve(self, delivery: Delivery) -> None:
        ticked = self._target.hear(self._frame) == lib.FW_REPLY_TICK
        started_ns = max(self._busy_until_ns, delivery.arrived_ns)
        self._busy_until_ns = started_ns + self._tick_ns * ticked
        for frame in self._target.reply(min(self._tick_ns, _LONGEST_ELAPSED_NS)):
            self._wire.submit(TARGET, self._message(frame), self._busy_until_ns)

    def send(self, frame: Frame) -> None:
        self._wire.submit(RIG, self._message(frame), self._clock.ns)

    def _message(self, frame: Frame) -> Message:
        return Message(frame.id, frame_data(frame), self._fd)

    def flush(self) -> None:
        """Frames are on the wire as soon as they are sent."""

    def close(self) -> None:
        """There is nothing to release."""
