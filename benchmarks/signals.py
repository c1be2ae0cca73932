"""Made-up signals whose truth is known, for benchmarks and tests."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from ground.arrays import Floats

STRAIN_RATE_HZ, _MODE_HZ, HEALTHY_DAMPING = 100, 9.0, 0.04


def strain(damping: Floats, seed: int) -> Floats:
    """A second-order mode with this damping ratio at each sample, in gusts that come and go."""
    rng, count = np.random.default_rng(seed), len(damping)
    gusts = 2 + np.sin(np.arange(count) / 700 + rng.uniform(0, 2 * np.pi))
    angle = 2 * np.pi * _MODE_HZ / STRAIN_RATE_HZ
    radii, values = np.exp(-damping * angle).tolist(), [0.0, 0.0]
    turn = 2 * float(np.cos(angle))
    for radius, push in zip(radii, (gusts * rng.normal(size=count)).tolist(), strict=True):
        values.append(radius * (turn * values[-1] - radius * values[-2]) + push)
    return 500 + np.array(values[2:]) + rng.normal(0, 0.5, count)


def correlated(rows: int, channels: int, memory: float, seed: int) -> Floats:
    """Noisy sensors, (rows, channels), on six hidden states with this lag-one correlation."""
    plant, rng = np.random.default_rng(channels), np.random.default_rng(seed)
    pushes = rng.normal(size=(rows + 2000, 6))
    states = lfilter([np.sqrt(1 - memory**2)], [1, -memory], pushes, axis=0)[2000:]
    noise = plant.uniform(0.1, 0.5, channels) * rng.normal(size=(rows, channels))
    return np.asarray(states @ plant.normal(size=(6, channels)) / np.sqrt(6) + noise)


def saturating(rows: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """A second-order plant behind an actuator that saturates. Gives u, y and the true y."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-2, 2, rows // 8 + 1), 8)[:rows]
    true = lfilter([0, 0.3], [1, -1.2, 0.5], np.tanh(1.5 * u))
    return u, true + rng.normal(0, 0.02, rows), true


def write_log(path: Path, rows: int, channels: int) -> Path:
    """Groups of four channels: a source, and a lagged, a curved and a smoothed copy."""
    rng, columns = np.random.default_rng(rows), {"time": np.arange(rows, dtype=float)}
    for group in range(channels // 4):
        source = lfilter([0.3], [1, -0.95], rng.normal(size=rows))
        copies = [source, np.roll(source, 3), np.tanh(source), lfilter([0.2], [1, -0.8], source)]
        for name, copy in zip(("source", "lagged", "curved", "smooth"), copies, strict=True):
            columns[f"{name}_{chr(97 + group // 26)}{chr(97 + group % 26)}"] = (
                copy + rng.normal(0, 0.02, rows)
            ).round(4)
    pl.DataFrame(columns).write_csv(path)
    return path
