"""Cross-builds a project with the compiler in the `ziglang` package, and reads the image."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from ground.firmware.boards import MEMORY_BYTES, Board, Cpu
from ground.firmware.project import ZIG, Project
from onboard.errors import InputError


@dataclass(frozen=True)
class Image:
    """flash: its bytes, from `board.flash_at`. functions: the addresses that each one covers."""

    path: Path
    board: Board
    cpu: Cpu
    flash: bytes
    ram_bytes: int
    functions: dict[str, range]

    def function_at(self, address: int) -> str:
        names = (name for name, span in self.functions.items() if address in span)
        return next(names, f"{address:#x}")


def cross_build(project: Project, board: Board) -> Image:
    """The same command as the project's Makefile runs, for those who have no `make`."""
    assert board.cpu is not None
    output = Path("build", board.image)
    (project.folder / "build").mkdir(exist_ok=True)
    flags, sources = [*project.flags, *board.flags], [*project.sources, *board.sources]
    # -P: a folder named ziglang in the project is not the compiler.
    command = [ZIG[0], "-P", *ZIG[1:], *board.cpu.zig_words, *flags, *sources, "-o", str(output)]
    built = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    if "will not fit in region" in built.stderr:
        raise InputError(
            f"{project.folder}: the monitor needs over {MEMORY_BYTES >> 20} MiB of flash or RAM."
            " Use smaller models or shorter lags, or run it with faultwing-onboard."
        )
    if built.returncode:
        raise InputError(f"{project.folder}: the compiler failed: {built.stderr.strip()[:300]}")
    return _read_image(project.folder / output, board, board.cpu)


def _read_image(path: Path, board: Board, cpu: Cpu) -> Image:
    flash, ram_bytes, functions = bytearray(), 0, {}
    with path.open("rb") as file:
        elf = ELFFile(file)
        for segment in elf.iter_segments("PT_LOAD"):
            if segment["p_vaddr"] >= board.ram_at:
                ram_bytes = segment["p_vaddr"] + segment["p_memsz"] - board.ram_at
            if segment["p_filesz"]:
                flash += bytes(segment["p_paddr"] - board.flash_at - len(flash)) + segment.data()
        for symbol in next(elf.iter_sections("SHT_SYMTAB")).iter_symbols():
            if symbol["st_info"]["type"] == "STT_FUNC":
                start = symbol["st_value"] & ~1  # the lowest bit only says Thumb
                functions[symbol.name] = range(start, start + symbol["st_size"])
    return Image(path, board, cpu, bytes(flash), ram_bytes, functions)
