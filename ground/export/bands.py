"""A signal's running RMS in frequency bands, by a filter bank or a short-time Fourier transform.

Both take the bands' `edges` in cycles a sample, samples `spacing` ticks apart, and the time
constant of the average, `window`, in ticks.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.signal import butter, get_window, sos2zpk

from ground.arrays import Floats
from ground.export import ops, signal_ops
from ground.export.program import Format, Program, Signal

MAX_FOURIER_SAMPLES = 256
_LOWEST_EDGE, _FORGOTTEN = 1e-4, 1e-4
_FINER = 16  # a band holds only a part of the signal
_BINS_BELOW, _HOPS = 2, 4


def filter_bank(
    program: Program, signal: Signal, edges: Floats, spacing: int, window: int
) -> list[Signal]:
    """Fourth-order Butterworth filters."""
    if min(edges[0], *np.diff(edges)) < _LOWEST_EDGE:
        raise ops.RangeError("a band is too low or too narrow for the sample rate. Widen it")
    centred, amplitudes = replace(signal, format=Format(signal.format.scale)), []
    for low, high in pairwise(edges):
        is_top = high > 0.5 - _LOWEST_EDGE
        design = (4, low, "highpass") if is_top else (2, [low, high], "bandpass")
        sections = butter(*design, fs=1, output="sos")
        band = signal_ops.biquads(program, centred, sections, spacing, _finer(signal))
        radius = np.abs(sos2zpk(sections)[1]).max()
        ringing = spacing * math.ceil(math.log(_FORGOTTEN) / math.log(radius))
        band = signal_ops.settle(program, band, ringing, after_overdue=ringing // 2)
        amplitudes.append(signal_ops.norm(program, [band], window))
    return [signal_ops.settle(program, amplitude, window) for amplitude in amplitudes]


def fourier(
    program: Program, signal: Signal, edges: Floats, spacing: int, window: int
) -> list[Signal]:
    """A Hann window, just long enough to resolve the bands, that moves a quarter at a time."""
    length = math.ceil(max(_BINS_BELOW / edges[0], 1 / np.diff(edges).min()) - 1e-9)
    if length > MAX_FOURIER_SAMPLES:
        raise ops.RangeError(
            f"these bands need {length} samples, over the limit of {MAX_FOURIER_SAMPLES}. Raise"
            ' the lowest edge, widen the bands, or use method = "filters"'
        )
    taps = [ops.delay(program, signal, k * spacing) for k in range(length)]
    taper, hop = get_window("hann", length), spacing * max(1, length // _HOPS)
    taper *= math.sqrt(2 / length) / np.linalg.norm(taper)
    firsts, amplitudes = np.ceil(edges * length - 1e-9), []
    for first, stop in pairwise(firsts):
        phases = 2 * np.pi * np.outer(np.arange(length), np.arange(first, stop)) / length
        weights = taper[:, None] * np.hstack([np.cos(phases), np.sin(phases)])
        count = weights.shape[1]
        bins = ops.affine(program, taps, weights, np.zeros(count), [_finer(signal)] * count)
        signal_ops.every(bins[0], hop)
        amplitudes.append(signal_ops.every(signal_ops.norm(program, bins, window / hop), hop))
    return [signal_ops.settle(program, amplitude, window) for amplitude in amplitudes]


def _finer(signal: Signal) -> Format:
    return Format(signal.format.scale / _FINER)
