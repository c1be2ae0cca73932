"""A diagnostic matrix: tests on signals, and rows that lead from a region and tests to faults.

However many tests fail, it is one check with one alarm. Its diagnosis names each fault whose row
matches, unless a fault further up the supply explains it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ground.arrays import robust_spread, whole_rows
from ground.export import ops
from ground.export.program import Format, Op, Signal
from ground.export.reasoning_ops import Clauses, Condition, episodes, logic
from ground.monitor.bench import Bench
from ground.monitor.blocks.score import ScoreFeature
from ground.monitor.causes import Signature, Supply, blind_spots
from ground.monitor.check import Armed, CheckSpec, Draft, Statistic
from ground.monitor.rows import NOT, MatrixTest, Row
from ground.monitor.schema import BlockError, Seconds
from ground.words import counted
from onboard.diagnosis import Answer
from onboard.errors import closest

_MEMORY_PERSISTENCES, _LEAST_MEMORY_S = 10, 2
_LEVEL_ROWS = 20_000
_LEAST_SPREADS = 4


class MatrixCheck(CheckSpec):
    score: str | None = None
    overlap: Annotated[float, Field(ge=0)] = 0.0
    tests: Annotated[dict[str, MatrixTest], Field(min_length=1, max_length=256)]
    rows: Annotated[list[Row], Field(min_length=1, max_length=1024)]
    units: dict[str, str] = Field(default={})
    feeds: dict[str, list[str]] = Field(default={})
    intermittent_s: Seconds | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        used = {test.removeprefix(NOT) for row in self.rows for test in row.tests}
        if unknown := sorted(used - set(self.tests)):
            raise ValueError(f'rows: no test "{unknown[0]}". {closest(unknown[0], self.tests)}')
        if self.score is None and any(row.regions for row in self.rows):
            raise ValueError('rows name regions. Give score = "FEATURE"')
        if stray := sorted({"clear_s", "hysteresis"} & self.model_fields_set):
            raise ValueError(f"a matrix has no {stray[0]}; faults clear after persistence_s")
        placed = {*self.feeds, *(name for fed in self.feeds.values() for name in fed)}
        for unit in self.units.values() if self.feeds else ():
            if unit not in placed:
                raise ValueError(f'units: "{unit}" is not in feeds. {closest(unit, placed)}')
        Supply(self.units, self.feeds)
        return self

    @property
    def _signatures(self) -> list[Signature]:
        return [signature for row in self.rows for signature in row.signatures()]

    @property
    def _faults(self) -> list[str]:
        return list(dict.fromkeys(signature.fault for signature in self._signatures))

    def channels_used(self) -> list[str]:
        tested = [name for test in self.tests.values() for name in test.signals]
        return list(dict.fromkeys([self.score, *tested] if self.score else tested))

    def declared_values(self) -> Mapping[str, Sequence[float]]:
        return {t.signals[0]: [t.limit] for t in self.tests.values() if t.limit is not None}

    def draft(self, bench: Bench) -> Draft:
        shown = self.channels_used()[0]
        learned = bench.learned.get(bench.signal(shown)) if self.score else None
        known = list(dict.fromkeys([*self._faults, *self.units]))
        return Draft(
            f"{counted(len(self.tests), 'test')} for {counted(len(self._faults), 'fault')} pass",
            shown,
            [self._statistic(bench, name, test) for name, test in self.tests.items()],
            model=learned.model if learned else None,
            model_info=learned.info if learned else None,
            notes=list(blind_spots(known, self._signatures, Supply(self.units, self.feeds))),
            regions=sorted({region for row in self.rows for region in row.regions}),
        )

    def _statistic(self, bench: Bench, name: str, test: MatrixTest) -> Statistic:
        """Without a limit: how far the signals are from usual, in spreads, towards failing."""
        signals = [bench.signal(signal) for signal in test.signals]
        if test.limit is not None:
            low, high = (test.limit, math.inf) if test.high is None else (-math.inf, test.limit)
            unit = bench.data.channels[test.signals[0]].unit
            return Statistic(name, signals[0], unit, band=ops.Band(low, high, low, high))
        values = whole_rows(bench.read(signals, bench.fit_rows(_LEVEL_ROWS)))
        if len(values) == 0:
            raise BlockError(f"tests.{name} has no healthy values. Give longer logs")
        usual = np.median(values, axis=0)
        channels = bench.data.channels
        least = [max(channels[n].step, 16 * bench.signal(n).format.scale) for n in test.signals]
        weights = 1 / np.maximum([robust_spread(column) for column in (values - usual).T], least)
        towards_failing = 1 if test.low is None else -1
        weights *= towards_failing / max(robust_spread((values - usual) @ weights), 1)
        (shift,) = ops.affine(
            bench.program, signals, weights[:, None], np.array([-usual @ weights]), [Format(2**-10)]
        )
        ceiling = self._halfway_to_faults(bench, name, shift)
        return Statistic(name, shift, "spreads", _LEAST_SPREADS, one_sided=True, ceiling=ceiling)

    def _halfway_to_faults(self, bench: Bench, test: str, shift: Signal) -> float:
        """A threshold beyond this would miss the mildest labelled fault that needs the test."""
        settling = max(bench.data.channels[n].memory_ticks for n in self.tests[test].signals)
        faults = {signature.fault for signature in self._signatures if test in signature.failing}
        examples = [rows for fault in faults for rows in bench.data.fault_rows(fault, settling)]
        if not examples:
            return math.inf
        rows = np.unique(np.concatenate(examples))
        values = np.nan_to_num(bench.labelled().read([shift], rows)[:, 0])
        sizes = [np.median(values[np.searchsorted(rows, example)]) for example in examples]
        return min((float(size) / 2 for size in sizes if size > _LEAST_SPREADS), default=math.inf)

    def arm(self, bench: Bench, draft: Draft, thresholds: Mapping[str, float]) -> Armed:
        bands = [s.band or self._at_most(thresholds[s.name]) for s in draft.statistics]
        passing = {
            s.name: Condition(s.signal, band.low, band.high)
            for s, band in zip(draft.statistics, bands, strict=True)
        }
        self._run_only_in_their_regions(bench, draft)
        *named, unknown = self._name_faults(bench, passing)
        standing = [[Condition(signal)] for pair in (*named, unknown) for signal in pair]
        (alarm,) = logic(bench.program, [standing])
        verdict = ops.check(
            bench.program, [(alarm, ops.Band(0, 0, 0, 0))], 1, 0 if self.latch else 1
        )
        answers = [
            (self._answer(fault, intermittent), signal)
            for fault, pair in zip(self._faults, named, strict=True)
            for intermittent, signal in zip((False, True), pair, strict=True)
        ]
        return Armed(draft, bands, verdict, self.raise_ticks(bench), answers)

    @staticmethod
    def _at_most(limit: float) -> ops.Band:
        return ops.Band(-math.inf, limit, -math.inf, limit)

    def _in_any(self, bench: Bench, regions: frozenset[int]) -> Clauses:
        """With no regions, anywhere that the score is defined."""
        if self.score is None:
            return [[]]
        score, reach = bench.signal(self.score), 0.5 + self.overlap
        if not regions:
            return [[Condition(score, -math.inf, math.inf)]]
        # A score that overshoots its highest or lowest rank is still in that region.
        feature = bench.data.channels[self.score].feature
        ranks = list(feature.ranks.values()) if isinstance(feature, ScoreFeature) else []
        firsts = sorted(region for region in regions if region - 1 not in regions)
        lasts = sorted(region for region in regions if region + 1 not in regions)
        lows = [-math.inf if ranks and r <= min(ranks) else r - reach for r in firsts]
        highs = [math.inf if ranks and r >= max(ranks) else r + reach for r in lasts]
        return [
            [Condition(score, low, high - score.format.scale)]
            for low, high in zip(lows, highs, strict=True)
        ]

    def _regions_of(self, test: str) -> frozenset[int]:
        """Where a test runs; empty for everywhere."""
        uses = [s.regions for s in self._signatures if test in s.failing | s.passing]
        return frozenset().union(*uses) if all(uses) else frozenset()

    def _run_only_in_their_regions(self, bench: Bench, draft: Draft) -> None:
        for statistic in draft.statistics:
            regions, op = self._regions_of(statistic.name), statistic.signal.source
            if regions and statistic.band is None:
                assert isinstance(op, Op)
                (op.enable,) = logic(bench.program, [self._in_any(bench, regions)])
                bench.program.run_last(op)

    def _name_faults(
        self, bench: Bench, passing: Mapping[str, Condition]
    ) -> list[tuple[Signal, Signal]]:
        """Steady and intermittent for each fault, and then for a failure that none explains."""
        rows: dict[str, list[Sequence[Condition]]] = {fault: [] for fault in self._faults}
        for s in self._signatures:
            tests = [~passing[t] for t in sorted(s.failing)]
            tests += [passing[t] for t in sorted(s.passing)]
            rows[s.fault] += [[*region, *tests] for region in self._in_any(bench, s.regions)]
        failing = [
            [*region, ~passing[test]]
            for test in self.tests
            for region in self._in_any(bench, self._regions_of(test))
        ]
        *matched, any_failing = map(Condition, logic(bench.program, [*rows.values(), failing]))
        supply, matches = Supply(self.units, self.feeds), dict(zip(rows, matched, strict=True))
        roots = [
            [[own, *(~other for root, other in matches.items() if supply.explains(root, fault))]]
            for fault, own in matches.items()
        ]
        unexplained = [[any_failing, *(~match for match in matched)]]
        persistence = self.raise_ticks(bench)
        memory = max(_MEMORY_PERSISTENCES * persistence, bench.ticks(_LEAST_MEMORY_S))
        symptoms = logic(bench.program, [*roots, unexplained])
        return episodes(
            bench.program, symptoms, persistence, bench.ticks(self.intermittent_s, memory)
        )

    def _answer(self, fault: str, intermittent: bool) -> Answer:
        supply = Supply(self.units, self.feeds)
        tests = dict.fromkeys(
            test for row in self.rows if fault in row.faults for test in row.tests
        )
        return Answer(fault, intermittent, supply.unit(fault), supply.affected(fault), (*tests,))
