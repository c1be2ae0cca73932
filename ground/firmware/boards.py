"""The processors and boards that a project builds for."""

from dataclasses import dataclass

# Of flash, and of RAM, on the emulated boards.
MEMORY_BYTES = 4 << 20


@dataclass(frozen=True)
class Cpu:
    name: str
    zig_target: str
    zig_model: str

    @property
    def is_arm(self) -> bool:
        return self.zig_target.startswith("thumb")

    @property
    def zig_words(self) -> list[str]:
        return ["cc", "-target", self.zig_target, f"-mcpu={self.zig_model}"]


@dataclass(frozen=True)
class Board:
    """cpu: None for the host. Paths are within the project."""

    name: str
    cpu: Cpu | None
    sources: tuple[str, ...]
    script: str = ""
    flash_at: int = 0
    ram_at: int = 0x2000_0000

    @property
    def image(self) -> str:
        return f"{self.name}.elf" if self.cpu else self.name

    @property
    def flags(self) -> list[str]:
        """Frame pointers and jump tables cost flash, and the bound can't follow a jump table."""
        return [
            *("-g", "-ffreestanding", "-fomit-frame-pointer", "-fno-jump-tables"),
            *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-T", self.script),
        ]


_M0 = Cpu("Cortex-M0", "thumb-freestanding-eabi", "cortex_m0")
_M4 = Cpu("Cortex-M4", "thumb-freestanding-eabi", "cortex_m4")
_RV32 = Cpu("RV32IMC", "riscv32-freestanding-none", "generic_rv32+m+c")
_BARE, _UART = "boards/fw_bare.c", "boards/fw_uart.c"

CORTEX_M4 = Board("cortex-m4", _M4, (_BARE, _UART, "boards/mps2.c"), "boards/mps2.ld")
CORTEX_M0 = Board("cortex-m0", _M0, CORTEX_M4.sources, CORTEX_M4.script)
RV32 = Board(
    "rv32", _RV32, (_BARE, _UART, "boards/virt.c"), "boards/virt.ld", 0x2000_0000, 0x8000_0000
)
POSIX = Board("posix", None, (_UART, "boards/posix.c"))
TEMPLATE = Board("template", _M4, (_BARE, "my_board.c"), "my_board.ld", 0x0800_0000)

EMULATED = (CORTEX_M4, CORTEX_M0, RV32)
BOARDS = {board.name: board for board in (*EMULATED, POSIX, TEMPLATE)}
