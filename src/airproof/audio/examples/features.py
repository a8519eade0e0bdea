"""Acoustic features: mel bands, MFCC for matching, and RASTA-PLP for segmentation."""

from typing import TypeAlias

import kaldi_native_fbank as kaldi
import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct, irfft
from scipy.ndimage import correlate1d, uniform_filter1d
from scipy.signal import lfilter

from airproof.audio.engine import SAMPLE_RATE, Samples

Frames: TypeAlias = NDArray[np.float64]
"""One row for each frame."""

FRAME_RATE = 100
"""Frames of mel bands per second. MFCC frames have half this rate."""
CEPSTRA = 13
CLEAN_DECIBELS = 50
"""The spectral floor below a word's peak, which makes a quiet room and a studio comparable."""

_BANDS = 24
_SILENCE = 1e-9
_ROOT = 0.05
_MEAN_REMOVED = 0.3
"""A word's mean spectrum is partly the microphone's and partly the word's own."""
_COSINES = dct(np.eye(_BANDS), norm="ortho")[:, :CEPSTRA]
_SLOPE = np.arange(-3, 4) / 28
_PLP_ORDER = 8


def compute_mel_bands(samples: Samples) -> Frames:
    """Return the power in each mel band after pre-emphasis, in the telephone band, which every broadcast has."""
    options = kaldi.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.preemph_coeff, options.frame_opts.dither = SAMPLE_RATE, 0.97, 0.0
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = _BANDS, 100, 3800
    options.use_log_fbank = False
    bank = kaldi.OnlineFbank(options)
    bank.accept_waveform(SAMPLE_RATE, samples.tolist())
    bank.input_finished()
    frames = [bank.get_frame(index) for index in range(bank.num_frames_ready)]
    return np.array(frames, dtype=np.float64).reshape(-1, _BANDS) + _SILENCE


def compute_decibels(bands: Frames) -> Frames:
    """Return each frame's level in decibels, averaged over three frames."""
    level: Frames = uniform_filter1d(20 * np.log10(np.sqrt(bands).sum(axis=1)), 3, mode="nearest")
    return level


def compute_mfcc(word_bands: Frames, dynamic_range: float = CLEAN_DECIBELS) -> Frames:
    """Return a word's cepstra with their first and second derivatives, invariant to gain."""
    # A small root in place of the logarithm gives less weight to the valleys, which noise fills.
    cepstra = (word_bands / word_bands.mean(axis=1).max() + 10 ** (-dynamic_range / 10)) ** _ROOT @ _COSINES / _ROOT
    cepstra[:, 1:] -= _MEAN_REMOVED * cepstra[:, 1:].mean(axis=0)
    slopes = correlate1d(cepstra, _SLOPE, axis=0, mode="nearest")
    curvatures = correlate1d(slopes, _SLOPE, axis=0, mode="nearest")
    return np.hstack([cepstra[::2], 3 * slopes[::2], 6 * curvatures[::2]])


def compute_rasta_plp_gain(bands: Frames) -> Frames:
    """Return the gain, in decibels, of each frame's all-pole model of RASTA-filtered loudness.

    The RASTA filter passes changes at the pace of syllables and removes whatever is steady, so the gain rests at
    zero in hum, hiss or silence, and rises where a syllable begins.
    """
    logs = np.log(bands + bands.mean() * 1e-6)
    logs = np.pad(logs - logs[0], ((0, 2), (0, 0)), "edge")
    loudness = np.exp(lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.94], logs, axis=0)[2:] / 3)
    correlation = irfft(loudness)[:, : _PLP_ORDER + 1]
    lags = np.abs(np.subtract.outer(np.arange(_PLP_ORDER), np.arange(_PLP_ORDER)))
    poles = np.linalg.solve(correlation[:, lags], correlation[:, 1:, None])[..., 0]
    return np.asarray(30 * np.log10(correlation[:, 0] - (poles * correlation[:, 1:]).sum(axis=1)))
