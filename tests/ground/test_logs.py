from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.logs import Label, LogFormat, align, read_labels, read_log
from ground.logs.labels import labels_of
from onboard import InputError
from tests.support import as_log

CLEAN = "time,a,b\n0,1.5,-2\n0.5,,3\n1,2.25,4\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="log.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",,", ",NaN,"),
        CLEAN.replace(",,", ",N/A,").replace("-", "\u2212"),
        CLEAN.replace("\n0.5", "\n\n,,\n0.5") + "\n\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN + "1.5,7",
        "Flight 7\n\n" + CLEAN,
        "Flight 7,,\n" + CLEAN,
        CLEAN.replace("b\n", "b\ns,V,m/s\n"),
        '"time","a","b"\n"0","1.5","-2"\n"0.5","","3"\n"1","2.25","4"\n',
        "a,Time (ms),b\n1.5,0,-2\n,500,3\n2.25,1000,4\n",
        "time,a,b\n0,1.5,-2\n1,2.25,4\n0.5,,3\n",
        "time,a,b\n2031-03-25 23:59:59.5,1.5,-2\n2031-03-26 00:00:00.0,,3\n"
        "2031-03-26 00:00:00.5,2.25,4\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(saved, text):
    log = read_log(saved(text))
    assert (log.time.tolist(), list(log.channels)) == ([0, 0.5, 1], ["a", "b"])
    np.testing.assert_array_equal(log.channel("a"), [1.5, np.nan, 2.25])
    assert log.channel("b").tolist() == [-2, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("0,1\n1,2\n", "no header row"),
        ("time,a\n", "no rows"),
        ("when,a\n0,1\n", "no time column"),
        ("time,a,a\n0,1,2\n", 'line 1: two columns are named "a"'),
        ("time,a\n0,1\n\n1,oops\n2,3\n", 'line 4: "oops" in column "a"'),
        ('time,a\n0,"1,234.5"\n1,"2,000.0"\n', 'line 2: "1,234.5"'),
        ("time;a\n0;1,5\n1;1.234\n", 'line 3: "1.234"'),
        ("time,a\n0,1\n,2\n", "line 3: no time"),
        ("time,a\n0,1\ninf,2\n", 'line 3: "inf"'),
        ("time,a\n0,1\n1,2,3\n", "line 3: more cells"),
        ("time,a\n1 Feb,1\n", "line 2: .* is not a time"),
        ("time,a\n0,1\n4000,1\n8000,1\n", "may not be seconds"),
        ("time,a\n45353.4166666667,1\n45353.4166782407,1\n", "day numbers"),
        ("time,a\n50,1\n51,1\n52,1\n0,1\n1,1\n", "line 5: time goes back from 52 to 0"),
        ("time,a\n0,1\n1,1\n1e12,1\n2,1\n3,1\n", "line 4: time 1000000000000 s is far from"),
        ("time,a,gps\n0,1,\n1,1,\n2,1,\n1.7e9,,5\n", '"gps" is on another clock'),
        ("time,A\n0,1\n", 'no channel "a". The closest is "A"'),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(saved, text, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read_log(saved(text)).channel("a")


def test_a_cut_last_line_is_reported(saved):
    assert "line 5" in read_log(saved(CLEAN + "1.5,7")).notes[0]


def test_the_time_column_and_unit_can_be_named(saved):
    log = read_log(saved("stamp,a\n4000,1\n8000,2\n"), LogFormat("stamp", "us"))
    assert log.time.tolist() == [0.004, 0.008]


def test_parquet_with_dates_text_and_booleans(tmp_path):
    dates = [datetime(2031, 1, 1) + timedelta(seconds=k / 4) for k in range(3)]
    table = {"UTC": dates, "a": [1, None, 3], "on": [True, False, True], "mode": ["x", "y", "z"]}
    pl.DataFrame(table).write_parquet(tmp_path / "log.parquet")
    log = read_log(tmp_path / "log.parquet")
    assert (log.time.tolist(), log.channel("on").tolist()) == ([0, 0.25, 0.5], [1, 0, 1])
    assert log.text == ("mode",)


@given(st.lists(st.integers(0, 400), min_size=1, max_size=31), st.sampled_from([1, 4, 10, 25]))
def test_each_tick_gets_the_latest_sample_since_the_one_before(centiseconds, rate_hz):
    stamps, period = sorted(centiseconds), 100 // rate_hz
    log = as_log({"time": 1.7e9 + np.array(stamps) / 100, "a": np.arange(len(stamps))})
    expected = [
        max((row for row, t in enumerate(stamps) if tick - period < t <= tick), default=np.nan)
        for tick in range(stamps[0], stamps[-1] + 1, period)
    ]
    np.testing.assert_array_equal(align(log, ["a"], rate_hz).samples[:, 0], expected)


@pytest.mark.parametrize("jitter_s", [1e-5, 1e-3, 0.03])
def test_jittered_stamps_still_give_one_sample_a_tick_and_none_early(jitter_s):
    time = 50 + np.arange(500) / 10 + np.random.default_rng(0).uniform(-jitter_s, jitter_s, 500)
    ticks = align(as_log({"time": time, "a": np.arange(500)}), ["a"], 10)
    assert ticks.samples[:, 0].tolist() == list(range(499))
    assert (ticks.time(np.arange(499)) >= time[:499]).all()


def test_a_period_of_0_6_s_for_2_s_is_four_ticks():
    assert len(align(as_log({"time": [0, 2], "a": [1, 1]}), ["a"], 1 / 0.6)) == 4


def test_a_giant_grid_is_refused():
    with pytest.raises(InputError, match="Lower rate_hz"):
        align(as_log({"time": [0, 1e9], "a": [1, 1]}), ["a"], 1000)


def test_labels_keep_their_fault_names_as_text(saved):
    path = saved("Log;Start;End;Fault\r\nruns\\a.csv;1,5;2;007\r\n", "labels.csv")
    (label,) = read_labels(path)
    assert (label.log, label.start, label.end, label.fault) == ("a.csv", 1.5, 2, "007")
    assert read_labels(saved("log,start,end,fault\n", "labels.csv")) == []


@pytest.mark.parametrize(
    ("row", "message"),
    [("a.csv,5,1,f", "ends before"), ("a.csv,x,1,f", "not a number"), ("a.csv,1,,f", "empty")],
)
def test_a_bad_label_is_refused_with_its_line(saved, row, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_labels(saved(f"log,start,end,fault\n{row}\n", "labels.csv"))


@pytest.mark.parametrize("label", [Label("log", 0, 1, "f"), Label("log.csv", 50, 60, "f")])
def test_a_label_that_would_silently_miss_its_log_is_refused(label):
    with pytest.raises(InputError, match=r"log\.csv"):
        labels_of(as_log({"time": [0, 9], "a": [1, 2]}), [label])
