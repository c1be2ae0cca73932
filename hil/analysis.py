"""Bounds a monitor's timing on a wire: load, each message, the reply, and each check's alarm."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ground.evaluate.replay import Replayer
from ground.extras import FIRMWARE
from ground.words import quantity
from hil.captures import bus_ids
from hil.result import AlarmBound, Analysis, Basis, MessageBound
from hil.scenario import Scenario, WireSpec
from hil.wire import Stream, bus_load
from hil.wire.frames import NS, id_text, rank
from hil.wire.response import response_time
from hil.wire.uart import uart_frame_ns
from onboard import Bundle, heartbeat
from onboard._core import lib
from onboard.errors import InputError


class TickTime(NamedTuple):
    ns: int
    source: Basis | None


class _Bounds(NamedTuple):
    """responses: each stream, its frame's length and its worst response."""

    wire: str
    load: float
    reply_ns: int | None
    responses: list[tuple[Stream, int, int | None]]


def stated_tick_time(scenario: Scenario, bundle: Bundle) -> TickTime | None:
    target = scenario.target
    if target.tick_us is not None:
        return TickTime(round(target.tick_us * 1000), Basis.STATED)
    if target.measured is not None:
        return _measured_on_board(scenario, target.measured, bundle)
    if target.clock_mhz is None or target.cycles_per_instruction is None:
        return None
    instructions = target.instructions or _instruction_bound(bundle)
    cycles = instructions * target.cycles_per_instruction
    return TickTime(round(cycles * 1000 / target.clock_mhz), Basis.ANALYSED)


def _instruction_bound(bundle: Bundle) -> int:
    FIRMWARE.require("target.clock_mhz without target.instructions")
    from hil.emulation.measure import instruction_bound

    return instruction_bound(bundle)


def _measured_on_board(scenario: Scenario, name: str, bundle: Bundle) -> TickTime:
    path, remedy = scenario.path.parent / name, "Make it with `faultwing-onboard --measure`."
    try:
        document = json.loads(path.read_bytes())
        identity = document["identity"]
        worst_ns = round(1000 * (document["tick_us"]["max"] + document["wake_us"]["max"]))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise InputError(f"{path}: not a board's measurements. {remedy}") from None
    if identity != bundle.manifest["identity"]:
        raise InputError(
            f"{path}: it was measured with another bundle than {bundle.path}. {remedy}"
        )
    return TickTime(max(0, worst_ns), Basis.TARGET)


def analyse(
    replayer: Replayer,
    scenario: Scenario,
    baud: int | None,
    sent: Sequence[Stream],
    tick: TickTime,
    beating: bool,
) -> Analysis:
    """baud: None on CAN. sent: what the rig sends, syncs aside. beating: there is a heartbeat."""
    wire = scenario.wire
    table, period_ns = replayer.engine.table, int(NS / replayer.bundle.rate_hz)
    numbers = {"Sync": lib.FW_ID_SYNC, "Elapsed": lib.FW_ID_ELAPSED, "Reply": lib.FW_ID_TICK}
    numbers |= {f"Report{k + 1}": lib.FW_ID_REPORT + k for k in range(table.header.reports.count)}
    sync, *reply = (
        Stream(name, table.header.base_id + number, lib.FW_FRAME_BYTES, period_ns, fd=wire.fd)
        for name, number in (numbers | {"Digest": lib.FW_ID_DIGEST}).items()
    )
    beats = _heartbeat(table.header.base_id, period_ns) if beating else []
    if baud is None:
        inbound = {s.id: s for s in scenario.traffic} | {s.id: replace(s, fd=wire.fd) for s in sent}
        bounds = _on_can(wire, [*inbound.values(), sync, *beats], reply, tick.ns)
    else:
        bounds = _on_serial(wire, baud, [*sent, sync], [*reply, *beats], tick.ns)
    return Analysis(
        wire=bounds.wire,
        load_percent=round(100 * bounds.load, 3),
        tick_us=tick.ns / 1000,
        tick_source=tick.source,
        reply_bound_us=_us(bounds.reply_ns),
        messages=[
            MessageBound(s.name, id_text(s.id), s.period_ns / 1000, frame / 1000, _us(response))
            for s, frame, response in sorted(bounds.responses, key=lambda row: rank(row[0].id))
        ],
        alarms=_alarm_bounds(replayer, bounds),
    )


def _heartbeat(base_id: int, tick_ns: int) -> list[Stream]:
    """At the default of once a second. The first frame may also follow any tick."""
    return [
        Stream(
            layout.name,
            base_id + heartbeat.FIRST_ID + k,
            lib.FW_FRAME_BYTES,
            NS if k else min(NS, tick_ns),
        )
        for k, layout in enumerate(heartbeat.FRAMES)
    ]


def _us(ns: int | None) -> float | None:
    return None if ns is None else ns / 1000


def _on_can(wire: WireSpec, others: list[Stream], reply: list[Stream], tick_ns: int) -> _Bounds:
    """A tick is one exchange: its samples, its sync, a pause to compute, and its reply."""
    timing, errors, last = wire.timing, wire.error_interval_ns, reply[-1]
    reply_ns = response_time(timing, [*others, *reply], last, errors, pause_ns=tick_ns)
    if reply_ns is not None and reply_ns > last.period_ns:
        reply_ns = None  # exchanges would overlap, and samples could overtake the sync before them
    # To the messages below them, the reply's frames come at any time up to that bound.
    streams = [*others, *(replace(stream, jitter_ns=reply_ns or 0) for stream in reply)]
    responses = [(stream, timing.longest_ns(stream), reply_ns) for stream in reply]
    for stream in others:
        bounded = reply_ns is not None or rank(stream.id) < rank(reply[0].id)
        worst = response_time(timing, streams, stream, errors) if bounded else None
        responses.append((stream, timing.longest_ns(stream), worst))
    rates = [timing.bit_rate, *filter(None, [timing.data_bit_rate])]
    name = f"CAN at {' and '.join(quantity(rate / 1000) for rate in rates)} kbit/s"
    return _Bounds(name, bus_load(timing, streams), reply_ns, responses)


def _on_serial(
    wire: WireSpec, baud: int, inbound: list[Stream], reply: list[Stream], tick_ns: int
) -> _Bounds:
    """Each way is a queue, so a frame waits at most for one of every other."""
    frame_ns = uart_frame_ns(baud)
    load = max(sum(frame_ns / stream.period_ns for stream in way) for way in (inbound, reply))
    in_ns = frame_ns * len(inbound) if load <= 1 else None
    reply_ns = None
    if in_ns is not None and tick_ns <= reply[0].period_ns:
        reply_ns = in_ns + tick_ns + frame_ns * len(reply) + wire.adapter_latency_ns
    responses = [(stream, frame_ns, in_ns) for stream in inbound]
    responses += [(stream, frame_ns, reply_ns) for stream in reply]
    return _Bounds(f"serial at {baud:,} baud", load, reply_ns, responses)


def _alarm_bounds(replayer: Replayer, bounds: _Bounds) -> list[AlarmBound]:
    """The crossing waits for a sample, the check for its persistence, and the alarm for a reply."""
    engine, period_us = replayer.engine, 1e6 / replayer.bundle.rate_hz
    due_ages = {
        name: engine.table.channels[k].due_age for k, name in enumerate(replayer.bundle.channels)
    }
    # The user's own messages aren't part of the exchange, and a late one misses its tick.
    listened = bus_ids(engine)
    legs = [worst for stream, _, worst in bounds.responses if stream.id in listened]
    known = bounds.reply_ns is not None and None not in legs
    wire_us = (max(filter(None, legs), default=0) + (bounds.reply_ns or 0)) / 1000
    alarms = []
    for check in replayer.manifest.checks:
        # Other statistics may move with any channel, so for them the slowest decides.
        own = due_ages.get(check.channel) if check.kind == "limit" else None
        sampling_us = period_us * (1 + (max(due_ages.values()) if own is None else own))
        persistence_us = round(check.persistence_s * 1e6 - period_us, 3)
        bound_us = round(sampling_us + persistence_us + wire_us, 3) if known else None
        alarms.append(AlarmBound(check.name, round(sampling_us, 3), persistence_us, bound_us))
    return alarms
