"""Tests on simulated plants, side by side at one false-alarm rate, and two ways to train a network.

Every test is run in the integer core. Its threshold is the level that 5% of healthy runs pass
after the time at which faults start.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import Context, Rows
from benchmarks.signals import HEALTHY_DAMPING, STRAIN_RATE_HZ, saturating, strain
from ground.arrays import Floats
from ground.logs import Log
from ground.models import Recurrent
from ground.models.recurrent import Training
from ground.monitor.bench import Bench
from ground.monitor.healthy import gather_healthy
from ground.monitor.spec import parse_spec
from ground.plants import PLANTS
from ground.plants.injection import Injection
from ground.plants.plant import Run

SEEDS, FALSE_ALARM_SHARE, _TRAINING_RUNS = 100, 0.05, 8

_FUEL = """kind = "residual", output = "fuel_index", lags_s = [0], model = "mlp", hidden = [4],
    inputs = ["shaft_ref", "pitch_ref", "ship_speed"],
    means_s = {shaft_ref = [2], pitch_ref = [2]}"""
_SPEED = """kind = "residual", inputs = ["shaft_ref", "pitch_ref"], model = "arx",
    orders = {past = 1, inputs = 2, delay = 0}"""
_RAW = "drift_s = 0, filter_s = 0, cusum = false"
# By name: the check, and which of its tests to use, if not all.
SHIP_TESTS = {
    "ship speed, raw residual": (f'{_SPEED}, output = "ship_speed", {_RAW}', "raw"),
    "shaft speed, raw residual": (f'{_SPEED}, output = "shaft_speed", {_RAW}', "raw"),
    "fuel index, raw residual": (f"{_FUEL}, {_RAW}", "raw"),
    "fuel index, AR-Kalman": (f"{_FUEL}, {_RAW}, ar_order = 8", "predicted"),
    "fuel index, 10 s low-pass": (f"{_FUEL}, drift_s = 0, filter_s = 10", "residual"),
    "fuel index, CUSUM": (f"{_FUEL}, drift_s = 0", "cusum"),
    "fuel index, the default tests": (_FUEL, None),
}
_EDGES = "edges_hz = [0.75, 1.5, 3, 6, 12, 25]"
F14_TESTS = {
    "limit on nz": ('kind = "residual", output = "nz", inputs = []', "raw"),
    "limit on q": ('kind = "residual", output = "q", inputs = []', "raw"),
    "signature of nz, filter bank": (f'kind = "signature", channel = "nz", {_EDGES}', None),
    "signature of nz, Fourier": (
        f'kind = "signature", channel = "nz", method = "fourier", {_EDGES}',
        None,
    ),
}
STRAIN_TESTS = {
    "amplitude limit": ('kind = "residual", output = "x", inputs = []', "raw"),
    "pole tracker": ('kind = "poles", channel = "x"', None),
}


@dataclass(frozen=True)
class Trial:
    """Runs of one length. The faulty ones fail from `onset_s`."""

    rate_hz: float
    onset_s: float
    training: Sequence[Run]
    healthy: Sequence[Run]
    faulty: Sequence[Run]

    def delays(self, check: str, test: str | None) -> Floats:
        """In seconds for each faulty run, and infinite for a miss."""
        channels = ", ".join(f"{name} = {{}}" for name in self.training[0].channels)
        table = f"channels = {{{channels}}}\nchecks.it = {{{check}}}".replace(",\n", ",")
        spec = parse_spec(f"rate_hz = {self.rate_hz}\n{table}")
        bench = Bench(gather_healthy(map(as_log, self.training), spec.channels, self.rate_hz))
        draft = spec.checks["it"].settled(bench).draft(bench)
        signals = [s.signal for s in draft.statistics if test in (None, s.name)]
        if test == "raw" and draft.expected:
            signals = [bench.signal(draft.channel), draft.expected]

        def sizes(runs: Sequence[Run]) -> Floats:
            """(runs, ticks from the onset, tests)"""
            bench.data = gather_healthy(map(as_log, runs), spec.channels, self.rate_hz)
            values = bench.read(signals, np.arange(bench.data.rows))
            values = np.nan_to_num(np.abs(np.diff(values) if test == "raw" else values))
            after = values.reshape(len(runs), -1, values.shape[1])
            return after[:, round(self.onset_s * self.rate_hz) :]

        limits = _thresholds(sizes(self.healthy).max(axis=1))
        failing = np.asarray((sizes(self.faulty) > limits).any(axis=2))
        return np.where(failing.any(axis=1), failing.argmax(axis=1) / self.rate_hz, np.inf)


def _thresholds(peaks: Floats) -> Floats:
    """For peaks (runs, tests): the lowest rank at which all tests together keep to the share."""
    passable = (
        levels
        for levels in np.sort(peaks, axis=0)
        if (peaks > levels).any(axis=1).mean() <= FALSE_ALARM_SHARE
    )
    return next(passable)


def as_log(run: Run) -> Log:
    channels = {name: values.astype(np.float32) for name, values in run.channels.items()}
    return Log(Path("run.csv"), run.time, channels)


def plant_trial(name: str, rate_hz: float, fault: Injection, seeds: int, length_s: float) -> Trial:
    count = _TRAINING_RUNS + seeds
    faults: list[list[Injection]] = [[]] * count + [[fault]] * seeds
    runs = PLANTS[name].simulate(faults, range(len(faults)), duration_s=length_s)
    return Trial(
        rate_hz, fault.start, runs[:_TRAINING_RUNS], runs[_TRAINING_RUNS:count], runs[count:]
    )


def ship_trial(seeds: int) -> Trial:
    return plant_trial("ship", 10, Injection("slow_torque", 120, ramp_s=120), seeds, 300)


def strain_trial(seeds: int) -> Trial:
    """The damping falls evenly from 20 s on, and is gone 200 s later."""
    seconds = np.arange(230 * STRAIN_RATE_HZ) / STRAIN_RATE_HZ
    steady = np.full(len(seconds), HEALTHY_DAMPING)
    fading = steady * np.minimum(1, 1.1 - seconds / 200)
    dampings = [steady] * (_TRAINING_RUNS + seeds) + [fading] * seeds
    runs = [Run(seconds, {"x": strain(damping, seed)}) for seed, damping in enumerate(dampings)]
    training, rest = runs[:_TRAINING_RUNS], runs[_TRAINING_RUNS:]
    return Trial(STRAIN_RATE_HZ, 20, training, rest[:seeds], rest[seeds:])


def _compare(title: str, trial: Trial, tests: dict[str, tuple[str, str | None]]) -> Rows:
    for name, (check, test) in tests.items():
        delays = trial.delays(check, test)
        median = float(np.quantile(delays, 0.5, method="lower"))
        found = f"{np.isfinite(delays).sum()} of {len(delays)} found"
        yield f"{title}: {name}", found + (f", median {median:.1f} s" if median < math.inf else "")


def _train(training: Training, passes: int, seeds: int) -> str:
    errors, needed = [], []
    for seed in range(seeds):
        u, y, true = saturating(1500, seed)
        model = Recurrent(3, training, passes, seed).fit(u[:1000], y[:1000])
        errors.append(np.std((model.simulate(u) - true)[1000:]) / np.std(true))
        good = (done for done, loss in enumerate(model.losses_, 1) if loss < 0.005)
        needed.append(next(good, math.inf))
    return (
        f"median {np.quantile(needed, 0.5, method='lower'):g} passes to 0.5% of the variance;"
        f" test error {np.median(errors):.1%} after {passes}"
    )


def measure(context: Context, seeds: int = SEEDS) -> Rows:
    yield from _compare("fading torque", ship_trial(seeds), SHIP_TESTS)
    for fault in ("oscillation", "elevator_loss"):
        yield from _compare(
            fault, plant_trial("f14", 50, Injection(fault, 30), seeds, 60), F14_TESTS
        )
    yield from _compare("damping gone in 200 s", strain_trial(seeds), STRAIN_TESTS)
    yield "recurrent network by EKF", _train("ekf", 4, seeds)
    yield "recurrent network by BPTT", _train("bptt", 150, seeds)
