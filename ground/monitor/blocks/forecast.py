"""Two checks on an ONNX forecast: a channel must do what was forecast, and must not be forecast
to cross a limit."""

from ground.export import ops, signal_ops
from ground.monitor.bench import Bench
from ground.monitor.blocks.limit import LimitCheck
from ground.monitor.check import Draft, Statistic
from ground.monitor.forecasting import OnForecast
from ground.monitor.schema import BlockError, Positive, Seconds
from ground.words import quantity
from onboard.forecast import Kind

FILTER_TICKS, SUSTAINED_TICKS = 2, 20


class ForecastCheck(OnForecast):
    """Where the graph gives an interval, the residual is measured in its half-widths, so that the
    check is keen in cruise and lenient in a transient."""

    ahead_s: Seconds | None = None
    threshold: Positive | None = None

    def _wanted(self, bench: Bench) -> tuple[list[Kind], int]:
        delay, graph = self._delay(bench), self._loaded.graph
        ahead = bench.ticks(self.ahead_s, delay)
        if not delay <= ahead <= graph.shape.horizon:
            first, last = delay / bench.rate_hz, graph.shape.horizon / bench.rate_hz
            raise BlockError(f"give an ahead_s from {first:g} to {last:g}")
        is_scaled = graph.has_interval and not self.distil and self.threshold is None
        return ["value", "width"] if is_scaled else ["value"], ahead

    def draft(self, bench: Bench) -> Draft:
        program, channel = bench.program, bench.data.channels[self.channel]
        (expected, *widths), error = self._aligned(bench)
        residual = ops.difference(program, bench.signal(self.channel), expected)
        spread, floor, unit = bench.spread(residual), channel.flicker, channel.unit
        if widths:
            residual = signal_ops.ratio(program, residual, widths[0], max(floor, spread / 2))
            floor, unit = 1.0, "intervals"
        residual = ops.despike(program, residual, self.sample_ticks(bench))
        band = None if self.threshold is None else self.symmetric(self.threshold)
        filtered = ops.lowpass(program, residual, FILTER_TICKS)
        statistics = [Statistic("residual", filtered, unit, floor, band)]
        if band is None:
            sustained = ops.lowpass(program, residual, SUSTAINED_TICKS, SUSTAINED_TICKS)
            statistics.append(Statistic("sustained", sustained, unit, floor))
        ahead = quantity(self._wanted(bench)[1] / bench.rate_hz, "s")
        return Draft(
            f"{self.channel} is as forecast {ahead} before",
            self.channel,
            statistics,
            expected,
            model_info=self._info(spread, error),
            notes=self._loaded.notes,
        )


class CrossingCheck(OnForecast, LimitCheck):
    """In fault while the forecast's extreme, over what is left of the horizon, is past a limit."""

    def _wanted(self, bench: Bench) -> tuple[list[Kind], int]:
        if self.distil:
            # A student of the extreme learns its kink, and falls short on large changes.
            return ["value"], self._loaded.graph.shape.horizon
        limits: dict[Kind, float | None] = {"highest": self.max, "lowest": self.min}
        return [kind for kind, limit in limits.items() if limit is not None], self._delay(bench)

    def raise_ticks(self, bench: Bench) -> int:
        """A forecast is smooth already, and every tick of waiting is one less of warning."""
        return max(1, bench.ticks(self.persistence_s))

    def draft(self, bench: Bench) -> Draft:
        limit, (signals, error) = LimitCheck.draft(self, bench), self._picked(bench)
        (test,), horizon_s = limit.statistics, self._loaded.graph.shape.horizon / bench.rate_hz
        statistics = [
            Statistic(kind, signal, test.unit, band=test.band)
            for kind, signal in zip(self._wanted(bench)[0], signals, strict=True)
        ]
        apart = ops.difference(bench.program, signals[0], test.signal)
        return Draft(
            f"{limit.summary} in its {quantity(horizon_s, 's')} forecast",
            self.channel,
            statistics,
            signals[0],
            model_info=self._info(bench.spread(apart), error),
            notes=self._loaded.notes,
        )
