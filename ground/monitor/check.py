"""What every kind of check has in common: its part in training, and how it is armed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from ground.export import ops
from ground.export.manifest import ModelInfo
from ground.export.program import Op, Signal
from ground.monitor.bench import Bench
from ground.monitor.schema import Seconds, Section
from onboard.diagnosis import Answer

if TYPE_CHECKING:
    from ground.models import Regressor

PERSISTENCE_SAMPLES, CLEAR_SAMPLES = 2, 20
# Past its threshold a sum has nothing more to say, and all that it gains it must drain again.
_CUSUM_CEILING = 1.25


@dataclass(frozen=True)
class Statistic:
    """A signal that a check compares with a threshold.

    band: its limits, where the user set them. Otherwise they are calibrated, either side of
    zero: at least `floor` from it, and whatever the budget, at most `ceiling`.
    is_baseline: a filter's output that pauses while another statistic holds the check in fault,
    so that a standing fault is never learned as the new normal. Baselines come last.
    """

    name: str
    signal: Signal
    unit: str
    floor: float = 0.0
    band: ops.Band | None = None
    one_sided: bool = False
    is_cusum: bool = False
    is_baseline: bool = False
    ceiling: float = math.inf


@dataclass(frozen=True)
class Value:
    """A signal that goes out on the link. In 16 bits, a mark reads as 0, 1 or 2 counts."""

    name: str
    signal: Signal
    bits: Literal[16, 32] = 32


@dataclass(frozen=True)
class Draft:
    """A check that lacks only its thresholds. Its first statistic decides what is an upset."""

    summary: str
    channel: str
    statistics: Sequence[Statistic]
    expected: Signal | None = None
    model: "Regressor | None" = None
    model_info: ModelInfo | None = None
    notes: Sequence[str] = ()
    regions: Sequence[int] = ()
    values: Sequence[Value] = ()


@dataclass(frozen=True)
class Armed:
    """answers: the faults that it can name, each with a signal that is above zero while it does."""

    draft: Draft
    bands: list[ops.Band]
    verdict: ops.Verdict
    raise_ticks: int
    answers: Sequence[tuple[Answer, Signal]] = ()


class CheckSpec(Section, ABC):
    """A kind of check adds its own keys, and says how to build it."""

    kind: str
    persistence_s: Seconds | None = None
    clear_s: Seconds | None = None
    latch: bool = False
    hysteresis: Annotated[float, Field(ge=0, lt=1)] = 0.3

    @abstractmethod
    def channels_used(self) -> list[str]:
        """The channel that it watches comes first."""

    def suspects(self) -> list[str]:
        """The channels that may be blamed for its alarm, the likeliest first."""
        return self.channels_used()

    def declared_values(self) -> Mapping[str, Sequence[float]]:
        """By channel, values that must not saturate in fixed point."""
        return {}

    def located(self, folder: Path) -> "CheckSpec":
        """A copy that has read the files it names, which are relative to the spec's folder."""
        return self

    def listen(self, bench: Bench, draft: Draft, checks: Mapping[str, Armed]) -> None:
        """Take in what the checks diagnose, once they are all armed."""

    def settled(self, bench: Bench) -> "CheckSpec":
        """A copy with every open choice made, so that all folds build the same design."""
        return self

    @abstractmethod
    def draft(self, bench: Bench) -> Draft:
        """Fit to the bench's fit rows, and add the check's operations to its program."""

    def sample_ticks(self, bench: Bench) -> int:
        """Default times count samples of the watched channel, whatever the tick rate."""
        return bench.data.channels[self.channels_used()[0]].period

    def raise_ticks(self, bench: Bench) -> int:
        default = (PERSISTENCE_SAMPLES - 1) * self.sample_ticks(bench) + 1
        return max(1, bench.ticks(self.persistence_s, default))

    def symmetric(self, threshold: float) -> ops.Band:
        clear = threshold * (1 - self.hysteresis)
        return ops.Band(-threshold, threshold, -clear, clear)

    def arm(self, bench: Bench, draft: Draft, thresholds: Mapping[str, float]) -> Armed:
        """Finish the check, given a threshold for each statistic that has no band."""
        bands = [s.band or self.symmetric(thresholds[s.name]) for s in draft.statistics]
        tests = list(zip([s.signal for s in draft.statistics], bands, strict=True))
        clear_ticks = max(1, bench.ticks(self.clear_s, CLEAR_SAMPLES * self.sample_ticks(bench)))
        baselines = [s.signal for s in draft.statistics if s.is_baseline]
        raise_ticks = self.raise_ticks(bench)
        verdict = ops.check(
            bench.program, tests, raise_ticks, 0 if self.latch else clear_ticks, len(baselines)
        )
        for statistic, band in zip(draft.statistics, bands, strict=True):
            if statistic.is_cusum:
                ops.cap_cusum(statistic.signal, _CUSUM_CEILING * band.high)
        for signal in baselines:
            assert isinstance(signal.source, Op)
            signal.source.enable = verdict.calm
        return Armed(draft, bands, verdict, raise_ticks)
