"""Feeds a source to a target, compares every answer with replay, and judges its timing."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from ground.evaluate.replay import Replayer
from hil import judge
from hil.analysis import TickTime, analyse, stated_tick_time
from hil.bursts import check_size
from hil.captures import Capture
from hil.clock import Clock, HostClock, VirtualClock, favour_target, real_time
from hil.drive import SILENCE_REMEDY, Driver, Progress, Record, TargetLostError, link_watched
from hil.emulation.qemu import cortex_m4
from hil.link_faults import Restart
from hil.outputs import write_capture
from hil.plan import Plan
from hil.requirements import Deadline, Evidence
from hil.result import Analysis, Basis, Result, Series, Timing, Verdict, count_over
from hil.scenario import Scenario
from hil.session import Session
from hil.simulated import TARGET, SimulatedPort
from hil.sources import Source, open_source
from hil.targets import Connection, Link, external_device, onboard_process
from hil.wire import CanBus, Uart, Wire
from hil.wire.frames import NS, id_text
from onboard import Bundle
from onboard._core import lib
from onboard.errors import InputError
from onboard.ports import DEFAULT_BAUD

Target: TypeAlias = Literal["process", "cortex-m4", "external", "simulated"]

_START_TIMEOUT_S = {"process": 60, "cortex-m4": 60, "external": 5, "simulated": 5}
_SPEEDS = 1e-6, 1e9


class Rig:
    """Runs sources through a bundle on a target.

    result = Rig("valve.fwb", link="can", scenario="bias.toml").run("flight.csv")

    speed: a multiple of real time, or None for lockstep, as fast as the target answers. A
    simulated target is always paced, in virtual time.
    deadline_s: for each reply. By default the scenario's, or else the tick's period over the speed.
    port: for an external target, a pyserial URL or a python-can INTERFACE:CHANNEL.
    baud: by default the scenario's, or else 115,200. can_options: for python-can.
    """

    def __init__(
        self,
        bundle: Bundle | str | PathLike[str],
        link: Link = "serial",
        target: Target = "process",
        port: str | None = None,
        speed: float | None = None,
        deadline_s: float | None = None,
        baud: int | None = None,
        scenario: Scenario | str | PathLike[str] | None = None,
        can_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.link, self.target, self.port, self.can_options = link, target, port, can_options
        self.speed = 1.0 if target == "simulated" and speed is None else speed
        if not isinstance(scenario, Scenario):
            scenario = Scenario() if scenario is None else Scenario.read(scenario)
        self.scenario, self.replayer = scenario, Replayer(bundle)
        self.baud = (scenario.wire.baud or DEFAULT_BAUD) if baud is None else baud
        self._check_options(deadline_s)
        self._check_scenario()
        self.period_s = 1 / (self.replayer.bundle.rate_hz * (self.speed or 1))
        self.requirements = dict(scenario.requirements)
        stated = [r.max_ms / 1000 for r in self.requirements.values() if isinstance(r, Deadline)]
        self.deadline_s = deadline_s or min(stated, default=self.period_s)
        if deadline_s or not stated:
            self.requirements["deadline"] = Deadline(max_ms=self.deadline_s * 1000)
        self._tick = stated_tick_time(scenario, self.replayer.bundle)
        self.clock: Clock = HostClock()

    def _check_options(self, deadline_s: float | None) -> None:
        if self.target not in _START_TIMEOUT_S or self.link not in ("serial", "can"):
            targets = ", ".join(_START_TIMEOUT_S)
            raise InputError(f"Give the link serial or can, and one of the targets {targets}.")
        if (self.target == "external") != (self.port is not None):
            raise InputError("--port and --target external go together. Give both, or neither.")
        if self.can_options and (self.target, self.link) != ("external", "can"):
            raise InputError("--can-option: it would be ignored. Add --link can --target external.")
        if self.target == "cortex-m4" and self.link != "serial":
            raise InputError(
                "--target cortex-m4: the emulated board has no CAN. Use --link serial."
            )
        if self.speed is not None and not _SPEEDS[0] <= self.speed <= _SPEEDS[1]:
            raise InputError("--speed: give a number from {:g} to {:g}, or max.".format(*_SPEEDS))
        for name, value in [("--deadline-ms", deadline_s), ("--baud", self.baud)]:
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name}: give a number above zero.")

    def _check_scenario(self) -> None:
        scenario, engine = self.scenario, self.replayer.engine
        for name, requirement in scenario.requirements.items():
            if requirement.needs_pacing and not self.speed:
                raise InputError(
                    f"{scenario.path}: requirements.{name}: this needs pacing. Add --speed 1."
                )
        for name, fault in scenario.faults.items():
            if isinstance(fault, Restart) and self.target == "external":
                raise InputError(
                    f"{scenario.path}: faults.{name}: the rig can't restart an external target."
                    " Remove the fault, or override Rig.connect with your power switch."
                )
        for stream in scenario.traffic:
            number = stream.id - engine.table.header.base_id
            if 0 <= number < engine.channel_count or lib.FW_ID_SYNC <= number <= lib.FW_ID_DIGEST:
                raise InputError(
                    f"{scenario.path}: traffic.{stream.name}: id {id_text(stream.id)} is the"
                    " monitor's own. Use another, or move can_base_id in the spec."
                )

    def run(
        self, source: Source, progress: Progress = lambda *_: None, capture: Path | None = None
    ) -> Result:
        """source: a log, a CAN capture or plant:NAME[:FAULT]. capture: a file for the frames."""
        opened = open_source(source, self.replayer, self.scenario.seed)
        if isinstance(opened, Capture) and self.link != "can":
            raise InputError(f"{opened.path}: a capture holds CAN frames. Add --link can.")
        plan = Plan(self.replayer, opened, self.scenario)
        if self.target == "simulated":
            rate_hz = sum(NS / stream.period_ns for stream in self.scenario.traffic)
            check_size(self.scenario.path, rate_hz * plan.end_s / (self.speed or 1))
            self.clock = VirtualClock()
        paced = bool(self.speed) and isinstance(self.clock, HostClock)
        with real_time() if paced else nullcontext(False) as prioritised:
            start = partial(self._start, prioritised=prioritised)
            driver = Driver(start, self.clock, self.speed, self.deadline_s, capture is not None)
            record = driver.play(plan.steps, progress)
        if capture is not None:
            write_capture(capture, record.frames or [])
        return self._judge(plan, record, prioritised)

    def connect(self) -> AbstractContextManager[Connection]:
        """Starts the target afresh. A subclass can bring its own."""
        bundle = self.replayer.bundle
        if self.port is not None:
            return external_device(self.port, self.link, self.baud, self.can_options)
        if self.target == "process":
            return onboard_process(bundle.path, self.link)
        if self.target == "cortex-m4":
            return cortex_m4(bundle.path)
        assert isinstance(self.clock, VirtualClock)
        tick_ns, fd = self._tick.ns if self._tick else 0, self.scenario.wire.fd
        return nullcontext(Connection(SimulatedPort(bundle, self.wire(), self.clock, tick_ns, fd)))

    def wire(self) -> Wire:
        """The model that a simulated target is behind."""
        wire, scenario = self.scenario.wire, self.scenario
        if self.link == "serial":
            return Uart(self.baud, {TARGET: wire.adapter_latency_ns})
        return CanBus(wire.timing, scenario.traffic, wire.error_interval_ns, scenario.seed)

    def _start(self, stack: ExitStack, prioritised: bool) -> Session:
        connection = stack.enter_context(self.connect())
        session = Session(self.replayer.engine, connection, self.clock.now)
        with link_watched():
            identity = session.identify(_START_TIMEOUT_S[self.target])
        if identity is None:
            raise TargetLostError(connection.ended() or SILENCE_REMEDY)
        ours, where = self.replayer.engine.identity, self.port or "the target"
        if identity.table_crc != ours:
            raise InputError(
                f"{where}: it runs table {identity.table_crc:08X}, and {self.replayer.bundle.path}"
                f" holds {ours:08X}. Load this bundle on it."
            )
        if identity.started:
            raise InputError(
                f"{where}: it has run ticks already, so it can't match a replay. Restart it,"
                " without --free-running."
            )
        if prioritised and connection.pid is not None:
            favour_target(connection.pid)
        return session

    def _analyse(self, plan: Plan, compute: Timing | None) -> Analysis:
        tick = self._tick or TickTime(0, None)
        if self._tick is None and compute is not None:
            tick = TickTime(round(compute.max * 1000), compute.source)
        baud = self.baud if self.link == "serial" else None
        beating = self.target in ("process", "external")
        return analyse(self.replayer, self.scenario, baud, plan.streams, tick, beating)

    def _series(self, plan: Plan, record: Record) -> Series:
        # An emulator's clock says nothing of a chip's, and nor does a tick whose time isn't stated.
        timed = self._tick is not None if self.target == "simulated" else self.target != "cortex-m4"
        elapsed_ns = [answer.reply.elapsed_ns if timed else None for answer in record.answers]
        return Series(
            at=np.array([answer.step.at_s for answer in record.answers]),
            latency=np.array([answer.latency_s for answer in record.answers]),
            compute=np.array(elapsed_ns, float) / NS,
            sent_at=np.array([step.at_s for step in plan.steps[: len(record.lateness_s)]]),
            lateness=np.array(record.lateness_s),
        )

    def _judge(self, plan: Plan, record: Record, prioritised: bool) -> Result:
        simulated, answers = isinstance(self.clock, VirtualClock), record.answers
        basis, series = Basis.SIMULATED if simulated else Basis.HOST, self._series(plan, record)
        compute = Timing.of(series.compute, basis if simulated else Basis.TARGET, self.deadline_s)
        faults, rig = plan.confirm(answers), judge.judge_rig(record, self.period_s, basis)
        wrong = [answer.reply.tick for answer in answers if not answer.right]
        evidence = Evidence(
            basis=basis,
            latency_s=series.latency,
            least_s=np.array([answer.least_s for answer in answers]),
            compute_s=series.compute,
            alarms=list(judge.alarms_in(self.replayer, answers)),
            onsets=plan.onsets,
            unconfirmed=frozenset(fault.name for fault in faults if not fault.witnesses),
            ended_s=float(series.at.max(initial=0)),
            rig_sound=rig.verdict is Verdict.PASS,
            analysis=self._analyse(plan, compute),
            monitor_bytes=self.replayer.manifest.footprint.memory_bytes,
            resident_bytes=record.resident_bytes,
        )
        findings = [
            judge.judge_answers(record, basis),
            judge.judge_equivalence(answers, wrong, basis),
            *(requirement.judge(name, evidence) for name, requirement in self.requirements.items()),
            *([judge.judge_injection(faults, basis)] if faults else []),
            rig,
        ]
        return Result(
            verdict=judge.overall(findings),
            reasons=[finding.found for finding in findings if finding.verdict is not Verdict.PASS],
            scenario="" if self.scenario == Scenario() else self.scenario.path.name,
            bundle=self.replayer.bundle.path.name,
            identity=self.replayer.manifest.identity,
            source=plan.path.name,
            link=self.link,
            target=self.target,
            speed=self.speed,
            real_time_priority=prioritised,
            ticks=len(answers),
            unanswered=len(record.unanswered),
            mismatches=len(wrong),
            first_mismatch_tick=next(iter(wrong), None),
            deadline_us=round(self.deadline_s * 1e6, 3),
            deadline_misses=count_over(series.latency, self.deadline_s) + len(record.unanswered),
            bad_frames=record.bad_frames,
            drops_reported=sum(answer.shows_drop for answer in answers),
            latency_us=Timing.of(series.latency, basis, self.deadline_s),
            link_delay_us=Timing.of(series.latency - series.compute, basis, self.deadline_s),
            compute_us=compute,
            rig_lateness_us=Timing.of(series.lateness, basis, self.period_s),
            requirements=findings,
            faults=faults,
            alarms=list(evidence.alarms),
            analysis=evidence.analysis,
            series=series,
        )
