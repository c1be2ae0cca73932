"""One contract, on every link. `.ci/vcan` runs the SocketCAN cases where the kernel has none."""

import os
import select
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import pytest

import hil.rig
from hil import Rig, Scenario
from hil.ptys import Pty, SlcanAdapter
from hil.session import Sealer
from hil.targets import Connection
from onboard import Monitor
from onboard._core import lib
from onboard.can_port import CanPort
from onboard.loop import SynchronousLoop
from onboard.ports import SerialLine, SerialPort, fill_frame, frame_data, new_frame

VCAN = os.environ.get("FAULTWING_VCAN")
needs_vcan = pytest.mark.skipif(not VCAN, reason="set FAULTWING_VCAN to a vcan interface")
CAN_LINKS = ["virtual", "slcan", pytest.param("socketcan", marks=needs_vcan)]
LINKS = ["serial", *CAN_LINKS]


@dataclass
class Ends:
    """options: those with which `faultwing-onboard` opens the far end, if another process can."""

    near: object
    open_far: object
    options: list | None
    pty: Pty | None = None


@contextmanager
def link_of(kind):
    with ExitStack() as stack:

        def kept(port):
            return stack.enter_context(closing(port))

        if kind in ("virtual", "socketcan"):
            address = "virtual:contract" if kind == "virtual" else f"socketcan:{VCAN}"
            options = None if kind == "virtual" else ["--can", address]
            yield Ends(kept(CanPort(address)), lambda: kept(CanPort(address)), options)
        elif kind == "serial":
            pty = kept(Pty())
            far = lambda: kept(SerialPort(SerialLine(pty.device)))  # noqa: E731
            yield Ends(SerialPort(pty), far, ["--serial", pty.device], pty)
        else:
            pty = kept(Pty())
            far = lambda: kept(CanPort(f"slcan:{pty.device}", {"sleep_after_open": 0}))  # noqa: E731
            options = ["--can", f"slcan:{pty.device}", "--can-option", "sleep_after_open=0"]
            yield Ends(SlcanAdapter(pty), far, options, pty)


@pytest.fixture(params=LINKS)
def ends(request):
    with link_of(request.param) as ends:
        yield ends


def send(port, frames):
    frame = new_frame()
    for identifier, data in frames:
        fill_frame(frame, identifier, data)
        port.send(frame)
    port.flush()


def take(port, count):
    frames = []
    for _ in range(count + 400):
        frames += [(frame.id, frame_data(frame)) for frame in port.receive()]
        if len(frames) >= count:
            break
    return frames


def test_frames_arrive_whole_and_in_order_both_ways(ends):
    far = ends.open_far()
    frames = [(k * 31 % 0x800, bytes((k * 8 + j) % 256 for j in range(8))) for k in range(64)]
    for sender, receiver in [(ends.near, far), (far, ends.near)]:
        send(sender, frames)
        assert take(receiver, len(frames)) == frames
        assert receiver.malformed == 0


def test_a_quiet_link_gives_nothing_and_no_echo(ends):
    far = ends.open_far()
    send(ends.near, [(1, bytes(8))])
    assert take(far, 1) == [(1, bytes(8))]
    assert [list(port.receive(wait)) for port in (far, ends.near) for wait in (0, 0.01)] == [[]] * 4


@pytest.mark.parametrize("kind", CAN_LINKS)
def test_can_carries_short_frames_and_29_bit_identifiers(kind):
    frames = [
        (0x123, b""),
        (0x123 | lib.FW_EXTENDED, b"\1\2"),
        (0x1FFFFFFF | lib.FW_EXTENDED, b"\3"),
    ]
    with link_of(kind) as ends:
        far = ends.open_far()
        send(ends.near, frames)
        assert take(far, 3) == frames


def test_in_a_burst_at_a_slow_receiver_every_frame_arrives_or_is_counted(ends, bundle):
    far, monitor = ends.open_far(), Monitor(bundle)
    loop, sealer = SynchronousLoop(monitor, far, print, lambda: 0), Sealer(monitor.engine)
    send(ends.near, [sealer.message(0, 0)[:2] for _ in range(2000)])
    for _ in range(4000):
        if loop.counts["accepted"] + getattr(far, "overruns", 0) < 2000:
            ends.near.flush()
            loop.poll()
    assert loop.counts["accepted"] + getattr(far, "overruns", 0) == 2000


@contextmanager
def monitor_at(ends, bundle):
    """In a process of its own, unless the link exists only in this one."""
    if ends.options:
        command = [sys.executable, "-m", "onboard", str(bundle), *ends.options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.terminate()
        return
    loop, done = SynchronousLoop(Monitor(bundle), ends.open_far(), print), threading.Event()
    thread = threading.Thread(target=lambda: [loop.poll() for _ in iter(done.is_set, True)])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_monitor_equals_replay_through_corruption_and_loss(ends, bundle, faulty_log):
    class LinkRig(Rig):
        @contextmanager
        def connect(self):
            with monitor_at(ends, bundle):
                yield Connection(ends.near)

    scenario = Scenario.parse("""
        faults.noise = { kind = "corruption", start_s = 20, duration_s = 30 }
        faults.loss = { kind = "loss", start_s = 60, duration_s = 30 }
        faults.known = { kind = "recorded", start_s = 250 }
        requirements.QUIET = { kind = "no_false_alarm" }
        requirements.SEEN = { kind = "detection", fault = "known", within_ms = 6e5 }
    """)
    result = LinkRig(bundle, deadline_s=600, scenario=scenario).run(faulty_log)
    assert (result.verdict, result.mismatches, result.bad_frames) == ("pass", 0, 0), result.reasons
    assert 390 <= result.ticks < 400


@needs_vcan
def test_socketcan_drops_frames_and_the_port_knows_how_many():
    with link_of("socketcan") as ends:
        far = ends.open_far()
        send(ends.near, [(1, bytes(8))] * 5000)
        assert 0 < far.overruns < 5000
        assert len(take(far, 5000 - far.overruns)) == 5000 - far.overruns


def test_ticks_go_on_after_endless_bytes_and_with_frames_split_at_every_byte(bundle, faulty_log):
    class Dribble(Pty):
        def write(self, data):
            for byte in data:
                super().write(bytes([byte]))
            super().write(b"")

    class NoisyRig(Rig):
        @contextmanager
        def connect(self):
            with (
                closing(Dribble()) as pty,
                monitor_at(Ends(None, None, ["--serial", pty.device]), bundle),
            ):
                Pty.write(pty, b"\1" * 300_000)
                yield Connection(SerialPort(pty))

    result = NoisyRig(bundle, deadline_s=600, scenario=Scenario(duration_s=50)).run(faulty_log)
    assert (result.verdict, result.ticks) == ("pass", 50)


def test_an_external_target_is_reached_by_a_pyserial_url(bundle, faulty_log, monkeypatch):
    monkeypatch.setitem(hil.rig._START_TIMEOUT_S, "external", 600)

    class Accepted:
        def read(self, wait_s):
            return peer.recv(4096) if select.select([peer], [], [], wait_s)[0] else b""

        def write(self, data):
            peer.sendall(data)

    def serve():
        nonlocal peer
        with server.accept()[0] as peer:
            loop = SynchronousLoop(Monitor(bundle), SerialPort(Accepted()), print)
            while loop.timing.ticks < 20:
                loop.poll()

    peer = None
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        result = Rig(bundle, target="external", port=url, deadline_s=600).run(faulty_log)
    assert (result.verdict, result.mismatches) == ("fail", 0)
    assert result.ticks >= 19
    assert "the link was lost" in result.reasons[0]
