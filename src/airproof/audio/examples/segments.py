"""Find candidate word boundaries.

Continuous speech has no pauses between words, and a word may contain one. The audio is therefore divided before each
syllable, and every sequence of syllables of a plausible length is a candidate for the matcher.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.signal import find_peaks

from airproof.audio.examples.features import FRAME_RATE, Frames, compute_decibels, compute_rasta_plp_gain

MIN_WORD_FRAMES = 12
"""Frames."""
MAX_WORD_FRAMES = 3 * FRAME_RATE

_ONSET_DECIBELS = 3.0
_ONSET_FRAMES = 14
_PEAK_ABOVE_BACKGROUND = 10.0
_BELOW_PEAK = 32.0
_EDGE_ABOVE_BACKGROUND = 5.0
_PAUSE_FRAMES = 20
"""A longer pause separates two words."""
_MARGIN_FRAMES = 3
_ECHO_DECIBELS = 18.0
"""A range this much quieter than its context is breath or reverberation."""


class FrameRange(NamedTuple):
    """Frames from `first` up to, but not including, `last`."""

    first: int
    last: int


class Segmenter:
    """Segments the mel bands of one chunk of audio."""

    def __init__(self, bands: Frames) -> None:
        self.bands = bands
        self._boundaries: list[int] = []
        if len(bands) >= MIN_WORD_FRAMES:
            self._level = compute_decibels(bands)
            self._background = minimum_filter1d(self._level, FRAME_RATE, mode="nearest")
            self._boundaries = sorted({0, *self._find_boundaries(), len(bands)})

    def find_candidate_ranges(self, min_frames: float, max_frames: float) -> list[FrameRange]:
        """Return every sequence of syllables with no pause, from `min_frames` to `max_frames` long."""
        ranges: dict[FrameRange, None] = {}
        for index, first in enumerate(self._boundaries):
            for last in self._boundaries[index + 1 :]:
                if span := self._find_loud_range(first, last):
                    if span.last - span.first > max_frames:
                        break
                    if span.last - span.first >= min_frames:
                        ranges[span] = None
                if last - first > max_frames + FRAME_RATE // 2:
                    break
        return list(ranges)

    def find_single_word(self) -> FrameRange | None:
        """Return the speech in a recording of one word or phrase, or None."""
        return self._find_loud_range(0, len(self.bands), 2 * _PAUSE_FRAMES) if self._boundaries else None

    def split_words(self, max_frames: int) -> Iterator[FrameRange]:
        """Yield one segmentation: the ranges between pauses, split at their quietest boundaries to fit `max_frames`."""
        pending = [(0, len(self.bands))] if self._boundaries else []
        while pending:
            first, last = pending.pop()
            if last - first < MIN_WORD_FRAMES or not (
                span := self._find_loud_range(first, last, _PAUSE_FRAMES * 3 // 4)
            ):
                continue
            pending += [(first, span.first), (span.last, last)]
            inner = [
                boundary
                for boundary in self._boundaries
                if span.first + MIN_WORD_FRAMES <= boundary <= span.last - MIN_WORD_FRAMES
            ]
            if span.last - span.first <= max_frames:
                context_peak = self._level[max(0, span.first - FRAME_RATE) : span.last + FRAME_RATE].max()
                is_speech = self._level[span.first : span.last].max() > context_peak - _ECHO_DECIBELS
                if is_speech and span.last - span.first >= MIN_WORD_FRAMES + 2 * _MARGIN_FRAMES:
                    yield span
            elif inner:
                pending += pairwise([span.first, min(inner, key=self._level.__getitem__), span.last])

    def _find_boundaries(self) -> Iterator[int]:
        for onset in find_peaks(compute_rasta_plp_gain(self.bands), prominence=_ONSET_DECIBELS)[0].tolist():
            before = max(0, onset - _ONSET_FRAMES)
            yield before + int(self._level[before : onset + 1].argmin())

    def _find_loud_range(self, first: int, last: int, pause: int = _PAUSE_FRAMES) -> FrameRange | None:
        """Return the loud frames around the peak between `first` and `last`, up to the nearest pauses."""
        level = self._level[first:last]
        peak = int(level.argmax())
        background = self._background[first + peak]
        if level[peak] < background + _PEAK_ABOVE_BACKGROUND:
            return None
        loud = np.flatnonzero(level > max(level[peak] - _BELOW_PEAK, background + _EDGE_ABOVE_BACKGROUND))
        pauses = np.flatnonzero(loud[1:] - loud[:-1] > pause)
        begin, end = loud[0], loud[-1]
        for index in pauses:
            if loud[index] >= peak:
                end = loud[index]
                break
            begin = loud[index + 1]
        return FrameRange(
            max(first, first + int(begin) - _MARGIN_FRAMES), min(last, first + int(end) + 1 + _MARGIN_FRAMES)
        )
