"""From a source and a scenario to the frames to send, and to how each fault will be recognised."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np

from ground.arrays import Ints
from ground.evaluate.replay import Replayer
from ground.export.table import run_whole
from ground.faults import Fault, SensorFault
from ground.logs import Log, Ticks
from ground.words import counted
from hil.bursts import Burst, check_size
from hil.captures import Capture, as_input, capture_bursts, capture_streams
from hil.drive import Answer
from hil.link_faults import Babble, Injection, LinkFault
from hil.requirements import AlarmTime, Detection
from hil.result import Injected
from hil.scenario import Recorded, Scenario
from hil.script import Step, write_script
from hil.sources import Recording, log_bursts, log_streams
from hil.wire import Stream
from onboard._core import lib
from onboard.errors import InputError, closest


@dataclass(frozen=True)
class _Effect:
    """What a sensor fault's channel reads on each tick, in counts, with the fault and without."""

    watch: int
    faulty: Ints
    otherwise: Ints


class Plan:
    """streams: what is sent, syncs aside. onsets: of each fault in a sensor or the plant."""

    def __init__(self, replayer: Replayer, source: Recording | Capture, scenario: Scenario) -> None:
        self._replayer, self._scenario = replayer, scenario
        self._effects: dict[str, _Effect] = {}
        self._injections: dict[str, Injection] = {}
        self._watched: list[int] = []
        faults = scenario.faults
        self._sensor_faults = {n: f for n, f in faults.items() if isinstance(f, SensorFault)}
        self._link_faults = {n: f for n, f in faults.items() if isinstance(f, LinkFault)}
        self.onsets = dict(source.onsets) if isinstance(source, Recording) else {}
        self.onsets |= {n: f.start_s for n, f in faults.items() if not isinstance(f, LinkFault)}
        self._check_names()
        self.path: Path
        self.streams: list[Stream]
        self.end_s: float
        if isinstance(source, Recording):
            bursts = self._from_log(source.log)
        else:
            bursts = self._from_capture(source)
        self.steps: list[Step] = write_script(
            replayer.bundle, self._over_the_link(bursts), self._watched
        )
        self.streams += [s for fault in self._link_faults.values() for s in fault.streams()]

    def _check_names(self) -> None:
        bundle, path = self._replayer.bundle, self._scenario.path
        checks = [check.name for check in bundle.checks]

        def check(place: str, name: str, known: Iterable[str]) -> None:
            if name not in known:
                raise InputError(f'{path}: {place}: there is no "{name}". {closest(name, known)}.')

        for name, fault in self._sensor_faults.items():
            check(f"faults.{name}.channel", fault.channel, bundle.sensors)
        for name, requirement in self._scenario.requirements.items():
            if isinstance(requirement, Detection):
                check(f"requirements.{name}.fault", requirement.fault, self.onsets)
            if isinstance(requirement, Detection | AlarmTime) and requirement.check is not None:
                check(f"requirements.{name}.check", requirement.check, checks)

    def _from_log(self, log: Log) -> Iterator[Burst]:
        engine, ticks = self._replayer.engine, self._ticks(log, self._sensor_faults)
        samples = int(np.count_nonzero(~np.isnan(ticks.samples)))
        check_size(log.path, samples + len(ticks), len(ticks))
        for name, fault in self._sensor_faults.items():
            channel = self._replayer.bundle.channels.index(fault.channel)
            otherwise = self._ticks(log, set(self._sensor_faults) - {name})
            counts = (run_whole(engine, t.samples, [channel])[:, 0] for t in (ticks, otherwise))
            self._effects[name] = _Effect(len(self._watched), *counts)
            self._watched.append(channel)
        self.path, self.end_s = log.path, len(ticks) / ticks.rate_hz
        self.streams = log_streams(self._replayer, ticks)
        return log_bursts(engine, ticks, len(self._replayer.bundle.sensors))

    def _ticks(self, log: Log, names: Iterable[str]) -> Ticks:
        """With these sensor faults, each of which has its own randomness."""
        columns = {channel.name: channel.column for channel in self._replayer.manifest.channels}
        for number, (name, fault) in enumerate(self._sensor_faults.items()):
            if name in names:
                on_column = fault.model_copy(update={"channel": columns[fault.channel]})
                log = on_column.inject(log, np.random.default_rng([self._scenario.seed, number]))
        ticks, duration_s = self._replayer.align(log), self._scenario.duration_s
        if duration_s is not None and duration_s * ticks.rate_hz < len(ticks):
            count = max(1, math.ceil(round(duration_s * ticks.rate_hz, 6)))
            ticks = replace(ticks, samples=ticks.samples[:count])
        return ticks

    def _from_capture(self, capture: Capture) -> Iterator[Burst]:
        if self._sensor_faults:
            name = next(iter(self._sensor_faults))
            raise InputError(
                f"{self._scenario.path}: faults.{name}: a capture's frames are sent as they are."
                " Give a log or a plant to inject sensor faults into."
            )
        engine, rate_hz = self._replayer.engine, self._replayer.bundle.rate_hz
        capture = as_input(capture, engine, self._scenario.duration_s or math.inf)
        self.path, self.end_s = capture.path, capture.frames[-1][0]
        check_size(capture.path, len(capture.frames), self.end_s * rate_hz)
        self.streams = capture_streams(engine, capture)
        return capture_bursts(engine, capture, rate_hz)

    def _over_the_link(self, bursts: Iterator[Burst]) -> Iterator[Burst]:
        engine = self._replayer.engine
        base = engine.table.header.base_id
        protected = {*range(base, base + engine.channel_count), base + lib.FW_ID_SYNC}
        for name, fault in self._link_faults.items():
            if isinstance(fault, Babble):
                seconds = min(fault.end_s, self.end_s) - fault.start_s
                check_size(self._scenario.path, seconds * fault.rate_hz)
            run = Injection(Random(f"{self._scenario.seed} {name}"), protected, self.end_s)
            self._injections[name] = run
            bursts = fault.apply(bursts, run)
        return bursts

    def confirm(self, answers: Sequence[Answer]) -> list[Injected]:
        """A fault counts as injected only if the target's own replies show it."""
        right, injected = [answer for answer in answers if answer.right], []
        faults: Mapping[str, Fault] = self._scenario.faults
        for name, fault in faults.items():
            if isinstance(fault, Recorded):
                continue
            if isinstance(fault, LinkFault):
                hits, witnesses = self._on_the_link(fault, self._injections[name].hits, right)
                words = f"Struck {counted(hits, 'time')}; replies that {fault.sign}"
            else:
                hits, witnesses = self._on_a_sensor(self._effects[name], right)
                words = f"Changed {counted(hits, 'tick')}; replies computed on the changed value"
            end_s = fault.end_s if math.isfinite(fault.end_s) else None
            kind, on_link = type(fault).__name__.lower(), isinstance(fault, LinkFault)
            evidence = f"{words}: {witnesses:,}"
            injected.append(
                Injected(name, kind, fault.start_s, end_s, on_link, hits, witnesses, evidence)
            )
        return injected

    def _on_the_link(
        self, fault: LinkFault, hits: list[float], answers: list[Answer]
    ) -> tuple[int, int]:
        if not hits:
            return 0, 0
        # A lost frame shows in the counter of the next with its identifier.
        slowest_s = max(channel.max_age_s for channel in self._replayer.manifest.channels)
        until_s = hits[-1] + slowest_s + 2 / self._replayer.bundle.rate_hz
        return len(hits), fault.witnesses([a for a in answers if hits[0] <= a.step.at_s <= until_s])

    def _on_a_sensor(self, effect: _Effect, answers: list[Answer]) -> tuple[int, int]:
        changed = effect.faulty != effect.otherwise
        witnesses = sum(
            changed[a.reply.tick] and a.step.watched[effect.watch] == effect.faulty[a.reply.tick]
            for a in answers
        )
        return int(changed.sum()), int(witnesses)
