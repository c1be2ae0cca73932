"""A whole image from reset, with a model of its board's UART, and a watch on its stack."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import unicorn as uc

from ground.firmware.build import Image
from hil.emulation.machine import Processor
from hil.emulation.work import Tick
from hil.session import Sealer
from onboard._core import ffi, lib
from onboard.engine import Engine

_PAGE = 0x1000


@dataclass(frozen=True)
class _Peripherals:
    """The UART's data register is its first. `others` are pages that act as plain memory."""

    uart_at: int
    status_offset: int
    status_with_byte: int
    others: tuple[int, ...]


_MPS2 = _Peripherals(0x4000_4000, 4, 0x02, (0x4000_8000, 0x4002_8000, 0xE000_E000))
_VIRT = _Peripherals(0x1000_0000, 5, 0x21, (0x0200_B000,))

# The mask and value of the first halfword of each instruction that gives stack back.
_ARM_RELEASES = [(0xFE00, 0xBC00), (0xFF80, 0xB000), (0xFF87, 0x4485), (0xF9FF, 0xF10D)]
_ARM_RELEASES += [(0xFFFF, 0xF20D), (0xFFFF, 0xE8BD), (0xFFFF, 0xF85D)]
_RISCV_RELEASES = [(0xEF83, 0x0101), (0xEF83, 0x6101), (0xFFFF, 0x0113)]


@dataclass(frozen=True)
class Run:
    """sent: the bytes that left the UART. instructions: from the first byte read.
    stack_at_step: the most in use as a tick began.
    """

    sent: bytes
    instructions: int
    stack_bytes: int
    stack_at_step: int


def boot(image: Image, received: bytes) -> Run:
    """Run until the firmware has read all these bytes and asks for more. Its clock stands still."""
    processor = Processor(image)
    uart = _Uart(processor)
    releases = _watch_stack(processor, _releases(image))
    steps = _watch_stack(processor, [image.functions["fw_step"].start])
    reset = image.board.flash_at
    if image.cpu.is_arm:
        stack, reset = np.frombuffer(image.flash, "<u4", 2).tolist()
        processor.core.reg_write(processor.sp, stack)
    processor.run(reset)
    uart.received += received
    with processor.counting() as blocks:
        if uart.is_awaited:
            processor.resume(uart.reading)
    return Run(bytes(uart.sent), sum(blocks), max(releases), max(steps))


class _Uart:
    def __init__(self, processor: Processor) -> None:
        self._board = _MPS2 if processor.is_arm else _VIRT
        self.received, self.sent, self.is_awaited = deque[int](), bytearray(), False
        self.reading = processor.image.functions["fw_uart_read"].start
        core = processor.core
        core.mmio_map(self._board.uart_at, _PAGE, self._read, None, self._write, None)
        core.hook_add(uc.UC_HOOK_CODE, self._stop_if_empty, None, self.reading, self.reading)
        for page in self._board.others:
            core.mem_map(page, _PAGE)

    def _stop_if_empty(self, core: Any, *_: Any) -> None:
        if not self.received:
            self.is_awaited = True
            core.emu_stop()

    def _read(self, _: Any, offset: int, *__: Any) -> int:
        if offset == self._board.status_offset:
            return self._board.status_with_byte
        return self.received.popleft()

    def _write(self, _: Any, offset: int, __: int, value: int, ___: Any) -> None:
        if offset == 0:
            self.sent.append(value)


def _releases(image: Image) -> list[int]:
    """A frame is at its deepest just before it is released. Painting the stack reads low, since
    not every word of a frame is written. Data that looks like a release is never run."""
    halves = np.frombuffer(image.flash, "<u2", len(image.flash) // 2)
    patterns = _ARM_RELEASES if image.cpu.is_arm else _RISCV_RELEASES
    found = np.any([halves & mask == value for mask, value in patterns], axis=0)
    addresses = (image.board.flash_at + 2 * np.flatnonzero(found)).tolist()
    return [a for a in addresses if any(a in span for span in image.functions.values())]


def _watch_stack(processor: Processor, addresses: Iterable[int]) -> set[int]:
    """A set that gains the stack's depth whenever one of these instructions is reached."""
    depths = {0}

    def on_instruction(core: Any, *_: Any) -> None:
        depths.add(processor.stack_top - core.reg_read(processor.sp))

    for address in addresses:
        processor.core.hook_add(uc.UC_HOOK_CODE, on_instruction, None, address, address)
    return depths


def sensor_bytes(engine: Engine, ticks: Iterable[Tick]) -> bytes:
    """A hello, then each tick's samples and its sync, as they travel on a serial line."""
    words: list[tuple[int, int]] = [(lib.FW_ID_HELLO, 0)]
    for tick, samples in ticks:
        words += [*samples, (lib.FW_ID_SYNC, tick)]
    sealer, line, stream = Sealer(engine), ffi.new("uint8_t[]", lib.FW_SERIAL_BYTES), bytearray()
    for number, word in words:
        lib.fw_serial_encode(sealer.frame(number, word), line)
        stream += ffi.buffer(line)
    return bytes(stream)
