"""What is known of a processor's registers and stack on some path, whatever the samples are."""

import operator
from collections.abc import Callable

import numpy as np

from ground.firmware.code import CELL_BYTES, Cell, Step

STACK_BYTES = 2048

_KNOWN = [b"\1" * size for size in range(17)]
_UNKNOWN = [bytes(size) for size in range(17)]
_LONGEST_SHIFT = 128

_UNSIGNED: dict[str, Callable[..., int]] = {
    "COPY": int,
    "INT_ZEXT": int,
    "INT_ADD": operator.add,
    "INT_SUB": operator.sub,
    "INT_MULT": operator.mul,
    "INT_DIV": operator.floordiv,
    "INT_REM": operator.mod,
    "INT_2COMP": operator.neg,
    "INT_NEGATE": operator.invert,
    "INT_AND": operator.and_,
    "INT_OR": operator.or_,
    "INT_XOR": operator.xor,
    "INT_LEFT": lambda a, b: a << min(b, _LONGEST_SHIFT),
    "INT_RIGHT": operator.rshift,
    "INT_EQUAL": operator.eq,
    "INT_NOTEQUAL": operator.ne,
    "INT_LESS": operator.lt,
    "INT_LESSEQUAL": operator.le,
    "BOOL_NEGATE": operator.not_,
    "BOOL_AND": operator.and_,
    "BOOL_OR": operator.or_,
    "BOOL_XOR": operator.xor,
    "SUBPIECE": lambda a, b: a >> 8 * b,
}
# These also take `half`, the value of their first input's sign bit.
_SIZED: dict[str, Callable[..., int]] = {
    "INT_SEXT": lambda half, a: (a ^ half) - half,
    "INT_SRIGHT": lambda half, a, b: ((a ^ half) - half) >> b,
    "INT_SLESS": lambda half, a, b: a ^ half < b ^ half,
    "INT_SLESSEQUAL": lambda half, a, b: a ^ half <= b ^ half,
    "INT_CARRY": lambda half, a, b: a + b >= 2 * half,
    "INT_SCARRY": lambda half, a, b: (a ^ (a + b)) & (b ^ (a + b)) & half != 0,
    "INT_SBORROW": lambda half, a, b: (a ^ b) & (a ^ (a - b)) & half != 0,
    "LZCOUNT": lambda half, a: half.bit_length() - a.bit_length(),
}
_DECIDED_BY = {"INT_AND": 0, "BOOL_AND": 0, "INT_MULT": 0, "BOOL_OR": 1}


class Knowledge:
    """Each byte is known or not. The cells of `Code` come first, and then the stack.

    instructions: the most that any of the paths joined in here has taken.
    """

    def __init__(
        self, values: bytes | bytearray = b"", known: bytes | bytearray = b"", instructions: int = 0
    ) -> None:
        self._values = bytearray(values or CELL_BYTES + STACK_BYTES)
        self._known = bytearray(known or CELL_BYTES + STACK_BYTES)
        self.instructions = instructions

    def copy(self) -> "Knowledge":
        return Knowledge(self._values, self._known, self.instructions)

    def join(self, other: "Knowledge") -> None:
        """Keep what is true on both paths."""
        known = np.frombuffer(self._known, np.bool_)
        known &= np.frombuffer(other._known, np.bool_)
        known &= np.frombuffer(self._values, np.uint8) == np.frombuffer(other._values, np.uint8)
        self.instructions = max(self.instructions, other.instructions)

    def read(self, cell: Cell) -> int | None:
        at, size, constant = cell
        if at < 0:
            return constant
        if self._known[at : at + size] != _KNOWN[size]:
            return None
        return int.from_bytes(self._values[at : at + size], "little")

    def write(self, cell: Cell, value: int | None) -> None:
        at, size, _ = cell
        if value is None:
            self._known[at : at + size] = _UNKNOWN[size]
        else:
            self._known[at : at + size] = _KNOWN[size]
            self._values[at : at + size] = (value % (1 << 8 * size)).to_bytes(size, "little")

    def compute(self, step: Step) -> int | None:
        """A step that isn't listed above gives an unknown, which is always safe."""
        kind, values = step.kind, [self.read(cell) for cell in step.inputs]
        if None in values:
            return _DECIDED_BY[kind] if _DECIDED_BY.get(kind, -1) in values else None
        if kind in _SIZED:
            return _SIZED[kind](1 << (8 * step.inputs[0].size - 1), *values)
        if kind not in _UNSIGNED or (kind in ("INT_DIV", "INT_REM") and not values[1]):
            return None
        return _UNSIGNED[kind](*values)
