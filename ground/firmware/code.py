"""An image's machine code as p-code, the few plain steps that SLEIGH reduces any processor to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypcode

from ground.firmware.build import Image

CELL_BYTES = 2048

_PAGE = 16
_LONGEST_INSTRUCTION = 4
_NEVER_FALLS_THROUGH = ("BRANCH", "BRANCHIND", "RETURN")
_ARM_FLAGS = ("NG", "ZR", "CY", "OV")


class Cell(NamedTuple):
    """Some bytes of a register or a temporary; or a constant, if `at` is negative."""

    at: int
    size: int
    constant: int = 0


class Step(NamedTuple):
    """A branch has `skips_to`, the index of a step of its own unit, or else `target`."""

    kind: str
    output: Cell | None
    inputs: tuple[Cell, ...]
    skips_to: int | None = None
    target: int | None = None


@dataclass(frozen=True)
class Unit:
    """One instruction, or a whole IT block, whose instructions stand or fall together."""

    instructions: int
    end: int
    steps: tuple[Step, ...]

    def successors(self) -> Iterator[int]:
        """Where it may lead within its function."""
        for step in self.steps:
            if step.target is not None and step.kind != "CALL":
                yield step.target
        leaves = self.steps and self.steps[-1].kind in _NEVER_FALLS_THROUGH
        if not leaves or any(step.skips_to == len(self.steps) for step in self.steps):
            yield self.end


class Code:
    def __init__(self, image: Image) -> None:
        self.image = image
        self._sleigh = pypcode.Context(
            "ARM:LE:32:Cortex" if image.cpu.is_arm else "RISCV:LE:32:RV32IMC"
        )
        self._registers = self._sleigh.registers
        self._pages: dict[tuple[str, int], int] = {}
        self._units: dict[int, Unit] = {}
        self._flags = {self.register(name) for name in _ARM_FLAGS if image.cpu.is_arm}
        self._verdict, self._guard = self._place("guard", 0, 1), self._place("guard", 1, 1)

    def register(self, name: str) -> Cell:
        return self._cell(self._registers[name], {})

    def unit(self, address: int) -> Unit:
        if address not in self._units:
            self._units[address] = self._lift_unit(address)
        return self._units[address]

    def _lift_unit(self, address: int) -> Unit:
        senses = self._it_senses(address)
        end, steps = self._lift(address, 0)
        flags_changed, first_sense = True, 0
        for sense in senses:
            # Two more steps go in before the guard, which is the instruction's first branch.
            end, more = self._lift(end, len(steps) + 2)
            at = next(k for k, step in enumerate(more) if step.kind == "CBRANCH")
            test = more[at].inputs[0] if flags_changed else self._verdict
            first_sense = sense if flags_changed else first_sense
            flip = Cell(-1, 1, sense ^ first_sense)
            guard = self._guard if flip.constant else self._verdict
            more[at : at + 1] = [
                Step("COPY", self._verdict, (test,)),
                Step("BOOL_XOR", self._guard, (self._verdict, flip)),
                more[at]._replace(inputs=(guard,)),
            ]
            flags_changed = any(step.output in self._flags for step in more)
            steps += more
        return Unit(1 + len(senses), end, tuple(steps))

    def _it_senses(self, address: int) -> list[int]:
        """For each instruction that an IT here governs, the last bit of its condition."""
        bits, opcode = self._bytes(address)[:2]
        senses = []
        while self.image.cpu.is_arm and opcode == 0xBF and bits & 0xF:
            senses.append(bits >> 4 & 1)
            bits <<= 1
        return senses

    def _bytes(self, address: int) -> bytes:
        at = address - self.image.board.flash_at
        return self.image.flash[at : at + _LONGEST_INSTRUCTION]

    def _lift(self, address: int, first_index: int) -> tuple[int, list[Step]]:
        mark, *ops = self._sleigh.translate(self._bytes(address), address, max_instructions=1).ops
        end, steps = address + mark.inputs[0].size, []
        temporaries: dict[int, int] = {}
        for index, op in enumerate(ops, first_index):
            kind, nodes = op.opcode.name, op.inputs
            skips_to = target = None
            if kind in ("BRANCH", "CBRANCH", "CALL"):
                where, nodes = nodes[0], nodes[1:]
                if where.space.name == "const":
                    skips_to = index + (where.offset + 2**31) % 2**32 - 2**31
                elif where.offset == end and kind != "CALL":
                    skips_to = first_index + len(ops)
                else:
                    target = where.offset
            elif kind in ("LOAD", "STORE"):
                nodes = nodes[1:]
            output = op.output and self._cell(op.output, temporaries)
            inputs = tuple(self._cell(node, temporaries) for node in nodes)
            steps.append(Step(kind, output, inputs, skips_to, target))
        return end, steps

    def _cell(self, node: Any, temporaries: dict[int, int]) -> Cell:
        space, offset, size = node.space.name, node.offset, node.size
        if space == "const":
            return Cell(-1, size, offset % (1 << 8 * size))
        if space == "ram":  # a literal beside the code
            return Cell(-1, size, int.from_bytes(self._bytes(offset)[:size], "little"))
        if space == "unique":  # lives for one instruction, so all can share the room
            offset = (
                _PAGE * temporaries.setdefault(offset // _PAGE, len(temporaries)) + offset % _PAGE
            )
        return self._place(space, offset, size)

    def _place(self, space: str, offset: int, size: int) -> Cell:
        page = self._pages.setdefault((space, offset // _PAGE), len(self._pages))
        assert offset % _PAGE + size <= _PAGE
        assert page * _PAGE < CELL_BYTES
        return Cell(page * _PAGE + offset % _PAGE, size)
