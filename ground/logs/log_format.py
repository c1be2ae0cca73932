"""What the user says of how to read a log, and how time columns and their units are spelt."""

import re
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns"]

PER_SECOND = {"min": 1 / 60, "s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
UNIT_SPELLINGS = {unit: unit for unit in PER_SECOND} | {
    "sec": "s",
    "secs": "s",
    "seconds": "s",
    "msec": "ms",
    "usec": "us",
    "\N{MICRO SIGN}s": "us",
}
WHOSE = "(?:lcl |utc |local )?"
TIME_NAME = re.compile(
    rf"{WHOSE}(time|timestamp|datetime|t|elapsed|date)"
    rf"[ _]*[(\[]?({'|'.join(UNIT_SPELLINGS)})?[)\]]?"
)


@dataclass(frozen=True)
class LogFormat:
    """What the user says of how to read a log. Whatever is None is found from the log.

    row_rate_hz: for a table with no time column. dbc: the text of a CAN capture's DBC.
    """

    column: str | None = None
    unit: TimeUnit | None = None
    row_rate_hz: float | None = None
    dbc: str | None = field(default=None, repr=False)

    @property
    def per_second(self) -> float:
        """How many of a column's units make a second, for writing one that reads back."""
        return PER_SECOND[self.unit or UNIT_SPELLINGS[unit_in_name(self.column or "") or "s"]]


def unit_in_name(column: str) -> str | None:
    match = TIME_NAME.fullmatch(column.lower())
    return match[2] if match else None
