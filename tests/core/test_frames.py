from cantools.autosar.end_to_end import compute_profile5_crc
from hypothesis import given
from hypothesis import strategies as st

from onboard._core import ffi, lib
from onboard.ports import SerialPort, frame_data, new_frame

BYTE, WORD = st.integers(0, 255), st.integers(0, 2**32 - 1)


def sealed(identifier, data_id, word=0, counter=0, flags=0):
    frame = new_frame()
    lib.fw_frame_seal(frame, identifier, data_id, ffi.new("fw_payload_t *", (word, counter, flags)))
    return frame


class Pipe:
    def __init__(self, chunks=()):
        self.chunks = list(chunks)

    def read(self, wait_s):
        return self.chunks.pop(0)

    def write(self, data):
        self.chunks.append(data)


def encoded(*frames):
    pipe = Pipe()
    port = SerialPort(pipe)
    for frame in frames:
        port.send(frame)
    port.flush()
    return pipe.chunks[0]


def decoded(*chunks):
    port = SerialPort(Pipe(chunks))
    return [(f.id, frame_data(f)) for _ in chunks for f in port.receive()], port.malformed


def test_autosars_example():
    assert frame_data(sealed(0, 0x1234)).hex() == "1cca000000000000"
    assert frame_data(sealed(0, 0x1234, counter=1)).hex() == "cf8d010000000000"


@given(st.integers(0, 0xFFFF), WORD, BYTE, BYTE)
def test_the_crc_is_cantools(data_id, word, counter, flags):
    data = frame_data(sealed(1, data_id, word, counter, flags))
    assert int.from_bytes(data[:2], "little") == compute_profile5_crc(data, data_id)


def test_any_flipped_bit_another_data_id_or_a_cut_frame_is_refused():
    frame, payload = sealed(1, 77, 0xDEADBEEF), ffi.new("fw_payload_t *")
    assert lib.fw_frame_open(frame, 77, payload)
    assert not lib.fw_frame_open(frame, 78, payload)
    for bit in range(64):
        frame.data[bit // 8] ^= 1 << bit % 8
        assert not lib.fw_frame_open(frame, 77, payload)
        frame.data[bit // 8] ^= 1 << bit % 8
    frame.length = 7
    assert not lib.fw_frame_open(frame, 77, payload)


@given(st.integers(0, 0x7FF), WORD, BYTE)
def test_serial_bytes_are_cobs(identifier, word, counter):
    frame = sealed(identifier, 5, word, counter)
    plain = identifier.to_bytes(2, "little") + frame_data(frame)
    cobs = b"".join(bytes([len(run) + 1]) + run for run in plain.split(b"\0"))
    assert encoded(frame) == cobs + b"\0"


def test_frames_may_be_split_at_any_byte():
    frames = [sealed(0x400, 1), sealed(0x600, 2, 0xFFFFFFFF)]
    stream, expected = encoded(*frames), [(f.id, frame_data(f)) for f in frames]
    for cut in range(len(stream)):
        assert decoded(stream[:cut], stream[cut:]) == (expected, 0)


@given(st.binary(max_size=40))
def test_framing_recovers_after_junk(junk):
    frame = sealed(0x401, 1, 42)
    assert decoded(junk + b"\0" + encoded(frame))[0][-1] == (0x401, frame_data(frame))


def test_endless_bytes_with_no_terminator_count_once():
    frame = sealed(0x401, 1)
    assert decoded(b"\x01" * 100_000, b"\0" + encoded(frame)) == ([(0x401, frame_data(frame))], 1)
