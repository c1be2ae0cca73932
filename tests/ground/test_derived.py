"""Formulas and unwrapped angles, in the core, against numpy."""

import numpy as np
import pytest

from ground.evaluate.replay import Replayer
from ground.export.table import run_whole
from ground.monitor.spec import parse_spec
from onboard import InputError
from tests.support import as_log, build_bundle

RNG = np.random.default_rng(0)
A, B = (RNG.uniform(*span, 300).astype(np.float32) for span in [(-40, 90), (11_000, 13_000)])


def spec(feature):
    return f"""
    rate_hz = 1
    channels = {{ a = {{}}, "E1 b" = {{}} }}
    features.x = {{ {feature} }}
    checks.x = {{ kind = "limit", channel = "x", max = 0 }}
    """


def derived(tmp_path, feature, a):
    columns = {"time": np.arange(len(a)), "a": a, "E1 b": B}
    replayer = Replayer(build_bundle(tmp_path / "m.fwb", spec(feature), columns))
    trace, samples = replayer.manifest.checks[0].measured, replayer.align(as_log(columns)).samples
    return trace.format.values(run_whole(replayer.engine, samples, [trace.signal])[:, 0])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(a - 32) * 5 / 9", (A - 32.0) * 5 / 9),
        ("-a + 2 * 'E1 b' - a", 2.0 * B - 2 * A),
        ("a * 'E1 b'", A * B),
        ("3 * a * a * (a + 1)", 3.0 * A * A * (A + 1)),
        ("a / 'E1 b'", A / B),
        ("1e4 / -'E1 b'", -1e4 / B),
        ("'E1 b' / (a + 100)", B / (A + 100)),
    ],
)
def test_a_formula_is_numpys(tmp_path, formula, expected):
    got = derived(tmp_path, f'kind = "formula", formula = "{formula}"', A)
    assert got == pytest.approx(expected, abs=1e-4 * float(np.ptp(expected)))


def test_dividing_by_zero_is_stale(tmp_path):
    got = derived(tmp_path, 'kind = "formula", formula = "1 / a"', np.arange(300) % 3)
    np.testing.assert_allclose(got[:3], [np.nan, 1, 0.5], rtol=1e-4)


@pytest.mark.parametrize(
    "formula", ["__import__('os').getpid()", "a ** 2", "a.real", "a +", "1 + 2", "True * a", "[a]"]
)
def test_anything_but_arithmetic_is_refused(formula):
    with pytest.raises(InputError, match=r"features\.x\.formula"):
        parse_spec(spec(f'kind = "formula", formula = "{formula}"'))


def test_unwrap_is_numpys_and_rides_out_a_gap(tmp_path):
    angle = (np.cumsum(np.random.default_rng(1).normal(5, 30, 300)) % 360).astype(np.float32)
    expected = np.unwrap(angle.astype(float), period=360)
    angle[100] = expected[100] = np.nan
    got = derived(tmp_path, 'kind = "unwrap", channel = "a"', angle)
    np.testing.assert_allclose(got, expected, atol=0.01)
