"""The valve example on simulated runs: both classifiers, unknown faults, and the 44 scenarios."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.harness import Context, Rows, trained
from ground.arrays import Floats
from ground.evaluate.replay import Replay, Replayer
from ground.evaluate.score import score_log
from ground.logs import Label, Log
from ground.monitor.blocks.classifier import compare_signatures
from ground.monitor.spec import parse_spec
from ground.monitor.train import train
from ground.plants.plant import Run
from ground.plants.valve import NOISE, ONSET_S, SCORING_START_S, VALVE, driven_by
from onboard import State

SPEC = (Path(__file__).parents[1] / "examples/valve/monitor.toml").read_text()
PAPER_FAULTS = ["f7", "f10", "f11", "f16"]
TRAINING_RUNS, TEST_RUNS = 8, 25
_RAMP_S = 900.0  # every incipient fault is sped up to this, from as long as a day
_NOISE_SHARE = 0.5


@dataclass(frozen=True)
class Flown:
    log: Log
    labels: list[Label]

    @property
    def fault(self) -> str | None:
        return self.labels[0].fault if self.labels else None


def flown(runs: Iterable[tuple[str, Run]]) -> list[Flown]:
    return [
        Flown(Log(Path(name), run.time, dict(run.channels)), [Label(name, *f) for f in run.faults])
        for name, run in runs
    ]


def together(runs: Sequence[Flown]) -> tuple[list[Log], list[Label]]:
    return [run.log for run in runs], [label for run in runs for label in run.labels]


def _wander(rng: np.random.Generator, time: Floats) -> list[Floats]:
    """No training run is like this: the command goes in straight lines between random levels."""
    corners = np.cumsum(rng.uniform(35, 70, len(time) // 35 + 2)) - 70
    levels = 0.68 + (-1) ** np.arange(len(corners)) * rng.uniform(0.05, 0.19, len(corners))
    phase = 2 * np.pi * (time + rng.uniform(0, 1000))
    return [
        np.interp(time, corners, levels),
        3.5e6 + 160e3 * np.sin(0.1 * phase),
        2.6e6 + 24e3 * np.sin(0.23 * phase),
        43 + 2 * np.sin(0.002 * phase),
    ]


def last_words(replayer: Replayer, runs: Sequence[Flown]) -> list[list[str] | None]:
    """Each run's final candidates, or None where nothing was detected."""
    found = (score_log(replayer.replay(run.log), run.labels).isolations[0] for run in runs)
    return [f.diagnosis.candidates if f.diagnosis else None for f in found]


def _classifiers(scratch: Path, training: list[Flown], tests: dict[str, list[Flown]]) -> Rows:
    for model in ("mlp", "anfis"):
        spec = re.sub(r'model = "mlp" #.*', f'model = "{model}"', SPEC)
        replayer = trained(spec, *together(training), scratch)
        for name, runs in tests.items():
            words = last_words(replayer, runs)
            right = sum((w or [])[:1] == [run.fault] for w, run in zip(words, runs, strict=True))
            yield f"{model}: isolated, {name}", f"{right} of {len(runs)}"
        info = replayer.manifest.checks[-1].model
        assert info is not None
        yield (
            f"{model}: signatures' mean squared error in training",
            f"{info.residual_spread**2:.2g}",
        )
        yield f"{model}: ticks on which integer and float agree", _agreement(spec, training)


def _agreement(spec: str, training: list[Flown]) -> str:
    """On the strongest signature, or on there being none."""
    monitor = train(parse_spec(spec), *together(training))
    both = compare_signatures(monitor.bench, monitor.checks["fault"].draft)
    fixed, floating = (np.where(s.max(axis=1) > 0.5, s.argmax(axis=1), -1) for s in both)
    return f"{np.mean(fixed == floating):.3%} of {len(fixed):,}"


def _left_out(scratch: Path, training: list[Flown], tests: list[Flown]) -> Rows:
    for fault in PAPER_FAULTS:
        replayer = trained(SPEC, *together([r for r in training if r.fault != fault]), scratch)
        words = last_words(replayer, [run for run in tests if run.fault == fault])
        yield f"{fault} left out of training: called unknown", f"{words.count([])} of {len(words)}"


def alarmed(replay: Replay, time: Floats) -> Floats:
    """One while any check is in fault."""
    failing: set[str] = set()
    alarm = np.zeros(len(time))
    for event in replay.events:
        failing = failing | {event.check} if event.state is State.FAULT else failing - {event.check}
        alarm[time >= event.time] = bool(failing)
    return alarm


def _scenarios(replayer: Replayer) -> Rows:
    """A scenario is hidden if, free of noise, it moves no channel by half that channel's noise."""
    faults = [
        [replace(f, ramp_s=min(f.ramp_s, _RAMP_S)) for f in scenario.faults]
        for scenario in VALVE.scenarios.values()
    ]
    seeds = [[7, k] for k in range(len(faults))]
    runs = VALVE.simulate(
        [*faults, *[[]] * len(faults)], seeds * 2, duration_s=ONSET_S + _RAMP_S + 600
    )
    revealed, detected, false_shares = 0, 0, []
    for name, (fault,), run, twin in zip(
        VALVE.scenarios, faults, runs, runs[len(faults) :], strict=False
    ):
        scored = run.time <= ONSET_S + fault.ramp_s + 600
        after, time = scored & (run.time >= ONSET_S), run.time
        alarm = alarmed(replayer.replay(Log(Path(name), time, dict(run.channels))), time)
        false_shares.append(alarm[(time >= SCORING_START_S) & (time < ONSET_S)].mean())
        # The twin has the same noise, so only the fault's effect is left in the difference.
        if all(
            np.sqrt(np.mean((run.channels[c] - twin.channels[c])[after] ** 2))
            < _NOISE_SHARE * noise
            for c, noise in NOISE.items()
        ):
            yield name, "no signal reveals it"
            continue
        rises = time[after & (np.diff(alarm, prepend=0) > 0)] - ONSET_S
        revealed, detected = revealed + 1, detected + bool(len(rises) and false_shares[-1] < 0.01)
        delays = f"first alarm {rises[0]:g} s, last {rises[-1]:g} s" if len(rises) else "missed"
        yield name, f"{delays}; true {alarm[after].mean():.0%}, false {false_shares[-1]:.1%}"
    yield "scenarios detected, with under 1% false time", f"{detected} of {revealed}"
    yield "false detection time over all scenarios", f"{np.mean(false_shares):.2%}"


def measure(context: Context) -> Rows:
    everything = flown(VALVE.runs(VALVE.plan("all", TRAINING_RUNS), 1))
    training = [run for run in everything if run.fault in (None, *PAPER_FAULTS)]
    tests = {
        "unseen seeds": flown(VALVE.runs(PAPER_FAULTS * TEST_RUNS, 11)),
        "unseen excitation": flown(driven_by(_wander).runs(PAPER_FAULTS * TEST_RUNS, 12)),
    }
    yield from _classifiers(context.scratch, training, tests)
    yield from _left_out(context.scratch, training, tests["unseen seeds"])
    yield from _scenarios(trained(SPEC, *together(everything), context.scratch))
