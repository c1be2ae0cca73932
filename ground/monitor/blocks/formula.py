"""A signal derived by + - * / and brackets. The text is parsed, and never run as Python."""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field, field_validator

from ground.export import signal_ops
from ground.export.program import Format, Signal
from ground.monitor.bench import Bench
from ground.monitor.feature import FeatureSpec
from ground.monitor.healthy import Channel
from ground.monitor.schema import BlockError

_OPERAND_BITS = 24
_SMALLEST_DIVISOR = 0.01  # of its largest, where its usual range takes in zero
_ALLOWED = (ast.BinOp, ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.USub, ast.UAdd)


@dataclass(frozen=True)
class _Sum:
    """constant + the sum of weight * signal, which usually lies within low..high.

    Sums are kept open, so that any run of + - and constant factors costs one operation.
    """

    low: float
    high: float
    constant: float = 0.0
    terms: tuple[tuple[Signal | None, float], ...] = ()

    def times(self, factor: float) -> "_Sum":
        ends = self.low * factor, self.high * factor
        terms = tuple((signal, weight * factor) for signal, weight in self.terms)
        return _Sum(min(ends), max(ends), self.constant * factor, terms)

    def plus(self, other: "_Sum") -> "_Sum":
        low, high = self.low + other.low, self.high + other.high
        return _Sum(low, high, self.constant + other.constant, self.terms + other.terms)

    @property
    def peak(self) -> float:
        return max(abs(self.low), abs(self.high)) or 1.0


class FormulaFeature(FeatureSpec):
    formula: Annotated[str, Field(max_length=400)]
    unit: str = ""

    @field_validator("formula")
    @classmethod
    def _is_arithmetic(cls, text: str) -> str:
        if not _names(_parse(text)):
            raise ValueError("it names no channel. Use at least one")
        return text

    def channels_used(self) -> list[str]:
        return _names(_parse(self.formula))

    def describe(self, name: str, known: Mapping[str, Channel], rate_hz: float) -> Channel:
        whole = _Lowering(known, None).visit(_parse(self.formula))
        if not math.isfinite(whole.high - whole.low):
            raise BlockError("its values overflow. Scale it down")
        sources = [known[source] for source in self.channels_used()]
        return replace(
            max(sources, key=lambda source: source.period),
            name=name,
            unit=self.unit,
            feature=self,
            centre=(whole.low + whole.high) / 2,
            swing=(whole.high - whole.low) / 2,
            step=0,
            memory_ticks=max(source.memory_ticks for source in sources),
        )

    def build(self, bench: Bench) -> Signal:
        lowering = _Lowering(bench.data.channels, bench)
        whole = lowering.visit(_parse(self.formula))
        swing = max((whole.high - whole.low) / 2, whole.peak / 512)
        return lowering.close(whole, Format.spanning((whole.low + whole.high) / 2, swing))


def _parse(text: str) -> ast.expr:
    remedy = "Use + - * /, brackets, numbers and names, with quotes around an odd name"
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        raise ValueError(f"this is not a formula. {remedy}") from None
    for node in ast.walk(tree):
        is_value = isinstance(node, ast.Constant) and type(node.value) in (int, float, str)
        if not (is_value or isinstance(node, (*_ALLOWED, ast.Name, ast.Load))):
            raise ValueError(f"{ast.unparse(node) or type(node).__name__} is not allowed. {remedy}")
    return tree


def _name_of(node: ast.AST) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return node.id if isinstance(node, ast.Name) else None


def _names(tree: ast.expr) -> list[str]:
    return list(dict.fromkeys(n for n in map(_name_of, ast.walk(tree)) if n is not None))


class _Lowering:
    """With no bench, it works out only the range."""

    def __init__(self, channels: Mapping[str, Channel], bench: Bench | None) -> None:
        self._channels, self._bench = channels, bench

    def visit(self, node: ast.expr) -> _Sum:
        if (name := _name_of(node)) is not None:
            centre, swing = self._channels[name].centre, self._channels[name].swing
            signal = self._bench.signal(name) if self._bench else None
            return _Sum(centre - swing, centre + swing, 0, ((signal, 1),))
        if isinstance(node, ast.UnaryOp):
            return self.visit(node.operand).times(-1 if isinstance(node.op, ast.USub) else 1)
        if not isinstance(node, ast.BinOp):
            value = float(ast.unparse(node))
            return _Sum(value, value, value)
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.Add | ast.Sub):
            return left.plus(right.times(1 if isinstance(node.op, ast.Add) else -1))
        divides = isinstance(node.op, ast.Div)
        if not right.terms:
            if divides and right.constant == 0:
                raise BlockError("it divides by zero. Correct the formula")
            return left.times(1 / right.constant if divides else right.constant)
        if not left.terms and not divides:
            return right.times(left.constant)
        return self._product(left, right, divides)

    def _product(self, left: _Sum, right: _Sum, divides: bool) -> _Sum:
        factors = [right.low, right.high]
        if divides:
            least = _SMALLEST_DIVISOR * right.peak
            clear_of_zero = right.low > least or right.high < -least
            factors = [1 / f for f in (factors if clear_of_zero else (-least, least))]
        corners = [end * factor for end in (left.low, left.high) for factor in factors]
        signal = None
        if self._bench:
            # A constant numerator still needs an input to hang on, so it borrows one at no weight.
            left = left if left.terms else left.plus(right.times(0))
            a, b = (
                self.close(side, Format(side.peak / 2**_OPERAND_BITS)) for side in (left, right)
            )
            signal = signal_ops.product(self._bench.program, a, b, divides)
        return _Sum(min(corners), max(corners), 0, ((signal, 1),))

    def close(self, total: _Sum, out: Format) -> Signal:
        assert self._bench
        signals = [signal for signal, _ in total.terms if signal]
        weights = [weight for _, weight in total.terms]
        return signal_ops.combine(self._bench.program, signals, weights, total.constant, out)
