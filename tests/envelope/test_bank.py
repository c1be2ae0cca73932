import numpy as np
import pytest

from ground import Mlp
from ground.envelope import judge, paper
from ground.envelope.bank import GTM_BANK, read_bank
from ground.envelope.boundary import FAST, inside
from ground.envelope.evaluate import InCore, evaluate_bank
from ground.envelope.sweep import Sweep
from ground.progress import unreported
from tests.support import faultwing

BANK = read_bank()
CORE = InCore(BANK)


def test_the_built_in_bank_is_accurate_cautious_and_small():
    score = evaluate_bank(BANK, 192, seed=7)
    assert score.median_iou >= 0.95
    assert score.unflyable_share <= 0.015  # the 1% allowed, and the scatter of so few cases
    assert len(CORE.table.content) <= 512 << 10


def test_the_core_agrees_with_floating_point():
    cases = BANK.space.draw(64, np.random.default_rng(1))
    points, wanted, got = (
        judge.probes(BANK.aircraft.limits, 100),
        BANK.edges(cases),
        CORE.edges(cases),
    )
    empty = np.isnan(wanted[:, 0])
    assert 0 < empty.sum() < 64
    assert got[~empty] == pytest.approx(wanted[~empty], abs=0.25)
    assert (got[empty, 2:] == 0).all()
    assert (
        (CORE.margins(cases, *points) >= 0).all(axis=2) != inside(wanted, *points)
    ).mean() < 0.002


@pytest.mark.parametrize(
    "beyond",
    [
        {"altitude_ft": 10_100},
        {"climb_deg": -5.1},
        {"left_engine": 1.05},
        {"rudder_min": 5, "rudder_max": 4},
        {"no_fin": 0.1, "no_left_flap": 0.1},
    ],
)
def test_a_case_beyond_the_training_set_gets_no_envelope(beyond):
    case = BANK.space.case(10_000, -5, {"left_engine": 1, "no_fin": 1})
    assert np.isfinite(CORE.edges(case[None])).all()
    case[[BANK.space.names.index(name) for name in beyond]] = list(beyond.values())
    assert np.isnan(CORE.edges(case[None])).all()


def test_a_small_bank_is_built_and_keeps_to_its_risk(tmp_path):
    bank = tmp_path / "small.npz"
    options = ["--cases", 1024, "--hidden", 48, "--epochs", 100, "--risk", 0.15, "--jobs", 1]
    assert faultwing("envelope", "train", "-o", bank, *options).status == 0
    score = faultwing("envelope", "evaluate", "--bank", bank, "--cases", 64, "--json").json
    assert score["median_iou"] > 0.6
    assert score["unflyable_share"] < 0.15
    drawn = faultwing(
        "envelope", "plot", "--bank", bank, "--failure", "elevator_jam=9", "-o", tmp_path / "e.png"
    )
    assert "empty" in drawn.out
    assert (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("length", [0, 3, 5000, -30])
def test_a_damaged_bank_is_refused(tmp_path, length):
    (tmp_path / "b.npz").write_bytes(GTM_BANK.read_bytes()[:length])
    outcome = faultwing("envelope", "evaluate", "--bank", tmp_path / "b.npz")
    assert (outcome.status, "not a sound bank" in outcome.err) == (2, True)


def test_the_papers_layout_gives_each_subsystem_its_own_networks():
    cases = BANK.space.draw(64 * 20, np.random.default_rng(0))[1::64]
    edges = np.arange(FAST.stop) * (1 + cases[:, [2]])
    data = Sweep(edges, np.zeros(20, bool), cases)
    networks = paper.fit_paper(BANK.space, data, paper.point_model(2, 1, 0), 1, unreported, None)
    bank = type(BANK)(BANK.aircraft, networks)
    assert bank.outputs(cases)[:, :-1] == pytest.approx(edges, rel=0.01, abs=0.01)
    assert np.isnan(bank.edges(BANK.space.healthy[None])).all()


def test_bayesian_regularisation_does_not_fit_the_noise():
    rng = np.random.default_rng(0)
    x, unseen = rng.uniform(-2, 2, (40, 1)), np.linspace(-1.9, 1.9, 200)[:, None]
    y = np.sin(2 * x[:, 0]) + rng.normal(0, 0.2, 40)
    plain, bayesian = (
        np.std(Mlp((20,), 120, 0, bayesian=on).fit(x, y).predict(unseen) - np.sin(2 * unseen[:, 0]))
        for on in (False, True)
    )
    assert bayesian < min(0.15, plain / 2)


def test_restarts_keep_the_best():
    x = np.linspace(-3, 3, 60)[:, None]
    y = np.sin(3 * x[:, 0])
    scores = [Mlp((3,), 15, restarts=n).fit(x, y).score(x, y) for n in (1, 3, 8)]
    assert scores == sorted(scores)
    assert scores[0] < scores[-1]
