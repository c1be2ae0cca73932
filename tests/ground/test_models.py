import pickle

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.base import clone

from benchmarks.tasks import mackey_glass
from ground import Anfis, Linear, Mlp
from ground.models import mlp, sugeno
from ground.models.premises import Premises

MODELS = [Linear(), Mlp(), Anfis(), Anfis(shape="gaussian"), Anfis(rules="cluster", max_rules=5)]


def surface(rows, inputs=2, seed=0):
    x = np.random.default_rng(seed).uniform(-1, 1, (rows, inputs))
    return x, np.sin(2 * x[:, 0]) + x[:, 0] * x[:, 1]


def test_linear_is_numpys_least_squares():
    x, y = surface(100, 3)
    layer = Linear().fit(x + 12_000, y).in_own_units()
    expected = np.linalg.lstsq(np.column_stack([x, np.ones(100)]), y)[0]
    assert layer.weights[:, 0] == pytest.approx(expected[:3], abs=1e-7)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_targets_of_400_to_700_beat_the_mean_and_survive_a_reload(model):
    (x, y), (unseen, truth) = surface(400), surface(200, seed=1)
    fitted = clone(model).fit(x, 550 + 80 * y)
    assert fitted.score(unseen, 550 + 80 * truth) > (0.7 if isinstance(model, Linear) else 0.995)
    assert np.array_equal(
        pickle.loads(pickle.dumps(fitted)).predict(unseen), fitted.predict(unseen)
    )
    assert np.array_equal(clone(model).fit(x, 550 + 80 * y).predict(unseen), fitted.predict(unseen))


@pytest.mark.parametrize("model", MODELS[1:], ids=repr)
def test_several_outputs(model):
    x, y = surface(400)
    targets = np.column_stack([y, 1000 * x[:, 1] ** 2])
    assert clone(model).fit(x, targets).score(x, targets) > 0.99


@pytest.mark.parametrize("model", [*MODELS, Anfis(3), Anfis(3, method="hybrid")], ids=repr)
def test_twenty_rows_with_a_constant_and_a_duplicate_column_fit_finitely(model):
    a = np.linspace(0, 1, 20)
    x = np.column_stack([a, a, np.full(20, 7.0)])
    assert clone(model).fit(x, a**2).predict(x) == pytest.approx(a**2, abs=0.2)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_constant_target_is_reproduced_and_nan_is_refused(model):
    x, _ = surface(60)
    assert clone(model).fit(x, np.full(60, 3.0)).predict(x) == pytest.approx(3, abs=1e-3)
    with pytest.raises(ValueError, match="NaN"):
        clone(model).fit(x, np.full(60, np.nan))


def test_a_dozen_inputs_get_clustered_rules_under_the_budget():
    x, y = surface(1000, 12)
    model = Anfis(3, max_rules=8).fit(x, y)
    assert len(model.consequents_) <= 8
    assert model.score(*surface(300, 12, seed=1)) > 0.95
    with pytest.raises(ValueError, match="531441 rules"):
        Anfis(3, rules="grid").fit(x, y)


def test_far_from_every_rule_anfis_follows_the_line_and_not_zero():
    x = np.linspace(0, 1, 50)[:, None]
    for shape in ("bell", "gaussian"):
        model = Anfis(shape=shape).fit(x, 10 + 2 * x[:, 0])
        assert model.predict([[5.0], [500.0]]) == pytest.approx([20, 1010], rel=1e-3)


@pytest.mark.parametrize(("method", "most"), [("projection", 0.0022), ("hybrid", 0.0025)])
def test_mackey_glass(method, most):
    task = mackey_glass()
    model = Anfis(method=method).fit(task.x_train, task.y_train)
    assert task.rmse(model.predict(task.x_test)) < most


@pytest.mark.parametrize("shape", ["bell", "gaussian"])
def test_the_premise_jacobian_is_the_numerical_one(shape):
    x, y = surface(30)
    problem = sugeno.Problem(x, y[:, None])
    solution = problem.solve(Premises.on_grid(0.9 * x, [2, 3], shape), 1e-3)
    local = solution.consequents.reshape(6, 3) @ np.vstack([x.T, np.ones(30)])

    def blend(step):
        return (solution.premises.moved(step).strengths(x.T) * local).sum(axis=0)

    exact = problem.jacobian(solution, 0)
    assert pytest.approx(approx_fprime(np.zeros(len(exact)), blend), abs=1e-5) == exact.T


def test_the_network_jacobian_is_the_numerical_one():
    sizes, (x, _) = [2, 4, 3, 2], surface(10)
    weights = mlp.first_weights(sizes, np.random.default_rng(0))
    layers = mlp.layers_of(sizes, weights)
    numerical = approx_fprime(weights, lambda w: mlp.forward(mlp.layers_of(sizes, w), x.T)[-1][1])
    assert (
        pytest.approx(numerical, abs=1e-6)
        == mlp.weight_jacobian(layers, mlp.forward(layers, x.T), 1).T
    )


def test_early_stopping_keeps_a_large_network_from_learning_noise():
    (x, y), unseen = surface(150), surface(500, seed=1)
    noisy = y + np.random.default_rng(2).normal(0, 0.3, 150)
    stopped = Mlp((20,)).fit(x, noisy).score(*unseen)
    assert stopped > 0.95 > Mlp((20,), validation_fraction=0).fit(x, noisy).score(*unseen)


def test_rules_read_as_words_in_the_datas_units():
    x = np.linspace(400, 600, 50)[:, None]
    model = Anfis().fit(x, 10 + 2 * x[:, 0])
    assert model.describe(["EGT"], ["FF"], {"EGT": "degC", "FF": "kg/h"}) == [
        "If EGT is low (near 400 degC), then FF = 10 + 2 EGT [kg/h]",
        "If EGT is high (near 600 degC), then FF = 10 + 2 EGT [kg/h]",
    ]
