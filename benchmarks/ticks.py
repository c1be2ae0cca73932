"""A monitor from Python, a tick at a time and in a batch, against onnxruntime on the same net.

The monitor is trained as a user's is: the imported net, and a limit on each of its outputs.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import Context, Race, Rows, side_by_side, trained
from benchmarks.nets import SIZES, Net
from ground.arrays import Floats, Ints
from ground.evaluate.replay import Replayer
from ground.logs import Log
from onboard import Monitor

_ROWS, _STEPS, _BATCH = 200_000, 5000, 4096
_RAISE_TICKS, _CLEAR_TICKS, _LIMIT_QUANTILE, _TRUSTED = 2, 20, 0.995, 1.5


def measure(context: Context) -> Rows:
    for net in (Net.drawn(sizes, _ROWS) for sizes in SIZES):
        channels = {f"x{k}": column.copy() for k, column in enumerate(net.x.T)}
        log = Log(Path("net.csv"), np.arange(float(_ROWS)), channels)
        limits = np.quantile(net.model.predict(net.x), _LIMIT_QUANTILE, axis=0)
        replayer = _monitor(net, log, limits, context.scratch)
        yield _tick(net, Monitor(replayer.bundle))
        yield _replay(net, log, limits, replayer)


def _monitor(net: Net, log: Log, limits: Floats, scratch: Path) -> Replayer:
    (graph := scratch / "net.onnx").write_bytes(net.onnx())
    lines = ["rate_hz = 1", "name_sensors = false", "[channels]"]
    lines += [f"{name} = {{}}" for name in log.channels]
    for k, limit in enumerate(limits, 1):
        lines += [f"[features.y{k}]", 'kind = "imported"', f'file = "{graph}"', f"output = {k}"]
        lines += [f"inputs = {list(log.channels)}", f"[checks.limit{k}]", 'kind = "limit"']
        lines += [f'channel = "y{k}"', f"max = {limit}", f"persistence_s = {_RAISE_TICKS}"]
        lines += [f"clear_s = {_CLEAR_TICKS}"]
    return trained("\n".join(lines), [log], (), scratch)


def _tick(net: Net, monitor: Monitor) -> Race:
    """Both are handed a list of floats. Ours also runs its checks; theirs runs the net alone."""
    rows, session = net.x[:_STEPS].tolist(), net.session()
    x, y = np.zeros_like(net.x[:1]), np.zeros((1, len(net.arrays[-1])), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)

    def ours() -> None:
        for row in rows:
            monitor.step(row)

    def theirs() -> None:
        for row in rows:
            x[0] = row
            session.run_with_iobinding(binding)

    our_s, their_s = side_by_side(ours, theirs, rounds=25)
    assert np.allclose(y.ravel(), net.model.predict(x).ravel(), atol=1e-4)
    what = f"Monitor.step, {net.name}"
    return Race(what, our_s / _STEPS, "onnxruntime with IOBinding", their_s / _STEPS, target=5)


def _replay(net: Net, log: Log, limits: Floats, replayer: Replayer) -> Race:
    """Both start from the log's columns in memory, and end with the times of alarms."""
    theirs = _in_numpy(net, log, limits.astype(np.float32))
    our_s, their_s = side_by_side(lambda: replayer.replay(log), theirs)
    found, expected = len(replayer.replay(log).alarms), sum(map(len, theirs()))
    assert abs(found - expected) < expected / 20, (found, expected)
    what = f"replay of {_ROWS:,} ticks, {net.name}: a tick"
    return Race(what, our_s / _ROWS, "onnxruntime batch and numpy", their_s / _ROWS, target=0.2)


def _in_numpy(net: Net, log: Log, limits: Floats) -> Callable[[], list[Ints]]:
    session = net.session()

    def alarms() -> list[Ints]:
        x = np.column_stack(list(log.channels.values()))
        batches = np.split(x, range(_BATCH, len(x), _BATCH))  # faster than all at once
        y = np.vstack([session.run(None, {"x": batch})[0] for batch in batches])
        trusted = np.logical_and.reduce([np.abs(c) <= _TRUSTED for c in log.channels.values()])
        ticks = np.flatnonzero(trusted)
        return [ticks[_onsets(column)] for column in (y[ticks] > limits).T]

    return alarms


def _onsets(beyond: np.ndarray) -> Ints:
    """Some ticks in a row beyond the limit raise a fault, and more within it clear it."""
    starts = np.flatnonzero(np.diff(beyond, prepend=~beyond[:1]))
    lengths = np.diff(starts, append=len(beyond))
    decisive = starts[lengths >= np.where(beyond[starts], _RAISE_TICKS, _CLEAR_TICKS)]
    failing = beyond[decisive]
    return decisive[failing & np.diff(failing, prepend=False)] + _RAISE_TICKS - 1
