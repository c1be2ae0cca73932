"""A runtime in this process, on a clock and a link that the test controls."""

import time
from collections import deque
from unittest.mock import patch

from benchmarks.sensors import PATIENCE_S, Sensors
from onboard._core import ffi
from onboard.runtime import Runtime, Settings
from onboard.update import read_or_previous


class End:
    """One end of a link in memory."""

    malformed = 0

    def __init__(self, incoming, outgoing, wait_s=0):
        self.incoming, self.outgoing, self._wait_s = incoming, outgoing, wait_s

    def receive(self, wait_s=0):
        if self._wait_s and not self.incoming:
            time.sleep(self._wait_s)
        while self.incoming:
            yield self.incoming.popleft()

    def send(self, frame):
        self.outgoing.append(ffi.new("fw_frame_t *", frame[0]))

    def flush(self):
        pass

    def close(self):
        pass


class Flight:
    def __init__(self, bundle, **settings):
        up, down = deque(), deque(maxlen=10_000)
        self.now, self.end = 0.0, End(up, down)
        self.sensors = Sensors(read_or_previous(bundle)[0], End(down, up, wait_s=0.001))
        self.runtime = Runtime(Settings(bundle, **settings), lambda: self.end, lambda: self.now)
        self.runtime.announce()
        self.loop, self.next_tick = self.runtime.loop, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # In flight, stopping waits only briefly for the threads that send, print and store.
        with (
            patch("onboard.lasting._CLOSE_S", PATIENCE_S),
            patch("onboard.console._CLOSE_S", PATIENCE_S),
            patch("onboard.recorder._CLOSE_S", PATIENCE_S),
        ):
            self.runtime.close()

    def fly(self, rows):
        """Synchronous ticks, 10 ms apart."""
        for row in rows.tolist():
            self.sensors.tick(self.next_tick, row)
            self.now, self.next_tick = self.now + 0.01, self.next_tick + 1
            self.runtime.poll()

    def hear(self, **values):
        """Let time pass until the heartbeat says this."""
        give_up = time.monotonic() + PATIENCE_S
        while not values.items() <= self.sensors.heard.items():
            assert time.monotonic() < give_up, self.sensors.heard
            self.now += 0.05
            self.runtime.poll()
            self.sensors.listen()


def events_of(recording):
    return [
        (entry.record.tick, entry.facts.check, str(entry.facts.state))
        for run in recording.runs
        for entry in run.entries
        if entry.facts.state
    ]


def notes_of(recording):
    return " ".join(entry.facts.text for run in recording.runs for entry in run.entries)
