"""Build the tables of `models.counts` from any choice of groups."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from airproof.models.counts import (
    CountTables,
    compute_hit_keys,
    compute_keyword_keys,
    compute_ngram_keys,
    compute_word_keys,
)
from airproof.models.lookup import Array, LookupTable
from airproof.models.token_batches import PADDING_LENGTH, TokenBatchEncoder
from airproof.text.documents import hash_token
from airproof.training.examples import TrainingExamples
from airproof.training.folds import find_groups


class _GroupCounts(NamedTuple):
    """One entry for each key in each group that has it."""

    keys: Array
    """Distinct and sorted."""
    key_indices: Array
    groups: Array
    values: Array


class CountTableBuilder:
    def __init__(self, examples: TrainingExamples, encoder: TokenBatchEncoder, features: Collection[str]) -> None:
        self._group_counts: dict[str, _GroupCounts] = {}
        if "corpus" in features:
            self._group_counts["corpus"] = _aggregate_by_group(_iter_corpus_ngrams(examples, encoder), as_shares=False)
        if "heard" in features and examples.transcripts:
            self._group_counts["heard"] = _aggregate_by_group(_iter_recognised_words(examples, encoder), as_shares=True)
        if "history" in features or "metadata" in features:
            keys = compute_hit_keys(*encoder.encode_windows(examples.windows), compute_keyword_keys(examples.windows))
            self._group_counts["hits"] = _aggregate_by_group([(keys, examples.groups, examples.truths)], as_shares=True)

    def build_tables(self, group_mask: Array) -> CountTables:
        """Return the count tables of the groups selected by `group_mask`."""
        tables = {}
        for name, (keys, key_indices, groups, values) in self._group_counts.items():
            rows = group_mask[groups]
            totals = np.array([np.bincount(key_indices[rows], column[rows], len(keys)) for column in values]).T
            nonzero = totals.any(axis=1)
            tables[name] = LookupTable(keys[nonzero], totals[nonzero].clip(max=60_000).astype(np.float16))
        return CountTables(tables)


def _aggregate_by_group(parts: Iterable[tuple[Array, Array, Array]], as_shares: bool) -> _GroupCounts:
    """Aggregate (keys, groups, outcomes) per key and group.

    The values are the correct and incorrect shares if `as_shares`, and otherwise 1 and the occurrence count.
    """
    coded = [
        (keys.astype(np.uint64) << 32 | (groups << 1 | is_correct).astype(np.uint64)).ravel()
        for keys, groups, is_correct in parts
    ]
    codes = np.sort(np.concatenate(coded))
    group_offsets = np.flatnonzero(np.diff(codes >> 1, prepend=~codes[:1]))
    occurrence_counts = np.diff(group_offsets, append=len(codes)).astype(np.float32)
    share = np.add.reduceat((codes & 1).astype(np.float32), group_offsets) / occurrence_counts
    keys, key_indices = np.unique((codes[group_offsets] >> 32).astype(np.uint32), return_inverse=True)
    values = np.array([share, 1 - share] if as_shares else [np.ones_like(occurrence_counts), occurrence_counts])
    return _GroupCounts(keys, key_indices, codes[group_offsets].astype(np.uint32) >> 1, values)


def _iter_corpus_ngrams(examples: TrainingExamples, encoder: TokenBatchEncoder) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the n-grams of each distinct reference, or of the hits' windows if there are no references."""
    distinct = {transcript.reference_keys.tobytes(): transcript for transcript in examples.transcripts}.values()
    texts = [
        (transcript.reference_keys, find_groups(examples.group_starts, transcript.reference_times))
        for transcript in distinct
    ]
    if not texts:
        batch = encoder.encode_sequences(examples.windows)
        texts = [(batch.keys[PADDING_LENGTH:], np.repeat(examples.groups, np.diff(batch.boundaries)))]
    for keys, groups in texts:
        for size, ngrams in enumerate((keys, *compute_ngram_keys(keys))):
            is_complete = np.all([keys[step : len(ngrams) + step] != 0 for step in range(size + 1)], axis=0)
            yield ngrams[is_complete], groups[size:][is_complete], np.zeros(is_complete.sum(), np.bool_)


def _iter_recognised_words(
    examples: TrainingExamples, encoder: TokenBatchEncoder
) -> Iterator[tuple[Array, Array, Array]]:
    for transcript in examples.transcripts:
        indices = np.flatnonzero(transcript.is_scorable)
        keys = compute_word_keys(
            encoder.encode_sequences([transcript]),
            indices + PADDING_LENGTH,
            np.array([hash_token(transcript.station)], np.uint32),
        )
        yield (
            keys,
            find_groups(examples.group_starts, np.array(transcript.starts)[indices]),
            transcript.is_correct[indices],
        )
