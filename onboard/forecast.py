"""An ONNX forecast that the host runs for the table. Replay and flight share all of this file.

After each tick, the window of the graph's inputs is read from the core's own channels. `delay`
ticks later, a few numbers picked from the result enter the table as samples of extra channels.
"""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from onboard._core import lib

MAX_WINDOW_VALUES, MAX_DELAY_TICKS, MAX_FORECASTS = 1 << 20, 1000, 8

Kind = Literal["value", "width", "highest", "lowest"]


@dataclass(frozen=True)
class Source:
    """One of the graph's inputs: value = offset + scale * the channel's counts."""

    channel: int
    scale: float
    offset: float


@dataclass(frozen=True)
class Pick:
    """A target's value or its interval's half-width `ahead` ticks on, or its extreme from then."""

    kind: Kind
    target: int
    ahead: int

    def of(self, outputs: Any) -> float:
        """outputs: (1 or 3, horizon, targets), the forecast and then low and high."""
        course = outputs[:, self.ahead - 1 :, self.target]
        match self.kind:
            case "value":
                value = float(course[0, 0])
            case "width":
                value = (float(course[2, 0]) - float(course[1, 0])) / 2
            case "highest":
                value = float(course[0].max())
            case "lowest":
                value = float(course[0].min())
        return value if math.isfinite(value) else math.nan


@dataclass(frozen=True)
class Forecast:
    """graph: its member of the bundle. channels: the one that each pick goes to."""

    graph: str
    history: int
    delay: int
    sources: tuple[Source, ...]
    picks: tuple[Pick, ...]
    channels: tuple[int, ...]

    @classmethod
    def from_manifest(cls, entry: Any) -> "Forecast":
        forecast = cls(
            str(entry["graph"]),
            int(entry["history"]),
            int(entry["delay"]),
            tuple(
                Source(int(s["channel"]), float(s["scale"]), float(s["offset"]))
                for s in entry["sources"]
            ),
            tuple(Pick(p["kind"], int(p["target"]), int(p["ahead"])) for p in entry["picks"]),
            tuple(map(int, entry["channels"])),
        )
        if not (
            0 < forecast.history * len(forecast.sources) <= MAX_WINDOW_VALUES
            and 0 < forecast.delay <= MAX_DELAY_TICKS
            and 0 < len(forecast.picks) == len(forecast.channels)
            and all(pick.kind in get_args(Kind) for pick in forecast.picks)
        ):
            raise ValueError("a forecast is out of range")
        return forecast


def are_wired(forecasts: Sequence[Forecast], channel_count: int) -> bool:
    """Whether they supply the table's last channels, once each, and read only the others."""
    supplied = sorted(channel for forecast in forecasts for channel in forecast.channels)
    sensors = channel_count - len(supplied)
    return (
        len(forecasts) <= MAX_FORECASTS
        and supplied == list(range(sensors, channel_count))
        and all(0 <= s.channel < sensors for forecast in forecasts for s in forecast.sources)
    )


class Window:
    """The latest ticks of some channels. An overdue sample is held, and a stale one empties it."""

    def __init__(self, sources: Sequence[Source], history: int) -> None:
        self._sources, self._size = sources, history * len(sources)
        self.clear()

    def clear(self) -> None:
        self._values, self._latest = array("f"), [math.nan] * len(self._sources)

    def push(self, counts: Sequence[int]) -> bytes | None:
        """Add a tick's counts, one for each source. Once full, give float32 (history, inputs)."""
        for k, (source, count) in enumerate(zip(self._sources, counts, strict=True)):
            if count >= -lib.FW_MAX:
                self._latest[k] = source.offset + source.scale * count
            elif count != lib.FW_MARK_OVERDUE:
                self._latest[k] = math.nan
        if any(map(math.isnan, self._latest)):
            del self._values[:]
            return None
        self._values.extend(self._latest)
        del self._values[: -self._size]
        return self._values.tobytes() if len(self._values) == self._size else None
