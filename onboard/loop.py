"""The synchronous loop: a sync frame starts each tick, so a live run equals its replay."""

import time
from collections.abc import Callable

from onboard._core import ffi, lib
from onboard.monitor import Event, Monitor
from onboard.ports import Port, new_frame

SILENT_PERIODS = 3
SHORTEST_SILENCE_S = 0.5


class SynchronousLoop:
    def __init__(
        self,
        monitor: Monitor,
        port: Port,
        on_event: Callable[[Event], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._monitor, self._port, self._on_event, self._clock = monitor, port, on_event, clock
        self._counters = ffi.new("uint16_t[]", monitor.engine.channel_count)
        self._link = ffi.new("fw_link_t *")
        lib.fw_link_open(self._link, monitor.engine.monitor, self._counters, len(self._counters))
        self._reply = new_frame()
        self._silence_s = max(SILENT_PERIODS / monitor.bundle.rate_hz, SHORTEST_SILENCE_S)
        self._silent_at = clock() + self._silence_s

    @property
    def counts(self) -> dict[str, int]:
        """What became of all that arrived."""
        counts = self._link.counts
        return {name: getattr(counts, name) for name in dir(counts)} | {
            "malformed": self._port.malformed
        }

    def poll(self) -> None:
        """Answer what has arrived, or say on the link that syncs have stopped."""
        for frame in self._port.receive():
            reply = lib.fw_link_receive(self._link, frame)
            if reply != lib.FW_REPLY_NONE:
                self._send_reply()
            if reply == lib.FW_REPLY_TICK:
                self._silent_at = self._clock() + self._silence_s
                for event in self._monitor.collect_events():
                    self._on_event(event)
        if self._clock() >= self._silent_at:
            self._silent_at = self._clock() + self._silence_s
            lib.fw_link_silence(self._link)
            self._send_reply()

    def _send_reply(self) -> None:
        while lib.fw_link_reply(self._link, self._reply):
            self._port.send(self._reply)
        self._port.flush()
