"""Numbers and formulas as people read them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np


def quantity(value: float, unit: str = "", digits: int = 5) -> str:
    rounded = float(f"{value:.{digits}g}")
    plain = rounded == 0 or 1e-4 <= abs(rounded) < 1e9
    number = np.format_float_positional(rounded, trim="-") if plain else f"{rounded:g}"
    return f"{number} {unit}".rstrip()


def formula(
    output: str, unit: str, bias: float, weights: Iterable[float], inputs: Sequence[str]
) -> str:
    terms = "".join(
        f" {'-' if weight < 0 else '+'} {quantity(abs(weight))} {name}"
        for weight, name in zip(weights, inputs, strict=True)
    )
    return f"{output} = {quantity(bias)}{terms}" + (f" [{unit}]" if unit else "")


def duration(hours: float) -> str:
    if hours >= 1:
        return quantity(hours, "h", 3)
    return quantity(hours * 60, "min", 3) if hours * 60 >= 2 else quantity(hours * 3600, "s", 3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def natural_order(name: str) -> str:
    """A key that sorts F2 before F10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
