"""Subspaces, bands, signatures and poles, through the integer core."""

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.decomposition import PCA

from benchmarks.signals import HEALTHY_DAMPING, correlated, strain
from ground.evaluate.replay import Replayer
from ground.export import bands
from ground.export.program import Program
from ground.monitor.bench import Bench
from ground.monitor.healthy import gather_healthy
from ground.monitor.spec import parse_spec
from onboard import InputError
from tests.support import alarms_of, as_log, build_bundle, events_of, run_counts

NAMES = [f"c{k}" for k in range(12)]


def spec(body, rate_hz=100, budget=0.1):
    channels = ", ".join(f"{name} = {{}}" for name in ["x", *NAMES])
    head = f"rate_hz = {rate_hz}\nfalse_alarms_per_hour = {budget}\nchannels = {{ {channels} }}"
    return f"{head}\nchecks.it = {{ {body} }}"


def at_100_hz(x):
    return {"time": np.arange(len(x)) / 100, "x": x}


def wide(values):
    return {"time": np.arange(len(values)), **dict(zip(NAMES, values.T, strict=True))}


@pytest.fixture
def build(tmp_path):
    return lambda *arguments: build_bundle(tmp_path / "m.fwb", *arguments)


SUBSPACE = f'kind = "subspace", channels = {NAMES}'


def test_the_distances_are_those_of_scikit_learns_pca():
    values = correlated(8000, 12, 0.9, 0)
    parsed = parse_spec(spec(f"{SUBSPACE}, components = 6, filter_s = 0", 1))
    bench = Bench(gather_healthy([as_log(wide(values))], parsed.channels, 1))
    tests = parsed.checks["it"].settled(bench).draft(bench).statistics
    found = bench.read([test.signal for test in tests], np.arange(2, 8000))
    clean = np.median([values[2:], values[1:-1], values[:-2]], axis=0)
    scores = PCA(whiten=True).fit_transform(clean / clean.std(axis=0))
    for column, part in zip(found.T, [scores[:, 6:], scores[:, :6]], strict=True):
        length = np.linalg.norm(part, axis=1)
        assert column == pytest.approx(np.maximum(length - np.median(length), 0), abs=0.15)


@pytest.mark.parametrize("keys", ["", ", drift_s = 100", ", lags_s = [0, 5]"])
def test_a_subspace_holds_a_bias_that_stays_within_the_channels_range(build, keys):
    monitor = build(spec(SUBSPACE + keys, 1), wide(correlated(8000, 12, 0.9, 0)))
    later = correlated(4000, 12, 0.9, 1)
    later[500, 3] = 1e4
    later[2000:3000, 5] += 2.5
    (raised, _), (cleared, _) = events_of(monitor, wide(later))[1:]
    assert (raised, cleared) == (pytest.approx(2005, abs=5), pytest.approx(3030, abs=15))
    assert Replayer(monitor).replay(as_log(wide(later))).diagnoses[0][1].candidates[0] == "c5"


@pytest.mark.parametrize("spacing", [1, 2])
@pytest.mark.parametrize("split", [bands.filter_bank, bands.fourier])
def test_each_band_reads_the_rms_of_its_own_tone(split, spacing):
    program, time = Program(), np.arange(3000)
    tones = 9000 + 3 * np.sin(2 * np.pi * 0.0707 * time) + 0.5 * np.sin(2 * np.pi * 0.41 * time)
    signal = program.add_channel("x", "", 8990, 20, (0, 0))
    amplitudes = split(program, signal, np.array([0.025, 0.2, 0.33, 0.5]), spacing, 200)
    counts = run_counts(program, amplitudes, np.repeat(tones, spacing))[-1]
    low, middle, high = amplitudes[0].format.values(counts)
    assert (low, high) == pytest.approx(np.array([3, 0.5]) / np.sqrt(2), rel=0.02)
    assert middle < 0.1


def rumble(count, seed, loudness=1.0):
    return loudness * lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=count))


@pytest.mark.parametrize("method", ["filters", "fourier"])
@pytest.mark.parametrize(("kind", "minds_loudness"), [("bands", True), ("signature", False)])
def test_a_tone_under_the_noise_is_found_and_only_bands_mind_loudness(
    build, kind, minds_loudness, method
):
    healthy = rumble(40_000, 0)
    body = f'kind = "{kind}", channel = "x", method = "{method}"'
    monitor, later = build(spec(body), at_100_hz(healthy)), rumble(20_000, 1)
    later[15_000:] += 2 * np.sin(2 * np.pi * 0.18 * np.arange(5000))
    assert 150 < alarms_of(monitor, at_100_hz(later))[0] < 160
    assert bool(alarms_of(monitor, at_100_hz(rumble(5000, 2, loudness=5)))) == minds_loudness


def test_a_mode_going_unstable_is_flagged_before_its_amplitude_shows_it(build):
    healthy = strain(np.full(100_000, HEALTHY_DAMPING), 0)
    monitor = build(spec('kind = "poles", channel = "x"'), at_100_hz(healthy))
    limit = 1.25 * np.abs(healthy - 500).max()
    for seed in range(1, 6):
        x = strain(np.interp(np.arange(31_000), [1e4, 3e4, 5e4], [0.04, 0, -0.04]), seed)
        too_large = np.flatnonzero(np.abs(x - 500) > limit)[0] / 100
        assert 100 < alarms_of(monitor, at_100_hz(x))[0] < min(too_large, 300)
    assert alarms_of(monitor, at_100_hz(3 * strain(np.full(20_000, HEALTHY_DAMPING), 9))) == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('kind = "bands", channel = "x", edges_hz = [10, 60]', "End them by 50 Hz"),
        ('kind = "bands", channel = "x", edges_hz = [10, 5]', "must rise"),
        ('kind = "bands", channel = "x", edges_hz = [1e-5, 5]', "too low"),
        ('kind = "bands", channel = "x", edges_hz = [0.1, 5], method = "fourier"', "over the"),
        ('kind = "bands", channel = "x", window_s = 1000', "only 0 healthy ticks"),
        ('kind = "signature", channel = "x", edges_hz = [5, 10]', "more bands than"),
        ('kind = "poles", channel = "x", memory_s = 0.01', "must span"),
        ('kind = "poles", channel = "x", memory_s = 0.2, order = 1', "too slowly"),
        ('kind = "subspace", channels = ["x", "x"]', "twice"),
        ('kind = "subspace", channels = ["x", "c1"], components = 2', "no residual"),
    ],
)
def test_what_cannot_work_is_refused(build, body, message):
    with pytest.raises(InputError, match=rf"checks\.it: .*{message}"):
        build(spec(body), at_100_hz(np.sin(np.arange(3000) / 50)))
