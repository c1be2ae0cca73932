"""What a plant offers, and how its runs become logs and labels."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.logs import Label, read_labels
from ground.logs.labels import COLUMNS
from ground.plants.injection import Injection
from onboard.errors import InputError
from onboard.files import replacing

HEALTHY_RUNS, RUNS_PER_FAULT, MAX_RUNS, MAX_NOISE = 8, 3, 100_000, 1000
_BATCH, _WAVEFORM_BATCH = 256, 16

Seed = int | Sequence[int]


@dataclass(frozen=True)
class Run:
    """faults: the start, end and name of each. A channel's NaN is no new sample."""

    time: Floats
    channels: Mapping[str, Floats]
    faults: Sequence[tuple[float, float, str]] = ()


@dataclass(frozen=True)
class Fault:
    """A way that a plant can fail.

    severity: the usual one. A drawn one is within `spread` of it.
    ramp_s: how long it takes to grow, when it is drawn.
    in_all: whether it is among the faults that "all" stands for.
    """

    meaning: str
    severity: float
    spread: float = 0.0
    ramp_s: float = 0.0
    in_all: bool = True


@dataclass(frozen=True)
class Scenario:
    duration_s: float
    faults: Sequence[Injection]


@dataclass(frozen=True)
class Batch:
    """Runs to make at once: each one's faults and its own randomness."""

    faults: Sequence[Sequence[Injection]]
    rngs: Sequence[np.random.Generator]
    duration_s: float
    noise: float

    def run(self, k: int, time: Floats, true: Mapping[str, tuple[Floats, float]]) -> Run:
        """Run k as logged, from each channel's true values and its noise's standard deviation."""
        channels = {
            name: values + self.rngs[k].normal(0, self.noise * spread, len(time))
            for name, (values, spread) in true.items()
        }
        spans = [(f.start, min(f.end, self.duration_s), f.name) for f in self.faults[k]]
        return Run(time, channels, spans)


Model = Callable[[Batch], Iterable[Run]]


@dataclass(frozen=True)
class Plant:
    """onsets_s: the span in which a drawn fault starts. waveforms: a model that logs them."""

    name: str
    faults: Mapping[str, Fault]
    model: Model
    duration_s: float
    onsets_s: tuple[float, float]
    waveforms: Model | None = None
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)

    def draw(self, name: str, rng: np.random.Generator) -> Injection:
        """A fault from a random start to the end, at about its usual severity."""
        fault = self._fault(name)
        start = round(rng.uniform(*self.onsets_s), 2)
        severity = fault.severity + fault.spread * rng.uniform(-1, 1)
        return Injection(name, start, severity=severity, ramp_s=fault.ramp_s)

    def simulate(
        self,
        faults: Sequence[Sequence[Injection]],
        seeds: Iterable[Seed],
        noise: float = 1.0,
        *,
        duration_s: float | None = None,
        waveforms: bool = False,
    ) -> list[Run]:
        """A run for each list of faults. Its seed alone sets its loads and its sensors' noise."""
        return list(self._stream(faults, seeds, noise, duration_s or self.duration_s, waveforms))

    def plan(self, fault: str | None, runs: int | None) -> list[str | None]:
        """What each run holds: no fault, one, several joined by +, or a scenario.

        With "all", `runs` counts those of each fault.
        """
        if fault is None:
            plan: list[str | None] = [None] * (runs or HEALTHY_RUNS)
        elif fault == "all":
            each = runs or RUNS_PER_FAULT
            plan = [None] * max(HEALTHY_RUNS, each)
            plan += [name for name, kind in self.faults.items() if kind.in_all] * each
        else:
            plan = [fault] * (runs or RUNS_PER_FAULT)
        if len(plan) > MAX_RUNS:
            raise InputError(f"--runs: {len(plan):,} runs are over the limit of {MAX_RUNS:,}.")
        return plan

    def runs(
        self,
        plan: Sequence[str | None],
        seed: int,
        noise: float = 1.0,
        waveforms: bool = False,
        **fixed: Any,
    ) -> Iterator[tuple[str, Run]]:
        """Each run and a name for it. A run depends on its kind, number and seed alone.

        fixed: fields of `Injection` that every fault is to have, in place of drawn ones.
        """
        counts: Counter[str] = Counter()
        names, seeds, faults = [], [], []
        for entry in plan:
            kind = entry or "healthy"
            counts[kind] += 1
            names.append(f"{self.name}_{kind}_s{seed}_{counts[kind]:03d}")
            seeds.append([seed, crc32(kind.encode()), counts[kind]])
            drawn = self._faults_of(entry, np.random.default_rng([*seeds[-1], 1]))
            faults.append([replace(fault, **fixed) for fault in drawn])
        lengths = [scenario.duration_s for name, scenario in self.scenarios.items() if counts[name]]
        duration_s = max([self.duration_s, *lengths])
        return zip(names, self._stream(faults, seeds, noise, duration_s, waveforms), strict=True)

    def _faults_of(self, entry: str | None, rng: np.random.Generator) -> Sequence[Injection]:
        if entry is None:
            return []
        if entry in self.scenarios:
            return self.scenarios[entry].faults
        names = entry.split("+")
        if len(set(names)) < len(names):
            raise InputError(f"--fault: {entry} names a fault twice. Name each once.")
        return [self.draw(name, rng) for name in names]

    def _fault(self, name: str) -> Fault:
        if name not in self.faults:
            raise InputError(
                f'--fault: the {self.name} has no fault "{name}". Give all, or any of '
                + ", ".join(f"{known} ({fault.meaning})" for known, fault in self.faults.items())
                + "."
            )
        return self.faults[name]

    def _settled(self, fault: Injection, duration_s: float) -> Injection:
        usual = self._fault(fault.name).severity
        if fault.start >= duration_s:
            raise InputError(
                f"{fault.name}: a run of the {self.name} is over at {duration_s:g} s."
                " Start the fault before then."
            )
        return replace(fault, severity=fault.severity or usual)

    def _stream(
        self,
        faults: Sequence[Sequence[Injection]],
        seeds: Iterable[Seed],
        noise: float,
        duration_s: float,
        waveforms: bool,
    ) -> Iterator[Run]:
        model, size = (self.waveforms, _WAVEFORM_BATCH) if waveforms else (self.model, _BATCH)
        if model is None:
            raise InputError(f"--waveforms: the {self.name} has none. Leave the option out.")
        if not 0 <= noise <= MAX_NOISE:
            raise InputError(f"--noise: give a scale from 0 to {MAX_NOISE:,}, where 1 is usual.")
        if not 0 < duration_s < math.inf:
            raise InputError("duration_s: give a time above 0 s.")
        settled = [[self._settled(fault, duration_s) for fault in run] for run in faults]
        orders = zip(settled, map(np.random.default_rng, seeds), strict=True)
        while chunk := list(islice(orders, size)):
            injections, rngs = zip(*chunk, strict=True)
            yield from model(Batch(injections, rngs, duration_s, noise))


def write_runs(runs: Iterable[tuple[str, Run]], folder: Path) -> list[Path]:
    """Write a CSV log for each run, and labels.csv. Labels of other logs there are kept."""
    labels_path = folder / "labels.csv"
    earlier = read_labels(labels_path) if labels_path.exists() else []
    paths, labels = [], []
    for name, run in runs:
        paths.append(folder / f"{name}.csv")
        columns = {key: values.astype(np.float32) for key, values in run.channels.items()}
        with replacing(paths[-1]) as file:
            pl.DataFrame({"time": run.time, **columns}, nan_to_null=True).write_csv(file)
        labels += [Label(paths[-1].name, *fault) for fault in run.faults]
    written = {path.name for path in paths}
    labels = [label for label in earlier if label.log not in written] + labels
    rows = {column: [getattr(label, column) for label in labels] for column in COLUMNS}
    with replacing(labels_path) as file:
        pl.DataFrame(rows).write_csv(file)
    return paths
