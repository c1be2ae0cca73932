"""Turns a trained monitor into the members of a bundle."""

import math
from collections.abc import Sequence

import numpy as np

from ground.arrays import Floats
from ground.export.bundle import SELF_TEST_ROWS, self_test
from ground.export.dbc import identifiers, link_dbc
from ground.export.graphs import to_onnx
from ground.export.manifest import ChannelInfo, CheckInfo, Footprint, Manifest, Threshold, Trace
from ground.export.program import Signal
from ground.export.table import Report, Table, assemble
from ground.forecast.supply import packed
from ground.monitor.check import Armed
from ground.monitor.isolation import Isolation
from ground.monitor.train import Trained
from onboard import bundle
from onboard._core import lib
from onboard.diagnosis import Diagnoser
from onboard.engine import Engine
from onboard.errors import InputError

_FRAME_BITS, _STATE_BITS, _PLACE_BITS = 32, 2, 16


def package(trained: Trained) -> dict[str, bytes]:
    spec, bench = trained.spec, trained.bench
    reports = _reports(trained)
    channels = [bench.signal(name) for name in spec.channels]
    try:
        base_id = spec.settings.can_base_id
        table = assemble(bench.program, channels, reports, base_id, spec.bus_fields())
    except OverflowError as error:
        raise InputError(f"{spec.path}: {error}. Use fewer checks, or smaller models.") from None
    graphs, checks = {}, []
    for (name, armed), stem in zip(
        trained.checks.items(), identifiers(trained.checks), strict=True
    ):
        info = _check_info(trained, table, name, armed)
        if armed.draft.model is not None and info.model is not None:
            info.model.onnx = f"models/{stem}.onnx"
            graphs[info.model.onnx] = to_onnx(armed.draft.model, info.model.inputs, [info.channel])
        checks.append(info)
    manifest = _manifest(trained, table, checks)
    for forecast, graph in packed(bench.supplies.values(), table):
        manifest.forecasts.append(forecast)
        graphs[forecast.graph] = graph
    return {
        bundle.MANIFEST: manifest.model_dump_json(indent=1).encode(),
        bundle.TABLE: table.content,
        bundle.SELF_TEST: self_test(table.content, _test_rows(trained, table)),
        bundle.DBC: link_dbc(table, reports, len(channels)),
        bundle.SPEC: spec.text.encode(),
        **({bundle.LOG_DBC: log_dbc.encode()} if (log_dbc := spec.log_format.dbc) else {}),
        **graphs,
    }


def _reports(trained: Trained) -> list[Report]:
    states = [(name, armed.verdict.state) for name, armed in trained.checks.items()]
    reports = _frames("States", states, _STATE_BITS)
    if trained.isolation:
        places = [(f"Candidate{k + 1}", place) for k, place in enumerate(trained.isolation.places)]
        answers = [
            f"{a.fault}{' intermittent' * a.intermittent}" for a in trained.isolation.answers
        ]
        reports += _frames("Diagnosis", places, _PLACE_BITS, ["none", *answers])
    values = [(name, v) for name, armed in trained.checks.items() for v in armed.draft.values]
    for title, bits in [("Value", 32), ("Values", 16)]:
        fields = [(f"{v.name} {name}", v.signal) for name, v in values if v.bits == bits]
        reports += _frames(title, fields, bits)
    if len(reports) > lib.FW_MAX_REPORTS:
        raise InputError(
            f"{trained.spec.path}: a reply would be {len(reports)} frames, over the limit of"
            f" {lib.FW_MAX_REPORTS}. Use fewer checks that send values."
        )
    return reports


def _frames(
    name: str, fields: list[tuple[str, Signal]], bits: int, meanings: Sequence[str] = ()
) -> list[Report]:
    count = _FRAME_BITS // bits
    return [
        Report(f"{name}{k + 1}", fields[first : first + count], bits, meanings)
        for k, first in enumerate(range(0, len(fields), count))
    ]


def _diagnoser(isolation: Isolation, table: Table) -> Diagnoser:
    return Diagnoser(tuple(map(table.number, isolation.places)), tuple(isolation.answers))


def _test_rows(trained: Trained, table: Table) -> Floats:
    """Real samples from across the training data, each channel's taken where it has one."""
    data = trained.bench.data
    sensors = np.column_stack(
        [
            values[np.arange(SELF_TEST_ROWS) * len(values) // SELF_TEST_ROWS]
            for values in map(data.samples, data.logged)
        ]
    )
    # A channel that the host supplies has no samples here, and rests mid-range.
    middles = [channel.format.offset for channel in table.inputs[len(data.logged) :]]
    return np.column_stack([sensors, np.tile(middles, (SELF_TEST_ROWS, 1))])


def _trace(table: Table, signal: Signal) -> Trace:
    format = signal.format
    return Trace(signal=table.number(signal), scale=format.scale, offset=format.offset)


def _check_info(trained: Trained, table: Table, name: str, armed: Armed) -> CheckInfo:
    draft, bench = armed.draft, trained.bench
    upstream = bench.program.sources_of([armed.verdict.state])
    thresholds = [
        Threshold(
            name=statistic.name,
            unit=statistic.unit,
            calibrated=statistic.band is None,
            trace=_trace(table, statistic.signal),
            low=band.low if math.isfinite(band.low) and not statistic.one_sided else None,
            high=band.high if math.isfinite(band.high) else None,
        )
        for statistic, band in zip(draft.statistics, armed.bands, strict=True)
    ]
    return CheckInfo(
        name=name,
        kind=trained.spec.checks[name].kind,
        summary=draft.summary,
        signal=table.number(armed.verdict.state),
        channel=draft.channel,
        unit=bench.data.channels[draft.channel].unit,
        persistence_s=armed.raise_ticks / bench.rate_hz,
        thresholds=thresholds,
        measured=_trace(table, bench.signal(draft.channel)),
        expected=_trace(table, draft.expected) if draft.expected else None,
        notes=[*draft.notes, *(n for s, n in bench.notes.items() if s.source in upstream)],
        regions=list(draft.regions),
        model=draft.model_info and draft.model_info.model_copy(),
    )


def _manifest(trained: Trained, table: Table, checks: list[CheckInfo]) -> Manifest:
    bench, settings, engine = trained.bench, trained.spec.settings, Engine(table.content)
    channels = []
    for channel in table.inputs:
        format, logged = channel.format, bench.data.logged.get(channel.name)
        column = logged.column if logged else channel.name
        channels.append(
            ChannelInfo(
                name=channel.name,
                column=column,
                unit=channel.unit,
                max_age_s=channel.max_age_ticks / bench.rate_hz,
                low=format.offset - format.scale * lib.FW_MAX,
                high=format.offset + format.scale * lib.FW_MAX,
                resolution=format.scale,
                swing=(logged.swing or abs(logged.centre) or 1.0) if logged else 0.0,
                logged_unit=bench.data.logged_units.get(column, ""),
            )
        )
    return Manifest(
        identity=engine.identity,
        rate_hz=settings.rate_hz,
        time_column=settings.time_column,
        row_rate_hz=settings.row_rate_hz,
        time_unit=settings.time_unit,
        channels=channels,
        checks=checks,
        calibration=trained.calibration,
        diagnoser=_diagnoser(trained.isolation, table) if trained.isolation else None,
        footprint=Footprint(
            table_bytes=len(table.content),
            memory_bytes=4 * engine.table.memory_words,
            operations=len(table.ops),
            constants_read_per_tick=sum(
                2 * op.outputs if op.opcode == lib.FW_OP_CURVE else len(op.params + op.weights)
                for op in table.ops
            ),
        ),
    )
