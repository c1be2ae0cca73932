import numpy as np
import pytest

from onboard import read_bundle
from onboard._core import ffi, lib
from onboard.engine import Engine, TableError
from tests.support import with_crc_repaired


@pytest.fixture(scope="module")
def table(bundle):
    return read_bundle(bundle).table


def is_refused(table):
    try:
        Engine(table)
    except TableError:
        return True
    return False


def test_every_truncation_and_any_extra_byte_is_refused(table):
    assert not is_refused(table)
    assert all(is_refused(table[:length]) for length in range(len(table)))
    assert is_refused(table + b"\0")


def test_a_flipped_bit_in_any_byte_is_refused(table):
    for at in range(len(table)):
        flipped = bytearray(table)
        flipped[at] ^= 1 << (at % 8)
        assert is_refused(bytes(flipped)), at


def test_a_mutated_table_is_refused_or_stays_within_its_memory(table):
    rng, loaded = np.random.default_rng(0), 0
    samples = rng.normal(0, 30, (20, 512)).astype(np.float32)
    for _ in range(1500):
        words = np.frombuffer(table, np.uint16).copy()
        words[rng.integers(8, min(len(words), 900))] = rng.choice([0, 1, 2, 63, 0x7FFF, 0xFFFF])
        try:
            engine = Engine(with_crc_repaired(words.tobytes()))
        except TableError:
            continue
        loaded += 1
        engine.run(samples[:, : engine.channel_count].copy(), 20, [], np.empty(0, np.int32))
        assert engine._memory[engine.table.memory_words] == 0
    assert 100 < loaded < 1400


def test_too_little_memory_and_bad_pointers_are_refused(table):
    engine = Engine(table)
    monitor, words = ffi.new("fw_monitor_t *"), engine.table.memory_words
    memory, aligned = ffi.new("int32_t[]", words), engine.table.header
    assert lib.fw_load(monitor, aligned, len(table), memory, words - 1) == lib.FW_NO_MEMORY
    assert lib.fw_load(monitor, aligned, len(table), ffi.NULL, words) == lib.FW_BAD_ARGUMENT
    odd = ffi.cast("char *", aligned) + 1
    assert lib.fw_load(monitor, odd, len(table), memory, words) == lib.FW_BAD_ARGUMENT
    assert monitor.signals == ffi.NULL
    assert lib.fw_put(engine.monitor, engine.channel_count, 0) == lib.FW_BAD_ARGUMENT
