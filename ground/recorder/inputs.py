"""Recorded inputs: as logs for `replay` and `train`, and run again through the core."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from ground.arrays import Floats
from ground.export.manifest import ChannelInfo, Manifest, Trace
from ground.recorder.explain import as_text, check_of
from ground.recorder.read import Block, Run
from ground.words import counted
from onboard import Bundle, Monitor, State
from onboard._core import lib
from onboard.files import replacing, write_whole
from onboard.monitor import STATE_CODES, STATES_BY_CODE, TICK_WRAP


def _trace(signal: int, channel: ChannelInfo) -> Trace:
    return Trace(signal=signal, scale=channel.resolution, offset=(channel.low + channel.high) / 2)


def samples_of(block: Block, manifest: Manifest) -> Floats:
    """float32 (ticks, channels) that give the same counts again.

    NaN is no new sample, and infinity is a sample that was invalid.
    """
    formats = [_trace(k, channel).format for k, channel in enumerate(manifest.channels)]
    exact = np.column_stack([f.values(block.counts[:, k]) for k, f in enumerate(formats)])
    samples = exact.astype(np.float32)
    # The ends of the range aren't binary32 values, so a clipped sample is put just past them.
    for end, outward in [(lib.FW_MAX, np.inf), (-lib.FW_MAX, -np.inf)]:
        clipped = block.counts == end
        samples[clipped] = np.nextafter(samples[clipped], np.float32(outward))
    invalid = block.counts == lib.FW_MARK_STALE
    invalid[0] &= block.row > 0  # at reset, a channel with no sample yet looks the same
    samples[invalid] = np.inf
    samples[~block.fresh] = np.nan
    return samples


def write_logs(run: Run, folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each log written, and the reasons why `replay` of it may differ from the flight.

    A run gives one log, and one more each time that its sender's tick number went back.
    """
    if run.manifest is None:
        return
    for k, placed in groupby(_by_stretch(run.blocks()), key=lambda item: item[0]):
        path, reasons = folder / f"{run.name}{f'-{k + 1}' if k else ''}.csv", list[str]()
        with replacing(path) as file:
            for _, before, block in placed:
                table = _log_rows(block, run.manifest)
                file.write(table.write_csv(include_header=before is None).encode())
                reasons += _departures(before, block)
        yield path, list(dict.fromkeys(reasons))


def _by_stretch(blocks: Iterable[Block]) -> Iterator[tuple[int, Block | None, Block]]:
    """Each block, after its stretch's number and the block before it in that stretch."""
    stretch, before = 0, None
    for block in blocks:
        if before is not None and block.tick < before.tick + len(before.counts):
            stretch, before = stretch + 1, None
        yield stretch, before, block
        before = block


def _departures(before: Block | None, block: Block) -> Iterator[str]:
    if before is None:
        if block.row > 0:
            yield "it starts after the monitor did"
    elif block.row != before.row + len(before.counts):
        yield "some inputs were lost"
    elif block.tick != before.tick + len(before.counts):
        yield "ticks were skipped"
    if block.after_clearing:
        yield "latches were cleared"


def _log_rows(block: Block, manifest: Manifest) -> pl.DataFrame:
    ticks, samples = block.tick + np.arange(len(block.counts)), samples_of(block, manifest)
    time = ticks * manifest.time_format.per_second / manifest.rate_hz
    columns = {channel.column: samples[:, k] for k, channel in enumerate(manifest.channels)}
    return pl.DataFrame({manifest.time_column or "time": time} | columns, nan_to_null=True)


def write_freeze_frames(run: Run, folder: Path) -> Iterator[Path]:
    """For each tick with alarms, a table of every channel and of those checks' signals."""
    for _, group in groupby(run.alarms, key=lambda alarm: alarm.record.row):
        alarms = list(group)
        if run.manifest is None or (freeze := run.freeze(alarms[0])) is None:
            continue
        traces = {c.name: _trace(k, c) for k, c in enumerate(run.manifest.channels)}
        for check in filter(None, (check_of(run, alarm.facts) for alarm in alarms)):
            traces |= {f"{check.name}: expected": check.expected} if check.expected else {}
            traces |= {f"{check.name}: {test.name}": test.trace for test in check.thresholds}
        columns = {
            str(as_text(name)): trace.format.values(freeze.counts[trace.signal])
            for name, trace in traces.items()
        }
        time = {"time": freeze.ticks / run.manifest.rate_hz}
        path = folder / f"{run.name}-tick{alarms[0].record.tick}.csv"
        write_whole(path, pl.DataFrame(time | columns, nan_to_null=True).write_csv().encode())
        yield path


@dataclass(frozen=True)
class Agreement:
    """How a run's recorded events compare with a replay of its first `ticks` recorded ticks."""

    ticks: int
    events: int
    difference: str | None

    def __str__(self) -> str:
        if self.ticks == 0:
            return "its first inputs aren't in the recording, so it can't be replayed"
        same = f"{counted(self.events, 'event')} in {counted(self.ticks, 'tick')}, all identical"
        return self.difference or same


_Change = tuple[int, int, str, State]  # row, tick, check, state


def compare_with_replay(run: Run, bundle: Bundle) -> Agreement:
    """Skipped ticks and cleared latches are replayed too. It stops where inputs were lost."""
    monitor, manifest = Monitor(bundle), Manifest.of(bundle)
    before = np.full((1, len(bundle.checks)), STATE_CODES[State.STALE], np.int32)
    rows, replayed = 0, list[_Change]()
    for block in run.blocks():
        if block.row != rows:
            break
        codes = _run_block(monitor, block, samples_of(block, manifest))
        replayed += [
            (rows + k, block.tick + k, bundle.checks[check].name, STATES_BY_CODE[codes[k, check]])
            for k, check in np.argwhere(codes != np.vstack([before, codes[:-1]])).tolist()
        ]
        rows, before = rows + len(codes), codes[-1:]
    recorded = [
        (entry.record.row, entry.record.tick, entry.facts.check, entry.facts.state)
        for entry in run.entries
        if entry.facts.state and entry.record.row < rows
    ]
    return Agreement(rows, len(recorded), _first_difference(recorded, replayed))


def _run_block(monitor: Monitor, block: Block, samples: Floats) -> np.ndarray:
    engine, taps = monitor.engine, [check.signal for check in monitor.bundle.checks]
    if block.after_clearing:
        monitor.clear_latches()
    # Only a block's first tick can follow a skip, and only fw_step is told a tick's number.
    for channel in np.flatnonzero(~np.isnan(samples[0])).tolist():
        lib.fw_put(engine.monitor, channel, int(samples[0].view(np.uint32)[channel]))
    lib.fw_step(engine.monitor, block.tick % TICK_WRAP)
    codes = np.empty((len(samples), len(taps)), np.int32)
    codes[0] = [engine.signals[tap] for tap in taps]
    engine.run(samples[1:], len(samples) - 1, taps, codes[1:])
    return codes


def _first_difference(recorded: Sequence[_Change], replayed: Sequence[_Change]) -> str | None:
    def words(change: _Change | None) -> str:
        return f"{change[2]} {change[3]} at tick {change[1]}" if change else "no more events"

    for flown, again in zip_longest(recorded, replayed):
        if flown != again:
            return f"the recording has {words(flown)}, where the replay has {words(again)}"
    return None
