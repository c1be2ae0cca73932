"""The ways in which the link to a target goes wrong, and the signs that each really did."""

import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from random import Random
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from ground.faults import Fault
from ground.monitor.schema import Seconds
from hil.bursts import Burst
from hil.wire import Message, Stream
from hil.wire.frames import NS
from onboard._core import lib

if TYPE_CHECKING:
    from hil.drive import Answer

_MOST_FLIPS = 3


class Garbled(Message):
    """A frame that the target must refuse."""

    __slots__ = ()


@dataclass
class Injection:
    """One fault's part in one run.

    protected: identifiers whose frames have a CRC of their own. hits: when it touched a frame.
    """

    random: Random
    protected: set[int]
    end_s: float
    hits: list[float] = field(default_factory=list)


class LinkFault(Fault, ABC):
    sign: ClassVar[str] = "reported refused or lost frames"

    def covers(self, burst: Burst) -> bool:
        return self.start_s <= burst.at_s < self.end_s

    @abstractmethod
    def apply(self, bursts: Iterator[Burst], run: Injection) -> Iterator[Burst]: ...

    def witnesses(self, answers: Sequence["Answer"]) -> int:
        """How many of the right answers from during and just after the fault bear its sign."""
        return sum(answer.shows_drop for answer in answers)

    def streams(self) -> list[Stream]:
        """The traffic that it adds."""
        return []


class _FrameFault(LinkFault):
    """Strikes each frame with the probability `share`."""

    share: Annotated[float, Field(gt=0, le=1)] = 0.05

    def apply(self, bursts: Iterator[Burst], run: Injection) -> Iterator[Burst]:
        for burst in bursts:
            messages = []
            for message in burst.messages:
                if self.covers(burst) and run.random.random() < self.share:
                    run.hits.append(burst.at_s)
                    messages += self.strike(message, run)
                else:
                    messages.append(message)
            yield replace(burst, messages=messages)

    @abstractmethod
    def strike(self, message: Message, run: Injection) -> list[Message]: ...


class Loss(_FrameFault):
    def strike(self, message: Message, run: Injection) -> list[Message]:
        return []


class Unplug(Loss):
    share: Annotated[float, Field(ge=1, le=1)] = 1.0


class Duplication(_FrameFault):
    def strike(self, message: Message, run: Injection) -> list[Message]:
        return [message, message]


class Corruption(_FrameFault):
    """Flips up to three bits. A frame that has only CAN's own CRC is lost in the controller."""

    def strike(self, message: Message, run: Injection) -> list[Message]:
        if message.id not in run.protected or len(message.data) != lib.FW_FRAME_BYTES:
            return []
        if isinstance(message, Garbled):
            return [message]
        flips = run.random.sample(range(8 * lib.FW_FRAME_BYTES), run.random.randint(1, _MOST_FLIPS))
        data = int.from_bytes(message.data) ^ sum(1 << bit for bit in flips)
        return [Garbled(message.id, data.to_bytes(lib.FW_FRAME_BYTES))]


class Reordering(LinkFault):
    """Holds a frame back until the next with its identifier has passed."""

    share: Annotated[float, Field(gt=0, le=1)] = 0.05

    def apply(self, bursts: Iterator[Burst], run: Injection) -> Iterator[Burst]:
        held: dict[int, Message] = {}
        for burst in bursts:
            messages = []
            for message in burst.messages:
                if message.id in held:
                    messages += [message, held.pop(message.id)]
                    run.hits.append(burst.at_s)
                elif self.covers(burst) and run.random.random() < self.share:
                    held[message.id] = message
                else:
                    messages.append(message)
            yield replace(burst, messages=messages)


class Delay(LinkFault):
    sign = "came that much later"
    delay_ms: Annotated[float, Field(gt=0, le=60_000)]

    def apply(self, bursts: Iterator[Burst], run: Injection) -> Iterator[Burst]:
        for burst in bursts:
            if self.covers(burst):
                run.hits += [burst.at_s] * len(burst.messages)
                burst = replace(burst, held_s=burst.held_s + self.delay_ms / 1000)
            yield burst

    def witnesses(self, answers: Sequence["Answer"]) -> int:
        return sum(
            a.step.at_s < self.end_s and a.latency_s >= self.delay_ms / 1000 for a in answers
        )


class Babble(LinkFault):
    """A node that sends nonsense, by default at the highest priority."""

    sign = "answered syncs queued behind it"
    rate_hz: Annotated[float, Field(ge=1e-3, le=100_000)]
    id: Annotated[int, Field(ge=0, le=0x7FF)] = 0

    def apply(self, bursts: Iterator[Burst], run: Injection) -> Iterator[Burst]:
        def babble() -> Iterator[Burst]:
            times = (self.start_s + k / self.rate_hz for k in count())
            for at_s in takewhile(lambda at_s: at_s < min(self.end_s, run.end_s), times):
                run.hits.append(at_s)
                yield Burst(at_s, [Garbled(self.id, run.random.randbytes(lib.FW_FRAME_BYTES))])

        return heapq.merge(babble(), bursts, key=lambda burst: burst.at_s)

    def witnesses(self, answers: Sequence["Answer"]) -> int:
        return len(answers)

    def streams(self) -> list[Stream]:
        return [Stream("babble", self.id, lib.FW_FRAME_BYTES, math.floor(NS / self.rate_hz))]


class Restart(LinkFault):
    """The target loses all its state, and hears nothing for `duration_s`."""

    sign = "came from a target that said it had just started"
    duration_s: Seconds = 0.0

    def apply(self, bursts: Iterator[Burst], run: Injection) -> Iterator[Burst]:
        for burst in bursts:
            if burst.at_s >= self.end_s and not run.hits:
                run.hits.append(burst.at_s)
                yield replace(burst, restart=True)
            elif not self.covers(burst):
                yield burst

    def witnesses(self, answers: Sequence["Answer"]) -> int:
        """The rig goes on only once the target has said so, and these equal a fresh replay."""
        return len(answers)


LINK_FAULTS: dict[str, type[LinkFault]] = {
    kind.__name__.lower(): kind
    for kind in (Loss, Corruption, Duplication, Reordering, Delay, Babble, Unplug, Restart)
}
