"""The core decodes the user's own CAN messages, to the same bits as cantools."""

import math
import struct

import numpy as np
import pytest
from cantools.database import Message, Signal
from cantools.database.conversion import BaseConversion
from hypothesis import given, settings
from hypothesis import strategies as st

from ground.export.bus import Field, find_fields
from ground.export.program import Program
from ground.export.table import assemble
from onboard import InputError
from onboard._core import ffi, lib
from onboard.engine import Engine, TableError
from onboard.ports import fill_frame, new_frame
from tests.support import raw_channel, with_crc_repaired

DBC = """VERSION ""
BO_ 256 Power: 8 Node
 SG_ Volts : 55|16@0+ (0.01,0) [0|0] "V" Node
BO_ 2566844926 Engine: 3 Node
 SG_ Page M : 0|2@1+ (1,0) [0|0] "" Node
 SG_ Oil m1 : 8|12@1- (0.5,-40) [0|0] "degC" Node
 SG_ Fuel m2 : 8|12@1+ (2,0) [0|0] "kg" Node
BO_ 257 Wide: 16 Node
 SG_ Far : 96|8@1+ (1,0) [0|0] "" Node
BO_ 258 Short: 1 Node
 SG_ Spill : 4|8@1+ (1,0) [0|0] "" Node
"""
GHOST = DBC.replace("Volts :", "Volts m1 :") + "SG_MUL_VAL_ 256 Volts Ghost 1-1;\n"
ENGINE_ID = 0x18FEF1FE | lib.FW_EXTENDED


class Listener:
    """A link whose channels are c0, c1 and so on."""

    def __init__(self, fields, exponent=16):
        program = Program()
        channels = [raw_channel(program, exponent) for _ in {field.channel for field in fields}]
        self.table = assemble(program, channels, fields=fields).content
        self.engine, self.link = Engine(self.table), ffi.new("fw_link_t *")
        self.counters = ffi.new("uint16_t[]", len(channels))
        lib.fw_link_open(self.link, self.engine.monitor, self.counters, len(channels))

    def hear(self, identifier, data, from_serial=False):
        frame = new_frame()
        fill_frame(frame, identifier, data)
        frame.from_serial = from_serial
        self.engine.reset()
        lib.fw_link_receive(self.link, frame)
        return list(self.engine.monitor.signals[0 : len(self.counters)])


def fields_of(folder, *names, base_id=0x400, text=DBC):
    (folder / "bus.dbc").write_text(text)
    signals = {f"c{k}": name for k, name in enumerate(names)}
    return find_fields(folder / "monitor.toml", "bus.dbc", signals, base_id)


def test_a_big_endian_signal_at_the_end_of_its_message(tmp_path):
    listener = Listener(fields_of(tmp_path, "Power.Volts"))
    assert listener.hear(256, bytes.fromhex("000073D9FF1D06C3")) == [round(17.31 * 2**16)]


def test_multiplexed_signals_under_a_29_bit_identifier(tmp_path):
    listener = Listener(fields_of(tmp_path, "Engine.Oil", "Engine.Fuel"), exponent=1)
    stale = lib.FW_MARK_STALE
    assert listener.hear(ENGINE_ID, b"\x01\xff\x0f") == [-81, stale]
    assert listener.hear(ENGINE_ID, b"\x02\xff\x0f") == [stale, 4 * 4095]
    assert listener.hear(ENGINE_ID, b"\x03\xff\x0f") == [stale, stale]


def test_messages_that_share_a_name_feed_one_channel(tmp_path):
    twin = 'BO_ 300 Power: 1 Node\n SG_ Volts : 0|8@1+ (1,0) [0|0] "V" Node\n'
    listener = Listener(fields_of(tmp_path, "Power.Volts", text=DBC + twin), exponent=0)
    assert listener.hear(256, (500).to_bytes(8)) + listener.hear(300, b"\7") == [5, 7]


def test_a_cut_frame_another_identifier_or_a_serial_line_gives_no_sample(tmp_path):
    listener = Listener(fields_of(tmp_path, "Power.Volts"))
    for frame in [(256, bytes(7)), (256, bytes(12)), (256 | lib.FW_EXTENDED, bytes(8))]:
        assert listener.hear(*frame) == [lib.FW_MARK_STALE]
    assert listener.hear(256, bytes(8), from_serial=True) == [lib.FW_MARK_STALE]
    assert (listener.link.counts.corrupt, listener.link.counts.foreign) == (2, 2)


@st.composite
def messages(draw):
    is_float = draw(st.integers(0, 3)) == 0
    length = draw(st.sampled_from([32, 64]) if is_float else st.integers(1, 64))
    size = draw(st.integers(math.ceil(length / 8), 8))
    first, big = draw(st.integers(0, 8 * size - length)), draw(st.booleans())
    numbers = st.sampled_from([0.1, 0.01, -40.0, 1.0, 0.0, -273.15]) | st.floats(-1e9, 1e9)
    conversion = BaseConversion.factory(draw(numbers), draw(numbers), is_float=is_float)
    order = "big_endian" if big else "little_endian"
    signal = Signal("s", first ^ 7 if big else first, length, order, draw(st.booleans()))
    signal.conversion = conversion
    return Message(5, "m", size, [signal])


@settings(max_examples=300)
@given(messages(), st.integers(0, 2**32))
def test_every_bit_of_a_sample_is_cantools(message, seed):
    rng = np.random.default_rng(seed)
    for data in [bytes(message.length), b"\xff" * message.length, rng.bytes(message.length)]:
        with np.errstate(over="ignore"):
            expected = np.float32(float(message.decode(data)["s"]))
        # At this exponent, one count is finer than the binary32's last bit.
        exponent = 28 - math.frexp(expected)[1] if np.isfinite(expected) else 0
        listener = Listener([Field("c0", message, message.signals[0], None)], exponent)
        counts = math.ldexp(expected, exponent) if np.isfinite(expected) else lib.FW_MARK_STALE
        assert listener.hear(5, data) == [counts]


def test_a_scale_and_offset_that_cancel_give_exactly_zero():
    signal = Signal("s", 0, 16, conversion=BaseConversion.factory(0.1, -40))
    listener = Listener([Field("c0", Message(5, "m", 2, [signal]), signal, None)], exponent=70)
    assert listener.hear(5, struct.pack("<H", 400)) == [0]


@pytest.mark.parametrize(
    ("at", "value"), [(4, 1), (6, 9), (6, 7), (8, 49), (9, 0), (11, 2), (11, 3), (13, 33), (12, 65)]
)
def test_the_loader_refuses_a_field_out_of_range(tmp_path, at, value):
    listener = Listener(fields_of(tmp_path, "Power.Volts"))
    table = bytearray(listener.table)
    table[listener.engine.table.header.fields.offset + at] = value
    with pytest.raises(TableError, match="out of range"):
        Engine(with_crc_repaired(table))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("Power.Volt", {}, 'closest is "Power.Volts"'),
        ("Wide.Far", {}, "16 bytes"),
        ("Short.Spill", {}, "outside its message"),
        ("Engine.Oil", {"text": DBC.replace("0|2@1+ (1,0)", "0|2@1+ (2,0)")}, "is scaled"),
        ("Engine.Oil", {"text": DBC.replace("Oil m1", "Oil m5")}, "Page is 5"),
        ("Engine.Fuel", {"text": DBC.replace("0|2@1+", "0|2@1-")}, "Page is 2"),
        ("Power.Volts", {"text": GHOST}, "doesn't say by what"),
        ("Power.Volts", {"base_id": 256}, "Set can_base_id = 0x580"),
        ("Power.Volts", {"text": "BO_ what"}, "line 1"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(tmp_path, name, options, words):
    with pytest.raises(InputError, match=words):
        fields_of(tmp_path, name, **options)
