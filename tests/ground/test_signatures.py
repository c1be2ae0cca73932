from pathlib import Path

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import chirp

from ground.logs import Log
from ground.signatures import SignatureClusters, band_energies, pseudo_power_signature, scalogram
from ground.signatures.study import study
from onboard.errors import InputError

TIME = np.arange(6000) / 100
HERTZ = np.geomspace(1, 32, 16)


def sine(hertz, time=TIME):
    return np.sin(2 * np.pi * hertz * time)


def noise(count=6000, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def test_each_sines_power_falls_in_its_own_band():
    energy, time = band_energies(7 + 2 * sine(5.3) + sine(31), 100, [0, 2, 10, 20, 50], 2)
    assert np.abs(energy.T - [0, 2, 0, 0.5]).max() < 0.005
    assert time[:2] == pytest.approx([1, 1.5])


@given(st.lists(st.integers(1, 499), unique=True, max_size=9), st.integers(4, 200))
def test_any_bands_add_up_to_the_windowed_variance(inner, length):
    values = noise(length)
    energy, _ = band_energies(values, 100, np.sort([0, 500, *inner]) / 10, length / 100)
    hann = np.sin(np.pi * np.arange(length) / length) ** 2
    assert energy.sum() == pytest.approx(np.average((values - values.mean()) ** 2, weights=hann**2))
    assert (energy >= 0).all()


def test_white_noise_fills_bands_by_their_width_however_narrow():
    energy, _ = band_energies(noise(60_000), 100, [10, 10.1, 20, 45], 1)
    assert energy.mean(axis=1) == pytest.approx(np.array([0.1, 9.9, 25]) / 50, rel=0.1)


@pytest.mark.parametrize("hertz", [0.4, 3, 10, 30])
def test_the_scalogram_of_a_sine_is_the_morlet_wavelets_gaussian(hertz):
    near = hertz * np.array([0.8, 0.9, 1, 1.1, 1.25])
    gain = np.exp(-(np.pi**2) * 1.5 * (hertz / near - 1) ** 2)
    assert scalogram(3 * sine(hertz), 100, near)[:, 3000] == pytest.approx(4.5 * gain**2, rel=1e-4)


def test_the_scalogram_follows_a_chirp_and_places_a_click_and_ignores_a_slope():
    swept = scalogram(chirp(TIME, 1, 60, 32, "logarithmic"), 100, HERTZ)
    assert swept[:, 400:5601:400].argmax(axis=0).tolist() == list(range(1, 15))
    assert scalogram(TIME == 20, 100, HERTZ).argmax(axis=1) == pytest.approx(2000, abs=3)
    assert scalogram(TIME, 100, HERTZ).max() < 1e-7


def test_the_scalogram_agrees_with_pywavelets_transform_to_within_its_half_sample_shift():
    coefficients, _ = pywt.cwt(noise(), [25, 50], "cmor1.5-1.0", precision=18)
    expected = 2 * np.abs(coefficients[::-1, 500:-500]) ** 2 / [[50], [25]]
    assert (
        np.abs(scalogram(noise(), 100, [2, 4])[:, 500:-500] - expected).max()
        < 0.03 * expected.max()
    )


@pytest.mark.parametrize(
    ("signal", "hertz"),
    [([0, np.nan] * 99, [1, 2]), (TIME, [2, 1]), (TIME, [1, 51]), (TIME[:9], [1, 2])],
)
def test_what_has_no_answer_is_refused(signal, hertz):
    with pytest.raises(ValueError, match=r"Give|NaN"):
        scalogram(signal, 100, hertz)
    with pytest.raises(ValueError, match=r"Give|NaN"):
        band_energies(signal, 100, hertz, 1)


@given(*(arrays(float, size, elements=st.floats(1e-3, 1e3)) for size in (5, 9)))
def test_a_separable_maps_signature_is_its_frequency_factor(shape, envelope):
    signature = pseudo_power_signature(np.outer(shape, envelope))
    assert signature == pytest.approx(shape / np.linalg.norm(shape), abs=1e-9)


def test_a_signature_ignores_size_and_duration():
    def of(size, seconds, second_hz):
        time = np.arange(100 * seconds) / 100
        tones = size * np.hanning(len(time)) * (sine(4, time) + 0.7 * sine(second_hz, time))
        return pseudo_power_signature(scalogram(tones, 100, HERTZ))

    assert of(1, 8, 16) == pytest.approx(of(50, 60, 16), abs=0.01)
    assert of(1, 8, 16) @ of(1, 8, 8) < 0.85


@pytest.mark.parametrize("sizes", [[300], [12], [80, 20], [60, 40, 20, 10]])
def test_clustering_finds_the_groups_and_their_count_largest_first(sizes):
    rng, truth = np.random.default_rng(1), np.repeat(range(len(sizes)), sizes)
    centres = np.exp(-np.arange(8.0)) * (1 + 9 * np.eye(8)[1::2])
    signatures = centres[truth] * rng.gamma(10, size=(len(truth), 8))
    fit = SignatureClusters().fit(signatures)
    assert fit.labels_.tolist() == truth.tolist()
    for found, centre in zip(fit.centres_, centres, strict=False):
        assert found == pytest.approx(centre / np.linalg.norm(centre), rel=0.4)


@pytest.mark.parametrize("method", ["wavelet", "fourier"])
def test_a_study_finds_a_hum_and_a_freeze_across_rates_and_a_gap(method):
    slow, fast = np.arange(20_000) / 100, np.arange(25_000) / 250
    humming = noise(20_000) + (slow >= 150) * 2 * sine(12, slow)
    humming[5200:6000] = np.nan
    frozen = np.where(fast < 80, np.sqrt(2.5) * noise(25_000, 1), 0.1)
    logs = [Log(Path("a"), slow, {"x": humming}), Log(Path("b"), fast + 1e9, {"x": frozen})]
    logs.append(Log(Path("short"), slow[:9], {"x": noise(9)}))
    found = study(logs, "x", 5, method)
    assert found.stretches(0) == [(0, 50, 0), (60, 150, 0), (150, 200, 1)]
    assert found.stretches(1) == [(1e9, 1e9 + 80, 0), (1e9 + 80, 1e9 + 100, 2)]
    assert found.left_out == ["short"]


def test_invalid_codes_make_a_cluster_unless_they_are_declared():
    values = np.where((TIME > 40) & (np.arange(6000) % 8 == 0), -99, noise())
    logs = [Log(Path("a"), TIME, {"x": values})]
    assert study(logs, "x", 2).clusters[0][20:].all()
    assert study(logs, "x", 2, valid=(-9, 9)).stretches(0) == [(0, 60, 0)]


@pytest.mark.parametrize("window_s", [0.1, 20, 1e9, float("nan")])
def test_a_window_that_cannot_work_is_refused(window_s):
    with pytest.raises(InputError, match="--window"):
        study([Log(Path("a"), TIME, {"x": noise()})], "x", window_s)
