"""An image's engine on an emulated processor, called a function at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import unicorn as uc
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

from ground.arrays import Floats
from ground.firmware.boards import MEMORY_BYTES
from ground.firmware.build import Image
from onboard._core import lib
from onboard.engine import Engine

_ARM_MODELS = {"cortex_m0": arm.UC_CPU_ARM_CORTEX_M0, "cortex_m4": arm.UC_CPU_ARM_CORTEX_M4}
_ARM_ARGUMENTS = [arm.UC_ARM_REG_R0 + k for k in range(4)]
_RISCV_ARGUMENTS = [riscv.UC_RISCV_REG_A0 + k for k in range(8)]

MONITOR_AT, MEMORY_AT, TABLE_AT, _SAMPLES_AT = 0x6000_0000, 0x6000_1000, 0x6400_0000, 0x6800_0000
_SCRATCH_BYTES = 0x1000_0000


class Processor:
    """A core with the image in its flash, and blank RAM."""

    def __init__(self, image: Image) -> None:
        self.image, self.is_arm = image, image.cpu.is_arm
        self.core: Any
        if self.is_arm:
            # With UC_MODE_MCLASS, a Cortex-M0 would accept a Cortex-M4's instructions.
            self.core = uc.Uc(uc.UC_ARCH_ARM, uc.UC_MODE_THUMB)
            self.core.ctl_set_cpu_model(_ARM_MODELS[image.cpu.zig_model])
            self.sp, self._link = arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR
        else:
            self.core = uc.Uc(uc.UC_ARCH_RISCV, uc.UC_MODE_RISCV32)
            self.sp, self._link = riscv.UC_RISCV_REG_SP, riscv.UC_RISCV_REG_RA
        board = image.board
        self.stack_top = board.ram_at + MEMORY_BYTES
        self._nowhere = board.flash_at + MEMORY_BYTES - 4
        self.core.mem_map(board.flash_at, MEMORY_BYTES, uc.UC_PROT_READ | uc.UC_PROT_EXEC)
        self.core.mem_map(board.ram_at, MEMORY_BYTES, uc.UC_PROT_READ | uc.UC_PROT_WRITE)
        self.core.mem_write(board.flash_at, image.flash)

    def run(self, address: int) -> None:
        """Until it returns, or a hook stops it."""
        self.core.reg_write(self._link, self._nowhere | self.is_arm)
        self.resume(address)

    def resume(self, address: int) -> None:
        self.core.emu_start(address | self.is_arm, self._nowhere)

    def call(self, function: str, *arguments: int) -> int:
        registers = _ARM_ARGUMENTS if self.is_arm else _RISCV_ARGUMENTS
        for register, value in zip(registers, arguments, strict=False):
            self.core.reg_write(register, value)
        sp = self.stack_top - 16
        self.core.mem_write(sp, np.array(arguments[len(registers) :], "<u4").tobytes())
        self.core.reg_write(self.sp, sp)
        self.run(self.image.functions[function].start)
        return self.core.reg_read(registers[0])

    @contextmanager
    def counting(self) -> Iterator[list[int]]:
        """A list that gains each block's count of instructions as it runs. A hook on single
        instructions would miss those that an IT block skips."""
        blocks: list[int] = []
        counts: dict[tuple[int, int], int] = {}

        def on_block(_: Any, address: int, size: int, __: Any) -> None:
            if (address, size) not in counts:
                counts[address, size] = self._instructions_in(address, size)
            blocks.append(counts[address, size])

        hook = self.core.hook_add(uc.UC_HOOK_BLOCK, on_block)
        self.core.ctl_flush_tb()
        yield blocks
        self.core.hook_del(hook)
        self.core.ctl_flush_tb()

    def _instructions_in(self, address: int, size: int) -> int:
        code, at, count = self.core.mem_read(address, size), 0, 0
        while at < size:
            is_wide = code[at + 1] >= 0xE8 if self.is_arm else code[at] & 3 == 3
            at, count = at + (4 if is_wide else 2), count + 1
        return count


class Machine(Processor):
    """The image's own engine, with any table that its operations allow."""

    def __init__(self, image: Image, table: bytes) -> None:
        super().__init__(image)
        self.core.mem_map(MONITOR_AT, _SCRATCH_BYTES, uc.UC_PROT_READ | uc.UC_PROT_WRITE)
        self.core.mem_write(TABLE_AT, table)
        self.table, self.host = table, Engine(table)
        words = self.host.table.memory_words
        self.status = self.call("fw_load", MONITOR_AT, TABLE_AT, len(table), MEMORY_AT, words)

    def exercise(self, samples: Floats, ticks: int) -> int:
        """As `Engine.exercise`: a hash of every signal at every tick, cycling through the rows."""
        assert self.status == lib.FW_OK
        self.core.mem_write(_SAMPLES_AT, np.ascontiguousarray(samples, "<f4").tobytes())
        return self.call("fw_exercise", MONITOR_AT, _SAMPLES_AT, len(samples), ticks)

    def tick(self, tick: int, samples: list[tuple[int, int]]) -> None:
        """`samples` holds the number and the binary32 bits of each channel that has one."""
        assert self.status == lib.FW_OK
        for channel, bits in samples:
            self.call("fw_put", MONITOR_AT, channel, bits)
        self.call("fw_step", MONITOR_AT, tick)

    def digest(self) -> int:
        return self.call("fw_digest", MONITOR_AT)
