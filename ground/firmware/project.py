"""Writes a bundle as a C project that needs nothing but a compiler."""

import math
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

import firmware_stubs
from ground.export.dbc import identifiers
from ground.export.manifest import Manifest
from ground.firmware.boards import BOARDS, MEMORY_BYTES, TEMPLATE, Board
from onboard.bundle import SELF_TEST_HEADER, Bundle
from onboard.engine import Engine
from onboard.errors import InputError
from onboard.files import write_whole
from onboard.loop import CATCH_UP_PERIODS, SHORTEST_CATCH_UP_S, SHORTEST_SILENCE_S, SILENT_PERIODS

STUBS = Path(firmware_stubs.__file__).parent
ZIG = [sys.executable, "-m", "ziglang"]

_BANNER = "Written by `faultwing firmware`, which writes over any change."
_USERS_FILES = (TEMPLATE.sources[-1], TEMPLATE.script)
_EVERY_OPERATION = 0xFFFF_FFFF
_LONGEST_WAIT_US = 1 << 31  # half the wrap of a board's timer
_LONGEST_FREE_PERIOD_S = 600


@dataclass(frozen=True)
class Project:
    """operations: a bit for each opcode that is built in.
    decodes_bus: whether the decoder of the vehicle's own CAN messages is.
    """

    folder: Path
    operations: int = _EVERY_OPERATION
    decodes_bus: bool = True

    @property
    def defines(self) -> list[str]:
        return [f"FW_OPS_BUILT={_word(self.operations)}", f"FW_BUS_BUILT={self.decodes_bus:d}"]

    @property
    def flags(self) -> list[str]:
        includes = ["-I.", "-Icore", "-Iboards"]
        return ["-std=c99", "-Os", "-Wall", "-Wextra", *includes, *(f"-D{d}" for d in self.defines)]

    @property
    def sources(self) -> list[str]:
        """Those that every board needs."""
        return ["main.c", "monitor.c", *sorted(f"core/{p.name}" for p in STUBS.glob("core/*.c"))]


def write_project(
    bundle: Bundle,
    folder: Path,
    board: Board,
    every_operation: bool = False,
    free_running: bool = False,
) -> Project:
    """`board` is the one that a plain `make` builds for."""
    if free_running and bundle.rate_hz < 1 / _LONGEST_FREE_PERIOD_S:
        raise InputError(
            f"{bundle.path}: its ticks are over {_LONGEST_FREE_PERIOD_S} s apart, which a board's"
            " timer can't span. Leave out --free-running, and send syncs."
        )
    _check_table_only(bundle)
    _check_folder(folder)
    engine = Engine(bundle.table)
    opcodes = {op.opcode for op in engine.table.ops[0 : engine.table.header.ops.count]}
    lean = Project(folder, sum(1 << k for k in opcodes), engine.table.header.fields.count > 0)
    project = Project(folder) if every_operation else lean
    files = (
        _monitor_files(bundle, engine, free_running) | _build_files(project, board) | _fixed_files()
    )
    for name, text in files.items():
        if name not in _USERS_FILES or not (folder / name).exists():
            write_whole(folder / name, text.encode())
    return project


def _check_table_only(bundle: Bundle) -> None:
    if bundle.forecasts:
        checks = Manifest.of(bundle).checks
        names = [c.name for c in checks if c.model and c.model.kind == "ONNX forecast"]
        raise InputError(
            f"{bundle.path}: a microcontroller can't run the ONNX forecast of {', '.join(names)}."
            " Set distil = true there, and train it again."
        )


def _check_folder(folder: Path) -> None:
    """Names such as main.c and Makefile are too common to write over unasked."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Give the name of a folder.")
    header = folder / "monitor.h"
    is_ours = header.is_file() and _BANNER.encode() in header.read_bytes()
    others = {p.name for p in folder.iterdir() if not p.name.startswith(".")} - {*_USERS_FILES}
    if others and not is_ours:
        raise InputError(
            f"{folder}: it holds {min(others)}, and is not a firmware project."
            " Give a new or empty folder."
        )


def _monitor_files(bundle: Bundle, engine: Engine, free_running: bool) -> dict[str, str]:
    ticks, expected = SELF_TEST_HEADER.unpack_from(bundle.self_test)
    facts = {
        "identity": engine.identity,
        "period_us": round(1e6 / bundle.rate_hz),
        "silence_us": _wait_us(SILENT_PERIODS / bundle.rate_hz, SHORTEST_SILENCE_S),
        "catch_up_us": _wait_us(CATCH_UP_PERIODS / bundle.rate_hz, SHORTEST_CATCH_UP_S),
        "free_running": free_running,
        "memory_words": engine.table.memory_words,
        "channels": bundle.channels,
        "checks": bundle.checks,
        "table": _words(bundle.table),
        "self_test_samples": _words(bundle.self_test[SELF_TEST_HEADER.size :]),
        "self_test_ticks": ticks,
        "self_test_hash": expected,
    }
    return {name: _render(name, **facts) for name in ("monitor.h", "monitor.c")}


def _wait_us(wait_s: float, shortest_s: float) -> int:
    return min(math.ceil(1e6 * max(wait_s, shortest_s)), _LONGEST_WAIT_US)


def _build_files(project: Project, board: Board) -> dict[str, str]:
    facts = {
        "board": board,
        "boards": BOARDS.values(),
        "zig": shlex.join(ZIG).replace("$", "$$").replace("#", r"\#"),
        "flags": project.flags,
        "sources": project.sources,
        "defines": project.defines,
    }
    return {name: _render(name, **facts) for name in ("Makefile", "CMakeLists.txt")} | {
        each.script: _render("image.ld", board=each, memory_bytes=MEMORY_BYTES)
        for each in BOARDS.values()
        if each.cpu
    }


def _fixed_files() -> dict[str, str]:
    paths = {
        f"{folder}/{path.name}": path
        for folder in ("core", "boards")
        for path in STUBS.glob(f"{folder}/*.[ch]")
    }
    paths["main.c"] = STUBS / "project/main.c"
    paths[TEMPLATE.sources[-1]] = paths.pop("boards/template.c")
    return {name: path.read_text("utf-8") for name, path in paths.items()}


def _render(name: str, **facts: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(STUBS / "project"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"word": _word, "literal": _literal, "constants": _constants}
    return environment.get_template(f"{name}.j2").render(banner=_BANNER, **facts)


def _words(content: bytes) -> list[int]:
    return np.frombuffer(content, "<u4", len(content) // 4).tolist()


def _word(value: int) -> str:
    return f"0x{value:08X}U"


def _literal(text: str) -> str:
    """A C string in which nothing can end it, or begin a comment or a trigraph."""
    plain = b" %()+,-.:=[]_"
    content = text.encode(errors="replace")
    escaped = (chr(b) if bytes([b]).isalnum() or b in plain else f"\\{b:03o}" for b in content)
    return f'"{"".join(escaped)}"'


def _constants(names: Iterable[str]) -> list[str]:
    return identifiers([name.upper() for name in names])
