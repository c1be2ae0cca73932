"""The aircraft must stay within what it can still fly, given what has failed.

A bank of networks turns the failures into the envelope's edge. The edge, and the margins of the
present speed and turn rate, go out on the link.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, PrivateAttr

from ground.envelope.bank import GTM_BANK, Bank, read_bank
from ground.envelope.boundary import turn_reach
from ground.envelope.cases import ALTITUDE, CLIMB
from ground.envelope.lower import Edge, clamp, lower_bank, margins
from ground.export import ops
from ground.export.program import Format, Program, Signal
from ground.export.reasoning_ops import Condition, logic
from ground.export.signal_ops import Feedback, combine
from ground.monitor.bench import Bench
from ground.monitor.check import Armed, CheckSpec, Draft, Statistic, Value
from ground.monitor.schema import BlockError
from onboard._core import lib
from onboard.errors import closest

_BUILT_IN = "gtm"
_BAD_SENSOR, _UNFORESEEN = object(), object()
_SHUT = 1 << 27  # counts: beyond any usable value, and within what `clamp` passes

Failures = dict[str, float | str]  # each failure's value, or the channel that has it


@dataclass(frozen=True)
class _Draft(Draft):
    """flags: whether each fault is named. They read false until `listen` connects them."""

    flags: Mapping[object, Feedback] = field(default_factory=dict)


class EnvelopeCheck(CheckSpec):
    bank: str
    speed: str
    turn_rate: str
    altitude: str
    climb: str
    failures: Failures = Field(default={})
    faults: Annotated[dict[str, Failures], Field(max_length=256)] = Field(default={})
    sensor_faults: list[str] = Field(default=[])
    _bank: Bank = PrivateAttr()

    @property
    def _settings(self) -> list[Failures]:
        return [self.failures, *self.faults.values()]

    @property
    def _measured(self) -> list[tuple[str, str]]:
        """Each failure whose value is a channel's, with that channel."""
        pairs = (pair for failures in self._settings for pair in failures.items())
        return [(failure, value) for failure, value in pairs if isinstance(value, str)]

    def channels_used(self) -> list[str]:
        state = [self.speed, self.turn_rate, self.altitude, self.climb]
        return list(dict.fromkeys(state + [channel for _, channel in self._measured]))

    def located(self, folder: Path) -> "EnvelopeCheck":
        check = self.model_copy()
        check._bank = bank = read_bank(GTM_BANK if self.bank == _BUILT_IN else folder / self.bank)
        if len(bank.networks) > 1:
            raise BlockError("the paper's layout runs only on the ground. Train a shared one")
        try:
            for failures in self._settings:
                for name in failures:
                    bank.space.columns(name)
                bank.space.case(0, 0, {k: v for k, v in failures.items() if not isinstance(v, str)})
        except ValueError as error:
            raise BlockError(str(error)) from None
        return check

    def declared_values(self) -> Mapping[str, Sequence[float]]:
        limits, space = self._bank.aircraft.limits, self._bank.space
        spans = {self.speed: limits.speed_kt, self.altitude: limits.altitude_ft}
        spans |= {self.climb: limits.climb_deg, self.turn_rate: [turn_reach(limits)]}
        for failure, channel in self._measured:
            column = space.columns(failure)[0]
            spans[channel] = [space.low[column], space.high[column]]
        return spans

    def draft(self, bench: Bench) -> Draft:
        program, flags = bench.program, {}
        for key in [*self.faults, _BAD_SENSOR, _UNFORESEEN]:
            flags[key] = Feedback(program, Format(), 0)
            flags[key].close(_stale(program))
        named = {key: flag.ago(1) for key, flag in flags.items()}
        altitude, *rest = self._case(bench, named)
        foreseen = ops.guard(program, altitude, [(named[_UNFORESEEN], 0, 0)])
        edge = lower_bank(program, self._bank, [foreseen, *rest])
        speed, turn = margins(program, edge, bench.signal(self.speed), self._turn(bench, named))
        band = ops.Band(0, np.inf, 0, np.inf)
        return _Draft(
            f"{self.speed} and {self.turn_rate} are within what can still be flown",
            self.speed,
            [
                Statistic("speed margin", speed, "kt", band=band),
                Statistic("turn margin", turn, "deg/s", band=band),
            ],
            values=[Value("speed margin", speed), Value("turn margin", turn), *_values(edge)],
            flags=flags,
        )

    def _case(self, bench: Bench, named: Mapping[object, Signal]) -> list[Signal]:
        """Each column is its healthy value, plus the change that each failure makes to it."""
        program, space = bench.program, self._bank.space
        formats = [Format.spanning(0, size) for size in space.high - space.low]
        changes: list[list[Signal]] = [[] for _ in space.names]
        # A constant needs an input to hang on, at no weight, and a flag is never marked.
        peg = named[_UNFORESEEN]

        def change(k: int, value: float | str, hold: bool) -> Signal:
            if not isinstance(value, str):
                return combine(program, [peg], [0], value - space.healthy[k], formats[k])
            source = _held(program, bench.signal(value)) if hold else bench.signal(value)
            return combine(program, [source], [1], -space.healthy[k], formats[k])

        for name, value in self.failures.items():
            for k in space.columns(name):
                changes[k].append(change(k, value, hold=False))
        for fault, failures in self.faults.items():
            for name, value in failures.items():
                for k in space.columns(name):
                    changes[k].append(_gated(program, change(k, value, hold=True), named[fault]))
        rests = space.healthy.copy()
        for k, channel in [(ALTITUDE, self.altitude), (CLIMB, self.climb)]:
            changes[k], rests[k] = [_held(program, bench.signal(channel), wait=True)], 0
        return [
            combine(program, parts or [peg], [1] * len(parts) or [0], rest, format)
            for parts, rest, format in zip(changes, rests, formats, strict=True)
        ]

    def _turn(self, bench: Bench, named: Mapping[object, Signal]) -> Signal:
        """Both margins follow from the turn rate, so it carries every sensor's mark to them."""
        program = bench.program
        distrusted = [Condition(named[_BAD_SENSOR]), Condition(_stale(program))]
        watched = [
            Condition(bench.signal(n), -np.inf) for n in (self.speed, self.altitude, self.climb)
        ]
        clauses = [[distrusted], [watched]]
        for fault, failures in self.faults.items():
            used = [bench.signal(v) for v in failures.values() if isinstance(v, str)]
            clauses += [[[Condition(named[fault]), Condition(s, -np.inf)]] for s in used]
        marks = [(signal, 0.0, 1.0) for signal in logic(program, clauses)]
        return ops.guard(program, bench.signal(self.turn_rate), marks)

    def listen(self, bench: Bench, draft: Draft, checks: Mapping[str, Armed]) -> None:
        assert isinstance(draft, _Draft)
        answers = [pair for armed in checks.values() for pair in armed.answers]
        known = {answer.fault for answer, _ in answers}
        if unknown := {*self.faults, *self.sensor_faults} - known:
            fault = min(unknown)
            raise BlockError(f'no check can name the fault "{fault}". {closest(fault, known)}')
        meanings: dict[object, set[str]] = {fault: {fault} for fault in self.faults}
        meanings[_BAD_SENSOR] = set(self.sensor_faults)
        meanings[_UNFORESEEN] = known - {*self.faults, *self.sensor_faults}
        for key, faults in meanings.items():
            if clauses := [[Condition(s)] for answer, s in answers if answer.fault in faults]:
                draft.flags[key].close(logic(bench.program, [clauses])[0])


def _values(edge: Edge) -> list[Value]:
    values = [
        Value(name, s) for name, s in zip(("least turn", "most turn"), edge.turns, strict=True)
    ]
    for row, (slow, fast) in enumerate(zip(edge.slow, edge.fast, strict=True), 1):
        values += [Value(f"slow {row}", slow, 16), Value(f"fast {row}", fast, 16)]
    return values


def _stale(program: Program) -> Signal:
    """Every signal starts stale, and one that is its own input stays so."""
    op = program.add(lib.FW_OP_GUARD, [])
    op.inputs = [op.output(0, Format())]
    return op.inputs[0]


def _held(program: Program, signal: Signal, wait: bool = False) -> Signal:
    """The last value. Before the first it is zero, or with `wait`, the signal's own mark."""
    held = Feedback(program, signal.format, 0)
    held.close(signal)
    if not wait:
        return held.ago(1)
    arrived = Feedback(program, Format(), 0)
    (present,) = logic(program, [[[Condition(signal, -np.inf)]]])
    arrived.close(present)
    (known,) = logic(program, [[[Condition(arrived.ago(1))], [Condition(present)]]])
    return ops.guard(program, held.ago(1), [(known, 1, 1)])


def _gated(program: Program, signal: Signal, flag: Signal) -> Signal:
    """The signal while the flag is set, and zero otherwise."""
    shut, format = _SHUT * signal.format.scale, signal.format
    halves = [combine(program, [signal, flag], [sign, shut], -shut, format) for sign in (1, -1)]
    return combine(program, clamp(program, halves, 30), [1, -1], 0, format)
