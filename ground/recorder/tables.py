"""A run as CSV: its inputs as logs for `replay` and `train`, and its freeze frames."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from ground.export.manifest import Manifest
from ground.recorder.explain import as_text, check_of
from ground.recorder.inputs import channel_trace, samples_of
from ground.recorder.read import Block, Run
from onboard.files import replacing, write_whole


def write_logs(run: Run, folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each log written, and the reasons why `replay` of it may differ from the flight.

    A run gives one log, and one more each time that its sender's tick number went back.
    """
    if run.manifest is None:
        return
    for k, placed in groupby(_by_stretch(run.blocks()), key=lambda item: item[0]):
        path, reasons = _numbered(folder, run.name, k), list[str]()
        with replacing(path) as file:
            for _, before, block in placed:
                table = _log_rows(block, run.manifest)
                file.write(table.write_csv(include_header=before is None).encode())
                reasons += _departures(before, block)
        yield path, list(dict.fromkeys(reasons))


def _numbered(folder: Path, stem: str, earlier: int) -> Path:
    return folder / (f"{stem}-{earlier + 1}.csv" if earlier else f"{stem}.csv")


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
    time = ticks * manifest.log_format.per_second / manifest.rate_hz
    columns = {channel.column: samples[:, k] for k, channel in enumerate(manifest.channels)}
    return pl.DataFrame({manifest.time_column or "time": time} | columns, nan_to_null=True)


def write_freeze_frames(run: Run, folder: Path) -> Iterator[Path]:
    """For each tick with alarms, a table of every channel and of those checks' signals."""
    seen = Counter[int]()  # a sender that restarts uses its tick numbers again
    for _, group in groupby(run.alarms, key=lambda alarm: alarm.record.row):
        alarms = list(group)
        if run.manifest is None or (freeze := run.freeze(alarms[0])) is None:
            continue
        traces = {c.name: channel_trace(k, c) for k, c in enumerate(run.manifest.channels)}
        for check in filter(None, (check_of(run, alarm.facts) for alarm in alarms)):
            traces |= {f"{check.name}: expected": check.expected} if check.expected else {}
            traces |= {f"{check.name}: {test.name}": test.trace for test in check.thresholds}
        columns = {
            str(as_text(name)): trace.format.values(freeze.counts[trace.signal])
            for name, trace in traces.items()
        }
        time = {"time": freeze.ticks / run.manifest.rate_hz}
        tick = alarms[0].record.tick
        path = _numbered(folder, f"{run.name}-tick{tick}", seen[tick])
        seen[tick] += 1
        write_whole(path, pl.DataFrame(time | columns, nan_to_null=True).write_csv().encode())
        yield path
