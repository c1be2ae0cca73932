"""From messages with clocks of their own to one `Log`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ground.arrays import Floats
from ground.logs.log import Log
from onboard.errors import InputError

_FEW_SAMPLES, _MARGIN_OF_SPAN = 3, 0.5


@dataclass(frozen=True)
class Stream:
    """Channels that are sampled together. One with no channels only carries a note."""

    name: str
    time: Floats = field(default_factory=lambda: np.zeros(0))
    channels: Mapping[str, ArrayLike] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    note: str = ""


def gather(messages: Iterable[tuple[str, float, Mapping[str, Any]]]) -> Iterator[Stream]:
    """Messages one by one, as their kind, time and fields, into a stream for each kind."""
    times: dict[tuple[str, tuple[str, ...]], list[float]] = defaultdict(list)
    rows: dict[tuple[str, tuple[str, ...]], list[list[Any]]] = defaultdict(list)
    for kind, time, fields in messages:
        times[kind, tuple(fields)].append(time)
        rows[kind, tuple(fields)].append([*fields.values()])
    for (kind, names), stamps in times.items():
        columns = zip(*rows.pop((kind, names)), strict=True)
        channels = {f"{kind}.{name}": column for name, column in zip(names, columns, strict=True)}
        yield Stream(kind, np.array(stamps), channels)


def to_log(path: Path, streams: Iterable[Stream]) -> Log:
    found = list(streams)
    notes = [f"{path}: {stream.note}" for stream in found if stream.note]
    found = [stream for stream in found if stream.channels and len(stream.time)]
    if not found:
        raise InputError(notes[0] if notes else f"{path}: it holds no samples. Export it again.")
    low, high = _plausible_span(found)
    parts: dict[str, list[tuple[Floats, Floats]]] = defaultdict(list)
    text: dict[str, None] = {}
    astray = []
    for stream in found:
        kept = np.flatnonzero((stream.time >= low) & (stream.time <= high))
        if len(kept) < len(stream.time):
            astray.append(stream.name)
        time = stream.time[kept]
        for name, column in stream.channels.items():
            values = np.asarray(column, dtype=object if _is_ragged(column) else None)
            if values.ndim == 1 and values.dtype.kind in "biuf":
                with np.errstate(over="ignore"):
                    parts[name].append((time, values[kept].astype(np.float32)))
            else:
                text[name] = None
    if astray:
        notes.append(f"{path}: left out samples of {', '.join(astray)}, stamped far from the rest.")
    series = {name: _in_time_order(pieces) for name, pieces in parts.items()}
    ends = [end for time, _ in series.values() for end in (*time[:1], *time[-1:])]
    if not ends:
        raise InputError(f"{path}: it holds no numbers. Export it again.")
    return Log(
        path,
        np.array([min(ends), max(ends)]),
        {name: values for name, (_, values) in series.items()},
        {name: unit for stream in found for name, unit in stream.units.items() if unit},
        tuple(name for name in text if name not in series),
        notes=tuple(notes),
        clocks={name: time for name, (time, _) in series.items()},
    )


def _is_ragged(column: ArrayLike) -> bool:
    return isinstance(column, tuple) and not isinstance(column[0], int | float)


def _plausible_span(streams: list[Stream]) -> tuple[float, float]:
    """Around where the steady streams lie. Autopilots stamp some messages with zero, or worse."""
    steady = [s for s in streams if len(np.unique(s.time)) > _FEW_SAMPLES] or streams
    ends = np.array([np.nanquantile(s.time, [0.01, 0.99], method="nearest") for s in steady])
    low, high = np.quantile(ends[:, 0], 0.1), np.quantile(ends[:, 1], 0.9)
    margin = _MARGIN_OF_SPAN * (high - low)
    return low - margin, high + margin


def _in_time_order(pieces: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    if len(pieces) == 1 and np.all(np.diff(pieces[0][0]) >= 0):
        return pieces[0]
    time, values = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    order = np.argsort(time, kind="stable")
    return time[order], values[order]
