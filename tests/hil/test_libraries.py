"""Against the ways in which python-can, pyserial and onnxruntime really behave."""

import errno
import os
import select
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import can
import pytest
import serial
from onnx import TensorProto, helper
from serial.rfc2217 import PortManager

from hil.ptys import Pty
from onboard import InputError
from onboard.can_port import CanPort, parse_can_options
from onboard.inference import Inference
from onboard.ports import SerialLine, SerialPort
from tests.hil.test_links import link_of, send, take

SOUND = b"t4002ABCD\r", (0x400, b"\xab\xcd")


@pytest.fixture
def pty():
    with closing(Pty()) as pty:
        yield pty


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def fail(error):
    raise error


@pytest.mark.parametrize("code", [errno.ENOBUFS, None])
def test_a_full_transmit_queue_is_waited_for_but_not_for_ever(monkeypatch, code):
    def send_when_there_is_room(message):
        if next(refusals, False):
            raise can.CanOperationError("No room", code) from (code and OSError(code, "No room"))
        really_send(message)

    with link_of("virtual") as ends:
        far, really_send, refusals = ends.open_far(), ends.near._bus.send, iter([True] * 3)
        monkeypatch.setattr(ends.near._bus, "send", send_when_there_is_room)
        monkeypatch.setattr("time.sleep", lambda _: None)
        send(ends.near, [(1, b"a")])
        assert take(far, 1) == [(1, b"a")]
        refusals = iter([True] * 9999)
        with pytest.raises(OSError, match="No room"):
            send(ends.near, [(1, b"b")])


@pytest.mark.parametrize("junk", [b"t123211ZZ\r", b"t12\r", b"\xff\r", b"t4008ABCD\r"])
def test_junk_from_slcan_is_counted_and_costs_no_frame_behind_it(junk):
    with link_of("slcan") as ends:
        far = ends.open_far()
        ends.pty.write(junk + b"r1230\r" + SOUND[0])
        assert (take(far, 1), far.malformed) == ([SOUND[1]], 1)


@pytest.mark.parametrize("cut", range(1, 11))
def test_a_frame_cut_short_on_python_cans_serial_interface_is_counted(pty, cut):
    whole = bytes.fromhex("aa 00000000 02 00040000 abcd bb")
    with closing(CanPort(f"serial:{pty.device}", {"timeout": 0.01})) as port:
        pty.write(whole[:cut])
        for _ in range(400):
            assert port.malformed or list(port.receive()) == []
        assert port.malformed == 1


def test_a_driver_that_fails_on_every_call_has_lost_its_link(monkeypatch):
    with link_of("virtual") as ends:
        port, gone = ends.near, can.CanOperationError("The hardware handle is invalid")
        for _ in range(2000):
            with monkeypatch.context() as patch:
                patch.setattr(port._bus, "recv", lambda _: fail(gone))
                assert list(port.receive()) == []
            assert list(port.receive(0)) == []
        monkeypatch.setattr(port._bus, "recv", lambda _: fail(gone))
        with pytest.raises(OSError, match="handle is invalid"):
            [list(port.receive()) for _ in range(2000)]


def test_an_unplugged_slcan_adapter_is_let_go_of():
    pty = Pty()
    port = CanPort(f"slcan:{pty.device}", parse_can_options(["sleep_after_open=0"]))
    held = Path(f"/proc/self/fd/{port._bus.fileno()}")
    pty.close()
    with pytest.raises(OSError, match="Input/output error"):
        list(port.receive())
    port.close()
    assert not os.path.lexists(held)


def test_overruns_are_the_drops_of_socketcans_own_socket(monkeypatch):
    """Linux counts them alike for every kind of socket, so UDP stands in where vcan is missing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as small:
        small.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        small.bind(("127.0.0.1", 0))
        monkeypatch.setattr(can, "Bus", lambda *_: SimpleNamespace(socket=small))
        port, kept = CanPort("socketcan:none"), 0
        for _ in range(100):
            small.sendto(b"x", small.getsockname())
        while kept + port.overruns < 100 and select.select([small], [], [], 30)[0]:
            kept += len(small.recv(1))
        assert 0 < port.overruns == 100 - kept


def test_a_missing_driver_gives_one_line_and_no_log(monkeypatch, caplog):
    def open_bus(*_, **__):
        can.log.getChild("vendor").error("The library is unavailable.")
        raise NameError("name 'canOpenChannel' is not defined")

    monkeypatch.setattr(can, "Bus", open_bus)
    with pytest.raises(InputError, match="whose driver is installed"):
        CanPort("virtual:0")
    assert caplog.records == []


def test_two_programs_never_share_out_the_bytes_of_one_device(pty):
    with closing(SerialLine(pty.device)), pytest.raises(InputError, match="another program"):
        SerialLine(pty.device)
    SerialLine(pty.device).close()


def test_frames_that_a_line_refused_are_not_sent_later():
    line = SimpleNamespace(write=lambda _: fail(OSError()))
    port, written = SerialPort(line), []
    with pytest.raises(OSError):  # noqa: PT011
        send(port, [(1, bytes(8))] * 5)
    line.write = written.append
    send(port, [(2, bytes(8))])
    assert len(b"".join(written)) == 12


def test_a_write_to_a_device_that_has_hung_can_time_out(pty):
    line = SerialLine(pty.device, write_timeout_s=0.01)
    with closing(line), pytest.raises(OSError, match="Write timeout"):
        line.write(bytes(1 << 20))


def test_a_socket_gives_all_that_has_come_in_one_read(server):
    line = SerialLine(f"socket://127.0.0.1:{server.getsockname()[1]}")
    with closing(line), server.accept()[0] as peer:
        peer.sendall(bytes(range(200)))
        assert line.read(600) == bytes(range(200))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_waiting_never_configures_a_remote_port_again(server):
    heard = bytearray()

    def echo():
        with server.accept()[0] as peer, suppress(OSError):
            manager = PortManager(
                serial.serial_for_url("loop://"), SimpleNamespace(write=peer.send)
            )
            while data := peer.recv(4096):
                heard.extend(data)
                peer.sendall(b"".join(manager.filter(data)))

    threading.Thread(target=echo, daemon=True).start()
    url = f"rfc2217://127.0.0.1:{server.getsockname()[1]}?timeout=600"
    with closing(SerialLine(url, write_timeout_s=5)) as line:
        heard.clear()
        assert [line.read(wait_s) for wait_s in (0, 0.001, 0.002)] == [b""] * 3
        line.write(b"x")
        assert (line.read(600), heard) == (b"x", b"x")


def test_onnxruntime_prints_nothing_about_a_damaged_graph(capfd):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 3, 2]) for n in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    assert Inference(model.SerializeToString(), "m.onnx").shape == (3, 2, 3, 2)
    with pytest.raises(InputError, match="not a usable forecast"):
        Inference(model.SerializeToString().replace(b"Relu", b"\xff" * 4), "m.onnx")
    assert capfd.readouterr() == ("", "")
