import re

import numpy as np
import pytest
from scipy.stats import poisson

from ground.evaluate.rates import judge_rate, rate_bound
from ground.evaluate.replay import Replay, TimedDiagnosis, TimedEvent
from ground.evaluate.score import Evaluation, score_log
from ground.logs import Label
from onboard import State
from onboard.diagnosis import Answer, Diagnosis


def scored(times, settle_s=0, windows=((100, 200),)):
    events = [TimedEvent(time, "check", State.FAULT) for time in times]
    labels = [Label("log", start, end, "f") for start, end in windows]
    return score_log(Replay("log", 0, 1000, 1001, events, {}, 0), labels, settle_s)


@pytest.mark.parametrize(
    ("times", "settle_s", "delay", "false_alarms"),
    [
        ([], 0, None, 0),
        ([100, 150], 0, 0, 0),
        ([99], 0, None, 1),
        ([210], 0, 110, 0),
        ([211], 0, None, 1),
        ([211], 60, None, 0),
        ([10, 20, 30, 41], 0, None, 2),
    ],
)
def test_the_rules(times, settle_s, delay, false_alarms):
    score = scored(times, settle_s)
    assert (score.detections[0].delay_s, score.false_alarms) == (delay, false_alarms)


def test_overlapping_faults_are_excused_once():
    assert scored([], 50, [(100, 200), (150, 300), (900, 990)]).healthy_s == 1000 - 250 - 100


def test_an_alarm_that_fires_at_random_scores_badly():
    assert scored(np.sort(np.random.default_rng(0).uniform(0, 1000, 40))).false_alarms > 15


@pytest.mark.parametrize("alarms", [0, 1, 7])
def test_the_bound_is_poissons(alarms):
    assert poisson.cdf(alarms, 12 * rate_bound(alarms, 12)) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("alarms", "hours", "words"),
    [(0, 40, "within the budget"), (0, 5, "too few.*30 h"), (9, 5, "over the budget")],
)
def test_the_verdict_says_what_the_hours_can_show(alarms, hours, words):
    assert re.search(words, judge_rate(alarms, hours, 0.1))


def test_faults_too_close_to_count_apart_are_pointed_out():
    alarms = [TimedEvent(26, "c", State.FAULT)]
    named = [TimedDiagnosis(60, Diagnosis((Answer("third"),)))]
    replay = Replay("log", 0, 99, 100, alarms, {}, 0, named)
    spans = {"first": (15, 20), "second": (25, 40), "third": (55, 70)}
    labels = [Label("log", *span, name) for name, span in spans.items()]
    shared, masked = Evaluation(None, [score_log(replay, labels)]).caveats
    assert shared.endswith("another fault: 1.")
    assert masked.endswith("already stood: 1.")
    assert Evaluation(None, [score_log(replay, labels[1:2])]).caveats == []
