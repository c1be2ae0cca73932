"""The heartbeat: the monitor's own health, on the link. The bundle's DBC is made from FRAMES."""

from collections.abc import Mapping
from typing import NamedTuple

from onboard._core import ffi, lib
from onboard.ports import Port, new_frame

FIRST_ID = 0x203


class Field(NamedTuple):
    """A value too large for its bits wraps, unless it saturates."""

    name: str
    bits: int
    meaning: str
    unit: str = ""
    saturates: bool = False


class Layout(NamedTuple):
    """A frame. Its fields fill its word from the lowest bit."""

    name: str
    meaning: str
    fields: list[Field]


FRAMES = [
    Layout(
        "Health",
        "The monitor as a whole. Also sent when it changes.",
        [
            Field("State", 2, "The worst check's state: fault, then stale, outside and ok."),
            Field("FreeRunning", 1, "Ticks follow the monitor's own clock."),
            Field("RecorderFailing", 1, "The latest records could not be stored."),
            Field("UpdateRefused", 1, "The latest update was refused."),
            Field("RolledBack", 1, "The bundle was unusable, so the previous one runs."),
            Field("Faults", 10, "Checks in fault.", saturates=True),
            Field("OldestFault", 16, "The check that has been in fault the longest."),
        ],
    ),
    Layout("Bundle", "Names the running bundle.", [Field("BundleCrc", 32, "CRC-32 of its file.")]),
    Layout(
        "Starts",
        "Restarts of the process and of its link.",
        [
            Field("Boot", 16, "The recorder's boot count, or zero with no recorder."),
            Field("Reconnects", 16, "Times that the link was opened again."),
        ],
    ),
    Layout("Traffic", "Sound frames in.", [Field("Accepted", 32, "Frames taken.")]),
    Layout(
        "Overflows",
        "Frames that found no room.",
        [
            Field("Unread", 16, "Frames that SocketCAN dropped before they were read."),
            Field("Unsent", 16, "Frames that the link refused or was too slow for."),
        ],
    ),
    Layout(
        "Losses",
        "Frames that never reached the monitor.",
        [
            Field("Refused", 16, "Frames that were corrupt, malformed, repeated or reordered."),
            Field("Lost", 16, "Counter values that never came."),
        ],
    ),
    Layout("Progress", "Work done.", [Field("Ticks", 32, "Ticks run.")]),
    Layout(
        "Deadlines",
        "Deadlines missed.",
        [
            Field("Overruns", 16, "Ticks that ended more than a period after they were due."),
            Field("Skipped", 16, "Ticks never run."),
        ],
    ),
    Layout(
        "TickTime", "The slowest tick.", [Field("WorstTick", 32, "From start to end.", "us", True)]
    ),
    Layout(
        "WakeTime", "The worst delay.", [Field("WorstWake", 32, "From due to start.", "us", True)]
    ),
    Layout(
        "Recorder",
        "What became of records.",
        [
            Field("Committed", 16, "Events safely on disk."),
            Field("Unrecorded", 16, "Records of any kind lost to slow or full storage."),
        ],
    ),
]


def _word(fields: list[Field], values: Mapping[str, int]) -> int:
    word = 0
    for field in reversed(fields):
        value, most = values[field.name], (1 << field.bits) - 1
        word = word << field.bits | (min(value, most) if field.saturates else value & most)
    return word


class Heartbeat:
    """Sends each frame once a period. They take turns, so that none holds up a tick's reply."""

    def __init__(self, port: Port, base_id: int, period_s: float, now: float) -> None:
        self._port, self._base_id = port, base_id
        self._start, self._turn_s, self._turn = now, period_s / len(FRAMES), 0
        self._counters = [0] * len(FRAMES)
        self._frame, self._payload = new_frame(), ffi.new("fw_payload_t *")
        self._health = (0, 0)

    def beat(self, now: float, values: Mapping[str, int], flags: int) -> None:
        """`values` has one for every field. `flags` is the frames' flag byte."""
        turns = int((now - self._start) / self._turn_s) + 1
        due = {turn % len(FRAMES) for turn in range(max(self._turn, turns - len(FRAMES)), turns)}
        health = (_word(FRAMES[0].fields, values), flags)
        if health != self._health:
            due.add(0)
        self._turn, self._health = turns, health
        for k in sorted(due):
            self._send(k, _word(FRAMES[k].fields, values), flags)
        if due:
            self._port.flush()

    def _send(self, k: int, word: int, flags: int) -> None:
        self._payload[0] = {"word": word, "counter": self._counters[k], "flags": flags}
        self._counters[k] = (self._counters[k] + 1) % 256
        lib.fw_frame_seal(self._frame, self._base_id + FIRST_ID + k, FIRST_ID + k, self._payload)
        self._port.send(self._frame)
