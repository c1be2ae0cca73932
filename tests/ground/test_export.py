import cantools
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from ground import Anfis, Linear, Mlp
from ground.export.dbc import identifiers
from ground.export.graphs import to_onnx
from ground.export.lower import lowerings
from ground.export.manifest import Manifest
from ground.export.program import Format, Program
from ground.monitor import reference
from onboard import InputError, read_bundle
from tests.support import SPEC, build_bundle, events_of, plant_columns, run_counts

MODELS = [
    Linear(),
    Mlp(),
    Anfis([2, 3, 2, 3]),
    Anfis(shape="gaussian"),
    Anfis(rules="cluster", max_rules=4),
]


@pytest.fixture(
    scope="module",
    params=[(m, span) for m in MODELS for span in [(0, 1), (11_990, 12_010)]],
    ids=repr,
)
def fitted(request):
    model, (low, high) = request.param
    rng = np.random.default_rng(0)
    a = rng.uniform(size=(1200, 4))
    y = np.column_stack([550 + 150 * np.sin(3 * a[:, 0]) * a[:, 1], a[:, 2] * a[:, 3] / 1000])
    x = (low + (high - low) * a).astype(np.float32).astype(float)
    model = clone(model).fit(x[:800], y[:800] * rng.normal(1, 0.002, (800, 2)))
    return model, x[800:], model.predict(x[800:])


def test_onnx_matches_the_float_model(fitted):
    model, x, expected = fitted
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    (got,) = onnxruntime.InferenceSession(graph).run(None, {"inputs": x.astype(np.float32)})
    allowed = 1e-5 * np.ptp(expected, axis=0) + np.spacing(np.abs(got))
    assert (np.abs(got - expected) <= allowed).all()


def test_fixed_point_matches_the_float_model(fitted):
    model, x, expected = fitted
    spans, errors = np.ptp(expected, axis=0), []
    formats = [Format.spanning(*pair) for pair in zip(expected.mean(axis=0), spans, strict=True)]
    for lowering in lowerings(model, np.ptp(x, axis=0)):
        program = Program()
        inputs = [
            program.add_channel(f"x{k}", "", c.mean(), np.ptp(c) / 2, (0, 0))
            for k, c in enumerate(x.T)
        ]
        counts = run_counts(program, lowering(program, inputs, formats), x)
        got = np.column_stack([f.values(c) for f, c in zip(formats, counts.T, strict=True)])
        errors.append((np.abs(got - expected) / spans).max())
    assert errors[0] < 3e-3
    assert errors[-1] < 5e-5


@pytest.mark.parametrize(
    ("offset", "scale"), [(0.5, 0.02), (12_000, 1.0), (0, 1e-9), (-3e12, 1e10)]
)
def test_decisions_do_not_depend_on_a_channels_offset_or_scale(tmp_path, offset, scale):
    spec = "\n".join(line for line in SPEC.splitlines() if not line.startswith("travel"))

    def decisions(offset, scale):
        healthy, faulty = plant_columns(3000), plant_columns(600, seed=1)
        faulty["y"][300:] += 2
        faulty["z"][400:] -= 2
        for columns in (healthy, faulty):
            columns |= {name: offset + scale * columns[name] for name in "uyz"}
        return events_of(build_bundle(tmp_path / "m.fwb", spec, healthy), faulty)

    assert decisions(offset, scale) == decisions(0, 1)


def test_a_block_that_cannot_meet_the_tolerance_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "_SPREAD_TOLERANCE", 1e-9)
    with pytest.raises(InputError, match=r"checks\.gain: in fixed point its model is off by"):
        build_bundle(tmp_path / "m.fwb", SPEC, plant_columns(500))
    assert not list(tmp_path.iterdir())


def test_a_bundle_has_a_graph_for_each_model_and_repeats_byte_for_byte(bundle, tmp_path):
    assert (
        build_bundle(tmp_path / "m.fwb", SPEC, plant_columns(4000)).read_bytes()
        == bundle.read_bytes()
    )
    opened, u = read_bundle(bundle), np.array([[-1], [0.3]], np.float32)
    truths = {"gain": 20 + 3 * u, "fuzzy": 5 * np.tanh(2 * u), "net": 5 * np.tanh(2 * u)}
    models = {check.name: check.model for check in Manifest.of(opened).checks if check.model}
    for name, truth in truths.items():
        session = onnxruntime.InferenceSession(opened.member(models[name].onnx))
        assert session.run(None, {"inputs": u})[0] == pytest.approx(truth, abs=0.06)
        assert models[name].fixed_point_error < 0.1 * models[name].residual_spread


def test_retraining_leaves_the_dbc_alone(bundle, tmp_path):
    other = read_bundle(build_bundle(tmp_path / "m.fwb", SPEC, plant_columns(900, seed=5)))
    assert other.table != read_bundle(bundle).table
    assert other.member("link.dbc") == read_bundle(bundle).member("link.dbc")


@given(st.lists(st.text(max_size=40), max_size=6))
def test_any_names_give_distinct_identifiers(names):
    made = identifiers(names + names, reserved=["Crc"])
    assert len({name.lower() for name in [*made, "Crc"]}) == 2 * len(names) + 1
    assert all(name.isidentifier() and name.isascii() and len(name) <= 29 for name in made)


def test_users_text_stays_text_in_the_dbc(tmp_path):
    spec = r"""
    rate_hz = 1
    channels."a\";\nBO_ 1 X: 8 Y" = { column = "y", unit = "°C\" \\" }
    checks.Counter = { kind = "frozen", channel = "a\";\nBO_ 1 X: 8 Y" }
    """
    opened = read_bundle(build_bundle(tmp_path / "m.fwb", spec, plant_columns(200)))
    dbc = cantools.database.load_string(opened.member("link.dbc").decode("ascii"))
    assert [m.name for m in dbc.messages if m.frame_id < 0x600] == ["In_a_BO_1_X_8_Y"]
    assert dbc.messages[0].signals[-1].unit.startswith("degC")
