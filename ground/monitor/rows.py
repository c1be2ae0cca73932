"""The tests and rows of a diagnostic matrix, as a spec writes them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ground.monitor.causes import Signature
from ground.monitor.schema import Section

NOT = "not "

Names = Annotated[list[str], Field(min_length=1, max_length=256)]


class MatrixTest(Section):
    """It fails when its signal is low, or high: past `limit`, or else past a calibrated one."""

    low: str | Names | None = None
    high: str | Names | None = None
    limit: float | None = None

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if (self.low is None) == (self.high is None):
            raise ValueError('give either low = "SIGNAL" or high = "SIGNAL"')
        if self.limit is not None and len(self.signals) > 1:
            raise ValueError("a limit is in one signal's unit. Give one signal, or no limit")
        return self

    @property
    def signals(self) -> list[str]:
        names = self.high if self.low is None else self.low
        return [names] if isinstance(names, str) else list(names or ())


class Row(Section):
    regions: list[int] = Field(default=[])
    tests: list[str] = Field(default=[])
    faults: Names

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.regions and not self.tests:
            raise ValueError("a row needs regions, tests or both")
        return self

    def signatures(self) -> list[Signature]:
        passing = frozenset(t.removeprefix(NOT) for t in self.tests if t.startswith(NOT))
        failing = frozenset(t for t in self.tests if not t.startswith(NOT))
        return [Signature(f, frozenset(self.regions), failing, passing) for f in self.faults]
