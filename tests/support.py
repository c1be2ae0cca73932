"""Small plants and shortcuts that many tests share."""

import contextlib
import io
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from faultwing.cli import main
from ground.evaluate.replay import Replayer
from ground.export.bundle import write_bundle
from ground.export.program import Format, Input, Program, Signal
from ground.export.table import assemble, run_whole
from ground.logs import Log
from ground.monitor.package import package
from ground.monitor.spec import parse_spec
from ground.monitor.train import train
from onboard.engine import Engine

SPEC = """
rate_hz = 1
[channels]
u = { unit = "V", max_age_s = 3 }
y = { unit = "mm", max_age_s = 3 }
z = { unit = "N", max_age_s = 3 }
[checks]
travel = { kind = "limit", channel = "y", min = 0, max = 40 }
alive = { kind = "frozen", channel = "y" }
gain = { kind = "residual", output = "y", inputs = ["u"], lags_s = [2], model = "linear" }
fuzzy = { kind = "residual", output = "z", inputs = ["u"], lags_s = [0], model = "anfis" }
net = { kind = "residual", output = "z", inputs = ["u"], lags_s = [0], model = "mlp" }
"""


def plant_columns(rows, seed=0):
    """y follows u two seconds later, and z is a curve of u."""
    rng = np.random.default_rng(seed)
    time = np.arange(-2.0, rows)
    u = np.sin(time / 9 + seed) + 0.5 * np.sin(time / 2.3) + rng.normal(0, 0.1, len(time))
    return {
        "time": time[2:],
        "u": u[2:].copy(),
        "y": 20 + 3 * u[:-2] + rng.normal(0, 0.05, rows),
        "z": 5 * np.tanh(2 * u[2:]) + rng.normal(0, 0.05, rows),
    }


def as_log(columns, name="log.csv"):
    channels = {key: np.asarray(v, np.float32) for key, v in columns.items() if key != "time"}
    return Log(Path(name), np.asarray(columns["time"], float), channels)


def write_csv(path, columns):
    pl.DataFrame(columns, nan_to_null=True).write_csv(path)
    return path


def build_bundle(path, spec, columns, labels=()):
    write_bundle(path, package(train(parse_spec(spec), [as_log(columns)], labels)))
    return path


def events_of(bundle, columns, check=None):
    events = Replayer(bundle).replay(as_log(columns)).events
    return [(e.time, str(e.state)) for e in events if check in (None, e.check)]


def alarms_of(bundle, columns, check=None):
    return [time for time, state in events_of(bundle, columns, check) if state == "fault"]


def raw_channel(program, exponent=0, offset=0, max_age=0, due_age=None):
    """A channel whose counts are its values."""
    due_age = max_age if due_age is None else due_age
    channel = Input(f"c{len(program.inputs)}", "", exponent, offset, due_age, max_age)
    program.inputs.append(channel)
    return Signal(channel, 0, Format(2.0**-exponent, offset * 2.0**-exponent))


def run_counts(program: Program, signals, samples):
    """Counts (ticks, signals) for samples (ticks, channels) or (ticks,)."""
    table = assemble(program, signals)
    columns = [program.inputs.index(channel) for channel in table.inputs]
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)[:, columns]
    return run_whole(Engine(table.content), samples, [table.number(s) for s in signals])


def with_crc_repaired(table):
    table = bytearray(table)
    table[12:16] = zlib.crc32(table[16:]).to_bytes(4, "little")
    return bytes(table)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def faultwing(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit:
            return Outcome(exit.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command never exited")
