"""Real processes for equivalence, and virtual time for every verdict on timing."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ground.evaluate.replay import Replayer
from hil import Rig, Scenario, Verdict
from hil.clock import real_time
from hil.plan import Plan
from hil.script import HostLink
from hil.sources import Recording
from onboard import InputError, read_bundle
from onboard._core import lib
from tests.support import SPEC, as_log, build_bundle, plant_columns


def found(result, name):
    return next(finding for finding in result.requirements if finding.id == name)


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
    assert (result.latency_us.source, result.compute_us.source) == (
        "host-measured",
        "target-measured",
    )
    assert 0 < result.compute_us.p50 < result.latency_us.p50


def test_a_paced_process_is_restarted_and_measured(bundle, faulty_log):
    scenario = Scenario.parse("""
        faults.power = { kind = "restart", start_s = 50, duration_s = 10 }
        requirements.SMALL = { kind = "memory", of = "process", max_kib = 1000 }
    """)
    result = Rig(bundle, speed=2000, deadline_s=600, scenario=scenario).run(faulty_log)
    assert (result.ticks, result.mismatches, result.rig_lateness_us.samples) == (390, 0, 390)
    assert [found(result, name).verdict for name in ("injection", "SMALL")] == ["pass", "fail"]


@pytest.mark.skipif(not shutil.which("qemu-system-arm"), reason="needs qemu-system-arm")
def test_the_emulated_microcontroller_equals_replay(bundle, faulty_log):
    pytest.importorskip("ziglang")
    result = Rig(bundle, target="cortex-m4", deadline_s=600).run(faulty_log)
    assert (result.verdict, result.ticks, result.compute_us) == ("pass", 400, None)


def test_the_script_expects_what_replay_computes(bundle, faulty_log):
    replayer = Replayer(bundle)
    log = replayer.read(faulty_log)
    samples, digests = replayer.align(log).samples, np.empty(400, np.uint32)
    replayer.engine.run(np.ascontiguousarray(samples), 400, [], np.empty(0, np.int32), digests)
    steps = Plan(replayer, Recording(log), Scenario()).steps
    assert [step.expected[0].digest for step in steps] == digests.tolist()


class TamperedRig(Rig):
    """A simulated run in which `meddle(port, frame)` sees each frame first, and may swallow it."""

    def __init__(self, bundle, meddle=None, prepare=None, overruns=0, tick_us=100, **options):
        scenario = Scenario.parse(f"target.tick_us = {tick_us}")
        super().__init__(bundle, target="simulated", **{"scenario": scenario, **options})
        self.meddle, self.prepare, self.overruns = meddle, prepare, overruns

    @contextmanager
    def connect(self):
        with super().connect() as connection:
            port, send = connection.port, connection.port.send
            if self.meddle:
                port.send = lambda frame: self.meddle(port, frame) or send(frame)
            if self.prepare:
                self.prepare(port)
            yield replace(connection, overruns=lambda: self.overruns)


def sync_of(frame):
    return int.from_bytes(bytes(frame.data)[4:], "little") if frame.id == 0x600 else None


def test_a_slowed_target_fails(bundle, faulty_log):
    assert TamperedRig(bundle, speed=10, tick_us=90_000).run(faulty_log).verdict == Verdict.PASS
    result = TamperedRig(bundle, speed=10, tick_us=110_000).run(faulty_log)
    assert (result.verdict, result.deadline_misses, result.mismatches) == (Verdict.FAIL, 400, 0)
    assert (result.compute_us.misses, result.rig_lateness_us.misses) == (400, 0)


def test_one_stall_in_ten_thousand_ticks_shows_in_the_maximum_and_the_miss_count(bundle):
    def stall(port, frame):
        port._tick_ns = 1_500_000_000 if sync_of(frame) == 7777 else 100_000

    result = TamperedRig(bundle, stall).run(as_log(plant_columns(10_000)))
    assert (result.verdict, result.deadline_misses, result.mismatches) == (Verdict.FAIL, 1, 0)
    assert (result.compute_us.p99, result.compute_us.max) == (100, 1.5e6)
    assert result.latency_us.p99 < 10_000 < 1.5e6 < result.latency_us.max


@pytest.mark.parametrize(("stall_s", "deadline_s"), [(0.3, None), (0.06, 0.02), (0.015, 0.012)])
def test_a_stalled_rig_is_invalid_and_blames_no_target(bundle, faulty_log, stall_s, deadline_s):
    def stall(port, frame):
        if sync_of(frame) == 9:
            port._wire.submit("the rig", port._message(frame), port._clock.ns)
            port._clock.ns += int(stall_s * 1e9)
            return True
        return False

    result = TamperedRig(bundle, stall, speed=10, deadline_s=deadline_s).run(faulty_log)
    assert (result.verdict, found(result, "deadline").verdict) == ("invalid", "invalid")
    assert result.deadline_misses >= 1


def test_oversleeping_does_not_build_up(bundle, faulty_log):
    def oversleep(port, frame):
        port._clock.ns += 500_000

    rig = TamperedRig(bundle, oversleep, speed=10)
    assert rig.run(faulty_log).verdict == Verdict.PASS
    assert rig.clock.now() == pytest.approx(39.9, abs=0.03)


def test_a_lost_sample_is_a_mismatch_although_no_state_changes(bundle, faulty_log):
    lose = lambda _, frame: frame.id == 0x400 and frame.data[2] == 50  # noqa: E731
    result = TamperedRig(bundle, lose).run(faulty_log)
    assert (result.verdict, result.first_mismatch_tick) == (Verdict.FAIL, 50)
    assert result.drops_reported > 0


def test_a_target_that_stops_answering_fails(bundle, faulty_log):
    result = TamperedRig(bundle, lambda _, frame: (sync_of(frame) or 0) >= 30).run(faulty_log)
    assert (result.verdict, result.ticks) == (Verdict.FAIL, 30)
    assert "No answer to tick 30" in result.reasons[0]


def test_a_rig_that_loses_frames_is_invalid(bundle, faulty_log):
    result = TamperedRig(bundle, lambda _, frame: sync_of(frame) == 399, overruns=3).run(faulty_log)
    assert (result.verdict, result.unanswered) == (Verdict.INVALID, 1)
    assert "dropped 3 frames" in result.reasons[-1]


def test_a_target_with_another_bundle_or_a_past_is_refused(bundle, faulty_log, tmp_path):
    other = read_bundle(build_bundle(tmp_path / "other.fwb", SPEC, plant_columns(500, seed=3)))
    with pytest.raises(InputError, match="Load this bundle"):
        TamperedRig(bundle, prepare=lambda port: setattr(port, "_target", HostLink(other))).run(
            faulty_log
        )
    with pytest.raises(InputError, match="Restart it"):
        TamperedRig(bundle, prepare=lambda port: lib.fw_step(port._target.engine.monitor, 0)).run(
            faulty_log
        )


def test_a_slow_adapter_shows_as_link_delay_and_not_as_compute_time(bundle, faulty_log):
    scenario = Scenario.parse("wire.adapter_latency_ms = 16\ntarget.tick_us = 200")
    result = Rig(bundle, target="simulated", scenario=scenario).run(faulty_log)
    assert (result.compute_us.source, result.compute_us.max) == ("simulated", 200)
    assert 16_000 < result.link_delay_us.max <= result.analysis.reply_bound_us - 200


def test_real_time_priority_is_given_back():
    with real_time() as raised:
        assert (os.sched_getparam(0).sched_priority > 0) == raised
    assert os.sched_getparam(0).sched_priority == 0


def test_a_target_dies_with_a_rig_that_is_killed(bundle):
    script = f"""if True:
        from hil import Rig
        from hil.session import Session
        rig = Rig({str(bundle)!r})
        with rig.connect() as connection:
            assert Session(rig.replayer.engine, connection).identify(600)
            print(connection.pid, flush=True)
            input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as rig:
        status = Path(f"/proc/{int(rig.stdout.readline())}/status")
        rig.kill()
    with suppress(FileNotFoundError, ProcessLookupError):
        for _ in range(600):
            if "zombie" in status.read_text():
                return
            time.sleep(0.1)
        os.kill(int(status.parent.name), signal.SIGKILL)
        pytest.fail("the target outlived its rig")


def test_a_link_that_refuses_the_first_frame_is_a_failure_and_no_usage_error(bundle, faulty_log):
    def refuse(port, frame):
        raise OSError("No buffer space available")

    result = TamperedRig(bundle, refuse).run(faulty_log)
    assert (result.verdict, "the link was lost" in result.reasons[0]) == (Verdict.FAIL, True)
