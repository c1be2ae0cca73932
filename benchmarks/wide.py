"""`init` and `train`, unedited, against PCA tuned on the faults, on wide and correlated logs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sklearn.decomposition import PCA

from benchmarks.harness import Context, Rows, trained
from benchmarks.signals import correlated
from ground.arrays import Floats
from ground.logs import Log, LogFormat
from ground.monitor.spec_text import spec_text
from ground.monitor.suggest import suggest

_TRAINING_ROWS, _HEALTHY_ROWS, _RUN_ROWS, _ONSET = 6000, 36_000, 500, 400
_COMPONENTS, _SMOOTHINGS = (3, 6, 12), (1.0, 0.3, 0.1)


@dataclass(frozen=True)
class Outcome:
    """Shares of the faults found, and false alarms in ten healthy hours."""

    ours: float
    pca: float
    false_alarms: int


def _log(values: Floats) -> Log:
    channels = {f"c{k}": column.astype(np.float32) for k, column in enumerate(values.T)}
    return Log(Path("run.csv"), np.arange(float(len(values))), channels)


def _faulty(channels: int, memory: float, runs: int) -> Iterator[Floats]:
    """A bias in one, three or ten channels, with a length of 0.5 to 3 deviations of a channel."""
    rng = np.random.default_rng(0)
    for run in range(runs):
        values, hit = correlated(_RUN_ROWS, channels, memory, 100 + run), (1, 3, 10)[run % 3]
        size = rng.uniform(0.5, 3) / np.sqrt(hit)
        values[_ONSET:, rng.choice(channels, hit, replace=False)] += size * rng.choice([-1, 1], hit)
        yield values


def _pca_share(
    training: Floats, healthy: Floats, faulty: list[Floats], components: int, gain: float
) -> float:
    """T-squared and squared prediction error, with each limit the highest in the healthy run."""
    centre, spread = training.mean(axis=0), training.std(axis=0)
    pca = PCA(components, whiten=True).fit((training - centre) / spread)

    def peaks(values: Floats, start: int = 0) -> Floats:
        x = lfilter([gain], [1, gain - 1], (values - centre) / spread, axis=0)[start:]
        scores = pca.transform(x)
        errors = x - pca.inverse_transform(scores)
        return np.array([np.sum(part**2, axis=1).max() for part in (scores, errors)])

    limits = peaks(healthy)
    return float(np.mean([(peaks(run, _ONSET) > limits).any() for run in faulty]))


def compare(channels: int, memory: float, runs: int, scratch: Path) -> Outcome:
    training = correlated(_TRAINING_ROWS, channels, memory, 0)
    healthy = correlated(_HEALTHY_ROWS, channels, memory, 1)
    faulty, logs = list(_faulty(channels, memory, runs)), [_log(training)]
    monitor = trained(spec_text(suggest(logs), LogFormat()), logs, (), scratch)
    found = [any(a.time >= _ONSET for a in monitor.replay(_log(run)).alarms) for run in faulty]
    return Outcome(
        float(np.mean(found)),
        max(_pca_share(training, healthy, faulty, k, g) for k in _COMPONENTS for g in _SMOOTHINGS),
        len(monitor.replay(_log(healthy)).alarms),
    )


def measure(context: Context) -> Rows:
    for channels, memory in [(50, 0.5), (50, 0.99), (120, 0.9)]:
        found = compare(channels, memory, 90, context.scratch)
        yield (
            f"{channels} channels, autocorrelation {memory}: biases found",
            f"{found.ours:.0%} with {found.false_alarms} false alarms; best PCA {found.pca:.0%}",
        )
