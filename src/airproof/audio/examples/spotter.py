"""Detect a vocabulary's keywords in audio, by DTW or HMM, and reject other speech.

A raw distance is a poor threshold, because an unfamiliar speaker is far from every template. The best match is
therefore also compared with the distance of its frames to any state in any order, and with the distances of the
surrounding speech. A logistic regression on these features gives the confidence.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from dtaidistance import dtw_cc
from scipy.special import expit

from airproof.audio.engine import Samples
from airproof.audio.examples.features import FRAME_RATE, Frames, compute_mel_bands, compute_mfcc
from airproof.audio.examples.hmm import compute_costs
from airproof.audio.examples.segments import MIN_WORD_FRAMES, FrameRange, Segmenter
from airproof.audio.examples.vocabulary import ExampleVocabulary, compute_embedding, compute_squared_distances
from airproof.audio.session_options import EXAMPLE_THRESHOLD, MatchMethod
from airproof.schemas.messages import Word

DECOY = "_"
"""A keyword with this prefix absorbs similar audio, and is not reported."""

WEIGHTS = {
    MatchMethod.BOTH: np.array(
        [-9.53, 2.5, -2.01, 5.81, -1.27, 1.95, -0.83, 1.1, -0.17, -1.56, 1.1, -11.83, 7.52, 19.85]
    ),
    MatchMethod.HMM: np.array(
        [-8.68, 3.27, -0.93, 6.15, -3.17, 1.6, -0.74, 0.67, 4.47, -1.21, 0.11, -10.18, 6.11, 13.55]
    ),
    MatchMethod.DTW: np.array(
        [-6.44, 1.39, -4.56, 5.17, -2.75, 1.42, -0.88, 0.85, 0.24, -0.4, -0.6, -7.67, 5.69, 21.39]
    ),
}
"""The logistic regression's weights for a match's features, fitted by `benchmarks.examples_weights`."""

_PRIOR_DISTANCES = np.array([2.9, 2.4])
"""The prior of the first two features, which dominates where there is little surrounding speech."""
_MAX_LENGTH_RATIO = 2.0
"""A word may be this many times as long or as short as its examples."""
_KEYWORD_SHORTLIST = 4
_TEMPLATE_SHORTLIST = 6


class ExampleMatch(NamedTuple):
    keyword: str
    span: FrameRange
    features: Frames
    confidence: float


class ExampleSpotter:
    """An engine for `listen`."""

    chunk_seconds = 10.0

    def __init__(
        self,
        vocabulary: ExampleVocabulary,
        method: MatchMethod = MatchMethod.BOTH,
        threshold: float = EXAMPLE_THRESHOLD,
        language: str | None = None,
    ) -> None:
        self.language = language
        self.method = method
        self.threshold = threshold
        self.vocabulary = vocabulary
        self._min_frames = max(MIN_WORD_FRAMES, 2 * min(vocabulary.lengths) / _MAX_LENGTH_RATIO)
        self._max_frames = 2 * max(vocabulary.lengths) * _MAX_LENGTH_RATIO
        self._states = np.vstack(vocabulary.states)
        self._state_offsets = np.cumsum([0, *map(len, vocabulary.states)])
        self._embeddings = np.array([compute_embedding(template) for word in vocabulary.templates for template in word])
        self._template_offsets = np.cumsum([0, *map(len, vocabulary.templates)])

    def recognise_words(self, samples: Samples) -> list[Word]:
        return [
            Word(keyword, first / FRAME_RATE, (last - first) / FRAME_RATE, round(confidence, 3))
            for keyword, (first, last), _, confidence in self.select_matches(self.find_matches(samples))
            if not keyword.startswith(DECOY)
        ]

    def find_matches(self, samples: Samples) -> list[ExampleMatch]:
        """Return the nearest keyword, at any distance, for each range of frames that could be a word."""
        bands = compute_mel_bands(samples)
        spans = Segmenter(bands).find_candidate_ranges(self._min_frames, self._max_frames)
        nearest = [self._find_nearest_keyword(compute_mfcc(bands[span.first : span.last])) for span in spans]
        context_features = (sum(features[:2] for _, features in nearest) + 3 * _PRIOR_DISTANCES) / (len(nearest) + 3)
        matches = []
        for span, (keyword, own_features) in zip(spans, nearest, strict=True):
            features = np.concatenate([own_features, context_features, [1.0]])
            matches.append(ExampleMatch(keyword, span, features, float(expit(features @ WEIGHTS[self.method]))))
        return matches

    def select_matches(self, matches: Iterable[ExampleMatch]) -> list[ExampleMatch]:
        """Return, in time order, the matches that reach the threshold and overlap no better match."""
        selected: list[ExampleMatch] = []
        for match in sorted(matches, key=lambda match: -match.confidence):
            if match.confidence < self.threshold:
                break
            first, last = match.span
            if all(
                min(last, other.span.last) - max(first, other.span.first) < MIN_WORD_FRAMES // 2 for other in selected
            ):
                selected.append(match)
        return sorted(selected, key=lambda match: match.span)

    def _find_nearest_keyword(self, word: Frames) -> tuple[str, Frames]:
        """Return the keyword nearest to the MFCC `word`, and the match's features. Embeddings select the shortlist."""
        vocabulary = self.vocabulary
        frames = vocabulary.project_frames(word)
        similarities = self._embeddings @ compute_embedding(frames)
        nearest = np.maximum.reduceat(similarities, self._template_offsets[:-1])
        distances = compute_squared_distances(frames, self._states)
        costs = []
        candidates = np.argsort(-nearest)[:_KEYWORD_SHORTLIST]
        by_keyword = [distances[:, self._state_offsets[index] : self._state_offsets[index + 1]] for index in candidates]
        hmm_costs = [] if self.method is MatchMethod.DTW else compute_costs(by_keyword)
        for rank, index in enumerate(candidates):
            method_costs = hmm_costs[rank : rank + 1]
            if self.method is not MatchMethod.HMM:
                shortlist = np.argsort(
                    -similarities[self._template_offsets[index] : self._template_offsets[index + 1]]
                )[:_TEMPLATE_SHORTLIST]
                dtw_costs = sorted(
                    compute_dtw_distance(frames, vocabulary.templates[index][template]) for template in shortlist
                )
                method_costs.append((dtw_costs[0] + dtw_costs[1]) / 2)
            costs.append((sum(method_costs) / len(method_costs) + 1, index))
        cost, index = min(costs)
        keyword_distances = distances[:, self._state_offsets[index] : self._state_offsets[index + 1]]
        log_length_ratio = np.log(len(frames) / vocabulary.lengths[index])
        ratios = (
            cost,
            distances.min(axis=1).mean() + 1,
            keyword_distances.min(axis=0).mean() + 1,
            keyword_distances.mean(),
            np.square(frames).sum() / len(frames),
            len(frames),
            vocabulary.recording_counts[index],
            min(len(vocabulary.keywords), 10),
        )
        return vocabulary.keywords[index], np.array(
            [*np.log(ratios), nearest[index], log_length_ratio, log_length_ratio**2]
        )


def compute_dtw_distance(first: Frames, second: Frames) -> float:
    """Return the squared distance per frame between two words, under dynamic time warping."""
    distance: float = dtw_cc.distance_ndim(first, second)
    return 2 * distance**2 / (len(first) + len(second))
