"""The link's rules, frame by frame."""

import struct

import cantools
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onboard._core import ffi, lib
from onboard.engine import Engine
from onboard.ports import fill_frame, new_frame
from tests.core.specimens import DBC, specimen
from tests.core.test_frames import sealed


class Node:
    def __init__(self, name="latch", on_a_bus=False):
        self.engine, self.link = Engine(specimen(name, on_a_bus).content), ffi.new("fw_link_t *")
        self.base, self._counters = self.engine.table.header.base_id, ffi.new("uint16_t[]", 3)
        assert lib.fw_link_open(self.link, self.engine.monitor, self._counters, 3) == lib.FW_OK

    def send(self, number, word, counter):
        data_id = self.engine.table.channels[number].data_id if number < 3 else number
        return lib.fw_link_receive(self.link, sealed(self.base + number, data_id, word, counter))

    def tick(self, tick, value):
        self.send(0, int(np.float32(value).view(np.uint32)), tick)
        assert self.send(lib.FW_ID_SYNC, tick, tick) == lib.FW_REPLY_TICK

    def reply(self):
        """Each frame's flags and word, by its number."""
        frame, frames = new_frame(), {}
        while lib.fw_link_reply(self.link, frame):
            frames[frame.id - self.base] = struct.unpack("<3xBI", bytes(frame.data))
        return frames

    def state(self):
        return self.reply()[lib.FW_ID_REPORT + 1][1]


def test_repeated_past_lost_corrupt_and_foreign_frames_are_each_counted():
    node = Node()
    for counter in (254, 255, 255, 2, 1):
        node.send(0, 0, counter)
    lib.fw_link_receive(node.link, sealed(node.base, 0))
    lib.fw_link_receive(node.link, sealed(7, 0))
    counts = {name: getattr(node.link.counts, name) for name in dir(node.link.counts)}
    assert counts == {"accepted": 3, "lost": 2} | dict.fromkeys(
        ["repeated", "reordered", "corrupt", "foreign"], 1
    )
    node.send(lib.FW_ID_SYNC, 9, 0)
    assert node.reply()[lib.FW_ID_TICK] == (lib.FW_FLAG_STARTED | lib.FW_FLAG_DROPPED, 9)


def test_too_few_counters_are_refused():
    node = Node()
    assert lib.fw_link_open(node.link, node.engine.monitor, node._counters, 2) == lib.FW_NO_MEMORY


@pytest.mark.parametrize("timed", [0, lib.FW_HELLO_TIMED])
def test_a_hello_gives_the_identity_and_may_ask_for_each_ticks_time(timed):
    node = Node()
    assert node.send(lib.FW_ID_HELLO, timed, 0) == lib.FW_REPLY_IDENTITY
    assert node.reply() == {lib.FW_ID_IDENTITY: (0, node.engine.identity)}
    node.tick(0, 0)
    lib.fw_link_elapsed(node.link, 1234)
    reply = node.reply()
    assert reply.get(lib.FW_ID_ELAPSED) == ((lib.FW_FLAG_STARTED, 1234) if timed else None)
    assert reply[lib.FW_ID_DIGEST][1] == lib.fw_digest(node.engine.monitor)


@pytest.mark.parametrize(("value", "state"), [(0, lib.FW_STATE_STALE), (9, lib.FW_STATE_FAULT)])
def test_in_silence_only_a_fault_stands(value, state):
    node = Node()
    for tick in range(5):
        node.tick(tick, value)
    assert node.state() != lib.FW_STATE_STALE
    lib.fw_link_silence(node.link)
    assert node.state() == state


def test_a_latched_fault_stands_until_it_is_cleared():
    node, states = Node(), []
    for tick, value in enumerate([9, 9, 9, 0, 0, 0, 0, 0]):
        if tick == 7:
            lib.fw_clear_latches(node.engine.monitor)
        node.tick(tick, value)
        states.append(node.state())
    assert states[2:] == [lib.FW_STATE_FAULT] * 5 + [lib.FW_STATE_OK]


def heard(identifier, data):
    node, frame = Node("guard", on_a_bus=True), new_frame()
    fill_frame(frame, identifier, data)
    lib.fw_link_receive(node.link, frame)
    return list(node.engine.monitor.signals[0:3]), node.link.counts


@given(st.integers(-2048, 2047), st.floats(-999, 999, width=32), st.integers(0, 2**20 - 1))
def test_the_vehicles_messages_are_decoded_as_cantools_does(a, b, c):
    little, big = cantools.database.load_string(DBC, "dbc").messages
    for message, raw in [(little, {"Page": 1, "A": a, "B": b}), (big, {"C": c})]:
        data = message.encode(raw, scaling=False, strict=False)
        counts, _ = heard(message.frame_id, data)
        for channel, name in enumerate("ABC"):
            value = np.float32(message.decode(data).get(name, np.nan))
            expected = np.floor(float(value) * 2**16 + 0.5) if name in raw else lib.FW_MARK_STALE
            assert counts[channel] == expected


def test_a_message_cut_short_gives_no_sample():
    counts, link = heard(257, bytes(3))
    assert (counts, link.corrupt) == ([lib.FW_MARK_STALE] * 3, 1)
