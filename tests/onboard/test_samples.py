"""Files written by an earlier faultwing must open, or else their format's version must rise."""

from onboard import Monitor
from tests.onboard.make_samples import SAMPLES
from tests.support import faultwing


def test_the_sample_bundle_runs():
    monitor = Monitor(SAMPLES / "pump.fwb")
    for flow in (20, 31, 31):
        monitor.step({"valve": 50, "flow": flow})
    assert monitor.states["overflow"] == "fault"


def test_the_sample_recording_reads_and_replays():
    read = faultwing("events", SAMPLES, "--json", "--replay", SAMPLES / "pump.fwb").json
    alarms = [(e["tick"], e["check"], e["test"]) for e in read["entries"] if e["state"] == "fault"]
    assert (51, "overflow", "value") in alarms
    assert "100 ticks, all identical" in read["replays"]["boot1-run0"]
    assert read["damage"] == []
