"""The sensors' side of the link: samples and syncs out, replies in."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hil.targets import Connection
from onboard._core import ffi, lib
from onboard.engine import Engine
from onboard.ports import Frame, new_frame

_HELLO_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Identity:
    table_crc: int
    started: bool


@dataclass(frozen=True)
class Reply:
    """reports: each report's word, or None if its frame never came."""

    tick: int
    reports: list[int | None]
    digest: int


class Session:
    def __init__(
        self, engine: Engine, connection: Connection, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        table = engine.table
        self._connection, self._port, self._clock = connection, connection.port, clock
        self._base, self._report_count = table.header.base_id, table.header.reports.count
        self._data_ids = {k: table.channels[k].data_id for k in range(engine.channel_count)}
        self._data_ids |= {number: number for number in (lib.FW_ID_SYNC, lib.FW_ID_HELLO)}
        self._reply_ids = {
            lib.FW_ID_REPORT + k: table.reports[k].data_id for k in range(self._report_count)
        } | {n: n for n in (lib.FW_ID_IDENTITY, lib.FW_ID_TICK, lib.FW_ID_DIGEST)}
        self._counters = dict.fromkeys(self._data_ids, 0)
        self._frame, self._payload = new_frame(), ffi.new("fw_payload_t *")
        self._words: dict[int, int] = {}
        self._words_counter = -1
        self._corrupt = 0

    @property
    def bad_frames(self) -> int:
        return self._corrupt + self._port.malformed

    def identify(self, timeout_s: float) -> Identity | None:
        """Keep asking, since whatever is sent before the target opens its port is lost."""
        give_up, ask_again = self._clock() + timeout_s, 0.0
        while self._clock() < give_up and not self._connection.ended():
            if self._clock() >= ask_again:
                self._send(lib.FW_ID_HELLO, 0)
                self._port.flush()
                ask_again = self._clock() + _HELLO_INTERVAL_S
            for frame in self._port.receive():
                if self._open(frame) == lib.FW_ID_IDENTITY:
                    started = bool(self._payload.flags & lib.FW_FLAG_STARTED)
                    return Identity(self._payload.word, started)
        return None

    def send_tick(self, tick: int, samples: Sequence[tuple[int, int]]) -> None:
        """`samples` holds the number and the binary32 bits of each channel that has one."""
        for channel, bits in samples:
            self._send(channel, bits)
        self._send(lib.FW_ID_SYNC, tick)
        self._port.flush()

    def await_reply(self, tick: int, timeout_s: float) -> Reply | None:
        give_up = self._clock() + timeout_s
        while True:
            for frame in self._port.receive():
                reply = self._collect(frame)
                if reply is not None and reply.tick == tick:
                    return reply
            if self._clock() >= give_up or self._connection.ended():
                return None

    def _send(self, number: int, word: int) -> None:
        payload = self._payload
        payload.word, payload.counter, payload.flags = word, self._counters[number], 0
        self._counters[number] = (payload.counter + 1) % 256
        lib.fw_frame_seal(self._frame, self._base + number, self._data_ids[number], payload)
        self._port.send(self._frame)

    def _open(self, frame: Frame) -> int | None:
        """The frame's number, with its content left in the payload, if it is a sound reply."""
        number = frame.id - self._base
        if number not in self._reply_ids:
            return None
        if not lib.fw_frame_open(frame, self._reply_ids[number], self._payload):
            self._corrupt += 1
            return None
        return number

    def _collect(self, frame: Frame) -> Reply | None:
        number, payload = self._open(frame), self._payload
        if number in (None, lib.FW_ID_IDENTITY) or payload.flags & lib.FW_FLAG_SILENT:
            return None
        # The frames of one reply share a counter.
        if payload.counter != self._words_counter:
            self._words, self._words_counter = {}, payload.counter
        assert number is not None
        self._words[number] = payload.word
        if number != lib.FW_ID_DIGEST or lib.FW_ID_TICK not in self._words:
            return None
        reports = [self._words.get(lib.FW_ID_REPORT + k) for k in range(self._report_count)]
        return Reply(self._words[lib.FW_ID_TICK], reports, payload.word)
