import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from ground.imports.fis import read_fis
from ground.imports.onnx_dense import read_dense
from ground.monitor.package import package
from ground.monitor.spec import parse_spec
from ground.monitor.train import train
from onboard.errors import InputError
from tests.support import as_log

FIS = """[System]
Name='tip'
Type='sugeno'
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='prod'
DefuzzMethod='wtaver'

[Input1]
NumMFs=2
MF1='low':'gbellmf',[2 3 -1]
MF2='high':'gbellmf',[1 2 1]

[Input2]
NumMFs=1
MF1='near':'gbellmf',[4 1 100]

[Output1]
NumMFs=2
MF1='plane':'linear',[2 0.5 -50]
MF2='level':'constant',[7]

[Rules]
1 1, 1 (1) : 1
2 0, 2 (1) : 1
"""
GAUSSIAN_FIS = FIS.replace("gbellmf", "gaussmf")
for bell, gaussian in [("2 3 -1", "2 -1"), ("1 2 1", "1 1"), ("4 1 100", "4 100")]:
    GAUSSIAN_FIS = GAUSSIAN_FIS.replace(bell, gaussian)
SPEC = """
rate_hz = 1
channels = {{ a = {{}}, b = {{}} }}
features.mine = {{ kind = "imported", file = "{}", inputs = ["a", "b"] }}
checks.high = {{ kind = "limit", channel = "mine", max = 20 }}
"""
X = (np.random.default_rng(0).uniform(-3, 3, (400, 2)) + np.array([0, 100])).astype(np.float32)


def graph(activation):
    """A scaler as scikit-learn writes it, a layer as torch does, and one as scikit-learn does."""
    rng = np.random.default_rng(1)
    shapes = {"w1": (5, 2), "b1": (5,), "w2": (5, 1), "b2": (1, 1)}
    scaling = {"offset": [0.0, 100.0], "scale": [0.5, 0.4]}
    nodes = [
        helper.make_node("Scaler", ["x"], ["s"], domain="ai.onnx.ml", **scaling),
        helper.make_node("Gemm", ["s", "w1", "b1"], ["g"], transB=1),
        helper.make_node(activation, ["g"], ["h"]),
        helper.make_node("MatMul", ["h", "w2"], ["m"]),
        helper.make_node("Add", ["b2", "m"], ["y"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, width])]
        for name, width in [("x", 2), ("y", 1)]
    ]
    weights = [
        numpy_helper.from_array(rng.normal(size=s).astype("f"), n) for n, s in shapes.items()
    ]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    body = helper.make_graph(nodes, "net", *ends, weights)
    return helper.make_model(body, ir_version=8, opset_imports=opsets)


def in_the_core(path):
    spec = parse_spec(SPEC.format(path.name), path.with_name("monitor.toml"))
    monitor = train(spec, [as_log({"time": np.arange(len(X)), "a": X[:, 0], "b": X[:, 1]})])
    assert f"{path.name}: fixed-point error at most".encode() in package(monitor)["manifest.json"]
    return monitor.bench.read([monitor.bench.signal("mine")], np.arange(len(X)))[:, 0]


@pytest.mark.parametrize("activation", ["Relu", "LeakyRelu", "Tanh", "Sigmoid"])
def test_a_dense_graph_runs_in_the_core_as_in_onnxruntime(tmp_path, activation):
    onnx.save(graph(activation), path := tmp_path / "net.onnx")
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {"x": X})
    assert in_the_core(path) == pytest.approx(wanted[:, 0], abs=3e-4)


@pytest.mark.parametrize("text", [FIS, GAUSSIAN_FIS], ids=["bell", "gaussian"])
def test_a_fis_file_runs_in_the_core_as_its_formulas_say(tmp_path, text):
    def grade(x, width, slope, centre):
        z = (x - centre) / width
        return 1 / (1 + np.abs(z) ** (2 * slope)) if text is FIS else np.exp(-z * z / 2)

    (path := tmp_path / "tip.fis").write_text(text)
    a, b = X.T.astype(float)
    first, second = grade(a, 2, 3, -1) * grade(b, 4, 1, 100), grade(a, 1, 2, 1)
    wanted = (first * (2 * a + 0.5 * b - 50) + second * 7) / (first + second)
    assert in_the_core(path) == pytest.approx(wanted, abs=3e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sugeno", "mamdani", "its Type is 'mamdani'"),
        ("'gbellmf',[1 2 1]", "'trimf',[0 1 2]", "all gaussmf or all gbellmf"),
        ("2 0, 2 (1) : 1", "2 0, 2 (1) : 2", "by AND"),
        ("2 0, 2", "3 0, 2", "its own sets"),
        ("[7]", "[nan]", "MF2 is not"),
        ("NumInputs=2", "NumInputs=3", "it has 3 inputs"),
    ],
)
def test_a_system_that_the_core_cannot_run_is_refused(tmp_path, old, new, message):
    (path := tmp_path / "tip.fis").write_text(FIS.replace(old, new))
    with pytest.raises(InputError, match=f"features.mine: .*tip.fis: .*{message}"):
        in_the_core(path)


def test_an_unknown_operator_or_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        in_the_core(path := tmp_path / "net.onnx")
    onnx.save(graph("Softplus"), path)
    with pytest.raises(InputError, match="no form of its Softplus"):
        in_the_core(path)


def test_every_truncation_is_refused(tmp_path):
    body = graph("Relu")
    body.ClearField("opset_import")  # it comes last, and the reader has no use for it
    for read, whole in [(read_dense, body.SerializeToString()), (read_fis, FIS.strip().encode())]:
        for length in range(len(whole)):
            (path := tmp_path / "cut").write_bytes(whole[:length])
            with pytest.raises(ValueError, match=r"\. [A-Z]|needs"):
                read(path, 2)


def test_weights_in_a_second_file_are_read_as_torch_leaves_them(tmp_path):
    model, path = graph("Relu"), tmp_path / "net.onnx"
    (wanted,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": X})
    onnx.save(model, path, save_as_external_data=True, location="net.data", size_threshold=0)
    assert in_the_core(path) == pytest.approx(wanted[:, 0], abs=3e-4)
    (tmp_path / "net.data").unlink()
    with pytest.raises(InputError, match=r"its weights are in net\.data"):
        in_the_core(path)


def test_batch_normalisation_and_arithmetic_on_constants_are_folded_in(tmp_path):
    model = graph("Tanh")
    nodes = [
        helper.make_node("Identity", ["spread"], ["gain"]),
        helper.make_node("Sqrt", ["spread"], ["variance"]),
        helper.make_node("BatchNormalization", ["n", "gain", "b1", "b1", "variance"], ["g"]),
    ]
    model.graph.initializer.append(numpy_helper.from_array(np.arange(1, 6, dtype="f"), "spread"))
    model.graph.node[1].output[0] = "n"
    for node in reversed(nodes):
        model.graph.node.insert(2, node)
    onnx.save(model, path := tmp_path / "net.onnx")
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {"x": X})
    assert in_the_core(path) == pytest.approx(wanted[:, 0], abs=3e-4)
