"""Runs a bundle's forecasts in worker processes, so that no graph can stop or hold up a tick."""

import json
import math
import subprocess
import sys
import threading
import time
import weakref
from array import array
from collections import deque
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Protocol

from onboard._core import lib
from onboard.bundle import Bundle
from onboard.engine import Engine
from onboard.forecast import Forecast, Window
from onboard.scheduling import keep_priority_from_children

START_TIMEOUT_S, FIRST_RETRY_S, LAST_RETRY_S = 60.0, 0.5, 60.0
# Ticks that come faster than real time, as on the rig, wait for a result until this share of its
# delay has passed. At their own pace it has passed already, so they never wait.
_PATIENCE = 0.5


@dataclass
class Request:
    window: bytes
    wait_until: float
    done: threading.Event = field(default_factory=threading.Event)
    answer: bytes | None = None


class Answerer(Protocol):
    def ask(self, window: bytes, wait_until: float) -> Request | None: ...

    def restart(self) -> None: ...


class Worker:
    """A process that is started again whenever it ends. Only a thread of its own talks to it.

    ready: set while it takes requests.
    """

    def __init__(self, forecast: Forecast, graph: bytes) -> None:
        picks = [astuple(pick) for pick in forecast.picks]
        self._greeting = [json.dumps([forecast.graph, picks]).encode(), graph]
        self.process: subprocess.Popen[bytes] | None = None
        self.ready, self._tried, self._closed = (threading.Event() for _ in range(3))
        self._requests: SimpleQueue[Request | None] = SimpleQueue()
        self._retry_s = FIRST_RETRY_S
        threading.Thread(target=self._keep_running, daemon=True).start()
        self._tried.wait()

    def ask(self, window: bytes, wait_until: float) -> Request | None:
        if not self.ready.is_set():
            return None
        request = Request(window, wait_until)
        self._requests.put(request)
        return request

    def restart(self) -> None:
        self.ready.clear()
        if self.process:
            self.process.kill()
        self._requests.put(None)

    def close(self) -> None:
        self._closed.set()
        self.restart()

    def _keep_running(self) -> None:
        while not self._closed.is_set():
            with suppress(OSError, EOFError):
                self._run_once()
            self._tried.set()
            self._closed.wait(self._retry_s)
            self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)

    def _run_once(self) -> None:
        # At the priority of the threads that send and store, a graph would hold them up.
        keep_priority_from_children()
        ours, theirs = Pipe()
        with ours:
            with theirs:
                command = [sys.executable, "-P", "-m", "onboard.worker"]
                self.process = subprocess.Popen(command, stdin=theirs.fileno())
            try:
                self._serve(ours)
            finally:
                self.ready.clear()
                self.process.kill()
                self.process.wait()

    def _serve(self, link: Connection) -> None:
        for message in self._greeting:
            link.send_bytes(message)
        if not link.poll(START_TIMEOUT_S):
            return
        link.recv_bytes()
        self._requests = SimpleQueue()
        self.ready.set()
        self._tried.set()
        while not self._closed.is_set() and (request := self._requests.get()):
            try:
                link.send_bytes(request.window)
                request.answer, self._retry_s = link.recv_bytes(), FIRST_RETRY_S
            finally:
                request.done.set()


class Host:
    """One forecast of a running monitor. Call `supply` before each tick, and `ask` after it."""

    def __init__(
        self, forecast: Forecast, worker: Answerer, engine: Engine, rate_hz: float
    ) -> None:
        self._forecast, self.worker, self._engine = forecast, worker, engine
        self._patience_s = _PATIENCE * forecast.delay / rate_hz
        self._window = Window(forecast.sources, forecast.history)
        self._asked: deque[Request | None] = deque(maxlen=forecast.delay)
        self.reset()

    def reset(self) -> None:
        self._window.clear()
        self._asked.extend([None] * self._forecast.delay)
        self._next_tick = math.nan

    def supply(self) -> None:
        """A result that isn't there is not supplied, which leaves its channels stale."""
        request, self._asked[0] = self._asked[0], None
        if request is None:
            return
        if not request.done.wait(max(0, request.wait_until - time.monotonic())):
            self._asked.extend([None] * self._forecast.delay)
            self.worker.restart()
        elif request.answer:
            words = array("I", request.answer)
            for channel, bits in zip(self._forecast.channels, words, strict=True):
                lib.fw_put(self._engine.monitor, channel, bits)

    def ask(self) -> None:
        next_tick, signals = self._engine.monitor.next_tick, self._engine.signals
        if (next_tick - self._next_tick) % (1 << 32) != 1:
            self.reset()
        self._next_tick = next_tick
        window = self._window.push([signals[source.channel] for source in self._forecast.sources])
        wait_until = time.monotonic() + self._patience_s
        self._asked.append(self.worker.ask(window, wait_until) if window else None)


def start_hosts(bundle: Bundle, engine: Engine) -> list[Host]:
    """Wait for each worker's first start. A worker ends when its host is dropped."""
    hosts = []
    for forecast in bundle.forecasts:
        worker = Worker(forecast, bundle.graphs[forecast.graph])
        hosts.append(Host(forecast, worker, engine, bundle.rate_hz))
        weakref.finalize(hosts[-1], worker.close)
    return hosts
