"""What every kind of feature has in common. A check names a feature as it would a channel."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ground.export.program import Signal
from ground.monitor.schema import Section

if TYPE_CHECKING:
    from ground.monitor.bench import Bench
    from ground.monitor.check import CheckSpec
    from ground.monitor.healthy import Channel


class FeatureSpec(Section, ABC):
    kind: str

    def bound(self, checks: Mapping[str, "CheckSpec"], folder: Path) -> "FeatureSpec":
        """A copy that has found what it names: a check, or a file in the spec's folder."""
        return self

    @abstractmethod
    def channels_used(self) -> list[str]:
        """Channels, or features that come before it in the spec."""

    @abstractmethod
    def describe(self, name: str, known: Mapping[str, "Channel"], rate_hz: float) -> "Channel":
        """What checks need to know of it: its unit, usual range and period."""

    @abstractmethod
    def build(self, bench: "Bench") -> Signal:
        """Add its operations to the bench's program."""
