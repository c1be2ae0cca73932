"""A bundle running tick by tick, with names on its channels and checks."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import partial
from math import nan
from operator import itemgetter
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

from onboard._core import ffi, lib
from onboard.bundle import Bundle, read_bundle
from onboard.diagnosis import Diagnosis
from onboard.engine import Engine
from onboard.errors import InputError, closest

if TYPE_CHECKING:
    from onboard.hosting import Host

TICK_WRAP = 1 << 32


class State(StrEnum):
    STALE = "stale"
    OK = "ok"
    OUTSIDE = "outside"
    FAULT = "fault"


STATE_CODES: dict[State, int] = {state: getattr(lib, f"FW_STATE_{state.name}") for state in State}
STATES_BY_CODE = {code: state for state, code in STATE_CODES.items()}
_WORST_FIRST = [State.FAULT, State.STALE, State.OUTSIDE, State.OK]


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
        self._channels = dict.fromkeys(self.bundle.sensors, nan)
        self._row = bytearray(struct.pack("f", nan) * self.engine.channel_count)
        self._pack = struct.Struct(f"{len(self._channels)}f").pack
        self._sensor_row = memoryview(self._row)[: 4 * len(self._channels)]
        self._taps = ffi.new("uint16_t[]", [check.signal for check in self.bundle.checks])
        self._codes = bytearray(4 * len(self._taps))
        # Plain pointers, which cffi passes fastest, to what this object keeps alive.
        self._trace = ffi.new("fw_trace_t *", (self._taps, len(self._taps), _pointer(self._codes)))
        row = ffi.cast("uint32_t *", _pointer(self._row))
        self._run = partial(lib.fw_run, self.engine.monitor, row, 1, self._trace)
        self._read_codes = itemgetter(*self._taps)
        self.hosts: list[Host] = []
        if self.bundle.forecasts:
            from onboard.hosting import start_hosts  # other bundles save its imports' memory

            self.hosts = start_hosts(self.bundle, self.engine)
        self.reset()

    def reset(self) -> None:
        """Forget all history, faults included."""
        self.engine.reset()
        for host in self.hosts:
            host.reset()
        self._states = {check.name: State.STALE for check in self.bundle.checks}
        self._faults: list[str] = []
        self._codes_before, self._codes_collected = b"", None

    def clear_latches(self) -> None:
        """Release latched faults, from the next tick. One whose cause remains is raised again."""
        lib.fw_clear_latches(self.engine.monitor)

    @property
    def tick(self) -> int:
        """The latest tick's number."""
        return (self.engine.monitor.next_tick - 1) % TICK_WRAP

    @property
    def states(self) -> dict[str, State]:
        return dict(self._states)

    @property
    def state(self) -> State:
        """The worst of the checks' states: fault, then stale, outside and ok."""
        return min(self._states.values(), key=_WORST_FIRST.index)

    @property
    def faults(self) -> list[str]:
        """The checks in fault, oldest first."""
        return list(self._faults)

    @property
    def diagnosis(self) -> Diagnosis | None:
        """What the bundle says is wrong, while a check is in fault and if it can name faults."""
        diagnoser = self.bundle.diagnoser
        if diagnoser is None or not self._faults:
            return None
        return diagnoser.read([self.engine.signals[place] for place in diagnoser.places])

    @property
    def saturated(self) -> int:
        """How many samples were clipped to their channel's fixed-point range."""
        return self.engine.monitor.saturated

    def step(self, samples: Mapping[str, float] | Sequence[float]) -> list[Event]:
        """Run one tick on the samples that came since the last, and return its events.

        Give them by name, or one for each of `bundle.sensors`. A name left out, or NaN, means
        no new sample.
        """
        is_named = type(samples) is not list and hasattr(samples, "keys")
        try:
            self._sensor_row[:] = self._pack(*(self._in_order(samples) if is_named else samples))
        except struct.error:
            raise self._misfit(samples) from None
        if self.hosts:
            self._run_with_hosts()
        else:
            self._run()
        if self._codes == self._codes_before:
            return []
        self._codes_before = bytes(self._codes)
        return self.collect_events()

    def _in_order(self, samples: Any) -> Iterable[float]:
        return {**self._channels, **samples}.values()

    def _run_with_hosts(self) -> None:
        for host in self.hosts:
            host.supply()
        self._run()
        for host in self.hosts:
            host.ask()

    def collect_events(self) -> list[Event]:
        """The changes of state since the last call, however the engine was stepped."""
        codes = self._read_codes(self.engine.signals)
        if codes == self._codes_collected:
            return []
        core, events, self._codes_collected = self.engine.monitor, [], codes
        for check in self.bundle.checks:
            state = STATES_BY_CODE.get(core.signals[check.signal], State.STALE)
            if state is not self._states[check.name]:
                self._change(check.name, state)
                events.append(Event(self.tick, check.name, state))
        return events

    def _change(self, check: str, state: State) -> None:
        if self._states[check] is State.FAULT:
            self._faults.remove(check)
        if state is State.FAULT:
            self._faults.append(check)
        self._states[check] = state

    def _misfit(self, samples: Mapping[str, float] | Sequence[float]) -> InputError:
        path, channels = self.bundle.path, self.bundle.sensors
        for name in samples if isinstance(samples, Mapping) else ():
            if name not in channels:
                return InputError(f'{path}: no channel "{name}". {closest(name, channels)}.')
        return InputError(f"{path}: give one number for each of {', '.join(channels)}.")


def _pointer(words: bytearray) -> Any:
    return ffi.cast("int32_t *", ffi.from_buffer(words))
