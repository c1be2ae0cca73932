"""The two loops that tie a monitor to a port. They differ in what starts a tick."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from onboard._core import ffi, lib
from onboard.monitor import TICK_WRAP, Event, Monitor
from onboard.ports import Port, new_frame

SILENT_PERIODS, SHORTEST_SILENCE_S = 3, 0.5
CATCH_UP_PERIODS, SHORTEST_CATCH_UP_S = 3, 1.0
_MOST_NS = (1 << 32) - 1


class Timing:
    """Since the start. An overrun is a tick that ended more than a period after it was due."""

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self.ticks = self.overruns = self.skipped = 0
        self.worst_wake_s = self.worst_tick_s = 0.0

    def add(self, wake_s: float, tick_s: float) -> None:
        """wake_s: from due to started. tick_s: from started to ended."""
        self.ticks += 1
        self.overruns += wake_s + tick_s > self.period_s
        self.worst_wake_s = max(self.worst_wake_s, wake_s)
        self.worst_tick_s = max(self.worst_tick_s, tick_s)

    def skip(self, ticks: int, late_s: float) -> None:
        self.skipped += ticks
        self.worst_wake_s = max(self.worst_wake_s, late_s)


class Loop(ABC):
    """Call `poll` over and over. No tick runs while `lock` is held.

    on_tick is called after every tick, with its events.
    silent: syncs have stopped.
    """

    def __init__(
        self,
        monitor: Monitor,
        port: Port,
        on_event: Callable[[Event], None],
        clock: Callable[[], float] = time.monotonic,
        on_tick: Callable[[list[Event]], None] = lambda events: None,
    ) -> None:
        self._port, self._on_event, self._clock, self._on_tick = port, on_event, clock, on_tick
        self.lock = threading.Lock()
        self.timing = Timing(1 / monitor.bundle.rate_hz)
        self.silent = False
        self._reply = new_frame()
        self._link = ffi.new("fw_link_t *")
        self._counts_before = dict.fromkeys(dir(self._link.counts), 0)
        self._sync_id = monitor.engine.table.header.base_id + lib.FW_ID_SYNC
        self.swap(monitor)
        self._begin(clock())

    @property
    def counts(self) -> dict[str, int]:
        """What became of all that arrived. They wrap at 2^32."""
        return self._link_counts() | {"malformed": self._port.malformed}

    def swap(self, monitor: Monitor) -> None:
        """Run this monitor from the next tick on. Its rate must be the same. Hold `lock`."""
        self.monitor, self._counts_before = monitor, self._link_counts()
        self._counters = ffi.new("uint16_t[]", monitor.engine.channel_count)
        lib.fw_link_open(self._link, monitor.engine.monitor, self._counters, len(self._counters))

    @abstractmethod
    def poll(self) -> None:
        """Take what has arrived, waiting for it as long as the port does."""

    @abstractmethod
    def _begin(self, now: float) -> None: ...

    def _link_counts(self) -> dict[str, int]:
        return {
            name: (before + getattr(self._link.counts, name)) % (1 << 32)
            for name, before in self._counts_before.items()
        }

    def _start_tick(self) -> None:
        for host in self.monitor.hosts:
            host.supply()

    def _finish_tick(self, due: float, started: float) -> None:
        lib.fw_link_elapsed(self._link, min(int((self._clock() - started) * 1e9), _MOST_NS))
        self._send_reply()
        for host in self.monitor.hosts:
            host.ask()
        events = self.monitor.collect_events()
        for event in events:
            self._on_event(event)
        self._on_tick(events)
        self.timing.add(started - due, self._clock() - started)

    def _send_reply(self) -> None:
        while lib.fw_link_reply(self._link, self._reply):
            self._port.send(self._reply)
        self._port.flush()


class SynchronousLoop(Loop):
    """A sync frame starts each tick, so a live run equals its replay."""

    def _begin(self, now: float) -> None:
        self._silence_s = max(SILENT_PERIODS * self.timing.period_s, SHORTEST_SILENCE_S)
        self._silent_at = now + self._silence_s

    def poll(self) -> None:
        for frame in self._port.receive():
            with self.lock:
                now = self._clock()
                if frame.id == self._sync_id:
                    self._start_tick()
                reply = lib.fw_link_receive(self._link, frame)
                if reply == lib.FW_REPLY_TICK:
                    self.silent, self._silent_at = False, now + self._silence_s
                    self._finish_tick(now, now)
                elif reply != lib.FW_REPLY_NONE:
                    self._send_reply()
        if self._clock() >= self._silent_at:
            with self.lock:
                self.silent, self._silent_at = True, self._clock() + self._silence_s
                lib.fw_link_silence(self._link)
                self._send_reply()


class FreeRunningLoop(Loop):
    """Tick n is due at the start plus n periods. Run `keep_time` on a second thread.

    Late ticks run back to back, so every tick is run and the record replays as any log does.
    Further behind than the catch-up time, the loop skips to the tick that is due now.

    `poll` runs due ticks too, before each frame. So on a flooded link a tick never has to win
    the lock from the thread that is receiving.
    """

    def _begin(self, now: float) -> None:
        self._rate_hz = self.monitor.bundle.rate_hz
        self._catch_up = max(CATCH_UP_PERIODS, math.ceil(SHORTEST_CATCH_UP_S * self._rate_hz))
        self._start, self._next_tick, self._due = now, 0, now

    def poll(self) -> None:
        for frame in self._port.receive():
            with self.lock:
                if self._clock() >= self._due:
                    self._run_due_ticks()
                if frame.id != self._sync_id and lib.fw_link_receive(self._link, frame):
                    self._send_reply()

    def advance(self) -> float:
        """Run the ticks that are due, and give the seconds until the next is."""
        with self.lock:
            if self._clock() >= self._due:
                self._run_due_ticks()
            return max(0.0, self._due - self._clock())

    def keep_time(self) -> None:
        while (wait_s := self.advance()) < math.inf:
            time.sleep(wait_s)

    def stop(self) -> None:
        """No tick runs after this returns."""
        with self.lock:
            self._due = math.inf

    def _run_due_ticks(self) -> None:
        late_s = self._clock() - self._due
        behind = int(late_s * self._rate_hz)
        if behind > self._catch_up:
            self.timing.skip(behind, late_s)
            self._move_on(behind)
            behind = 0
        for _ in range(behind + 1):
            started = self._clock()
            self._start_tick()
            lib.fw_link_step(self._link, self._next_tick % TICK_WRAP)
            self._finish_tick(self._due, started)
            self._move_on(1)

    def _move_on(self, ticks: int) -> None:
        self._next_tick += ticks
        self._due = self._start + self._next_tick / self._rate_hz
