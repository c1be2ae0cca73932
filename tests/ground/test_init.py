import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from benchmarks.harness import trained
from benchmarks.wide import compare
from ground.logs import LogFormat
from ground.monitor.spec import parse_spec
from ground.monitor.spec_text import spec_text
from ground.monitor.suggest import suggest
from onboard import InputError
from tests.support import alarms_of, as_log, build_bundle, plant_columns


def proposed(columns):
    return spec_text(suggest([as_log(columns)]), LogFormat())


@pytest.mark.parametrize("lag", [0, 3, 7, 12])
def test_it_finds_the_inputs_and_the_lag(lag):
    a, b, other, noise = np.random.default_rng(0).normal(size=(4, 6000))
    y = 2 * np.roll(a, lag) - b + 0.1 * noise
    spec = parse_spec(proposed({"time": np.arange(6000) / 10, "a": a, "b": b, "c": other, "y": y}))
    assert spec.settings.rate_hz == 10
    assert spec.checks["y"].lags_s == {"a": [lag / 10], "b": [0]}


def test_constants_clocks_and_counters_are_left_out_with_the_reason():
    columns = plant_columns(2000)
    time = columns["time"]
    columns |= {"serial": 0 * time + 7, "uptime": 3 * time, "second": time % 60, "frame": time % 4}
    text = proposed(columns)
    assert set(parse_spec(text).channels) == {"u", "y", "z"}
    assert "constant, or nearly: serial." in text
    assert "clock-like: uptime, second, frame." in text


def test_channels_that_only_wander_together_are_not_related():
    walks = np.random.default_rng(1).normal(size=(8, 8000)).cumsum(axis=1)
    log = as_log({"time": np.arange(8000)} | {f"w{k}": walk for k, walk in enumerate(walks)})
    assert suggest([log]).relations == []


def test_two_hundred_channels_give_a_short_spec():
    rng = np.random.default_rng(2)
    sources = lfilter([1], [1, -0.9], rng.normal(size=(50, 3000)))
    channels = {f"c{k}": sources[k % 50] + rng.normal(0, 0.1, 3000) for k in range(200)}
    proposal = suggest([as_log({"time": np.arange(3000)} | channels)])
    assert len(proposal.relations) == 24
    for relation in proposal.relations:
        assert {int(name[1:]) % 50 for name in relation.inputs} == {int(relation.output[1:]) % 50}
    assert len(spec_text(proposal, LogFormat()).splitlines()) < 700


def test_multi_rate_logs_give_a_monitor_that_works_unedited(tmp_path):
    def multi_rate(rows, seed):
        columns = plant_columns(rows, seed)
        columns["z"][np.arange(rows) % 5 > 0] = np.nan
        return columns

    healthy, later = multi_rate(8000, 0), multi_rate(3000, 1)
    monitor = build_bundle(tmp_path / "m.fwb", proposed(healthy), healthy)
    later["y"][2500:] += 1.5
    assert 2500 <= alarms_of(monitor, later)[0] <= 2510


@settings(max_examples=15)
@given(st.text(min_size=1, max_size=12).filter(lambda name: name not in ("time", "u", "y", "z")))
def test_any_column_name_survives_the_spec(name):
    columns = plant_columns(400)
    columns[name] = columns.pop("u")
    assert name in parse_spec(proposed(columns)).channels


def test_a_log_with_nothing_to_watch_is_refused():
    with pytest.raises(InputError, match="no channel varies"):
        proposed({"time": np.arange(500), "a": np.ones(500)})


def engines(rows, seed):
    """Four engines that start one by one, with a speed and a temperature that lags it."""
    rng, time = np.random.default_rng(seed), np.arange(rows)
    throttle = lfilter([0.1], [1, -0.9], np.repeat(rng.uniform(0, 40, rows // 100), 100))
    columns = {"time": time}
    for k in range(1, 5):
        speed = np.clip((time - 30 * k) / 20, 0, 1) * (55 + throttle)
        heat = lfilter([0.3], [1, -0.7], (6 + k / 10) * speed)
        flare = rng.uniform(0, 300) * np.exp(-(((time - 30 * k - 20) / 10) ** 2))
        columns[f"N_{k}"] = speed + rng.normal(0, 0.1, rows)
        columns[f"T_{k}"] = 20 + heat + flare + rng.normal(0, 1, rows)
    return columns


def test_like_units_are_compared_once_they_run_and_the_odd_one_is_named(tmp_path):
    logs = [as_log(engines(2500, seed), f"{seed}.csv") for seed in range(3)]
    text = spec_text(suggest(logs), LogFormat())
    gates, idle = parse_spec(text).checks["T_3"].when, {"N": 55, "T": 355}
    assert len(gates) == 4
    assert all(0.4 < gate.min / idle[name[0]] < 1 for name, gate in gates.items())
    later = engines(2500, 9)
    later["T_3"][2000:] *= 1.03
    first = trained(text, logs, (), tmp_path).replay(as_log(later)).alarms[0]
    assert (first.check, first.time) == ("T_3", pytest.approx(2025, abs=8))


def test_a_channel_that_is_there_only_briefly_is_left_out():
    columns = plant_columns(2000)
    columns["z"][300:] = np.nan
    assert "missing most of the time: z." in proposed(columns)


def test_an_angle_that_wraps_is_left_out():
    columns = plant_columns(2000)
    columns["heading"] = (columns["u"] * 40) % 360
    assert "an angle that wraps: heading." in proposed(columns)


def test_on_a_wide_log_the_default_finds_as_much_as_tuned_pca(tmp_path):
    found = compare(30, 0.9, 24, tmp_path)
    assert found.false_alarms <= 1
    assert found.ours >= found.pca > 0.5


@pytest.mark.parametrize(("name", "families"), [("gyro_rad[{}]", 0), ("esc[{}].rpm", 1)])
def test_a_vectors_axes_are_not_like_units(name, families):
    noise = np.random.default_rng(0).normal(0, 0.1, (3, 2000))
    shared = plant_columns(2000)["y"]
    columns = {name.format(k): shared + own for k, own in enumerate(noise)}
    proposal = suggest([as_log({"time": np.arange(2000)} | columns)])
    assert len(proposal.peers.families) == families


def test_checks_of_one_name_are_numbered():
    noise = np.random.default_rng(0).normal(size=(9, 60))
    columns = {"time": np.arange(60)} | dict(zip("abcdefghi", noise, strict=True))
    assert {"pattern", "pattern_2", "pattern_3"} <= set(parse_spec(proposed(columns)).checks)
