"""The mean or RMS of a channel over a window."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from ground.export import reasoning_ops
from ground.export.program import Signal
from ground.monitor.bench import Bench
from ground.monitor.feature import FeatureSpec
from ground.monitor.healthy import Channel
from ground.monitor.schema import BlockError, Positive


class WindowFeature(FeatureSpec):
    kind: Literal["mean", "rms"]
    channel: str
    window_s: Positive
    hop_s: Positive | None = None

    def channels_used(self) -> list[str]:
        return [self.channel]

    def describe(self, name: str, known: Mapping[str, Channel], rate_hz: float) -> Channel:
        source, (hop, blocks) = known[self.channel], self._blocks(rate_hz)
        if self.kind == "rms":
            half_peak = (abs(source.centre) + source.swing) / 2
            source = replace(source, centre=half_peak, swing=half_peak)
        memory = source.memory_ticks + hop * blocks
        return replace(source, name=name, feature=self, period=hop, memory_ticks=memory, step=0)

    def build(self, bench: Bench) -> Signal:
        source = bench.data.channels[self.channel]
        peak = abs(source.centre) + source.swing if self.kind == "rms" else None
        signal = bench.signal(self.channel)
        return reasoning_ops.window(bench.program, signal, *self._blocks(bench.rate_hz), peak)

    def _blocks(self, rate_hz: float) -> tuple[int, int]:
        ticks, hop = (round(s * rate_hz) for s in (self.window_s, self.hop_s or self.window_s))
        if hop < 1 or ticks < hop or ticks % hop:
            raise BlockError(
                f"the window is {ticks} ticks and the hop {hop}. Make the hop at least one tick,"
                " and the window a whole number of hops"
            )
        return hop, ticks // hop
