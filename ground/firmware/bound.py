"""The most instructions and stack that a call into an image can take, on any samples.

The machine code is executed with the table known and every signal unknown. A branch on the table
goes its one way, so loops turn as often as the table makes them. A branch on a signal goes both
ways, and where they meet again the longer counts. So nothing here knows of any operation.

Two things are taken on trust: a store whose address depends on a signal lands in the monitor's
memory, and a loop in the compiler's division helpers turns at most once for each bit of a word.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ground.firmware.build import Image
from ground.firmware.code import CELL_BYTES, Cell, Code, Step
from ground.firmware.flow import Flow, flow_of
from ground.firmware.knowledge import STACK_BYTES, Knowledge

_HELPER_PREFIXES, _HELPER_TURNS = ("compiler_rt.", "__"), 32
_STACK_AT = 0xF000_0000
_CALLER = 0xFFFF_FF00
_RETURNED = -1
_CONTROL = frozenset(["BRANCH", "CBRANCH", "BRANCHIND", "RETURN", "CALL", "CALLIND"])


class UnboundedError(Exception):
    """The code breaks a rule of the core that the bound relies on."""


@dataclass(frozen=True)
class Bound:
    instructions: int
    stack_bytes: int


class Walker:
    """constants: memory that never changes, by address; flash is added.
    longest_loop: more turns than this, and a loop is taken to have no end in the table.
    """

    def __init__(self, image: Image, constants: Mapping[int, bytes], longest_loop: int) -> None:
        self._image, self._code, self._longest_loop = image, Code(image), longest_loop
        self._constants = {image.board.flash_at: image.flash, **constants}
        self._flows: dict[int, Flow] = {}
        self._sp = self._code.register("sp")
        self._lowest_sp = 0

    def bound(self, function: str, arguments: Sequence[int | None]) -> Bound:
        """None stands for an argument that may be anything."""
        state, is_arm = Knowledge(), self._image.cpu.is_arm
        for k, value in enumerate(arguments):
            state.write(self._code.register(f"r{k}" if is_arm else f"a{k}"), value)
        state.write(self._code.register("lr" if is_arm else "ra"), _CALLER)
        self._lowest_sp = _STACK_AT + STACK_BYTES
        state.write(self._sp, self._lowest_sp)
        state = self._call(self._image.functions[function].start, state, _CALLER)
        return Bound(state.instructions, _STACK_AT + STACK_BYTES - self._lowest_sp)

    def _call(self, entry: int, state: Knowledge, caller: int) -> Knowledge:
        """Paths advance in the flow's order, so all that can meet at a place do so."""
        if entry not in self._flows:
            self._flows[entry] = flow_of(entry, lambda at: self._code.unit(at).successors())
        flow, turns = self._flows[entry], Counter[int]()
        waiting = {flow.places[entry]: state}
        while (place := min(waiting)) != flow.exit:
            state, address = waiting.pop(place), flow.addresses[place]
            turns[address] = 0 if place == flow.places[address] else turns[address] + 1
            if turns[address] > _HELPER_TURNS and not self._may_turn(address, turns[address]):
                continue
            for target, after in self._execute(address, state, caller):
                goal = flow.exit if target == _RETURNED else flow.place(address, target)
                if goal in waiting:
                    waiting[goal].join(after)
                else:
                    waiting[goal] = after
        return waiting[flow.exit]

    def _may_turn(self, address: int, turns: int) -> bool:
        if turns > self._longest_loop:
            raise self._unbounded(address, "has a loop that the table alone doesn't end")
        return turns > _HELPER_TURNS + 1 or not self._is_division(address)

    def _is_division(self, address: int) -> bool:
        name = self._image.function_at(address)
        return name.startswith(_HELPER_PREFIXES) and "div" in name

    def _execute(
        self, address: int, start: Knowledge, caller: int
    ) -> Iterator[tuple[int, Knowledge]]:
        """Each way out of the unit at this address, and what is known there."""
        unit = self._code.unit(address)
        start.instructions += unit.instructions
        paths = [(0, start)]
        while paths:
            index, state = paths.pop()
            index = self._compute(unit.steps, index, state)
            if index == len(unit.steps):
                yield unit.end, state
                continue
            step = unit.steps[index]
            if step.kind == "CBRANCH":
                verdict = state.read(step.inputs[0])
                if not verdict:
                    untaken = state if verdict == 0 else state.copy()
                    untaken.write(step.inputs[0], 0)
                    paths.append((index + 1, untaken))
                if verdict == 0:
                    continue
                state.write(step.inputs[0], 1)
            if step.skips_to is not None:
                paths.append((step.skips_to, state))
            else:
                yield self._leave(address, step, state, caller)

    def _leave(
        self, address: int, step: Step, state: Knowledge, caller: int
    ) -> tuple[int, Knowledge]:
        target = state.read(step.inputs[0]) if step.target is None else step.target
        if target is None:
            raise self._unbounded(address, "jumps to an address that depends on a signal")
        target &= ~1
        if step.kind in ("BRANCH", "CBRANCH"):
            return target, state
        if step.kind in ("CALL", "CALLIND"):
            after = self._code.unit(address).end
            return after, self._call(target, state, after)
        return _RETURNED, state if target == caller else self._call(target, state, caller)

    def _compute(self, steps: Sequence[Step], first: int, state: Knowledge) -> int:
        """Run up to the next step that may change course, and give its index."""
        for index in range(first, len(steps)):
            kind, output, inputs, _, _ = step = steps[index]
            if kind in _CONTROL:
                return index
            if kind == "STORE":
                self._store(state, state.read(inputs[0]), inputs[1])
            elif output is not None:
                is_load = kind == "LOAD"
                value = self._load(state, step, output.size) if is_load else state.compute(step)
                state.write(output, value)
                if output == self._sp:
                    assert value is not None
                    self._lowest_sp = min(self._lowest_sp, value % 2**32)
        return len(steps)

    def _load(self, state: Knowledge, step: Step, size: int) -> int | None:
        address = state.read(step.inputs[0])
        if address is None:
            return None
        if 0 <= address - _STACK_AT < STACK_BYTES:
            return state.read(Cell(CELL_BYTES + address - _STACK_AT, size))
        content = self._constant(address, size)
        return int.from_bytes(content, "little") if len(content) == size else None

    def _store(self, state: Knowledge, address: int | None, source: Cell) -> None:
        if address is None:
            return
        if 0 <= address - _STACK_AT < STACK_BYTES:
            state.write(Cell(CELL_BYTES + address - _STACK_AT, source.size), state.read(source))
        else:
            assert not self._constant(address, 1), "a store to what was said never to change"

    def _constant(self, address: int, size: int) -> bytes:
        for start, content in self._constants.items():
            if 0 <= address - start < len(content):
                return content[address - start : address - start + size]
        return b""

    def _unbounded(self, address: int, reason: str) -> UnboundedError:
        return UnboundedError(
            f"{self._image.function_at(address)} {reason}, so its work has no bound."
            ' See "The bound" in docs/firmware.md.'
        )
