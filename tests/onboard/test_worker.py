"""A forecast's worker beside the process that it serves."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from onboard import InputError
from onboard.forecast import Forecast, Pick, Source
from onboard.hosting import Worker
from onboard.scheduling import set_priority
from tests.forecast.graphs import HISTORY, straight_line

SOURCES = Source(0, 1, 0), Source(1, 1, 0)
FORECAST = Forecast("line.onnx", HISTORY, 1, SOURCES, (Pick("value", 0, 1),), (2,))


def test_signals_that_are_meant_for_the_monitor_leave_it_running():
    with closing(Worker(FORECAST, straight_line())) as worker:
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            worker.process.send_signal(number)
        request = worker.ask(bytes(4 * HISTORY * len(SOURCES)), 0)
        assert request.done.wait(600)
        assert request.answer == bytes(4)


def test_it_never_takes_the_monitors_real_time_priority():
    def policy_of_worker():
        set_priority(1)
        with closing(Worker(FORECAST, straight_line())) as worker:
            return os.sched_getscheduler(worker.process.pid)

    with ThreadPoolExecutor(1) as thread:
        try:
            assert thread.submit(policy_of_worker).result() == os.SCHED_OTHER
        except InputError:
            pytest.skip("needs `ulimit -r 1`")
