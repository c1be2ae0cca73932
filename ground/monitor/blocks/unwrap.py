"""An angle that runs on through its wrap, as numpy's `unwrap` gives it."""

import math
from collections.abc import Mapping
from dataclasses import replace

from ground.export.program import Format, Signal
from ground.export.reasoning_ops import Condition, logic
from ground.export.signal_ops import Feedback, combine
from ground.monitor.bench import Bench
from ground.monitor.feature import FeatureSpec
from ground.monitor.healthy import Channel
from ground.monitor.schema import Positive

_USUAL_TURNS = 2


class UnwrapFeature(FeatureSpec):
    channel: str
    turn: Positive = 360.0

    def channels_used(self) -> list[str]:
        return [self.channel]

    def describe(self, name: str, known: Mapping[str, Channel], rate_hz: float) -> Channel:
        return replace(known[self.channel], name=name, feature=self, swing=_USUAL_TURNS * self.turn)

    def build(self, bench: Bench) -> Signal:
        program, centre = bench.program, bench.data.channels[self.channel].centre
        wide = Format.spanning(centre, _USUAL_TURNS * self.turn)
        last_angle, last_turns = Feedback(program, wide, centre), Feedback(program, Format(), 0)
        angle = combine(program, [bench.signal(self.channel)], [1], 0, wide)
        step = combine(program, [angle, last_angle.ago(1)], [1, -1], 0, Format(wide.scale))
        up, down = Condition(step, self.turn / 2), Condition(step, -math.inf, -self.turn / 2)
        wraps = logic(program, [[[up]], [[down]]])
        turns = combine(program, [last_turns.ago(1), *wraps], [1, -1, 1], 0, Format())
        last_angle.close(angle)
        last_turns.close(turns)
        return combine(program, [angle, turns], [1, self.turn], 0, wide)
