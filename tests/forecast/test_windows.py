import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.forecast import baselines, gaps
from ground.forecast.scores import score
from ground.forecast.windows import Flight, Task, Windows, hold, split
from onboard.errors import InputError
from tests.support import as_log, faultwing, plant_columns

TASK = Task(("u", "y"), ("y",), 1.0, history=8, horizon=2)


def flight(columns, task=TASK):
    return Flight.of(as_log(columns), task.columns, task.rate_hz)


@given(st.lists(st.sampled_from([1.0, 2.0, np.nan]), min_size=1, max_size=30), st.integers(1, 4))
def test_holding_agrees_with_polars(values, most):
    expected = pl.Series(values).fill_nan(None).forward_fill(most).to_numpy()
    np.testing.assert_array_equal(hold(np.array(values), most), expected)


def test_no_window_spans_two_flights_or_a_long_gap():
    first, second = ({"time": np.arange(60), "u": np.ones(60), "y": np.arange(60.0)} for _ in "ab")
    second["u"][20:40] = np.nan
    windows = Windows(TASK, [flight(first), flight(second)])
    whole = np.hstack([windows.past(windows.rows)[:, :, 1], windows.future(windows.rows)[:, :, 0]])
    assert (np.diff(whole) == 1).all()
    assert len(windows.rows) == (60 - 9) + (30 - 9) + (20 - 9)


def test_the_split_is_by_flight_and_a_short_log_is_refused():
    flights = [flight(plant_columns(20, seed)) for seed in range(10)]
    assert [len(part) for part in split(flights)] == [8, 2]
    with pytest.raises(InputError, match="no stretch of 10 ticks"):
        Windows(TASK, split(flights[:1])[1])


def test_scores_agree_with_the_definition_and_ridge_learns_a_delay():
    training, validation = (Windows(TASK, [flight(plant_columns(500, seed))]) for seed in (0, 1))
    predict, rows = baselines.ridge(training, validation, training), validation.rows
    result = score(predict, validation)
    squares = np.square(predict(validation, rows) - validation.future(rows))
    assert result.mse == pytest.approx(squares.mean(axis=0))
    assert result.ratio == pytest.approx(squares.mean() / np.square(validation.change(rows)).mean())
    assert result.ratio < 0.01


@pytest.mark.parametrize(("method", "degree"), [("hold", 0), ("linear", 1), ("cubic", 3)])
def test_a_filling_is_exact_on_its_own_polynomial_and_holds_at_the_end(method, degree):
    window, kept = np.arange(12.0)[:, None] ** degree, np.ones(12, bool)
    kept[[5, 6, 11]] = False
    filled = gaps.fill(window, kept, method)
    assert filled[:11] == pytest.approx(window[:11])
    assert filled[11] == pytest.approx(window[10])


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setattr("ground.extras.find_spec", lambda name: None)
    options = ["--inputs", "u", "--targets", "u", "--rate", 1, "-o", tmp_path / "m.onnx"]
    outcome = faultwing("forecast", "train", "log.csv", *options)
    assert outcome.status == 2
    assert "pip install '.[deep]'" in outcome.err
