"""What a bundle's firmware takes on a processor."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ground.arrays import Floats
from ground.firmware.boards import BOARDS
from ground.firmware.build import Image, cross_build
from ground.firmware.limits import Limits
from ground.firmware.project import write_project
from hil.emulation.boot import boot, sensor_bytes
from hil.emulation.machine import Machine
from hil.emulation.work import as_ticks, host_digest, hostile_rows, instructions, tick_bound
from onboard.bundle import SELF_TEST_HEADER, Bundle

_MOST_TICKS, _FEWEST_TICKS, _INSTRUCTIONS_COUNTED = 400, 20, 6_000_000
_BOOTED_TICKS = 8


@dataclass(frozen=True)
class Figures:
    """docs/firmware.md says what each covers."""

    cpu: str
    flash_bytes: int
    ram_bytes: int
    stack_bytes: int
    max_instructions_per_tick: int
    instruction_bound_per_tick: int
    link_instructions_per_tick: int | None
    ticks_measured: int
    matches_host: bool

    def failures(self, limits: Limits) -> Iterator[str]:
        if not self.matches_host:
            yield f"On {self.cpu} the image's answers differ from the host's"
        if self.max_instructions_per_tick > self.instruction_bound_per_tick:
            yield "A measured tick took more than the bound"
        for key, figure in {
            "max_flash_bytes": self.flash_bytes,
            "max_ram_bytes": self.ram_bytes,
            "max_stack_bytes": self.stack_bytes,
            "max_instructions_per_tick": self.instruction_bound_per_tick,
        }.items():
            if (limit := getattr(limits, key)) is not None and figure > limit:
                yield f"firmware.{key} is {limit:,}, and {self.cpu} needs {figure:,}"


def measure(image: Image, bundle: Bundle, free_running: bool = False) -> Figures:
    """Ticks are counted once the monitor is warm, on the self-test's rows and hostile ones."""
    machine, rows = Machine(image, bundle.table), self_test_rows(bundle)
    bound = tick_bound(machine)
    warm_up, _ = SELF_TEST_HEADER.unpack_from(bundle.self_test)
    count = int(np.clip(_INSTRUCTIONS_COUNTED // bound.instructions, _FEWEST_TICKS, _MOST_TICKS))
    samples = np.vstack([np.resize(rows, (warm_up, rows.shape[1])), hostile_rows(rows, count)])
    ticks = list(as_ticks(samples, skip_every=len(samples) - 2))
    first, rest = ticks[:_BOOTED_TICKS], ticks[_BOOTED_TICKS:]
    run = boot(image, sensor_bytes(machine.host, first))
    link = (run.instructions - sum(instructions(machine, first))) // len(first)
    most = max(instructions(machine, rest, max(0, warm_up - len(first))))
    return Figures(
        cpu=image.cpu.name,
        flash_bytes=len(image.flash),
        ram_bytes=image.ram_bytes,
        stack_bytes=max(run.stack_bytes, run.stack_at_step + bound.stack_bytes),
        max_instructions_per_tick=most,
        instruction_bound_per_tick=bound.instructions,
        # The emulated clock stands still, so a free-running image runs no tick but its first.
        link_instructions_per_tick=None if free_running else link,
        ticks_measured=count,
        # An image that fails its self-test sends nothing.
        matches_host=bool(run.sent) and machine.digest() == host_digest(machine.host, ticks),
    )


def instruction_bound(bundle: Bundle, board: str = "cortex-m4") -> int:
    """The most instructions that a tick can take. Builds the image, which takes a few seconds."""
    with tempfile.TemporaryDirectory() as folder:
        image = cross_build(write_project(bundle, Path(folder), BOARDS[board]), BOARDS[board])
    return tick_bound(Machine(image, bundle.table)).instructions


def self_test_rows(bundle: Bundle) -> Floats:
    """Real samples (rows, channels) from across the training data."""
    rows = np.frombuffer(bundle.self_test, "<f4", offset=SELF_TEST_HEADER.size)
    return rows.reshape(-1, len(bundle.channels))
