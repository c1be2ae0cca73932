"""The defaults on real recordings. The bounds are the figures in docs/figures.md."""

import pytest

from benchmarks.adapt import leave_one_out
from benchmarks.damadics import score_defaults
from hil import Rig
from tests.support import faultwing


def test_damadics_unedited(data, tmp_path):
    totals = score_defaults(data, tmp_path)
    assert totals.detected >= 6
    assert totals.false_alarms <= 4
    assert totals.median_delay_s <= 10
    assert totals.monitored_share >= 0.9


def test_adapt_unedited(data, tmp_path):
    runs = leave_one_out(data, tmp_path)
    assert [(run.delay_s < 60, run.earlier_alarms) for run in runs] == [(True, 0)] * 5
    assert sum(run.blamed == run.sensor for run in runs) >= 4


@pytest.mark.parametrize("link", ["serial", "can"])
def test_a_real_log_goes_through_the_rig(data, tmp_path, link):
    train, test = (data / f"damadics/actuator3_2001-11-09_{part}.csv" for part in ("train", "test"))
    faultwing("init", train, "-o", tmp_path / "m.toml")
    faultwing("train", tmp_path / "m.toml", train, "-o", tmp_path / "m.fwb")
    lines = test.read_text().splitlines()
    (tmp_path / "faults.csv").write_text("\n".join([lines[0], *lines[9500:11_500]]))
    result = Rig(tmp_path / "m.fwb", link, deadline_s=600).run(tmp_path / "faults.csv")
    assert (result.verdict, result.ticks, result.mismatches) == ("pass", 2000, 0)
