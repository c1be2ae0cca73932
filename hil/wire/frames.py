"""Frames, and how long they hold a CAN bus (ISO 11898-1)."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

from onboard._core import lib

NS = 1_000_000_000
FD_SIZES = [*range(9), 12, 16, 20, 24, 32, 48, 64]
_EXTENSION_BITS, _CRC15 = 18, 0xC599
_TAIL_BITS = 12  # acknowledgement, end of frame, and the space before the next


class Message(NamedTuple):
    """id: plus FW_EXTENDED if it has 29 bits. fd: CAN FD, with the bit rate switched."""

    id: int
    data: bytes
    fd: bool = False


@dataclass(frozen=True)
class Stream:
    """A message that is due every period or less often, and is queued up to `jitter_ns` later."""

    name: str
    id: int
    size: int
    period_ns: int
    jitter_ns: int = 0
    fd: bool = False


class Delivery(NamedTuple):
    node: str
    message: Message
    due_ns: int
    arrived_ns: int


class Wire(Protocol):
    """Each node's frames leave in the order that it submits them."""

    def submit(self, node: str, message: Message, at_ns: int) -> None:
        """No earlier than the time that the wire has been run to."""

    def next_delivery(self, until_ns: int) -> Delivery | None:
        """Run on until a frame has arrived, or until that time."""


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def id_text(identifier: int) -> str:
    """As candump writes it."""
    extended = identifier & lib.FW_EXTENDED
    return f"{identifier ^ extended:08X}" if extended else f"{identifier:03X}"


def rank(identifier: int) -> int:
    """The lowest wins arbitration. An 11-bit frame beats 29-bit ones that start as it does."""
    if not identifier & lib.FW_EXTENDED:
        return identifier << (_EXTENSION_BITS + 1)
    base, extension = divmod(identifier ^ lib.FW_EXTENDED, 1 << _EXTENSION_BITS)
    return (2 * base + 1) << _EXTENSION_BITS | extension


@dataclass(frozen=True)
class BitTiming:
    """data_bit_rate: for the data phase of FD frames, and no lower than `bit_rate`."""

    bit_rate: int
    data_bit_rate: int | None = None

    @property
    def bit_ns(self) -> int:
        return self._ns(1, 0)

    def duration_ns(self, message: Message) -> int:
        """With the stuff bits that this very frame needs."""
        return self._ns(*_bit_counts(message, worst=False))

    def longest_ns(self, stream: Stream) -> int:
        """With as many stuff bits as any frame of its size could need."""
        return self._ns(*_bit_counts(Message(stream.id, bytes(stream.size), stream.fd), worst=True))

    def _ns(self, slow_bits: int, fast_bits: int) -> int:
        fast_rate = self.data_bit_rate or self.bit_rate
        return ceil_div(slow_bits * NS, self.bit_rate) + ceil_div(fast_bits * NS, fast_rate)


@lru_cache(maxsize=4096)
def _bit_counts(message: Message, worst: bool) -> tuple[int, int]:
    """Bits at the nominal rate, and at the data rate."""

    def stuffed(bits: str) -> int:
        return len(bits) + ((len(bits) - 1) // 4 if worst else stuff_bits(bits))

    head = _head(message)
    body = f"{FD_SIZES.index(len(message.data)):04b}" + "".join(f"{b:08b}" for b in message.data)
    if not message.fd:
        return stuffed(head + body + f"{crc15(head + body):015b}") + 1 + _TAIL_BITS, 0
    # The stuff count, the CRC with its fixed stuff bits, and the delimiter.
    check = 4 + (17 + 6 if len(message.data) <= 16 else 21 + 7) + 1
    return stuffed(head) + _TAIL_BITS, stuffed(head + "0" + body) - stuffed(head) + check


def _head(message: Message) -> str:
    """From the start of the frame up to the length code, or for FD up to the rate switch."""
    if message.id & lib.FW_EXTENDED:
        base, extension = divmod(message.id ^ lib.FW_EXTENDED, 1 << _EXTENSION_BITS)
        return f"0{base:011b}11{extension:018b}" + ("0101" if message.fd else "000")
    return f"0{message.id:011b}" + ("00101" if message.fd else "000")


def crc15(bits: str) -> int:
    crc = 0
    for bit in bits:
        crc = (crc << 1) ^ (_CRC15 if (bit == "1") == (crc < 1 << 14) else 0)
        crc &= 0x7FFF
    return crc


def stuff_bits(bits: str) -> int:
    """Five equal bits are followed by the opposite one, which counts towards the next five."""
    count, run, level = 0, 0, ""
    for bit in bits:
        run, level = (run + 1 if bit == level else 1), bit
        if run == 5:
            count, run, level = count + 1, 1, "1" if bit == "0" else "0"
    return count
