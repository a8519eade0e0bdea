"""Training rows for the word-level detector, from every recording that has a reference."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from airproof.models.counts import CountTables
from airproof.models.detector import PUBLISHED_FEATURES, get_word_classes
from airproof.models.features import NEAR_WORD_COUNT, extract_span_features, get_feature_group, stack_columns
from airproof.models.lookup import Array
from airproof.models.recipe import WordsSpec
from airproof.models.token_batches import PADDING_LENGTH, TokenBatch, TokenBatchEncoder, TokenSpans
from airproof.progress import track_progress
from airproof.schemas.airtime import SECOND
from airproof.stream.mention_history import HISTORY_SPAN, MAX_HISTORY_HITS
from airproof.text.documents import hash_token
from airproof.text.preprocessing import is_english
from airproof.training.examples import AlignedTranscript

MAX_ROW_COUNT = 600_000
PHRASE_SHARE = 0.15
"""The share of sampled words that are also taken with the next word or two, as a watchlist phrase is."""


class WordExamples(NamedTuple):
    names: list[str]
    inputs: Array
    """One row per span, at half precision."""
    classes: Array
    targets: Array
    """For each of the detector's outputs, the share of its words that were right. NaN is unknown."""
    folds: Array
    stations: Array

    def select_rows(self, rows: Array) -> "WordExamples":
        return WordExamples(self.names, *(column[rows] for column in self[1:]))


def build_word_examples(
    spec: WordsSpec,
    transcripts: Sequence[AlignedTranscript],
    encoder: TokenBatchEncoder,
    find_folds: Callable[[Array], Array],
    counts: Sequence[CountTables],
    every_word: bool = False,
) -> WordExamples:
    """Return the detector's examples. `counts[fold]` must exclude that fold. Sampling never depends on the target."""
    generator = np.random.default_rng(0)
    total = sum(transcript.is_scorable.sum() for transcript in transcripts)
    share = min(1.0, MAX_ROW_COUNT / (0.5 * total + 1))
    names: list[str] = []
    parts = []
    for transcript in track_progress(transcripts, "Describing words"):
        batch = encoder.encode_sequences([transcript])
        spans = build_word_spans(transcript, batch)
        if every_word:
            spans = spans.select_rows(transcript.is_scorable)
        else:
            spans = _sample_spans(spans, batch.keys[spans.first], transcript.is_scorable, share, generator)
        for fold, fold_spans in _split_by_fold(spans, find_folds(batch.starts[spans.first])):
            columns = extract_span_features(encoder.lexicon, batch, fold_spans) | counts[fold].extract_word_features(
                batch, fold_spans
            )
            names = [name for name in columns if get_feature_group(name) in spec.features]
            names = names if spec.classifier == "context" else list(PUBLISHED_FEATURES)
            inputs = stack_columns(columns, names).T.astype(np.float16)
            classes, targets = (
                get_word_classes(encoder.lexicon, batch, fold_spans).T.astype(np.int16),
                _compute_targets(transcript, fold_spans),
            )
            parts.append((inputs, classes, targets, np.full(len(inputs), fold), fold_spans.station))
    return WordExamples(names, *map(np.concatenate, zip(*parts, strict=True)))


def find_common_phrases(rows: WordExamples) -> Array:
    """Return the indices of multi-word spans that are listed bigrams and are seldom names."""
    columns = dict(zip(rows.names, rows.inputs.T, strict=True))
    ordinary = np.maximum(columns["english.name"], columns["english.name_last"]) < 0.5
    return np.flatnonzero((columns["spelling.words"] > 1) & (columns["english.listed_last"] > 0) & ordinary)


def build_word_spans(transcript: AlignedTranscript, batch: TokenBatch) -> TokenSpans:
    """Return a span for each word, with the history that the monitor would give it if it were a keyword."""
    size = len(transcript.words)
    first = np.arange(size) + PADDING_LENGTH
    times = batch.starts[first] - batch.starts[first].min() + HISTORY_SPAN
    codes = np.unique(batch.keys[first], return_inverse=True)[1] * (times.max() + 1) + times
    order = codes.argsort(kind="stable")
    previous_count, seconds_since_previous = np.empty((2, size))
    previous_count[order] = np.arange(size) - np.searchsorted(codes[order], codes[order] - HISTORY_SPAN)
    seconds_since_previous[order] = np.diff(codes[order], prepend=0) / SECOND
    constant = (
        PADDING_LENGTH,
        PADDING_LENGTH + size,
        np.uint32(hash_token(transcript.station)),
        is_english(transcript.language),
    )
    low, high, station, english, timed = (np.full(size, value) for value in (*constant, not transcript.approximate))
    return TokenSpans(
        first,
        first + 1,
        low,
        high,
        station,
        english,
        timed,
        previous_count.clip(max=MAX_HISTORY_HITS),
        seconds_since_previous,
    )


def _sample_spans(
    spans: TokenSpans, keys: Array, scorable: Array, share: float, generator: np.random.Generator
) -> TokenSpans:
    """Sample spans so that a word with n occurrences in the recording is selected about sqrt(n) times."""
    _, indices, occurrence_counts = np.unique(keys, return_inverse=True, return_counts=True)
    probability = share * scorable / np.sqrt(occurrence_counts[indices])
    words = np.flatnonzero(generator.random(len(probability)) < probability)
    phrases = np.flatnonzero(generator.random(len(probability)) < probability * PHRASE_SHARE)
    spans = spans.select_rows(np.concatenate([words, phrases]))
    phrase_rows = slice(len(words), None)
    spans.last[phrase_rows] = np.minimum(
        spans.last[phrase_rows] + generator.choice([1, 1, 1, 2], len(phrases)), spans.high[phrase_rows]
    )
    spans.previous_count[phrase_rows] = spans.seconds_since_previous[phrase_rows] = np.nan
    return spans


def _split_by_fold(spans: TokenSpans, folds: Array) -> Iterator[tuple[int, TokenSpans]]:
    return ((fold, spans.select_rows(folds == fold)) for fold in np.unique(folds).tolist())


def _compute_targets(transcript: AlignedTranscript, spans: TokenSpans) -> Array:
    correct, scorable = (
        np.cumsum(np.pad(flags, (PADDING_LENGTH + 1, PADDING_LENGTH)))
        for flags in (transcript.is_correct & transcript.is_scorable, transcript.is_scorable)
    )
    low = np.array([spans.first, spans.first - 1, spans.last, spans.first - NEAR_WORD_COUNT])
    high = np.array([spans.last, spans.first, spans.last + 1, spans.last + NEAR_WORD_COUNT])
    known = scorable[high] - scorable[low]
    shares = (correct[high] - correct[low]) / np.where(known, known, np.nan)
    shares[0] = shares[0] == 1
    targets: Array = shares.T.astype(np.float32)
    return targets
