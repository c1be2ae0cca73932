"""A channel that slows down, but stays within its max_age_s."""

import numpy as np
import pytest

from tests.support import SPEC, build_bundle, faultwing, plant_columns, write_csv

GAIN = SPEC[: SPEC.index("fuzzy =")]


def slowed(rows, seed, start=0, stop=None):
    columns = plant_columns(rows, seed)
    columns["u"][start:stop][1::2] = np.nan
    return columns


def replayed(bundle, path, columns):
    outcome = faultwing("replay", bundle, write_csv(path, columns), "--json")
    events = outcome.json["logs"][0]["events"]
    return [e["state"] for e in events if e["check"] == "gain"], outcome.err


@pytest.mark.parametrize(
    ("start", "stop", "states", "share"),
    [(300, 660, ["ok", "stale", "ok"], "40%"), (0, None, [], "100%")],
)
def test_its_checks_read_stale_and_replay_says_why(bundle, tmp_path, start, stop, states, share):
    found, notes = replayed(bundle, tmp_path / "slow.csv", slowed(900, 1, start, stop))
    (note,) = notes.splitlines()
    assert found == states
    assert f'for {share} of the time, "u" came 2 s apart, and in training within 1 s' in note


def test_the_report_says_why_too(bundle, tmp_path):
    log = write_csv(tmp_path / "slow.csv", slowed(200, 1))
    faultwing("replay", bundle, log, "--report", tmp_path / "r.html")
    assert "came 2 s apart" in (tmp_path / "r.html").read_text()


def test_a_gap_beyond_max_age_is_not_called_lateness(bundle, tmp_path):
    columns = plant_columns(900, 1)
    columns["u"][300:660] = np.nan
    assert replayed(bundle, tmp_path / "gap.csv", columns) == (["ok", "stale", "ok"], "")


def test_training_at_the_slower_rate_is_a_remedy(tmp_path):
    bundle, columns = build_bundle(tmp_path / "m.fwb", GAIN, slowed(4000, 0)), slowed(900, 1)
    assert replayed(bundle, tmp_path / "slow.csv", columns) == (["ok"], "")
    columns["y"][500:] += 5
    assert replayed(bundle, tmp_path / "slow.csv", columns) == (["ok", "fault"], "")
