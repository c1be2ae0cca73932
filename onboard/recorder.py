"""The flight recorder. A tick only copies bytes and queues them; a thread packs and stores them."""

import json
import struct
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from onboard._core import lib
from onboard.diagnosis import Diagnosis
from onboard.engine import Operation
from onboard.files import locked
from onboard.monitor import TICK_WRAP, Event, Monitor, State
from onboard.outbox import Outbox
from onboard.records import FREEZE_HEADER, INPUTS_HEADER, Kind, Record
from onboard.store import Store, stored_files

FREEZE_S, FEWEST_FREEZE_TICKS, MOST_FREEZE_TICKS = 10, 60, 2000
INPUTS_BLOCK_S = 1.0
_FREEZE_BYTES, _INPUTS_BLOCK_BYTES = 1 << 19, 1 << 16
# Freeze frames and inputs leave room in the queue, so that they never cost an event its place.
_QUEUE_BYTES, _KEPT_FOR_EVENTS, _EVENT_BYTES = 3 << 20, 1 << 20, 1 << 10
_CLOSE_S = 5


class Plan:
    """What to record of a monitor. Making one takes too long to do between ticks."""

    def __init__(self, monitor: Monitor) -> None:
        bundle, engine = monitor.bundle, monitor.engine
        self.monitor = monitor
        self.manifest = zlib.compress(json.dumps(bundle.manifest).encode())
        sources = {signal: op for op in engine.operations() for signal in op.outputs}
        self.traces: dict[str, list[int]] = {}
        self.rules: dict[str, int] = {}
        for check, info in zip(bundle.checks, bundle.manifest["checks"], strict=True):
            self.traces[check.name] = sorted({check.signal, *_traces(info, len(engine.signals))})
            expected = list(_traces(info.get("expected"), len(engine.signals)))
            if (rule := _strongest_rule(sources, expected)) is not None:
                self.rules[check.name] = rule
        kept = sorted(set(range(engine.channel_count)).union(*self.traces.values()))
        self.gather, self.row = itemgetter(*kept), struct.Struct(f"<{len(kept)}iq")
        wanted = min(max(FEWEST_FREEZE_TICKS, FREEZE_S * bundle.rate_hz), MOST_FREEZE_TICKS)
        self.freeze_ticks = max(2, min(int(wanted), _FREEZE_BYTES // self.row.size))
        self.freeze_header = FREEZE_HEADER.pack(self.freeze_ticks, len(kept))
        self.freeze_header += struct.pack(f"<{len(kept)}i", *kept)


def _traces(info: Any, signal_count: int) -> Iterator[int]:
    """Every signal that a part of the manifest names."""
    waiting = [info]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += item
        elif isinstance(item, dict):
            waiting += item.values()
            if isinstance(signal := item.get("signal"), int) and 0 <= signal < signal_count:
                yield signal


def _strongest_rule(sources: Mapping[int, Operation], expected: list[int]) -> int | None:
    """The last output of the rules, if any, that an expected value comes from past its guard."""
    for signal in expected:
        op = sources.get(signal)
        if op is not None and op.opcode == lib.FW_OP_GUARD:
            op = sources.get(op.inputs[0])
        if op is not None and op.opcode == lib.FW_OP_RULES:
            return op.outputs[-1]
    return None


class _Entry(NamedTuple):
    """A record whose payload the storing thread has yet to make."""

    manifest: Record
    record: Record
    payload: Callable[[], bytes]


class Recorder:
    """Records into `folder`, which it locks. Call it from one thread at a time.

    committed: events on disk. unrecorded: records lost. failure: why the last commit failed.
    """

    def __init__(self, folder: Path, budget_bytes: int, inputs: bool, plan: Plan) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = ExitStack()
        self._lock.enter_context(locked(folder, "is recording here. Give another folder"))
        self.boot = 1 + max((file.boot for file in stored_files(folder)), default=0)
        self._events = Store(folder, "events", self.boot, budget_bytes // 4)
        self._inputs = Store(folder, "inputs", self.boot, budget_bytes * 3 // 4)
        self._records_inputs = inputs
        self._outbox = Outbox(self._store, _QUEUE_BYTES)
        self.committed = self._overflowed = self._failed = 0
        self.failure: str | None = None
        self._run, self._tick, self._has_ticked = -1, 0, False
        self._begin_run(plan)

    @property
    def unrecorded(self) -> int:
        return self._overflowed + self._failed

    def swap(self, plan: Plan) -> None:
        self._end_run()
        self._begin_run(plan)

    def tick(self, events: Sequence[Event]) -> None:
        """Call after every tick."""
        plan = self._plan
        step = self._follow(plan.monitor.tick)
        self._rows += 1
        self._history.append(plan.row.pack(*plan.gather(plan.monitor.engine.signals), self._tick))
        if self._records_inputs:
            self._add_inputs(follows_on=step == 1)
        for event in events:
            self._put_json(Kind.EVENT, self._describe(event))
        if events and any(event.state is State.FAULT for event in events):
            # What came before the alarm goes at once, since power may not last for the rest.
            self._freeze()
            self._frozen_until = self._rows + plan.freeze_ticks // 2
        elif self._rows == self._frozen_until:
            self._freeze()

    def note(self, text: str) -> None:
        self._put_json(Kind.NOTE, {"text": text})

    def diagnosis(self, diagnosis: Diagnosis) -> None:
        self._put_json(Kind.DIAGNOSIS, diagnosis.to_json() | {"text": str(diagnosis)})

    def latches_cleared(self) -> None:
        self._end_block()
        self._cleared = True

    def flush_old_inputs(self) -> None:
        """Call often, so that power loss costs about INPUTS_BLOCK_S of inputs at most."""
        if self._block and time.monotonic() >= self._block_due:
            self._end_block()

    def close(self) -> None:
        self._end_run()
        if self._outbox.close(_CLOSE_S):
            self._events.close()
            self._inputs.close()
        self._lock.close()

    def _begin_run(self, plan: Plan) -> None:
        self._plan, self._run, self._rows = plan, self._run + 1, 0
        self._manifest = self._stamp(Kind.MANIFEST)._replace(payload=plan.manifest)
        self._history: deque[bytes] = deque(maxlen=plan.freeze_ticks)
        self._frozen_until = 0
        self._block, self._block_due, self._cleared = bytearray(), 0.0, False

    def _end_run(self) -> None:
        self._end_block()
        if self._rows < self._frozen_until:
            self._freeze()

    def _follow(self, tick: int) -> int:
        """Move the unwrapped tick the short way round to this one, and give the step."""
        half = TICK_WRAP // 2
        step = (tick - self._tick + half) % TICK_WRAP - half if self._has_ticked else tick
        self._tick, self._has_ticked = self._tick + step, True
        return step

    def _stamp(self, kind: Kind) -> Record:
        crc, row = self._plan.monitor.bundle.crc, max(0, self._rows - 1)
        return Record(kind, self.boot, self._run, crc, self._tick, row, time.time(), b"")

    def _describe(self, event: Event) -> dict[str, Any]:
        plan, signals = self._plan, self._plan.monitor.engine.signals
        facts: dict[str, Any] = {"check": event.check, "state": event.state}
        if event.state is State.FAULT:
            facts["counts"] = {signal: signals[signal] for signal in plan.traces[event.check]}
            if event.check in plan.rules:
                facts["rule"] = signals[plan.rules[event.check]]
        return facts

    def _freeze(self) -> None:
        """Store the history and forget it, so that alarms close together store no tick twice."""
        if not self._history:
            return
        record = self._stamp(Kind.FREEZE)._replace(row=self._rows - len(self._history))
        self._put_bulk(record, b"".join([self._plan.freeze_header, *self._history]))
        self._history.clear()

    def _add_inputs(self, follows_on: bool) -> None:
        engine = self._plan.monitor.engine
        if not follows_on or len(self._block) >= _INPUTS_BLOCK_BYTES:
            self._end_block()
        if not self._block:
            self._block_stamp = self._stamp(Kind.INPUTS)
            self._block_due = time.monotonic() + INPUTS_BLOCK_S
            self._block += INPUTS_HEADER.pack(engine.channel_count, self._cleared)
            self._cleared = False
        self._block += engine.signals[: engine.channel_count]
        self._block += engine.ages

    def _end_block(self) -> None:
        if self._block:
            self._put_bulk(self._block_stamp, self._block)
            self._block = bytearray()

    def _put_bulk(self, record: Record, content: bytes | bytearray) -> None:
        pack = partial(zlib.compress, content, 1)
        self._put(record, pack, len(content) + _EVENT_BYTES, _KEPT_FOR_EVENTS)

    def _put_json(self, kind: Kind, facts: dict[str, Any]) -> None:
        self._put(self._stamp(kind), lambda: json.dumps(facts).encode(), _EVENT_BYTES)

    def _put(self, record: Record, pack: Callable[[], bytes], weight: int, spare: int = 0) -> None:
        if not self._outbox.put(_Entry(self._manifest, record, pack), weight, spare):
            self._overflowed += 1

    def _store(self, entries: list[_Entry]) -> None:
        """Events go first and by themselves, so that they take the last of a disk's room."""
        failure = None
        for store, kinds in [
            (self._events, (Kind.EVENT, Kind.DIAGNOSIS, Kind.NOTE)),
            (self._events, (Kind.FREEZE,)),
            (self._inputs, (Kind.INPUTS,)),
        ]:
            chosen = (entry for entry in entries if entry.record.kind in kinds)
            for manifest, group in groupby(chosen, key=lambda entry: entry.manifest):
                records = [entry.record._replace(payload=entry.payload()) for entry in group]
                try:
                    store.commit(manifest, records)
                except OSError as error:
                    self._failed, failure = self._failed + len(records), error.strerror
                else:
                    self.committed += sum(record.kind == Kind.EVENT for record in records)
        self.failure = failure
