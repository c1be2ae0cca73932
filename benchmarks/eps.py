"""The paper's crisp and fuzzy methods and ours, on the same simulated electrical faults.

Each is trained on the same runs and replayed through the integer core. A run is right if the
diagnosis that stands at its end names its faults and no others.
"""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import Context, Rows, trained
from ground.evaluate.replay import Replay, Replayer
from ground.logs import Label, Log
from ground.plants import Run
from ground.plants.eps import EPS
from ground.report.plots import to_png
from onboard import State
from onboard.files import write_whole

EXAMPLES = Path(__file__).parents[1] / "examples/eps"
PLOT = Path("build/eps-noise.png")
PUBLISHED_ERRORS = 0.009
NOISES = (1, 10, 14, 16, 18, 20, 25, 30, 40)
TRAINING_SEED, TUNING_SEED, TEST_SEED = 0, 1, 2
FAULTS = [name for name, fault in EPS.faults.items() if fault.in_all]
# The first of each cuts the supply of the second, and two open lamp switches look like F7.
_HIDDEN = [*(("F5", f"F{k}") for k in range(1, 5)), ("F7", "F8"), ("F7", "F9"), ("F6", "F10")]
INSEPARABLE = {frozenset(pair) for pair in [*_HIDDEN, ("F8", "F9")]}


@dataclass(frozen=True)
class Flights:
    logs: list[Log]
    labels: list[Label]

    @classmethod
    def of(cls, runs: Iterable[tuple[str, Run]]) -> "Flights":
        logs, labels = [], []
        for name, run in runs:
            channels = {key: values.astype(np.float32) for key, values in run.channels.items()}
            logs.append(Log(Path(name), run.time, channels))
            labels += [Label(name, *fault) for fault in run.faults]
        return cls(logs, labels)

    @classmethod
    def single_faults(cls, runs_each: int, seed: int, noise: float) -> "Flights":
        return cls.of(EPS.runs(EPS.plan("all", runs_each), seed, noise))

    def faults_in(self, log: Log) -> list[Label]:
        return [label for label in self.labels if label.log == log.name]

    def errors(self, monitor: Replayer) -> int:
        return sum(
            last_word(monitor.replay(log)) != {label.fault for label in self.faults_in(log)}
            for log in self.logs
        )


def last_word(replay: Replay) -> set[str]:
    if not replay.events or replay.events[-1].state is not State.FAULT:
        return set()
    return set(replay.diagnoses[-1].diagnosis.candidates) or {"unknown"}


def specs() -> dict[str, str]:
    """With crisp boundaries, a fault is looked for only in the region of its own rank."""
    fuzzy = (EXAMPLES / "paper.toml").read_text()
    ranks = tomllib.loads(fuzzy)["features"]["region"]["ranks"]
    crisp = re.sub(
        r'regions = \[[^]]*\](.*faults = \["(\w+)"\])',
        lambda row: f"regions = [{ranks[row[2]]}]{row[1]}",
        re.sub(r"overlap = .*", "overlap = 0", fuzzy),
    )
    return {"crisp": crisp, "fuzzy": fuzzy, "faultwing": (EXAMPLES / "monitor.toml").read_text()}


def monitors(noise: float, scratch: Path) -> dict[str, Replayer]:
    flights = Flights.single_faults(10, TRAINING_SEED, noise)
    return {n: trained(spec, flights.logs, flights.labels, scratch) for n, spec in specs().items()}


def pair_flights(runs_each: int, noise: float) -> Flights:
    pairs = [pair for pair in combinations(FAULTS, 2) if frozenset(pair) not in INSEPARABLE]
    return Flights.of(EPS.runs(["+".join(pair) for pair in pairs] * runs_each, TEST_SEED, noise))


def naming_delays(monitor: Replayer, flights: Flights) -> list[float]:
    """Seconds until each single fault is first named alone; infinite if it never is."""
    delays = []
    for log in flights.logs:
        diagnoses = monitor.replay(log).diagnoses
        for label in flights.faults_in(log):
            times = (t for t, d in diagnoses if t >= label.start and d.candidates == [label.fault])
            delays.append(next(times, np.inf) - label.start)
    return delays


def measure(context: Context) -> Rows:
    banks = {noise: monitors(noise, context.scratch) for noise in NOISES}
    shares: dict[str, list[float]] = {name: [] for name in specs()}
    for noise, bank in banks.items():
        tuning = Flights.single_faults(100, TUNING_SEED, noise)
        for name, monitor in bank.items():
            shares[name].append(tuning.errors(monitor) / len(tuning.logs))
    _plot(shares)
    yield "errors against noise", str(PLOT)
    noise = NOISES[int(np.abs(np.array(shares["fuzzy"]) - PUBLISHED_ERRORS).argmin())]
    yield "noise at which the fuzzy method is nearest 99.1%", f"{noise} times the usual"
    test = Flights.single_faults(400, TEST_SEED, noise)
    for name, monitor in banks[noise].items():
        errors, runs = test.errors(monitor), len(test.logs)
        yield f"  {name}", f"{errors} errors in {runs:,} runs: {1 - errors / runs:.2%} right"
    for level in dict.fromkeys([1, noise]):
        ours, pairs = banks[level]["faultwing"], pair_flights(10, level)
        named = len(pairs.logs) - pairs.errors(ours)
        yield f"noise {level}: pairs named in full", f"{named} of {len(pairs.logs)}"
        delays = naming_delays(ours, Flights.single_faults(100, TEST_SEED, level))
        late = sum(delay > 0.5 for delay in delays)
        yield f"noise {level}: time to name", f"median {np.median(delays):.2f} s; {late} over 0.5 s"


def _plot(shares: dict[str, list[float]], noises: Sequence[float] = NOISES) -> None:
    figure = Figure(figsize=(6.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, errors in shares.items():
        label = name if name == "faultwing" else f"the paper's {name} method"
        axes.plot(noises, 100 * np.array(errors), marker="o", markersize=4, label=label)
    axes.axhline(100 * PUBLISHED_ERRORS, color="grey", linestyle="--", label="published, 0.9%")
    axes.set_yscale("symlog", linthresh=0.1, linscale=0.4)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(
        xlabel="sensor noise, times the usual", ylabel="runs misdiagnosed, %", ylim=(-0.01, 100)
    )
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    write_whole(PLOT, to_png(figure))
