"""From recorder files to runs: each is one bundle's time in one boot."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ground.arrays import Ints
from ground.export.manifest import Manifest
from onboard import InputError, State
from onboard.recorder import MOST_FREEZE_TICKS
from onboard.records import FREEZE_HEADER, INPUTS_HEADER, Damage, Kind, Record, scan
from onboard.store import stored_files

MAX_FILE_BYTES, _MAX_UNPACKED_BYTES = 64 << 20, 32 << 20
_REMEDY = "Give the folder of `faultwing-onboard --record`, or one of its .fwr files."


class Facts(BaseModel):
    """An event has a check and a state; a diagnosis or a note has only text.

    A fault has its check's signals in `counts`, and its model's strongest `rule`, from zero.
    """

    check: str = ""
    state: State | None = None
    counts: dict[int, int] = {}
    rule: int = -1
    text: str = ""


@dataclass(frozen=True)
class Entry:
    record: Record
    facts: Facts


@dataclass(frozen=True)
class Freeze:
    """counts: by signal, one for each of the ticks."""

    ticks: Ints
    counts: dict[int, Ints]


@dataclass(frozen=True)
class Block:
    """Ticks that follow one another. counts, fresh: (ticks, channels)."""

    tick: int
    row: int
    after_clearing: bool
    counts: Ints
    fresh: Ints


@dataclass
class Run:
    """`manifest` is None if every copy of it was damaged."""

    boot: int
    number: int
    bundle_crc: int
    manifest: Manifest | None = None
    entries: list[Entry] = field(default_factory=list)
    freezes: list[Record] = field(default_factory=list)
    inputs: list[Record] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"boot{self.boot}-run{self.number}"

    @property
    def alarms(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.facts.state is State.FAULT]

    def time(self, tick: int) -> float | None:
        return round(tick / self.manifest.rate_hz, 9) if self.manifest else None

    def diagnosis(self, alarm: Entry) -> str:
        """What the monitor named on the tick of an alarm, if it named anything new."""
        found = (e for e in self.entries if e.record.kind == Kind.DIAGNOSIS)
        return next((e.facts.text for e in found if e.record.row == alarm.record.row), "")

    def freeze(self, alarm: Entry) -> Freeze | None:
        """The ticks around an alarm, as far as they survived."""
        row = alarm.record.row
        first, last = (
            bisect_right(self.freezes, row + offset, key=lambda record: record.row)
            for offset in (-2 * MOST_FREEZE_TICKS, MOST_FREEZE_TICKS)
        )
        parts = [_freeze_near(record, row) for record in self.freezes[first:last]]
        if not any(len(part.ticks) for part in parts):
            return None
        counts = {s: np.concatenate([part.counts[s] for part in parts]) for s in parts[0].counts}
        return Freeze(np.concatenate([part.ticks for part in parts]), counts)

    def blocks(self) -> Iterator[Block]:
        for record in self.inputs:
            content = _unpack(record)
            channels, cleared = INPUTS_HEADER.unpack_from(content)
            rows = np.frombuffer(content, "<i4", offset=INPUTS_HEADER.size).reshape(-1, 2, channels)
            yield Block(record.tick, record.row, bool(cleared), rows[:, 0], rows[:, 1] == 1)


@dataclass(frozen=True)
class Recording:
    """notes: the damage that was found, for the user to see."""

    path: Path
    runs: list[Run]
    notes: list[str]


def read_recording(source: str | PathLike[str], inputs: bool = True) -> Recording:
    """Read a recorder's folder or one of its files. Without `inputs`, a folder's are left out."""
    path, notes = Path(source), list[str]()
    runs: dict[tuple[int, int, int], Run] = {}
    manifests: dict[int, Manifest] = {}
    for file in _files(path, inputs):
        for record in _records(file, notes):
            key = record.boot, record.run, record.bundle_crc
            try:
                _add(runs.setdefault(key, Run(*key)), record, manifests)
            except (ValueError, zlib.error):
                notes.append(f"{file}: a record of a form that this faultwing lacks was left out.")
    if not runs:
        raise InputError(f"{path}: there are no records in it. {_REMEDY}")
    for run in runs.values():
        run.manifest = manifests.get(run.bundle_crc)
    return Recording(path, [runs[key] for key in sorted(runs)], list(dict.fromkeys(notes)))


def _files(path: Path, inputs: bool) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file.path for file in stored_files(path) if inputs or file.stream != "inputs"]


def _records(file: Path, notes: list[str]) -> Iterator[Record]:
    with file.open("rb") as opened:
        content = opened.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{file}: larger than any recorder file. {_REMEDY}")
    for found in scan(content, str(file)):
        if isinstance(found, Damage):
            notes.append(
                f"{file}: {found.length:,} bytes from byte {found.offset:,} are cut short or"
                " damaged, and were left out."
            )
        else:
            yield found


def _add(run: Run, record: Record, manifests: dict[int, Manifest]) -> None:
    match Kind(record.kind):
        case Kind.MANIFEST:
            if record.bundle_crc not in manifests:
                manifests[record.bundle_crc] = Manifest.model_validate_json(_unpack(record))
        case Kind.FREEZE:
            run.freezes.append(record)
        case Kind.INPUTS:
            run.inputs.append(record)
        case _:
            run.entries.append(Entry(record, Facts.model_validate_json(record.payload)))


def _unpack(record: Record) -> bytes:
    return zlib.decompressobj().decompress(record.payload, _MAX_UNPACKED_BYTES)


def _freeze_near(record: Record, row: int) -> Freeze:
    content = _unpack(record)
    reach, width = FREEZE_HEADER.unpack_from(content)
    signals = np.frombuffer(content, "<i4", width, FREEZE_HEADER.size)
    layout = np.dtype([("counts", "<i4", (width,)), ("tick", "<i8")])
    rows = np.frombuffer(content, layout, offset=FREEZE_HEADER.size + signals.nbytes)
    after = record.row + np.arange(len(rows)) - row
    rows = rows[(after > -reach) & (after <= reach // 2)]
    return Freeze(rows["tick"], dict(zip(signals.tolist(), rows["counts"].T, strict=True)))
