"""What a plant offers, and how its runs become logs and labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.logs import Label, read_labels
from ground.logs.labels import COLUMNS
from onboard.errors import InputError
from onboard.files import replacing

HEALTHY_RUNS, RUNS_PER_FAULT, MAX_RUNS = 8, 3, 100_000
_BATCH = 256


@dataclass(frozen=True)
class Run:
    """faults: the start, end and name of each. A channel's NaN is no new sample."""

    time: Floats
    channels: Mapping[str, Floats]
    faults: Sequence[tuple[float, float, str]] = ()


Order = tuple[str | None, np.random.Generator]  # a run's fault, and its own randomness


@dataclass(frozen=True)
class Plant:
    """faults: each name, with what it means. simulate: makes many runs at once."""

    name: str
    faults: Mapping[str, str]
    simulate: Callable[[Sequence[Order]], Iterable[Run]]

    def plan(self, fault: str | None, runs: int | None) -> list[str | None]:
        """The fault of each run. With "all", `runs` counts those of each fault."""
        if fault is None:
            plan: list[str | None] = [None] * (runs or HEALTHY_RUNS)
        elif fault == "all":
            each = runs or RUNS_PER_FAULT
            plan = [None] * max(HEALTHY_RUNS, each)
            plan += [name for name in self.faults for _ in range(each)]
        elif fault in self.faults:
            plan = [fault] * (runs or RUNS_PER_FAULT)
        else:
            raise InputError(
                f'--fault: the {self.name} has no fault "{fault}". Give all, or one of '
                + ", ".join(f"{name} ({meaning})" for name, meaning in self.faults.items())
                + "."
            )
        if len(plan) > MAX_RUNS:
            raise InputError(f"--runs: {len(plan):,} runs are over the limit of {MAX_RUNS:,}.")
        return plan

    def runs(self, plan: Sequence[str | None], seed: int) -> Iterator[tuple[str, Run]]:
        """Each run and a name for it. A run depends on its fault, number and seed alone."""
        kinds, counts = [None, *self.faults], dict.fromkeys(plan, 0)
        for first in range(0, len(plan), _BATCH):
            names, orders = [], []
            for fault in plan[first : first + _BATCH]:
                counts[fault] += 1
                names.append(f"{self.name}_{fault or 'healthy'}_s{seed}_{counts[fault]:03d}")
                orders.append(
                    (fault, np.random.default_rng([seed, kinds.index(fault), counts[fault]]))
                )
            yield from zip(names, self.simulate(orders), strict=True)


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
