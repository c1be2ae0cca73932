"""Instructions in a tick, measured and bounded: `fw_put` for each channel, and `fw_step`."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ground.arrays import Floats
from ground.firmware.bound import Bound, Walker
from hil.emulation.machine import MONITOR_AT, TABLE_AT, Machine
from onboard._core import ffi, lib
from onboard.engine import Engine

Tick: TypeAlias = tuple[int, list[tuple[int, int]]]  # its number; each sample's channel and bits

_LONGEST_FIXED_LOOP = 256
_EXTREMES = [0.0, -0.0, 1e-45, 1e-38, -1.0, 1e9, -1e9, 3.4e38, -3.4e38]


def tick_bound(machine: Machine) -> Bound:
    host = machine.host
    # Up to `next_tick`, a monitor is 32-bit words that only the loader writes.
    fields = [name for name, _ in ffi.typeof("fw_monitor_t").fields]
    fixed_words = len(ffi.typeof("fw_table_t").fields) + fields.index("next_tick") - 1
    constants = {
        MONITOR_AT: bytes(machine.core.mem_read(MONITOR_AT, 4 * fixed_words)),
        TABLE_AT: machine.table,
    }
    longest_loop = max(_LONGEST_FIXED_LOOP, len(machine.table) // 2, host.table.memory_words)
    walker = Walker(machine.image, constants, longest_loop)
    calls = [walker.bound("fw_put", [MONITOR_AT, k, None]) for k in range(host.channel_count)]
    calls.append(walker.bound("fw_step", [MONITOR_AT, None]))
    return Bound(sum(c.instructions for c in calls), max(c.stack_bytes for c in calls))


def instructions(machine: Machine, ticks: Sequence[Tick], warm_up: int = 0) -> list[int]:
    """What each of these ticks takes, the first few aside."""
    for tick in ticks[:warm_up]:
        machine.tick(*tick)
    counts = []
    with machine.counting() as blocks:
        for tick in ticks[warm_up:]:
            machine.tick(*tick)
            counts.append(sum(blocks))
            blocks.clear()
    return counts


def host_digest(engine: Engine, ticks: Sequence[Tick]) -> int:
    engine.reset()
    for tick, samples in ticks:
        for channel, bits in samples:
            lib.fw_put(engine.monitor, channel, bits)
        lib.fw_step(engine.monitor, tick)
    return lib.fw_digest(engine.monitor)


def hostile_rows(rows: Floats, count: int, seed: int = 0) -> Floats:
    """The rows in a cycle: first as they are, then with ever more of their samples scaled,
    extreme, infinite or missing (NaN)."""
    rng = np.random.default_rng(seed)
    usual = np.resize(np.asarray(rows, np.float64), (count, rows.shape[1]))
    scaled = np.clip(usual * rng.lognormal(0, 0.5, usual.shape), -3.4e38, 3.4e38)
    wild = rng.choice([*_EXTREMES, np.inf, np.nan], usual.shape)
    odds = np.linspace(-0.5, 1, count)[:, None].clip(0) ** 2
    draws = rng.random(usual.shape)
    return np.where(draws < odds / 4, wild, np.where(draws < odds, scaled, usual)).astype("<f4")


def as_ticks(rows: Floats, skip_every: int = 0) -> Iterator[Tick]:
    """skip_every: a tick's number is left out this often, which empties the delay lines."""
    rows = np.ascontiguousarray(rows, "<f4")
    for k, (bits, absent) in enumerate(zip(rows.view("<u4").tolist(), np.isnan(rows), strict=True)):
        number = k + (k // skip_every if skip_every else 0)
        yield number, [(channel, word) for channel, word in enumerate(bits) if not absent[channel]]
