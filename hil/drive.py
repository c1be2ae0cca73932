"""Plays a script to a target, and notes what came back and when. It judges nothing."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from hil.clock import Clock
from hil.script import Step
from hil.session import Reply, Session
from hil.wire import Message
from onboard._core import lib
from onboard.ports import POLL_S, frame_data

Progress: TypeAlias = Callable[[int, int], None]  # steps done, steps in all

REPLY_TIMEOUT_S = 5
SILENCE_REMEDY = "check its power, cable and bit rate"
_LEAD_S = 0.01
_PROGRESS_S = 0.5
# A wait that ends this much later than was asked means that the rig was held up.
_ATTENTIVE_S = 0.5e-3


class Answer(NamedTuple):
    """latency_s: from when the tick was sent, or would have been but for a delay on the link.

    least_s: the same, less any time in which the rig was held up and may have left it unread.
    shows_drop: the target says that it refused or missed a frame, or skipped a tick.
    """

    step: Step
    reply: Reply
    right: bool
    latency_s: float
    least_s: float
    shows_drop: bool


@dataclass
class Record:
    """unanswered: ticks that were sent and got no whole reply. stopped: why the run ended early.

    lateness_s: for each step when pacing, how long after it was due the rig sent it.
    frames: all that passed either way, with its time, if that was asked for.
    """

    answers: list[Answer] = field(default_factory=list)
    unanswered: list[int] = field(default_factory=list)
    lateness_s: list[float] = field(default_factory=list)
    frames: list[tuple[float, Message]] | None = None
    stopped: str | None = None
    bad_frames: int = 0
    overruns: int = 0
    resident_bytes: int | None = None


class _Awaited(NamedTuple):
    step: Step
    expected: Reply
    sent_at: float
    held_s: float


class TargetLostError(Exception):
    """The run can't go on. The message says why."""


@contextmanager
def link_watched() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TargetLostError(f"the link was lost ({error})") from None


class Driver:
    """Sensors don't wait for a monitor, so at a finite speed neither does the rig.

    connect: starts the target, for as long as the stack is open, and greets it.
    """

    def __init__(
        self,
        connect: Callable[[ExitStack], Session],
        clock: Clock,
        speed: float | None,
        deadline_s: float,
        keep_frames: bool = False,
    ) -> None:
        self._connect, self._clock, self._speed = connect, clock, speed
        self._patience_s = deadline_s + REPLY_TIMEOUT_S
        # While a reply is awaited, short waits show when it is the rig that was held up.
        self._glance_s = min(max(deadline_s / 4, _ATTENTIVE_S / 2), POLL_S)
        self._record = Record(frames=[] if keep_frames else None)
        self._awaited: deque[_Awaited] = deque()
        self._looked_at = self._answered_at = 0.0
        self._blind_since: float | None = None  # frames may have lain unread since then
        self._last_tick = -1

    def play(self, steps: Sequence[Step], progress: Progress) -> Record:
        starts = [0, *(k for k, step in enumerate(steps) if step.restart and k), len(steps)]
        try:
            for first, stop in pairwise(starts):
                with ExitStack() as stack:
                    self._session = self._connect(stack)
                    stack.callback(self._take_readings)
                    with link_watched():
                        self._feed(steps, range(first, stop), progress)
        except TargetLostError as error:
            self._record.stopped = str(error)
        self._record.unanswered += [awaited.expected.tick for awaited in self._awaited]
        return self._record

    def _take_readings(self) -> None:
        record, connection = self._record, self._session.connection
        record.bad_frames += self._session.bad_frames
        record.overruns += connection.overruns()
        if (resident := connection.resident_bytes()) is not None:
            record.resident_bytes = max(resident, record.resident_bytes or 0)

    def _feed(self, steps: Sequence[Step], indices: range, progress: Progress) -> None:
        now, speed = self._clock.now, self._speed
        due = report_at = start = now() + (_LEAD_S if speed else 0)
        for index in indices:
            step = steps[index]
            # Times count from the start, so that lateness never builds up.
            meant = start + (step.at_s - steps[indices.start].at_s) / speed if speed else now()
            due = max(due, meant + step.held_s)
            self._listen_until(due)
            self._send(step, due, due - meant if speed else step.held_s)
            if not speed:
                self._await_all()
            if due >= report_at:
                progress(index, len(steps))
                report_at = due + _PROGRESS_S
        self._await_all()

    def _send(self, step: Step, due: float, held_s: float) -> None:
        port, frames, record = self._session.connection.port, step.frames, self._record
        sent_at = self._clock.now()
        if not self._awaited:
            self._looked_at, self._blind_since = sent_at, None
        for k in range(len(frames)):
            port.send(frames + k)
        port.flush()
        self._awaited += [_Awaited(step, reply, sent_at, held_s) for reply in step.expected]
        if self._speed:
            record.lateness_s.append(max(0, sent_at - due))
        if record.frames is not None:
            record.frames += [(sent_at, Message(f.id, frame_data(f))) for f in frames]

    def _listen_until(self, due: float) -> None:
        now = self._clock.now
        wake_at = due - self._clock.early_s(max(0, due - now()))
        while self._awaited and self._listen(0):
            pass
        while (wait_s := wake_at - now()) > 0:
            # The longer a sleep, the later it ends. So a long wait is taken by halves.
            longest_s = self._glance_s if self._awaited else max(POLL_S, wait_s / 2)
            self._listen(min(wait_s, longest_s))
        while now() < due:
            if self._awaited:
                self._listen(0)

    def _await_all(self) -> None:
        while self._awaited:
            self._listen(self._glance_s)

    def _listen(self, wait_s: float) -> bool:
        """Whether any frame came."""
        session, heard, frames = self._session, False, self._record.frames
        for frame in session.connection.port.receive(wait_s):
            heard, now = True, self._clock.now()
            if self._blind_since is None and now - self._looked_at > wait_s + _ATTENTIVE_S:
                self._blind_since = self._looked_at
            if frames is not None:
                frames.append((now, Message(frame.id, frame_data(frame))))
            if reply := session.reader.take(frame):
                self._match(reply, now)
        self._looked_at = now = self._clock.now()
        if not heard:
            self._blind_since = None
        if self._awaited:
            silent_s = now - max(self._answered_at, self._awaited[0].sent_at)
            if silent_s >= POLL_S and (ended := session.connection.ended()):
                raise TargetLostError(ended)
            if silent_s > self._patience_s:
                raise TargetLostError(SILENCE_REMEDY)
        return heard

    def _match(self, reply: Reply, now: float) -> None:
        record = self._record
        if None in reply.reports or not any(a.expected.tick == reply.tick for a in self._awaited):
            return
        while (awaited := self._awaited.popleft()).expected.tick != reply.tick:
            record.unanswered.append(awaited.expected.tick)
        earliest = now if self._blind_since is None else max(self._blind_since, awaited.sent_at)
        since = awaited.sent_at - awaited.held_s
        dropped = bool(reply.flags & lib.FW_FLAG_DROPPED) or reply.tick != self._last_tick + 1
        right = reply == awaited.expected
        record.answers.append(
            Answer(awaited.step, reply, right, now - since, earliest - since, dropped)
        )
        self._answered_at, self._last_tick = now, reply.tick
