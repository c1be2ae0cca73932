from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import norm

from ground.evaluate.cover import smallest_cover
from ground.evaluate.factors import find_factors
from ground.logs import Label, Log
from ground.plants import PLANTS
from onboard.errors import InputError

TIME = np.arange(2000.0)


def study(effects, runs=1, scatter=0.0, channels="abc", **options):
    """Noise of size 1 about a level that differs by run. Each effect changes the second half."""
    rng, logs, labels = np.random.default_rng(0), [], []
    for fault, effect in [*effects.items()] * runs:
        columns = {name: rng.normal(rng.normal(0, scatter), 1, len(TIME)) for name in channels}
        for name, change in effect.items():
            columns[name][1000:] = change(columns[name][1000:])
        logs.append(Log(Path(f"{len(logs)}.csv"), TIME, columns))
        labels += [Label(logs[-1].name, 1000, 1e9, name) for name in fault.split("+")]
    return find_factors(logs, labels, **options)


def told(found, *pair):
    return [(factor.channel, factor.statistic, factor.higher) for factor in found.pairs[pair]]


def test_it_finds_shifts_and_changes_of_spread_and_says_which_faults_look_alike():
    bias, frozen = {"a": lambda x: x + 3}, {"b": lambda x: 0 * x}
    found = study({"bias": bias, "twin": bias, "frozen": frozen, "hidden": {}})
    assert told(found, "healthy", "bias") == [("a", "mean", True)]
    assert told(found, "healthy", "frozen") == [("b", "spread", False)]
    assert found.inseparable == [("healthy", "hidden"), ("bias", "twin")]
    assert found.smallest_set == ["a", "b"]


def test_a_gaussian_shifts_separation_is_its_size_over_two_tails():
    found = study({"bias": {"a": lambda x: x + 3}}, runs=20, window_s=25)
    (factor,) = found.pairs["healthy", "bias"]
    assert factor.separation == pytest.approx(3 / (2 * norm.isf(0.01) / np.sqrt(25)), rel=0.12)
    assert found.windows == {"healthy": 20 * 39, "bias": 20 * 38}


def test_scatter_between_runs_is_not_taken_for_a_fault():
    found = study({f"f{k}": {} for k in range(8)}, runs=3, scatter=5, channels="abcdefghij")
    assert len(found.inseparable) == len(found.pairs) == 36
    assert found.smallest_set == []


def test_faults_together_are_a_condition_and_a_silent_channel_proves_nothing():
    up, lost = (lambda x: x + 3), (lambda x: x * np.nan)
    found = study({"p": {"a": up}, "q+p": {"a": up, "b": up, "c": lost}})
    assert told(found, "p", "p+q") == [("b", "mean", True)]
    assert study({"dark": {"a": lost}}, 2, channels="a").inseparable == [("healthy", "dark")]


@given(arrays(float, (6, 6), elements=st.sampled_from([0, 0, 0, 1, 1.5, 2, 4]), fill=st.nothing()))
def test_the_cover_is_as_small_and_as_wide_as_an_exhaustive_search_finds(separation):
    rows = separation[separation.max(axis=1) > 1]

    def merit(columns):
        reached = rows[:, list(columns)].max(axis=1, initial=0)
        margin = reached[reached < rows.max(axis=1)].min(initial=np.inf)
        return (reached > 1).all(), -len(columns), margin

    best = max(merit(columns) for size in range(7) for columns in combinations(range(6), size))
    assert merit(smallest_cover(separation)) == best


def test_on_the_electrical_system_generated_power_alone_misses_the_dc_switches():
    plant, logs, labels = PLANTS["eps"], [], []
    for name, run in plant.runs(plant.plan("all", 3), seed=1):
        logs.append(Log(Path(name), run.time, run.channels))
        labels += [Label(name, *fault) for fault in run.faults]
    found = find_factors(logs, labels)
    assert found.inseparable == []
    assert len(found.smallest_set) <= 6
    assert find_factors(logs, labels, found.smallest_set).inseparable == []
    alone = find_factors(logs, labels, ["Power_ACLoad"])
    missed = [fault for first, fault in alone.inseparable if first == "healthy"]
    assert missed[:4] == ["F1", "F2", "F3", "F4"]
    assert not {"F5", "F6", "F7", "F10"} & set(missed)


@pytest.mark.parametrize(
    ("fault", "options", "said"),
    [
        ("x", {"window_s": 400}, "Add healthy logs"),
        ("x", {"window_s": float("nan")}, "--window"),
        ("healthy", {}, "Remove the row"),
    ],
)
def test_what_cannot_be_judged_is_refused(fault, options, said):
    with pytest.raises(InputError, match=said):
        study({fault: {}}, **options)
