"""The sensors' side of the link: samples and syncs out, replies in."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hil.targets import Connection
from hil.wire import Message
from onboard._core import ffi, lib
from onboard.engine import Engine
from onboard.ports import Frame, frame_data, new_frame

_HELLO_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Identity:
    table_crc: int
    started: bool


@dataclass(frozen=True, slots=True)
class Reply:
    """Two replies are equal if they computed the same.

    reports: each report's word, or None if its frame never came.
    elapsed_ns: what the tick took by the target's own clock, if it said.
    """

    tick: int
    reports: list[int | None]
    digest: int
    flags: int = field(default=0, compare=False)
    elapsed_ns: int | None = field(default=None, compare=False)


class Sealer:
    """Makes the frames that a monitor takes, each with its counter and CRC."""

    def __init__(self, engine: Engine) -> None:
        table = engine.table
        self._base = table.header.base_id
        self._data_ids = {k: table.channels[k].data_id for k in range(engine.channel_count)}
        self._data_ids |= {number: number for number in (lib.FW_ID_SYNC, lib.FW_ID_HELLO)}
        self._counters = dict.fromkeys(self._data_ids, 0)
        self._frame, self._payload = new_frame(), ffi.new("fw_payload_t *")

    def frame(self, number: int, word: int) -> Frame:
        """Valid until the next."""
        payload = self._payload
        payload.word, payload.counter = word, self._counters[number]
        self._counters[number] = (payload.counter + 1) % 256
        lib.fw_frame_seal(self._frame, self._base + number, self._data_ids[number], payload)
        return self._frame

    def message(self, number: int, word: int) -> Message:
        return Message(self._base + number, frame_data(self.frame(number, word)))


class ReplyReader:
    """Puts replies together from their frames. identity: the latest that the target gave."""

    def __init__(self, engine: Engine) -> None:
        table = engine.table
        self._base = table.header.base_id
        self._reports = [lib.FW_ID_REPORT + k for k in range(table.header.reports.count)]
        fixed = lib.FW_ID_IDENTITY, lib.FW_ID_ELAPSED, lib.FW_ID_TICK, lib.FW_ID_DIGEST
        self._data_ids = {number: number for number in fixed} | {
            number: table.reports[k].data_id for k, number in enumerate(self._reports)
        }
        self._payload = ffi.new("fw_payload_t *")
        self._words: dict[int, int] = {}
        self._words_counter = -1
        self.identity: Identity | None = None
        self.corrupt = 0

    def take(self, frame: Frame) -> Reply | None:
        """The reply that this frame ends, if it ends one."""
        number, payload = frame.id - self._base, self._payload
        if number not in self._data_ids:
            return None
        if not lib.fw_frame_open(frame, self._data_ids[number], payload):
            self.corrupt += 1
        elif number == lib.FW_ID_IDENTITY:
            self.identity = Identity(payload.word, bool(payload.flags & lib.FW_FLAG_STARTED))
        elif not payload.flags & lib.FW_FLAG_SILENT:
            # The frames of one reply share a counter.
            if payload.counter != self._words_counter:
                self._words, self._words_counter = {}, payload.counter
            words = self._words
            words[number] = payload.word
            if number == lib.FW_ID_DIGEST and lib.FW_ID_TICK in words:
                self._words = {}
                reports = [words.get(report) for report in self._reports]
                elapsed_ns = words.get(lib.FW_ID_ELAPSED)
                return Reply(
                    words[lib.FW_ID_TICK], reports, payload.word, payload.flags, elapsed_ns
                )
        return None


class Session:
    def __init__(
        self, engine: Engine, connection: Connection, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.connection, self._port, self._clock = connection, connection.port, clock
        self._sealer, self.reader = Sealer(engine), ReplyReader(engine)

    @property
    def bad_frames(self) -> int:
        return self.reader.corrupt + self._port.malformed

    def identify(self, timeout_s: float) -> Identity | None:
        """Keep asking, since whatever is sent before the target opens its port is lost."""
        give_up, ask_again = self._clock() + timeout_s, 0.0
        self.reader.identity = None
        while not self.reader.identity and self._clock() < give_up and not self.connection.ended():
            if self._clock() >= ask_again:
                self._port.send(self._sealer.frame(lib.FW_ID_HELLO, lib.FW_HELLO_TIMED))
                self._port.flush()
                ask_again = self._clock() + _HELLO_INTERVAL_S
            for frame in self._port.receive():
                self.reader.take(frame)
        return self.reader.identity
