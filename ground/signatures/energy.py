"""A signal's energy over frequency and time. Both maps are mean squares, in its unit squared."""

from functools import lru_cache

import numpy as np
import pywt
from numpy.typing import ArrayLike, NDArray
from scipy.signal import oaconvolve, spectrogram

from ground.arrays import Floats

# A complex Morlet wavelet. Its response falls to half power about 15% either side of its frequency.
_WAVELET, _SUPPORT_CYCLES = "cmor1.5-1.0", 5
_HOPS_PER_SEGMENT = 4


def band_energies(
    signal: ArrayLike, rate_hz: float, edges_hz: ArrayLike, segment_s: float
) -> tuple[Floats, Floats]:
    """Short-time Fourier energy between successive edges, (bands, frames), and the frames' times.

    Frames are Hann segments, less their means, a quarter of a segment apart. A time is a frame's
    middle, in seconds from the first sample. Bands from 0 to half the rate sum to the variance.
    """
    values, edges = _checked(signal, rate_hz, edges_hz)
    length = round(segment_s * rate_hz)
    if not _HOPS_PER_SEGMENT <= length <= len(values) or len(edges) < 2:
        raise ValueError(f"Give two edges or more, and a segment of 4 to {len(values)} samples.")
    overlap, width = length - length // _HOPS_PER_SEGMENT, rate_hz / length
    hertz, time, density = spectrogram(values, rate_hz, "hann", length, overlap)
    # A bin that straddles an edge is shared between the bands, so that none is ever empty.
    low, high = (np.clip(hertz + side * width / 2, 0, rate_hz / 2) for side in (-1, 1))
    below = np.clip((edges[:, None] - low) / (high - low), 0, 1)
    return np.diff(below, axis=0) @ density * width, time


def scalogram(signal: ArrayLike, rate_hz: float, hertz: ArrayLike) -> Floats:
    """Wavelet energy at each frequency and sample, (frequencies, samples).

    A sine of amplitude A reads A^2 / 2 at its own frequency. The signal is mirrored at its ends.
    """
    values, frequencies = _checked(signal, rate_hz, hertz)
    if frequencies[0] * len(values) < rate_hz:
        raise ValueError("Give frequencies that have at least one cycle within the signal.")
    scales = rate_hz / frequencies
    margin = int(_SUPPORT_CYCLES * scales[0])
    mirrored = _mirrored(values - values.mean(), margin, round(scales[0]))
    energy = np.empty((len(scales), len(values)))
    for row, scale in zip(energy, scales, strict=True):
        row[:] = np.abs(oaconvolve(mirrored, _kernel(scale), "same")[margin:-margin]) ** 2
    return energy


@lru_cache(maxsize=64)
def _kernel(scale: float) -> NDArray[np.complex128]:
    """The wavelet at each sample, scaled so that the square of its response is a mean square."""
    shape, place = pywt.ContinuousWavelet(_WAVELET).wavefun(level=16)
    reach = int(_SUPPORT_CYCLES * scale)
    return np.interp(np.arange(-reach, reach + 1) / scale, place, shape) * np.sqrt(2) / scale


def _mirrored(values: Floats, margin: int, trend_samples: int) -> Floats:
    """Mirrored about each end's own trend, since a plain mirror would put a kink in a slope."""
    ends = np.column_stack([values[:trend_samples], values[-trend_samples:]])
    first, last = np.polyfit(np.arange(trend_samples), ends, 1)[0]
    mirrored, beyond = np.pad(values, margin, "reflect"), np.arange(1, margin + 1)
    mirrored[:margin] -= 2 * first * beyond[::-1]
    mirrored[-margin:] += 2 * last * beyond
    return mirrored


def _checked(signal: ArrayLike, rate_hz: float, hertz: ArrayLike) -> tuple[Floats, Floats]:
    values, frequencies = np.asarray_chkfinite(signal, float), np.asarray_chkfinite(hertz, float)
    if values.ndim != 1 or frequencies.ndim != 1 or not len(frequencies):
        raise ValueError("Give the signal and the frequencies as one-dimensional arrays.")
    if frequencies[0] < 0 or frequencies[-1] > rate_hz / 2 or (np.diff(frequencies) <= 0).any():
        raise ValueError(f"Give rising frequencies, from 0 to half the rate: {rate_hz / 2:g} Hz.")
    return values, frequencies
