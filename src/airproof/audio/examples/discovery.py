"""Discover each topic's keywords in untranscribed clips: the words that recur in it and in no other topic."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from airproof.audio.engine import SAMPLE_RATE, Samples
from airproof.audio.examples.features import FRAME_RATE, Frames, compute_mel_bands, compute_mfcc
from airproof.audio.examples.segments import Segmenter
from airproof.audio.examples.spotter import compute_dtw_distance
from airproof.audio.examples.vocabulary import ExampleVocabulary, compute_embedding, normalise_frames

MAX_WORDS_PER_TOPIC = 1500
"""A topic with more is sampled, so memory does not grow with the hours of sound."""

_MAX_WORD_FRAMES = FRAME_RATE
_SHORTLIST_SIZE = 30
_NEIGHBOUR_COUNT = 12
_MATCH_THRESHOLD = 1.02
"""The DTW threshold, as a multiple of the geometric mean of two words' mean distances to their neighbours."""
_MIN_UTTERANCES = 3
_MIN_EXCLUSIVE_RATIO = 2.0
"""A keyword is this many times as frequent in its topic as in any other."""
_MAX_COMMON_RATIO = 1.25
"""Below this ratio a word is a decoy. Between the two ratios it is discarded."""
_MAX_CLUSTERS = 200


class WordSample(NamedTuple):
    topic: str
    samples: Samples
    frames: Frames


class DiscoveredKeyword(NamedTuple):
    topic: str | None
    """None if it is common to several topics."""
    utterances: list[WordSample]


def sample_words(topic: str, chunks: Iterable[Samples]) -> list[WordSample]:
    """Return a reservoir sample of the words in a topic's audio."""
    rng, reservoir, seen_count = random.Random(0), list[WordSample](), 0
    step = SAMPLE_RATE // FRAME_RATE
    for samples in chunks:
        bands = compute_mel_bands(samples)
        for first, last in Segmenter(bands).split_words(_MAX_WORD_FRAMES):
            seen_count += 1
            if (
                index := len(reservoir) if seen_count <= MAX_WORDS_PER_TOPIC else rng.randrange(seen_count)
            ) < MAX_WORDS_PER_TOPIC:
                word_samples = samples[first * step : (last + 2) * step].copy()
                reservoir[index : index + 1] = [WordSample(topic, word_samples, compute_mfcc(bands[first:last]))]
    return reservoir


def find_keywords(topics: Mapping[str, list[WordSample]]) -> list[DiscoveredKeyword]:
    """Return clusters of similar words, most frequent first."""
    words = [word for topic_words in topics.values() for word in topic_words]
    all_frames = np.vstack([word.frames for word in words])
    centre, spread = all_frames.mean(axis=0), np.sqrt(all_frames.std(axis=0) * all_frames.std()) + 1e-6
    keywords = _cluster_words(words, [normalise_frames((word.frames - centre) / spread) for word in words])
    if not keywords:
        return []
    # Whiten by the first clusters' within-word covariance, so that the second clustering spans more speakers.
    groups = enumerate(keywords[:_MAX_CLUSTERS])
    vocabulary = ExampleVocabulary(
        {str(name): [[word.frames] for word in keyword.utterances] for name, keyword in groups}
    )
    return _cluster_words(words, [vocabulary.project_frames(word.frames) for word in words])


def _cluster_words(words: list[WordSample], frames: list[Frames]) -> list[DiscoveredKeyword]:
    matches = _find_neighbours(frames)
    sizes = Counter(word.topic for word in words)
    keywords, clustered = [], set[int]()
    for seed in sorted(range(len(words)), key=lambda index: -len(matches[index])):
        group = [seed, *matches[seed]]
        if seed in clustered or len(clustered.intersection(group)) > len(group) // 2:
            continue
        # A word's neighbours are mostly one speaker's. Their neighbours add speakers, and give more stable counts.
        expanded = {*group, *(other for index in group for other in matches[index])}
        counts = Counter(words[index].topic for index in (*group, *expanded))
        (rate, topic), (second_rate, _), *_ = sorted(
            ((counts[name] / size, name) for name, size in sizes.items()), reverse=True
        )
        is_exclusive = rate >= _MIN_EXCLUSIVE_RATIO * second_rate
        if not is_exclusive and rate > _MAX_COMMON_RATIO * second_rate:
            continue
        members = [words[index] for index in group if not is_exclusive or words[index].topic == topic]
        if len(members) >= _MIN_UTTERANCES:
            clustered.update(group)
            keywords.append(DiscoveredKeyword(topic if is_exclusive else None, members[:_NEIGHBOUR_COUNT]))
    return keywords


def _find_neighbours(frames: list[Frames]) -> list[list[int]]:
    """Return, for each word, the indices of the words within the DTW threshold, nearest first."""
    embeddings = np.array([compute_embedding(word) for word in frames], dtype=np.float32)
    nearest = []
    for index, word in enumerate(frames):
        shortlist = np.argsort(-(embeddings @ embeddings[index]))[: _SHORTLIST_SIZE + 1].tolist()
        nearest.append(
            sorted((compute_dtw_distance(word, frames[other]), other) for other in shortlist if other != index)
        )
    # Distances vary by word and by speaker, so each word has its own scale.
    neighbour_count = max(_MIN_UTTERANCES, min(_NEIGHBOUR_COUNT, len(frames) // 20))
    scales = [np.mean([distance for distance, _ in distances[:neighbour_count]]) for distances in nearest]
    return [
        [other for distance, other in distances if distance <= _MATCH_THRESHOLD * np.sqrt(scale * scales[other])]
        for distances, scale in zip(nearest, scales, strict=True)
    ]
