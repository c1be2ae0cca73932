"""Recorded inputs: as samples again, and run through the core to give the flight's events."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from ground.arrays import Floats
from ground.export.manifest import ChannelInfo, Manifest, Trace
from ground.recorder.read import Block, Run
from ground.words import counted
from onboard import Bundle, State
from onboard._core import lib
from onboard.engine import Engine
from onboard.monitor import STATE_CODES, STATES_BY_CODE, TICK_WRAP


def channel_trace(signal: int, channel: ChannelInfo) -> Trace:
    return Trace(signal=signal, scale=channel.resolution, offset=(channel.low + channel.high) / 2)


def samples_of(block: Block, manifest: Manifest) -> Floats:
    """float32 (ticks, channels) that give the same counts again.

    NaN is no new sample, and infinity is a sample that was invalid.
    """
    formats = [channel_trace(k, channel).format for k, channel in enumerate(manifest.channels)]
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


@dataclass(frozen=True)
class Agreement:
    """How a run's recorded events compare with a replay of its first `ticks` recorded ticks."""

    ticks: int
    events: int
    difference: str | None

    def __str__(self) -> str:
        if self.ticks == 0:
            return "its first inputs or events aren't in the recording, so it can't be replayed"
        same = f"{counted(self.events, 'event')} in {counted(self.ticks, 'tick')}, all identical"
        return self.difference or same


_Change = tuple[int, int, str, State]  # row, tick, check, state


def compare_with_replay(run: Run, bundle: Bundle) -> Agreement:
    """Skipped ticks and cleared latches are replayed too. It stops where inputs were lost."""
    if not run.entries or run.entries[0].record.row > 0:  # every run begins with a note
        return Agreement(0, 0, None)
    engine, manifest = Engine(bundle.table), Manifest.of(bundle)
    taps = [check.signal for check in bundle.checks]
    before = np.full((1, len(bundle.checks)), STATE_CODES[State.STALE], np.int32)
    rows, replayed = 0, list[_Change]()
    for block in run.blocks():
        if block.row != rows:
            break
        codes = _run_block(engine, taps, block, samples_of(block, manifest))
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


def _run_block(engine: Engine, taps: Sequence[int], block: Block, samples: Floats) -> np.ndarray:
    """The tapped signals (ticks, taps)."""
    if block.after_clearing:
        lib.fw_clear_latches(engine.monitor)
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
