import gc
import signal
import sys
import threading

import can  # noqa: F401  (whole, before `main` can keep asammdf from it)
import pytest

from benchmarks.sensors import pump_bundle


@pytest.fixture(scope="session")
def pump(tmp_path_factory):
    """100 Hz. `overflow` is a limit of 30 on the flow, and `pump` is an ANFIS residual."""
    return pump_bundle(tmp_path_factory.mktemp("pump") / "pump.fwb")


@pytest.fixture(scope="session")
def latching(tmp_path_factory):
    """The same, but `overflow` latches."""
    return pump_bundle(tmp_path_factory.mktemp("pump") / "latching.fwb", latch=True)


@pytest.fixture(autouse=True)
def _process_settings_restored():
    """`main` sets up the whole process, and some tests call it in this one."""
    numbers = signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1
    handlers = {number: signal.getsignal(number) for number in numbers}
    switch_s, hook = sys.getswitchinterval(), threading.excepthook
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)
    sys.setswitchinterval(switch_s)
    threading.excepthook = hook
    gc.unfreeze()
    if sys.modules.get("asammdf", True) is None:
        del sys.modules["asammdf"]
