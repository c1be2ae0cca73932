"""The flight recorder. A tick only copies bytes and queues them; a thread packs and stores them."""

import json
import time
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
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
_FREEZE_BYTES, _INPUTS_BLOCK_BYTES = 1 << 18, 1 << 16
# Freeze frames and inputs leave room in the queue, so that they never cost an event its place.
_QUEUE_BYTES, _KEPT_FOR_EVENTS, _EVENT_BYTES = 2 << 20, 1 << 20, 1 << 10
_COMMIT_RECORDS = 64
_CLOSE_S = 5


class Plan:
    """What to record of a monitor. Making one takes too long to do between ticks."""

    def __init__(self, monitor: Monitor) -> None:
        bundle, engine = monitor.bundle, monitor.engine
        self.monitor = monitor
        self.manifest = zlib.compress(json.dumps(bundle.manifest).encode())
        sources = {signal: op for op in engine.operations() for signal in op.outputs}
        self.traces: dict[str, list[int]] = {}
        self.causes = {check.name: check.signal + 1 for check in bundle.checks}
        self.rules: dict[str, int] = {}
        for check, info in zip(bundle.checks, bundle.manifest["checks"], strict=True):
            self.traces[check.name] = sorted(set(_traces(info, len(engine.signals))))
            expected = list(_traces(info.get("expected"), len(engine.signals)))
            if (rule := _strongest_rule(sources, expected)) is not None:
                self.rules[check.name] = rule
        wanted = min(max(FEWEST_FREEZE_TICKS, FREEZE_S * bundle.rate_hz), MOST_FREEZE_TICKS)
        self.freeze_ticks = max(2, min(int(wanted), _FREEZE_BYTES // engine.signals.nbytes))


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
        self.boot = 1 + max((boot for boot, *_ in stored_files(folder)), default=0)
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
        engine = self._plan.monitor.engine
        step = self._follow(self._plan.monitor.tick)
        self._rows += 1
        self._ticks.append(self._tick)
        self._signals.append(engine.signals.tobytes())
        if self._records_inputs:
            self._add_inputs(follows_on=step == 1)
        for event in events:
            self._put_json(Kind.EVENT, self._describe(event))
        if faults := [event.check for event in events if event.state is State.FAULT]:
            self._begin_freeze(faults)
        while self._freezes and self._rows - self._freezes[0][0].row > self._plan.freeze_ticks // 2:
            self._end_freeze()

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
        self._ticks: deque[int] = deque(maxlen=plan.freeze_ticks)
        self._signals: deque[bytes] = deque(maxlen=plan.freeze_ticks)
        self._freezes: deque[tuple[Record, list[int]]] = deque()
        self._block, self._block_due, self._cleared = bytearray(), 0.0, False

    def _end_run(self) -> None:
        self._end_block()
        while self._freezes:
            self._end_freeze()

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
            facts["cause"] = signals[plan.causes[event.check]]
            facts["counts"] = {signal: signals[signal] for signal in plan.traces[event.check]}
            if event.check in plan.rules:
                facts["rule"] = signals[plan.rules[event.check]]
        return facts

    def _begin_freeze(self, faults: list[str]) -> None:
        """The part before the alarm goes at once, since power may not last for the rest."""
        channels = range(self._plan.monitor.engine.channel_count)
        columns = sorted({*channels, *(s for check in faults for s in self._plan.traces[check])})
        self._freezes.append((self._stamp(Kind.FREEZE), columns))
        self._put_freeze(*self._freezes[-1], len(self._ticks))

    def _end_freeze(self) -> None:
        record, columns = self._freezes.popleft()
        if after := self._rows - 1 - record.row:
            self._put_freeze(record, columns, after)

    def _put_freeze(self, record: Record, columns: list[int], count: int) -> None:
        ticks, rows = list(self._ticks)[-count:], list(self._signals)[-count:]
        pack = partial(_pack_freeze, ticks, rows, columns)
        self._put(record, pack, count * (len(rows[0]) + 100), _KEPT_FOR_EVENTS)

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
            block, self._block = self._block, bytearray()
            pack = partial(zlib.compress, block, 1)
            self._put(self._block_stamp, pack, len(block) + _EVENT_BYTES, _KEPT_FOR_EVENTS)

    def _put_json(self, kind: Kind, facts: dict[str, Any]) -> None:
        self._put(self._stamp(kind), lambda: json.dumps(facts).encode(), _EVENT_BYTES)

    def _put(self, record: Record, pack: Callable[[], bytes], weight: int, spare: int = 0) -> None:
        if not self._outbox.put(_Entry(self._manifest, record, pack), weight, spare):
            self._overflowed += 1

    def _store(self, entries: list[_Entry]) -> None:
        events = [entry for entry in entries if entry.record.kind != Kind.INPUTS]
        inputs = [entry for entry in entries if entry.record.kind == Kind.INPUTS]
        failure = None
        for store, chosen in [(self._events, events), (self._inputs, inputs)]:
            for manifest, group in groupby(chosen, key=lambda entry: entry.manifest):
                records = [entry.record._replace(payload=entry.payload()) for entry in group]
                for first in range(0, len(records), _COMMIT_RECORDS):
                    batch = records[first : first + _COMMIT_RECORDS]
                    failure = self._commit(store, manifest, batch) or failure
        self.failure = failure

    def _commit(self, store: Store, manifest: Record, records: list[Record]) -> str | None:
        try:
            store.commit(manifest, records)
        except OSError as error:
            self._failed += len(records)
            return error.strerror
        self.committed += sum(record.kind == Kind.EVENT for record in records)
        return None


def _pack_freeze(ticks: list[int], rows: list[bytes], columns: list[int]) -> bytes:
    counts, width = memoryview(b"".join(rows)).cast("i"), len(rows[0]) // 4
    header = FREEZE_HEADER.pack(len(ticks), len(columns)) + array("q", ticks) + array("i", columns)
    return zlib.compress(header + b"".join(counts[k::width].tobytes() for k in columns), 1)
