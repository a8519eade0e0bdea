"""Keywords learnt from a few recordings each, as DTW templates and left-to-right HMMs.

There are too few recordings for a covariance per state, so all states share one. Whitening by it reduces the variation
between utterances of one word, which is mostly due to the speaker. The templates are whitened too.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.signal import resample_poly

from airproof.audio.engine import Samples
from airproof.audio.examples.features import CLEAN_DECIBELS, Frames, compute_mel_bands, compute_mfcc
from airproof.audio.examples.hmm import align_frames
from airproof.audio.examples.segments import MIN_WORD_FRAMES, Segmenter

_OTHER_SPEEDS = (9, 11)
"""Resampling factors in tenths, which simulate a longer and a shorter vocal tract."""
_NOISY_DECIBELS = 20
_FRAMES_PER_STATE = 1.2
_ITERATIONS = 3
_RIDGE = 0.08
_EMBEDDING_SLICES = 6


def extract_variants(samples: Samples) -> list[Frames]:
    """Return the MFCC of a recording's word, then its noise and speed augmentations. Empty if it has no speech."""
    variants = []
    for speed in (10, *_OTHER_SPEEDS):
        bands = compute_mel_bands(resample_poly(samples, 10, speed))
        span = Segmenter(bands).find_single_word()
        if span and span.last - span.first >= MIN_WORD_FRAMES:
            dynamic_ranges = (CLEAN_DECIBELS, _NOISY_DECIBELS) if speed == 10 else (CLEAN_DECIBELS,)
            variants += [compute_mfcc(bands[span.first : span.last], dynamic_range) for dynamic_range in dynamic_ranges]
        elif speed == 10:
            break
    return variants


class ExampleVocabulary:
    """`examples` maps each keyword to the result of `extract_variants` for each of its recordings."""

    def __init__(self, examples: Mapping[str, Sequence[Sequence[Frames]]]) -> None:
        self.keywords = list(examples)
        self.recording_counts = [len(recordings) for recordings in examples.values()]
        utterances = [
            [variant for recording in recordings for variant in recording] for recordings in examples.values()
        ]
        self.lengths = [float(np.median([len(variant) for variant in word])) for word in utterances]
        """In MFCC frames."""
        sizes = [max(3, round(length / _FRAMES_PER_STATE)) for length in self.lengths]
        paths = [
            [np.arange(len(frames)) * size // len(frames) for frames in word]
            for word, size in zip(utterances, sizes, strict=True)
        ]
        means = self._estimate_parameters(utterances, paths, sizes)
        for _ in range(_ITERATIONS):
            paths = [
                [
                    align_frames(compute_squared_distances(frames @ self._whitening, states @ self._whitening))
                    for frames in word
                ]
                for word, states in zip(utterances, means, strict=True)
            ]
            means = self._estimate_parameters(utterances, paths, sizes)
        self.states = [self.project_frames(states) for states in means]
        self.templates = [[self.project_frames(variant) for variant in word] for word in utterances]

    def project_frames(self, frames: Frames) -> Frames:
        """Return `frames` whitened and approximately length-normalised, so that distances reflect direction."""
        return normalise_frames((frames - self._centre) @ self._whitening)

    def _estimate_parameters(
        self, utterances: list[list[Frames]], paths: list[list[NDArray[np.intp]]], sizes: list[int]
    ) -> list[Frames]:
        """Estimate the shared covariance, and return each state's mean, from the alignments `paths`."""
        means, residuals = [], []
        for word, word_paths, size in zip(utterances, paths, sizes, strict=True):
            frames, path = np.vstack(word), np.concatenate(word_paths)
            # A state that every path skips is interpolated from its neighbours.
            weights = 1e-3 ** np.abs(np.arange(size)[:, None] - path).clip(max=20)
            means.append(weights @ frames / weights.sum(axis=1, keepdims=True))
            residuals.append(frames - means[-1][path])
        covariance = np.cov(np.vstack(residuals).T)
        covariance = 0.9 * covariance + np.diag(0.1 * covariance.diagonal() + _RIDGE * covariance.diagonal().mean())
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance + 1e-6 * np.eye(len(covariance)))).T
        self._centre = np.vstack(means).mean(axis=0)
        return means


def normalise_frames(frames: Frames) -> Frames:
    scaled: Frames = 4 * frames / np.sqrt(np.square(frames).sum(axis=1, keepdims=True) + 5)
    return scaled


def compute_squared_distances(first: Frames, second: Frames) -> Frames:
    distances: Frames = np.square(first).sum(axis=1)[:, None] - 2 * first @ second.T + np.square(second).sum(axis=1)
    return distances


def compute_embedding(frames: Frames) -> Frames:
    """Return a word's unit-length embedding: the concatenated means of equal parts of `frames`."""
    vector = (_get_pooling_weights(len(frames)) @ frames).ravel()
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-9))


@cache
def _get_pooling_weights(length: int) -> Frames:
    offsets = (np.arange(length) + 0.5) / length * _EMBEDDING_SLICES - (np.arange(_EMBEDDING_SLICES)[:, None] + 0.5)
    return np.asarray(np.exp(-2 * np.square(offsets)))
