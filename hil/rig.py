"""Feeds a log to a target, and compares every tick of its answer with replay."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from os import PathLike
from typing import Literal, TypeAlias

import numpy as np

from ground.arrays import Floats
from ground.evaluate.replay import Replayer
from ground.logs import Log
from ground.words import counted
from hil.result import Result, Timing, Verdict
from hil.session import Reply, Session
from hil.targets import Connection, Link, external_device, onboard_process
from onboard import Bundle
from onboard.engine import Engine
from onboard.errors import InputError
from onboard.ports import DEFAULT_BAUD

Target: TypeAlias = Literal["process", "external"]
Progress = Callable[[int, int], None]  # ticks done, ticks in all

_START_TIMEOUT_S = {"process": 60, "external": 5}
_REPLY_TIMEOUT_S = 5
_CHUNK_TICKS = 256


@dataclass
class _Tally:
    latencies: list[float] = field(default_factory=list)
    lateness: list[float] = field(default_factory=list)
    mismatched: list[int] = field(default_factory=list)
    silence: str | None = None


class Rig:
    """Runs logs through a bundle on a target.

    result = Rig("valve.fwb", link="can").run("flight.csv")

    speed: a multiple of real time, or None for lockstep, as fast as the target answers.
    deadline_s: for each reply; by default the tick's period, over the speed.
    port: for an external target, a pyserial URL or a python-can INTERFACE:CHANNEL.
    """

    def __init__(
        self,
        bundle: Bundle | str | PathLike[str],
        link: Link = "serial",
        target: Target = "process",
        port: str | None = None,
        speed: float | None = None,
        deadline_s: float | None = None,
        baud: int = DEFAULT_BAUD,
    ) -> None:
        if (target == "external") != (port is not None):
            raise InputError("--port and --target external go together. Give both, or neither.")
        for name, value in [("--speed", speed), ("--deadline-ms", deadline_s)]:
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name}: give a number above zero.")
        self.replayer = Replayer(bundle)
        self.link, self.target, self.port, self.speed, self.baud = link, target, port, speed, baud
        self.period_s = 1 / (self.replayer.bundle.rate_hz * (speed or 1))
        self.deadline_s = deadline_s or self.period_s

    def run(self, log: Log | str | PathLike[str], progress: Progress = lambda *_: None) -> Result:
        ticks = self.replayer.align(log if isinstance(log, Log) else self.replayer.read(log))
        with self.connect() as connection:
            session, tally = Session(self.replayer.engine, connection, self.now), _Tally()
            if self._greet(session):
                self._feed(session, ticks.samples, tally, progress)
            if len(tally.latencies) < len(ticks):
                tally.silence = connection.ended() or "check its power, cable and bit rate"
        return self._judge(tally, session.bad_frames)

    def connect(self) -> AbstractContextManager[Connection]:
        if self.port is not None:
            return external_device(self.port, self.link, self.baud)
        return onboard_process(self.replayer.bundle.path, self.link)

    def now(self) -> float:
        return time.perf_counter()

    def sleep_until(self, when: float) -> None:
        time.sleep(max(0, when - self.now()))

    def _greet(self, session: Session) -> bool:
        identity = session.identify(_START_TIMEOUT_S[self.target])
        if identity is None:
            return False
        ours, where = self.replayer.engine.identity, self.port or "the target"
        if identity.table_crc != ours:
            raise InputError(
                f"{where}: it runs table {identity.table_crc:08X}, and {self.replayer.bundle.path}"
                f" holds {ours:08X}. Load this bundle on it."
            )
        if identity.started:
            raise InputError(f"{where}: it has run before, so it can't match a replay. Restart it.")
        return True

    def _feed(self, session: Session, samples: Floats, tally: _Tally, progress: Progress) -> None:
        start = free_at = self.now() + (self.period_s if self.speed else 0)
        for tick, (row, expected) in enumerate(_script(self.replayer.engine, samples)):
            if self.speed:
                # Deadlines count from the start, so that lateness never builds up.
                due = start + tick * self.period_s
                self.sleep_until(due)
                tally.lateness.append(max(0, self.now() - max(due, free_at)))
            sent_at = self.now()
            session.send_tick(tick, row)
            reply = session.await_reply(tick, self.deadline_s + _REPLY_TIMEOUT_S)
            free_at = self.now()
            if reply is None:
                return
            tally.latencies.append(free_at - sent_at)
            if reply != expected:
                tally.mismatched.append(tick)
            if tick % _CHUNK_TICKS == 0:
                progress(tick, len(samples))

    def _judge(self, tally: _Tally, bad_frames: int) -> Result:
        latencies, lateness = np.array(tally.latencies), np.array(tally.lateness)
        misses = int(np.count_nonzero(latencies > self.deadline_s)) + bool(tally.silence)
        late = int(np.count_nonzero(lateness > self.period_s))
        reasons = []
        if tally.silence:
            reasons.append(f"No answer to tick {len(latencies)}: {tally.silence}")
        if tally.mismatched:
            wrong = counted(len(tally.mismatched), "tick")
            reasons.append(f"{wrong} differed from replay, from tick {tally.mismatched[0]}")
        # A wrong answer is the target's fault however the rig kept time. A slow one may not be.
        verdict = Verdict.FAIL if reasons or (misses and not late) else Verdict.PASS
        if misses:
            reasons.append(f"{counted(misses, 'tick')} missed the deadline")
        if late:
            verdict = Verdict.INVALID if verdict is Verdict.PASS else verdict
            reasons.append(
                f"The rig sent {counted(late, 'tick')} over a period late; lower --speed"
            )
        return Result(
            verdict=verdict,
            reasons=reasons,
            link=self.link,
            target=self.target,
            ticks=len(latencies),
            mismatches=len(tally.mismatched),
            first_mismatch_tick=next(iter(tally.mismatched), None),
            deadline_us=round(self.deadline_s * 1e6, 3),
            deadline_misses=misses,
            bad_frames=bad_frames,
            latency_us=Timing.of(latencies),
            rig_lateness_us=Timing.of(lateness),
        )


def _script(engine: Engine, samples: Floats) -> Iterator[tuple[list[tuple[int, int]], Reply]]:
    """Each tick's samples to send, and the reply that replay says it must get."""
    table = engine.table
    reports = list(table.reports[0 : table.header.reports.count])
    taps = [table.wires[report.wires_at + k] for report in reports for k in range(report.count)]
    engine.reset()
    for first in range(0, len(samples), _CHUNK_TICKS):
        chunk = np.ascontiguousarray(samples[first : first + _CHUNK_TICKS])
        values, digests = (
            np.empty((len(chunk), len(taps)), np.int32),
            np.empty(len(chunk), np.uint32),
        )
        engine.run(chunk, len(chunk), taps, values, digests)
        words, fields = np.zeros((len(chunk), len(reports)), np.int64), iter(values.T)
        for column, report in enumerate(reports):
            for k in range(report.count):
                field = next(fields).astype(np.int64) & ((1 << report.bits) - 1)
                words[:, column] |= field << (k * report.bits)
        rows = zip(chunk.view(np.uint32).tolist(), np.isnan(chunk).tolist(), strict=True)
        for k, (bits, absent) in enumerate(rows):
            sent = [(channel, word) for channel, word in enumerate(bits) if not absent[channel]]
            yield sent, Reply(first + k, words[k].tolist(), int(digests[k]))
