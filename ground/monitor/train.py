"""Trains a monitor.

The monitor is built once for each fold, with that fold held out, and once more on everything.
Thresholds come from the core's output on the held-out folds, so every healthy hour counts
towards them and none was seen by the model that is judged on it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from ground import fleet
from ground.evaluate.score import count_separate
from ground.export.manifest import Calibration, HealthyAlarm
from ground.export.ops import RangeError
from ground.logs import Label, Log
from ground.logs.log import file_digest
from ground.models.base import one_thread
from ground.monitor import tails
from ground.monitor.bench import Bench
from ground.monitor.check import Armed, CheckSpec, Draft
from ground.monitor.healthy import HealthyData, gather_healthy
from ground.monitor.isolation import Isolation, isolate
from ground.monitor.schema import BlockError
from ground.monitor.spec import Spec
from ground.progress import Progress, unreported
from onboard._core import lib
from onboard.errors import InputError

Thresholds = dict[str, dict[str, float]]  # by check, then by statistic

_ALARMS_LISTED, _ABOVE_OWN_PEAK = 50, 1.01


@dataclass(frozen=True)
class Trained:
    spec: Spec
    bench: Bench
    checks: dict[str, Armed]
    calibration: Calibration
    isolation: Isolation | None


@dataclass(frozen=True)
class _Build:
    bench: Bench
    drafts: dict[str, Draft]


def train(
    spec: Spec,
    logs: Iterable[Log],
    labels: Sequence[Label] = (),
    progress: Progress = unreported,
) -> Trained:
    spec.bus_fields()  # a mistake in the DBC is better found before the fitting than after
    data = gather_healthy(logs, spec.channels, spec.settings.rate_hz, labels)
    for name, feature in spec.features.items():
        try:
            data.channels[name] = feature.describe(name, data.channels, data.rate_hz)
        except BlockError as error:
            raise InputError(f"{spec.path}: features.{name}: {error}.") from None
    with one_thread():
        return _Trainer(spec, data, progress).train()


@contextmanager
def _blaming(spec: Spec, check: str) -> Iterator[None]:
    try:
        yield
    except (BlockError, RangeError, OverflowError) as error:
        raise InputError(f"{spec.path}: checks.{check}: {error}.") from None


def _new_bench(
    spec: Spec, data: HealthyData, settled: Mapping[str, CheckSpec], held_out: slice = slice(0, 0)
) -> Bench:
    declared: dict[str, list[float]] = defaultdict(list)
    for check in spec.checks.values():
        for channel, values in check.declared_values().items():
            declared[channel] += values
    return Bench(data, held_out, declared, spec.settings.seed, settled)


def _settled(
    spec: Spec, data: HealthyData, earlier: Mapping[str, CheckSpec], name: str
) -> CheckSpec:
    """It may run in a worker."""
    with one_thread(), _blaming(spec, name):
        return spec.checks[name].settled(_new_bench(spec, data, earlier))


class _Trainer:
    def __init__(self, spec: Spec, data: HealthyData, progress: Progress) -> None:
        self._spec, self._data, self._progress = spec, data, progress
        self._done, self._steps = 0, len(spec.checks) * (len(data.folds()) + 3)
        self._checks: dict[str, CheckSpec] = {}

    def train(self) -> Trained:
        self._choose_models()
        final = self._build(self._bench())
        folds = [self._build(self._bench(fold)) for fold in self._data.folds()]
        thresholds = self._calibrate(final, folds)
        calibration = self._count_alarms(folds, thresholds)
        checks, spec = self._arm(final, thresholds), self._spec
        plain = {name: s for name, s in spec.suspects.items() if s and not checks[name].answers}
        isolation = isolate(final.bench, checks, plain if spec.settings.name_sensors else {})
        return Trained(spec, final.bench, checks, calibration, isolation)

    def _choose_models(self) -> None:
        """This is most of the work. Only a feature can make one check depend on another."""
        spec, names = self._spec, list(self._spec.checks)
        if spec.features:
            settled: Iterator[CheckSpec] = map(
                partial(_settled, spec, self._data, self._checks), names
            )
        else:
            settled = fleet.spread_if_slow(partial(_settled, spec, self._data, {}), names)
        for name in names:
            with self._step("Choosing a model for", name):
                self._checks[name] = next(settled)

    @contextmanager
    def _step(self, doing: str, name: str) -> Iterator[None]:
        self._progress(f"{doing} {name}", self._done, self._steps)
        with _blaming(self._spec, name):
            yield
        self._done += 1

    def _bench(self, held_out: slice = slice(0, 0)) -> Bench:
        return _new_bench(self._spec, self._data, self._checks, held_out)

    def _build(self, bench: Bench) -> _Build:
        drafts = {}
        for name in self._checks:
            with self._step("Fitting", name):
                drafts[name] = bench.draft(name)
        return _Build(bench, drafts)

    def _calibrate(self, final: _Build, folds: list[_Build]) -> Thresholds:
        """Every statistic without limits of the user's gets an equal share of the budget."""
        shares = sum(s.band is None for draft in final.drafts.values() for s in draft.statistics)
        alarms = self._spec.settings.false_alarms_per_hour * self._data.hours / max(shares, 1)
        thresholds = {}
        for name in self._checks:
            with self._step("Calibrating", name):
                thresholds[name] = self._thresholds(name, final, folds, alarms)
        return thresholds

    def _thresholds(
        self, name: str, final: _Build, folds: list[_Build], alarms: float
    ) -> dict[str, float]:
        persistence = self._checks[name].raise_ticks(final.bench)
        history = np.vstack(
            [
                fold.bench.read(
                    [s.signal for s in fold.drafts[name].statistics], fold.bench.held_out_rows()
                )
                for fold in folds
            ]
        )
        upset = tails.upsets(history[:, 0], persistence, self._data.hours)
        thresholds = {}
        statistics = final.drafts[name].statistics
        flown = final.bench.read([s.signal for s in statistics], np.arange(self._data.rows))
        for statistic, values, own in zip(statistics, history.T, flown.T, strict=True):
            seen = float(np.mean(~np.isnan(values)))
            if statistic.band is None and seen == 0:
                raise BlockError(
                    "no held-out part of the logs is within the range of the rest, so no threshold"
                    " can be set. Give logs that pass through each condition more than once"
                )
            if statistic.band is None:
                # A sum grows with both the height of an excursion and its length.
                power = tails.TAIL_POWER / (2 if statistic.is_cusum else 1)
                level = tails.threshold(values, persistence, alarms * seen, upset, power)
                # The final build has its own weights, and watches where a fold read `outside`.
                peak = tails.threshold(own, persistence, max(alarms, 1), upset)
                level = max(level, _ABOVE_OWN_PEAK * peak)
                thresholds[statistic.name] = min(max(level, statistic.floor), statistic.ceiling)
        return thresholds

    def _arm(self, build: _Build, thresholds: Thresholds) -> dict[str, Armed]:
        armed = {
            name: check.arm(build.bench, build.drafts[name], thresholds[name])
            for name, check in self._checks.items()
        }
        for name, check in self._checks.items():
            with _blaming(self._spec, name):
                check.listen(build.bench, build.drafts[name], armed)
        return armed

    def _count_alarms(self, folds: list[_Build], thresholds: Thresholds) -> Calibration:
        raised: list[tuple[int, str]] = []
        watched = 0
        for fold in folds:
            rows = fold.bench.held_out_rows()
            for name, armed in self._arm(fold, thresholds).items():
                states = fold.bench.read([armed.verdict.state], rows)[:, 0]
                failing = states == lib.FW_STATE_FAULT
                watched += int(np.count_nonzero(failing | (states == lib.FW_STATE_OK)))
                onsets = rows[failing & np.diff(failing, prepend=False)]
                raised += [(row, name) for row in onsets.tolist()]
        raised.sort()
        located = [(*self._data.locate(row), name) for row, name in raised[:_ALARMS_LISTED]]
        return Calibration(
            budget_per_hour=self._spec.settings.false_alarms_per_hour,
            # A check that has no opinion can raise no alarm, so that time is no evidence.
            hours=watched / len(self._checks) / self._data.rate_hz / 3600,
            false_alarms=count_separate([row / self._data.rate_hz for row, _ in raised]),
            alarms=[HealthyAlarm(log=log, time=time, check=name) for log, time, name in located],
            logs={p.name: file_digest(p) if p.is_file() else "" for p in self._data.paths},
        )
