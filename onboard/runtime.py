"""The onboard process: a loop, with its heartbeat, recorder, updates and watchdog."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from onboard._core import lib
from onboard.console import STANDARD_ERROR, STANDARD_OUTPUT, Console
from onboard.diagnosis import Diagnosis
from onboard.errors import InputError, one_line
from onboard.heartbeat import Heartbeat
from onboard.lasting import LastingPort
from onboard.loop import FreeRunningLoop, SynchronousLoop
from onboard.monitor import STATE_CODES, Event, Monitor, State
from onboard.outbox import Outbox
from onboard.ports import Port
from onboard.recorder import Plan, Recorder
from onboard.systemd import Supervisor
from onboard.update import check_fits, read_or_previous

_CHORES_S = 0.02
_LOSS_REPORT_S = 10


class Settings(NamedTuple):
    bundle: Path
    free_running: bool = False
    heartbeat_s: float = 1.0
    record: Path | None = None
    record_mib: int = 256
    record_inputs: bool = False


class Runtime:
    """Call `poll` over and over, and `close` at the end.

    `reload` and `clear_latches` only ask, so they are safe in a signal handler. Nothing that
    comes from the link reaches either.
    """

    def __init__(
        self,
        settings: Settings,
        open_port: Callable[[], Port],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._clock = settings, clock
        bundle, unusable = read_or_previous(settings.bundle)
        monitor = Monitor(bundle)
        self.recorder = settings.record and Recorder(
            settings.record, settings.record_mib << 20, settings.record_inputs, Plan(monitor)
        )
        self._notes: list[str] = []
        self._port = LastingPort(open_port, self._notes.append)
        self._out, self._errors = Console(STANDARD_OUTPUT), Console(STANDARD_ERROR)
        self._supervisor = Supervisor()
        self._loader = Outbox(self._load, capacity=2)
        self._loaded: list[Plan | str] = []
        self._reload_wanted = self._clear_wanted = self._update_refused = self._was_silent = False
        self._diagnosis: Diagnosis | None = None
        self._rolled_back = unusable is not None
        self._chores_at = self._loss_report_at = 0.0
        self._unrecorded_reported = self._skipped_reported = 0
        kind = FreeRunningLoop if settings.free_running else SynchronousLoop
        self.loop = kind(monitor, self._port, self._print_event, clock, self._after_tick)
        base_id = monitor.engine.table.header.base_id
        self._heartbeat = Heartbeat(self._port, base_id, settings.heartbeat_s, clock())
        if unusable:
            self._report(f"{one_line(unusable)} The previous bundle runs instead.")

    def announce(self) -> None:
        """Say that the monitor is up."""
        self._report_bundle("Started")
        self._supervisor.tell("READY=1")

    def reload(self) -> None:
        """Check the bundle's file again and, if it passes, swap to it between two ticks."""
        self._reload_wanted = True

    def clear_latches(self) -> None:
        self._clear_wanted = True

    def poll(self) -> None:
        self.loop.poll()
        if (now := self._clock()) >= self._chores_at:
            self._chores_at = now + _CHORES_S
            # A tick that hangs holds this lock, which starves the watchdog.
            with self.loop.lock:
                self._do_chores(now)
            self._supervisor.feed_watchdog(now)

    def close(self) -> None:
        self._supervisor.tell("STOPPING=1")
        if isinstance(self.loop, FreeRunningLoop):
            self.loop.stop()
        summary = self._summary()
        if self.recorder:
            self.recorder.note(summary)
            self.recorder.close()
            summary += f" Records lost: {self.recorder.unrecorded}."
        self._errors.say(summary)
        self._loader.close(0)
        for part in (self._port, self._out, self._errors, self._supervisor):
            part.close()

    def _print_event(self, event: Event) -> None:
        self._out.say(f"tick {event.tick}: {event.check} {event.state}")

    def _after_tick(self, events: list[Event]) -> None:
        if self.recorder:
            self.recorder.tick(events)
        before, self._diagnosis = self._diagnosis, self.loop.monitor.diagnosis
        if self._diagnosis is not None and self._diagnosis != before:
            self._out.say(f"tick {self.loop.monitor.tick}: cause: {self._diagnosis}")
            if self.recorder:
                self.recorder.diagnosis(self._diagnosis)

    def _report(self, text: str) -> None:
        self._errors.say(text)
        if self.recorder:
            self.recorder.note(text)

    def _report_bundle(self, verb: str) -> None:
        bundle = self.loop.monitor.bundle
        text = f"{verb} {bundle.path.name}, bundle {bundle.crc:08X}."
        self._report(text)
        self._supervisor.tell(f"STATUS={text}")

    def _do_chores(self, now: float) -> None:
        if self._reload_wanted:
            self._reload_wanted = False
            self._loader.put(None)
        while self._loaded:
            self._take_update(self._loaded.pop(0))
        if self._clear_wanted:
            self._clear_wanted = False
            self._clear()
        if self.loop.silent != self._was_silent:
            self._was_silent = self.loop.silent
            self._report("Syncs have stopped." if self.loop.silent else "Syncs are coming.")
        while self._notes:
            self._report(self._notes.pop(0))
        if self.recorder:
            self.recorder.flush_old_inputs()
        if now >= self._loss_report_at and (losses := self._new_losses()):
            self._loss_report_at = now + _LOSS_REPORT_S
            self._report(losses)
        started = lib.FW_FLAG_STARTED if self.loop.monitor.engine.monitor.started else 0
        silent = lib.FW_FLAG_SILENT if self.loop.silent else 0
        self._heartbeat.beat(now, self._health(), started | silent)

    def _load(self, _: list[None]) -> None:
        """Runs on the loader's thread, while ticks go on."""
        try:
            monitor = Monitor(self._settings.bundle)
            check_fits(monitor.bundle, self.loop.monitor.bundle)
            self._loaded.append(Plan(monitor))
        except (InputError, OSError) as error:
            self._loaded.append(one_line(error))

    def _take_update(self, loaded: Plan | str) -> None:
        self._update_refused = isinstance(loaded, str)
        if isinstance(loaded, str):
            self._report(f"The update was refused, and monitoring goes on. {loaded}")
            return
        self._rolled_back = False
        if loaded.monitor.bundle.crc == self.loop.monitor.bundle.crc:
            self._report_bundle("Still running")
            return
        self.loop.swap(loaded.monitor)
        self._diagnosis = None
        if self.recorder:
            self.recorder.swap(loaded)
        self._report_bundle("Swapped to")

    def _clear(self) -> None:
        self.loop.monitor.clear_latches()
        if self.recorder:
            self.recorder.latches_cleared()
        self._report("Latched faults were cleared.")

    def _new_losses(self) -> str:
        skipped, lines = self.loop.timing.skipped, []
        if skipped != self._skipped_reported:
            self._skipped_reported = skipped
            lines.append(f"Ticks skipped so far: {skipped}.")
        if self.recorder and self.recorder.unrecorded != self._unrecorded_reported:
            self._unrecorded_reported = self.recorder.unrecorded
            reason = self.recorder.failure or "storage was too slow or full"
            lines.append(f"Records lost so far: {self._unrecorded_reported} ({reason}).")
        return " ".join(lines)

    def _health(self) -> dict[str, int]:
        monitor, timing, counts = self.loop.monitor, self.loop.timing, self.loop.counts
        faults, recorder = monitor.faults, self.recorder
        state = State.STALE if self.loop.silent and not faults else monitor.state
        return {
            "State": STATE_CODES[state],
            "FreeRunning": self._settings.free_running,
            "RecorderFailing": bool(recorder and recorder.failure),
            "UpdateRefused": self._update_refused,
            "RolledBack": self._rolled_back,
            "Faults": len(faults),
            "OldestFault": 1 + list(monitor.states).index(faults[0]) if faults else 0,
            "BundleCrc": monitor.bundle.crc,
            "Boot": recorder.boot if recorder else 0,
            "Reconnects": self._port.reconnects,
            "Accepted": counts["accepted"],
            "Unread": self._port.unread,
            "Unsent": self._port.unsent,
            "Refused": sum(counts[k] for k in ("corrupt", "malformed", "repeated", "reordered")),
            "Lost": counts["lost"],
            "Ticks": timing.ticks,
            "Overruns": timing.overruns,
            "Skipped": timing.skipped,
            "WorstTick": round(timing.worst_tick_s * 1e6),
            "WorstWake": round(timing.worst_wake_s * 1e6),
            "Committed": recorder.committed if recorder else 0,
            "Unrecorded": recorder.unrecorded if recorder else 0,
        }

    def _summary(self) -> str:
        timing, counts = self.loop.timing, self.loop.counts
        counts |= {"unread": self._port.unread, "unsent": self._port.unsent}
        frames = ", ".join(f"{count} {name}" for name, count in counts.items())
        return (
            f"Stopped. Ticks: {timing.ticks} run, {timing.overruns} overran, {timing.skipped}"
            f" skipped. Frames: {frames}. Lines dropped: {self._out.dropped}."
        )
