"""Real processes over ptys for equivalence, and a target in virtual time for the verdicts."""

from contextlib import closing, contextmanager

import pytest

from hil import Rig, Verdict
from hil.ptys import Pty
from hil.targets import Connection
from onboard import InputError, Monitor
from onboard.loop import SynchronousLoop
from onboard.ports import POLL_S, CanPort, fill_frame, frame_data, new_frame
from tests.support import SPEC, build_bundle, plant_columns


@pytest.mark.parametrize("link", ["serial", "can"])
def test_the_onboard_process_equals_replay(bundle, faulty_log, link):
    result = Rig(bundle, link, deadline_s=600).run(faulty_log)
    assert (result.verdict, result.ticks, result.mismatches, result.bad_frames) == (
        "pass",
        400,
        0,
        0,
    )
    assert 0 < result.latency_us.p50 <= result.latency_us.p99 <= result.latency_us.max


class End:
    """One end of a wire. `on_flush` may edit the frames, as (identifier, data) pairs."""

    malformed = 0

    def __init__(self, on_flush, on_idle=lambda: None):
        self.inbox, self.outbox, self.on_flush, self.on_idle = [], [], on_flush, on_idle

    def receive(self):
        if not self.inbox:
            self.on_idle()
        while self.inbox:
            frame = new_frame()
            fill_frame(frame, *self.inbox.pop(0))
            yield frame

    def send(self, frame):
        self.outbox.append((frame.id, frame_data(frame)))

    def flush(self):
        frames, self.outbox = self.outbox, []
        self.on_flush(frames)


class VirtualRig(Rig):
    """The real loop behind a wire, on a clock that only the test moves."""

    def __init__(self, bundle, runs=None, delay=None, oversleep=None, wire=None, **options):
        super().__init__(bundle, **options)
        self.time, self.tick, self.monitor = 0.0, -2, Monitor(runs or bundle)
        self.delay, self.oversleep, self.wire = delay or {}, oversleep or {}, wire or {}

    def now(self):
        return self.time

    def sleep_until(self, when):
        self.time = max(self.time, when) + self.oversleep.get(self.tick + 1, 0)

    @contextmanager
    def connect(self):
        def deliver(frames):
            self.tick += 1
            self.time += self.delay.get(self.tick, 0.001)
            far.inbox += self.wire.get(self.tick, list)(frames)
            loop.poll()

        def idle():
            self.time += POLL_S

        near = End(deliver, idle)
        far = End(near.inbox.extend)
        loop = SynchronousLoop(self.monitor, far, lambda _: None, self.now)
        yield Connection(near)


def test_one_stall_shows_in_the_maximum_and_the_miss_count(bundle, faulty_log):
    result = VirtualRig(bundle, delay={77: 1.5}).run(faulty_log)
    assert (result.verdict, result.deadline_misses, result.mismatches) == (Verdict.FAIL, 1, 0)
    assert (result.latency_us.p99, result.latency_us.max) == (1000, 1.5e6)


def test_a_lost_sample_is_a_mismatch_although_no_state_changes(bundle, faulty_log):
    result = VirtualRig(bundle, wire={50: lambda frames: frames[1:]}).run(faulty_log)
    assert (result.verdict, result.first_mismatch_tick) == (Verdict.FAIL, 50)


def test_a_target_that_stops_answering_fails(bundle, faulty_log):
    result = VirtualRig(bundle, wire={30: lambda _: []}).run(faulty_log)
    assert (result.verdict, result.ticks) == (Verdict.FAIL, 30)
    assert "No answer to tick 30" in result.reasons[0]


def test_pacing_does_not_drift_and_a_stalled_rig_is_invalid(bundle, faulty_log):
    rig = VirtualRig(bundle, oversleep=dict.fromkeys(range(400), 0.002), speed=10)
    assert rig.run(faulty_log).verdict == Verdict.PASS
    assert rig.time == pytest.approx(40, abs=0.01)
    assert VirtualRig(bundle, oversleep={9: 0.3}, speed=10).run(faulty_log).verdict == "invalid"
    assert VirtualRig(bundle, delay={9: 0.3}, speed=10).run(faulty_log).verdict == "fail"


def test_a_target_with_another_bundle_or_a_past_is_refused(bundle, faulty_log, tmp_path):
    other = build_bundle(tmp_path / "other.fwb", SPEC, plant_columns(500, seed=3))
    with pytest.raises(InputError, match="Load this bundle"):
        VirtualRig(bundle, runs=other).run(faulty_log)
    rig = VirtualRig(bundle)
    rig.monitor.step({})
    with pytest.raises(InputError, match="Restart it"):
        rig.run(faulty_log)


def test_the_can_port_counts_junk_and_recovers():
    with (
        closing(Pty()) as pty,
        closing(CanPort(f"slcan:{pty.device}", {"sleep_after_open": 0})) as port,
    ):
        for junk in (b"t123211ZZ\r", b"t12\r", b"\xff\r"):
            pty.write(junk)
            before = port.malformed
            while port.malformed == before:
                assert list(port.receive()) == []
        pty.write(b"t4002ABCD\r")
        frames = (frame for _ in range(200) for frame in port.receive())
        assert frame_data(next(frames)) == b"\xab\xcd"
