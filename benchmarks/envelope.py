"""The GTM's bank against direct trimming, and the speed of trims and envelopes."""

import time

import numpy as np
from scipy.optimize import root

from benchmarks.harness import Context, Rows, best_seconds
from ground.arrays import Floats
from ground.envelope.bank import Bank, read_bank
from ground.envelope.boundary import find_envelopes
from ground.envelope.dynamics import Airframe
from ground.envelope.evaluate import InCore, evaluate_bank
from ground.envelope.trim import SIDESLIP, steady_state, trim
from ground.export.table import run_whole


def measure(context: Context, cases: int = 2048) -> Rows:
    bank = read_bank()
    score = evaluate_bank(bank, cases, seed=1)
    yield "unseen cases; those rightly empty", f"{score.cases}; {score.empty_cases}"
    spread = f"{score.median_iou:.3f}; {score.fifth_percentile_iou:.3f}"
    yield "intersection over union of the rest: median; fifth percentile", spread
    yield "states called flyable that aren't", f"{score.unflyable_share:.2%}"
    yield "flyable states not called so", f"{score.missed_share:.2%}"
    yield from _trims(bank)
    yield from _envelopes(bank)


def _trims(bank: Bank) -> Rows:
    """scipy solves the same equations with no sideslip, each point from the last one's answer."""
    frame = Airframe(bank.aircraft, bank.space.case(800)[None])
    speeds, turns = np.linspace(60, 130, 4096)[None], 4 * np.sin(np.linspace(0, 6, 4096))[None]
    batched = speeds.size / best_seconds(lambda: trim(frame, speeds, turns))

    def imbalance(six: Floats, speed: Floats, turn: Floats) -> Floats:
        x = np.append(six, 0)[:, None, None]
        controls = np.array([x[2] * frame.weight, *x[3:SIDESLIP]])
        return frame.accelerations(steady_state(speed, frame.climb, turn, x), controls).ravel()

    guess, start = np.zeros(6), time.perf_counter()
    for speed, turn in zip(speeds[0, ::16], np.radians(turns[0, ::16]), strict=True):
        guess = root(imbalance, guess, (frame.true_speed(speed), turn)).x
    singly = speeds.size / 16 / (time.perf_counter() - start)
    yield "trims a second: batched; scipy's root", f"{batched:,.0f}; {singly:,.0f}"


def _envelopes(bank: Bank) -> Rows:
    core, cases = InCore(bank), bank.space.draw(2048, np.random.default_rng(0))
    samples = np.pad(cases, [(0, 0), (0, 2)])
    onboard = best_seconds(lambda: run_whole(core.engine, samples, [0])) / len(cases)
    some = cases[~np.isnan(bank.edges(cases)[:, 0])][:32]
    batched = best_seconds(lambda: find_envelopes(bank.aircraft, some)) / len(some)
    singly = best_seconds(lambda: [find_envelopes(bank.aircraft, c[None]) for c in some], 2) / 32
    yield "the bank's table, bytes", f"{len(core.table.content):,}"
    yield "an envelope and its margins in the core, us", f"{onboard * 1e6:.1f}"
    yield (
        "finding one by trimming, us: alone; in a batch",
        f"{singly * 1e6:,.0f}; {batched * 1e6:,.0f}",
    )
