"""The wire models against published figures, and the simulation against its bound."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hil.wire import BitTiming, CanBus, Message, Stream, Uart, bus_load, response_times
from hil.wire.frames import FD_SIZES, crc15, stuff_bits
from onboard._core import lib

MS = 1_000_000
MEGABIT = BitTiming(1_000_000)


def deliveries(wire, until_ns):
    return list(iter(lambda: wire.next_delivery(until_ns), None))


def test_the_crc_has_its_catalogued_check_value():
    assert crc15("".join(f"{byte:08b}" for byte in b"123456789")) == 0x059E


def test_a_stuff_bit_counts_towards_the_next_run():
    assert [stuff_bits(bits) for bits in ("0000", "00000", "000001111", "0" * 10)] == [0, 1, 2, 2]


@pytest.mark.parametrize("size", range(9))
def test_the_longest_frames_are_those_of_davis_et_al(size):
    assert MEGABIT.longest_ns(Stream("", 1, size, MS)) == (55 + 10 * size) * 1000
    assert MEGABIT.longest_ns(Stream("", lib.FW_EXTENDED, size, MS)) == (80 + 10 * size) * 1000


def test_a_frame_of_zeros_has_the_stuff_bits_counted_by_hand():
    # 19 zeros of header and a CRC of 15 more take 6 stuff bits, and 13 bits follow.
    assert MEGABIT.duration_ns(Message(0, b"")) == (34 + 6 + 13) * 1000


@given(st.integers(0, 0x7FF), st.booleans(), st.sampled_from(FD_SIZES), st.randoms())
def test_no_frame_is_longer_than_the_longest(identifier, extended, size, rng):
    timing, identifier = BitTiming(500_000, 2_000_000), identifier | lib.FW_EXTENDED * extended
    data = bytes(rng.choice([0, 0x3C, 0xFF, rng.randrange(256)]) for _ in range(size))
    for fd in [True] + [False] * (size <= 8):
        longest = timing.longest_ns(Stream("", identifier, size, MS, fd=fd))
        assert 0.75 * longest < timing.duration_ns(Message(identifier, data, fd)) <= longest


def test_the_data_phase_of_fd_runs_at_its_own_rate():
    stream = Stream("", 1, 64, MS, fd=True)
    assert BitTiming(500_000, 2_000_000).longest_ns(stream) == 33 * 2000 + 679 * 500


def test_the_lowest_identifier_wins_and_a_frame_under_way_is_not_cut_short():
    bus, extended = CanBus(MEGABIT), 0x100 << 18 | lib.FW_EXTENDED
    bus.submit("first", Message(0x7FF, b""), 0)
    for identifier in (0x101, extended, 0x100, 0x002):
        bus.submit(str(identifier), Message(identifier, b""), 1000)
    assert [d.message.id for d in deliveries(bus, MS)] == [0x7FF, 0x002, 0x100, extended, 0x101]


def test_a_thousand_frames_take_as_long_as_the_bit_rate_says():
    bus, message = CanBus(BitTiming(125_000)), Message(0x555, b"\x55" * 8)
    for _ in range(1000):
        bus.submit("node", message, 0)
    assert 888 * MS <= deliveries(bus, 2000 * MS)[-1].arrived_ns <= 912 * MS


def test_frames_hit_by_errors_are_sent_again_the_same_way_every_time():
    def run(errors):
        bus = CanBus(MEGABIT, [Stream("other", 9, 8, MS, MS // 2)], errors, seed=4)
        for k in range(100):
            bus.submit("node", Message(5, bytes([k])), 0)
        return [d for d in deliveries(bus, 50 * MS) if d.node == "node"], bus.error_frames

    (clean, none), (noisy, some) = run(None), run(MS // 4)
    assert [d.message.data[0] for d in noisy] == list(range(100))
    assert none == 0 < some
    assert noisy[-1].arrived_ns > clean[-1].arrived_ns + 10 * 23_000
    assert run(MS // 4) == (noisy, some)


def test_a_uart_takes_ten_bits_a_byte_and_its_adapter_delivers_in_batches():
    line = Uart(120_000, {"slow": 16 * MS})
    for node in ["quick"] * 2 + ["slow"] * 17:
        line.submit(node, Message(1, bytes(8)), 0)
    assert [d.arrived_ns / MS for d in deliveries(line, 99 * MS)] == [1, 2, *[16] * 16, 32]


def test_the_example_in_which_the_second_instance_is_the_worst():
    streams = [Stream("", k, 7, int(ms * MS)) for k, ms in enumerate([2.5, 3.5, 3.5])]
    assert response_times(BitTiming(125_000), streams) == [2 * MS, 3 * MS, 3.5 * MS]


def test_an_overloaded_bus_has_no_bound_below_the_overload():
    streams = [Stream("", k, 7, 2 * MS) for k in range(3)]
    assert bus_load(BitTiming(125_000), streams) == 1.5
    assert response_times(BitTiming(125_000), streams) == [2 * MS, None, None]


def random_bus(rng):
    timing, count = BitTiming(500_000, 2_000_000), rng.randint(2, 7)
    load, streams = rng.uniform(0.3, 0.9), []
    for identifier in rng.sample(range(0x800), count):
        identifier = rng.choice([identifier, identifier, identifier << 18 | lib.FW_EXTENDED])
        fd = rng.random() < 0.2
        size = rng.choice(FD_SIZES) if fd else rng.randint(0, 8)
        cost = timing.longest_ns(Stream("", identifier, size, 1, fd=fd))
        period = int(cost * count / load * rng.uniform(0.8, 1.6))
        jitter = rng.choice([0, rng.randrange(2 * period)])
        streams.append(Stream(str(identifier), identifier, size, period, jitter, fd))
    return timing, streams, rng.choice([None, rng.randint(2 * MS, 10 * MS)])


def test_over_a_thousand_random_buses_no_frame_exceeds_its_bound():
    closeness = []
    for seed in range(1000):
        timing, streams, errors = random_bus(random.Random(seed))
        bounds = dict(
            zip((s.name for s in streams), response_times(timing, streams, errors), strict=True)
        )
        frames = deliveries(
            CanBus(timing, streams, errors, seed), 12 * max(s.period_ns for s in streams)
        )
        closeness.append(
            max((d.arrived_ns - d.due_ns) / bounds[d.node] for d in frames if bounds[d.node])
        )
    # A bound that is never approached would prove nothing.
    assert 0.95 < max(closeness) <= 1
    assert sorted(closeness)[500] > 0.8
