"""The base of every table in a spec, and the kinds of value that several share."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ground.words import quantity

Seconds = Annotated[float, Field(ge=0, le=1e7)]
Positive = Annotated[float, Field(gt=0)]
Bound = Annotated[float, Field(ge=-3e38, le=3e38)]
Times = Annotated[list[Seconds], Field(max_length=256)]
TimesByInput = Times | dict[str, Times]  # one list for all of a block's inputs, or one for each


class Section(BaseModel):
    """A misspelt key or a number in quotes is an error, never a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Range(Section):
    min: Bound | None = None
    max: Bound | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("no limits. Give min, max or both")
        if self.low > self.high:
            raise ValueError("min is above max. Swap them")
        return self

    # Samples are binary32, so a sample equal to a limit must meet the limit's binary32.
    @property
    def low(self) -> float:
        return -math.inf if self.min is None else float(np.float32(self.min))

    @property
    def high(self) -> float:
        return math.inf if self.max is None else float(np.float32(self.max))

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.min, self.max) if limit is not None]

    def in_words(self, unit: str) -> str:
        sides = [("at least", self.min), ("at most", self.max)]
        return " and ".join(f"{word} {quantity(v, unit)}" for word, v in sides if v is not None)


class ChannelSpec(Section):
    column: str | None = None
    unit: str = ""
    max_age_s: Seconds | None = None
    signal: str | None = None


class BlockError(Exception):
    """A block can't be built. The trainer adds the spec's name and the block's."""


def times_of(times: TimesByInput | None, name: str) -> list[float]:
    return times.get(name, []) if isinstance(times, dict) else times or []


def check_times(inputs: list[str], **keys: TimesByInput | None) -> None:
    """Refuse times that are given for something other than an input."""
    for key, times in keys.items():
        if isinstance(times, dict) and (stray := [name for name in times if name not in inputs]):
            raise ValueError(f'{key} has "{stray[0]}", which is not in inputs. Add it there')
