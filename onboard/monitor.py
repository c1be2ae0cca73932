"""A bundle running tick by tick, with names on its channels and checks."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from math import nan
from os import PathLike
from typing import NamedTuple

from onboard._core import ffi, lib
from onboard.bundle import Bundle, read_bundle
from onboard.engine import Engine
from onboard.errors import InputError, closest


class State(StrEnum):
    STALE = "stale"
    OK = "ok"
    OUTSIDE = "outside"
    FAULT = "fault"


STATE_CODES: dict[State, int] = {state: getattr(lib, f"FW_STATE_{state.name}") for state in State}
STATES_BY_CODE = {code: state for state, code in STATE_CODES.items()}


class Event(NamedTuple):
    """A check's change of state."""

    tick: int
    check: str
    state: State


class Monitor:
    """Runs a bundle in the integer core.

    monitor = Monitor("valve.fwb")
    for event in monitor.step({"CV": 41.0, "X": 40.6}):
        print(event.tick, event.check, event.state)
    """

    def __init__(self, bundle: Bundle | str | PathLike[str]) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else read_bundle(bundle)
        self.engine = Engine(self.bundle.table)
        self._channels = dict.fromkeys(self.bundle.channels, nan)
        self._row = ffi.new("float[]", len(self._channels))
        self._row_bits = ffi.cast("uint32_t *", self._row)
        self._taps = ffi.new("uint16_t[]", [check.signal for check in self.bundle.checks])
        self._codes = ffi.new("int32_t[]", len(self._taps))
        self._trace = ffi.new("fw_trace_t *", (self._taps, len(self._taps), self._codes))
        self._codes_now = ffi.buffer(self._codes)
        self.reset()

    def reset(self) -> None:
        """Forget all history, faults included."""
        self.engine.reset()
        self._states = {check.name: State.STALE for check in self.bundle.checks}
        self._codes_before = b""

    @property
    def states(self) -> dict[str, State]:
        return dict(self._states)

    @property
    def saturated(self) -> int:
        """How many samples were clipped to their channel's fixed-point range."""
        return self.engine.monitor.saturated

    def step(self, samples: Mapping[str, float] | Sequence[float]) -> list[Event]:
        """Run one tick on the samples that came since the last, and return its events.

        Give them by name, or one for each of `bundle.channels`. A name left out, or NaN, means
        no new sample.
        """
        row = [*{**self._channels, **samples}.values()] if hasattr(samples, "keys") else samples
        if len(row) != len(self._channels):
            raise self._misfit(samples)
        self._row[0 : len(row)] = row
        lib.fw_run(self.engine.monitor, self._row_bits, 1, self._trace)
        if self._codes_now == self._codes_before:
            return []
        self._codes_before = self._codes_now[:]
        return self.collect_events()

    def collect_events(self) -> list[Event]:
        """The changes of state since the last call, however the engine was stepped."""
        core, events = self.engine.monitor, []
        for check in self.bundle.checks:
            state = STATES_BY_CODE.get(core.signals[check.signal], State.STALE)
            if state is not self._states[check.name]:
                self._states[check.name] = state
                events.append(Event((core.next_tick - 1) % (1 << 32), check.name, state))
        return events

    def _misfit(self, samples: Mapping[str, float] | Sequence[float]) -> InputError:
        path, channels = self.bundle.path, self.bundle.channels
        if isinstance(samples, Mapping):
            name = next(name for name in samples if name not in channels)
            return InputError(f'{path}: no channel "{name}". {closest(name, channels)}.')
        return InputError(f"{path}: give one sample for each of {', '.join(channels)}.")
