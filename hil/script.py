"""A whole run worked out in advance, so that pacing has nothing left to do but send."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ground.forecast.supply import reference_hosts
from hil.bursts import Burst
from hil.link_faults import Garbled
from hil.session import Reply, ReplyReader
from onboard import Bundle
from onboard._core import ffi, lib
from onboard.engine import Engine
from onboard.ports import Frame, new_frame


class HostLink:
    """The core's end of the link, in this process."""

    def __init__(self, bundle: Bundle) -> None:
        self.engine = Engine(bundle.table)
        self._link, self._reply = ffi.new("fw_link_t *"), new_frame()
        self._hosts = reference_hosts(bundle, self.engine)
        self._sync_id = self.engine.table.header.base_id + lib.FW_ID_SYNC
        self._counters = ffi.new("uint16_t[]", self.engine.channel_count)
        lib.fw_link_open(self._link, self.engine.monitor, self._counters, len(self._counters))

    def hear(self, frame: Frame) -> int:
        """Which reply it started."""
        if frame.id == self._sync_id:
            for host in self._hosts:
                host.supply()
        reply = lib.fw_link_receive(self._link, frame)
        if reply == lib.FW_REPLY_TICK:
            for host in self._hosts:
                host.ask()
        return reply

    def reply(self, elapsed_ns: int = 0) -> Iterator[Frame]:
        lib.fw_link_elapsed(self._link, elapsed_ns)
        while lib.fw_link_reply(self._link, self._reply):
            yield self._reply


@dataclass(frozen=True, slots=True)
class Step:
    """A burst, with its frames as an array of the core's, and the replies that they must get.

    watched: what some channels read once the frames have been heard, in counts.
    """

    at_s: float
    frames: Any
    held_s: float
    restart: bool
    expected: tuple[Reply, ...]
    watched: tuple[int, ...]


def write_script(bundle: Bundle, bursts: Iterable[Burst], watch: Sequence[int] = ()) -> list[Step]:
    """The reference never sees a garbled frame. So a target that used one can't agree with it."""
    reference, steps = HostLink(bundle), []
    reader = ReplyReader(reference.engine)
    for burst in bursts:
        if burst.restart:
            reference = HostLink(bundle)
        frames = ffi.new("fw_frame_t[]", [(m.id, len(m.data), m.data) for m in burst.messages])
        expected: list[Reply] = []
        for k, message in enumerate(burst.messages):
            if not isinstance(message, Garbled) and reference.hear(frames + k) == lib.FW_REPLY_TICK:
                expected += filter(None, map(reader.take, reference.reply()))
        watched = tuple(reference.engine.monitor.signals[channel] for channel in watch)
        steps.append(Step(burst.at_s, frames, burst.held_s, burst.restart, (*expected,), watched))
    return steps
