import numpy as np

from benchmarks.harness import trained
from ground.models.pruning import PrunedMlp
from tests.support import as_log

CHECK = '{} = {{ kind = "residual", output = "{}", inputs = {}, lags_s = [0], model = "linear" }}\n'


def first_suspect(tmp_path, checks, columns, shifts):
    channels = "".join(f"{name} = {{}}\n" for name in list(columns(0))[1:])
    spec = f"rate_hz = 1\nname_sensors = true\n[channels]\n{channels}[checks]\n"
    spec += "".join(CHECK.format(output * 2, output, list(inputs)) for output, inputs in checks)
    replayer, faulty = trained(spec, [as_log(columns(0))], [], tmp_path), columns(1)
    for name, shift in shifts.items():
        faulty[name][-100:] += shift
    return replayer.replay(as_log(faulty)).diagnoses[-1].diagnosis.candidates[0]


def noisy(seed, **relations):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, 1000))
    outputs = {
        name: p * a + q * b + rng.normal(0, 0.02, 1000) for name, (p, q) in relations.items()
    }
    return {"time": np.arange(1000), "a": a, "b": b, **outputs}


def test_direction_tells_apart_two_inputs_of_the_same_checks(tmp_path):
    def columns(seed):
        return noisy(seed, y=(1, 1), z=(1, -1))

    for sensor in "ab":
        for shift in (0.5, -0.5):
            checks = [("y", "ab"), ("z", "ab")]
            assert first_suspect(tmp_path, checks, columns, {sensor: shift}) == sensor


def test_a_relation_is_named_when_other_checks_vouch_for_its_sensors(tmp_path):
    def columns(seed):
        return noisy(seed, x=(1, 0), y=(1, 0), z=(1, 0))

    checks = [("x", "a"), ("y", "a"), ("z", "y")]
    assert first_suspect(tmp_path, checks, columns, {"y": 0.5, "z": 0.5}) == "yy relation"
    assert first_suspect(tmp_path, checks, columns, {"y": 0.5}) == "y"


def test_pruning_finds_that_one_unit_is_enough():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2))
    clean = np.tanh(x @ [1, -0.5])
    model = PrunedMlp((6, 3)).fit(x, clean + rng.normal(0, 0.05, 600))
    assert sum(len(layer.bias) for layer in model.layers_[:-1]) <= 3
    assert np.std(model.predict(x) - clean) < 0.025
