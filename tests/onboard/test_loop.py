"""The loop and the link, spoken to with nothing but the bundle's DBC and cantools."""

import re

import cantools
import pytest
from cantools.autosar.end_to_end import compute_profile5_crc

from onboard import Monitor
from onboard.loop import SynchronousLoop
from onboard.ports import fill_frame, frame_data, new_frame


class Bus:
    malformed = 0

    def __init__(self, bundle):
        self.monitor = Monitor(bundle)
        self.dbc = cantools.database.load_string(self.monitor.bundle.member("link.dbc").decode())
        self.now, self.inbox, self.replies, self.events, self.counters = 0.0, [], {}, [], {}
        self.loop = SynchronousLoop(self.monitor, self, self.events.append, lambda: self.now)

    def receive(self):
        inbox, self.inbox = self.inbox, []
        return iter(inbox)

    def send(self, frame):
        message, data = self.dbc.get_message_by_frame_id(frame.id), frame_data(frame)
        self.replies[message.name] = message.decode(data)
        assert self.replies[message.name]["Crc"] == crc(message, data)

    def flush(self):
        pass

    def put(self, name, value, step=1, damage=0):
        message = self.dbc.get_message_by_name(name)
        self.counters[name] = (self.counters.get(name, 0) + step) % 256
        fields = {"Crc": 0, "Counter": self.counters[name], message.signals[-1].name: value}
        fields["Crc"] = crc(message, message.encode(fields)) ^ damage
        self.inbox.append(new_frame())
        fill_frame(self.inbox[-1], message.frame_id, message.encode(fields))

    def tick(self, tick):
        self.put("Sync", tick)
        self.loop.poll()
        return self.replies["States1"]


def crc(message, data):
    return compute_profile5_crc(data, int(re.search(r"0x(\w+)", message.comment)[1], 16))


@pytest.fixture
def bus(bundle):
    return Bus(bundle)


def test_a_sample_past_a_limit_comes_back_as_a_fault(bus):
    seen = []
    for tick, y in enumerate([20, 41, 41]):
        bus.put("In_y", y)
        seen.append(str(bus.tick(tick)["travel"]))
    assert seen == ["ok", "ok", "fault"]
    assert bus.replies["Reply"]["Tick"] == 2
    assert (2, "travel", "fault") in bus.events


@pytest.mark.parametrize(
    ("trouble", "count"),
    [({"damage": 1}, "corrupt"), ({"step": 0}, "repeated"), ({"step": -1}, "reordered")],
)
def test_a_bad_frame_is_counted_and_never_reaches_a_check(bus, trouble, count):
    for tick in range(4):
        bus.put("In_y", 20 + tick)
        bus.put("In_y", 999, **trouble)
        states = bus.tick(tick)
        assert (str(states["travel"]), states["Dropped"]) == ("ok", 1)
    assert bus.loop.counts[count] == 4


def test_lost_frames_are_counted_across_the_counters_wrap(bus):
    for _ in range(5):
        bus.put("In_y", 20, step=100)
    bus.tick(0)
    assert (bus.loop.counts["lost"], bus.loop.counts["accepted"]) == (4 * 99, 6)


def test_a_clipped_sample_is_flagged_for_one_tick(bus):
    bus.put("In_y", 1e30)
    assert [bus.tick(tick)["Saturated"] for tick in range(2)] == [1, 0]


def test_when_syncs_stop_checks_read_stale_and_faults_stand(bus):
    for tick in range(2):
        bus.put("In_y", 41 + tick)
        states = bus.tick(tick)
    assert (str(states["travel"]), str(states["alive"])) == ("fault", "ok")
    bus.now += 3
    bus.loop.poll()
    states = bus.replies["States1"]
    assert (str(states["travel"]), str(states["alive"]), states["Silent"]) == ("fault", "stale", 1)


def test_hello_is_answered_with_the_tables_identity(bus):
    bus.put("Hello", 0)
    bus.loop.poll()
    assert bus.replies["Identity"]["TableCrc"] == bus.monitor.bundle.manifest["identity"]
