"""Count features from the training recordings: reference n-gram frequencies, and recognition accuracy per word.

Each table counts once per group of simultaneous recordings, so a name repeated within one programme does not appear
frequent. Keys are hashes: the tables hold no text.
"""

from collections.abc import Sequence

import numpy as np

from airproof.models.features import AFTER, BEFORE, FIRST, LAST, get_context_positions
from airproof.models.lookup import Array, Arrays, Columns, LookupTable
from airproof.models.token_batches import TokenBatch, TokenSpans
from airproof.schemas.windows import Window
from airproof.text.documents import hash_pairs, hash_token

TABLE_NAMES = ("corpus", "heard", "hits")
"""`corpus` holds each n-gram's group and occurrence counts. The others hold correct and incorrect group counts."""

WORD_KEY_NAMES = ("word", "on_station", "after_word", "before_word")
_HISTORY_KEY_NAMES = ("on_station", "after_word", "before_word", "word_before", "word_after")
HIT_KEY_NAMES = ("metadata.keyword", "metadata.station", *(f"history.{name}" for name in _HISTORY_KEY_NAMES))

_LEFT, _RIGHT = np.arange(-4, 3)[:, None], np.arange(-3, 4)[:, None]
_SALTS = np.arange(1, 9, dtype=np.uint32)[:, None]


def compute_ngram_keys(keys: Array) -> tuple[Array, Array]:
    """Return the keys of the pairs and of the triples along the first axis."""
    pairs = hash_pairs(keys[:-1], keys[1:])
    return pairs, hash_pairs(pairs[:-1], keys[2:])


def compute_word_keys(batch: TokenBatch, positions: Array, station: Array) -> Array:
    """Return one row for each of `WORD_KEY_NAMES`."""
    before, word, after = (batch.keys.take(positions + step) for step in (-1, 0, 1))
    return _add_salts([word, hash_pairs(word, station), hash_pairs(before, word), hash_pairs(word, after)])


def compute_hit_keys(batch: TokenBatch, spans: TokenSpans, keywords: Array) -> Array:
    """Return one row for each of `HIT_KEY_NAMES`."""
    before, after, station = batch.keys.take(spans.first - 1), batch.keys.take(spans.last), spans.station
    return _add_salts([keywords, station, *hash_pairs(keywords, np.array([station, before, after])), before, after])


def compute_keyword_keys(windows: Sequence[Window]) -> Array:
    return np.array([hash_token(window.keyword) for window in windows], np.uint32)


class CountTables:
    def __init__(self, tables: dict[str, LookupTable]) -> None:
        self.tables = tables

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "CountTables":
        return cls({name: LookupTable.from_arrays(arrays, name) for name in TABLE_NAMES if f"{name}_values" in arrays})

    def to_arrays(self) -> Arrays:
        return {name: array for kind, table in self.tables.items() for name, array in table.to_arrays(kind).items()}

    def extract_word_features(self, batch: TokenBatch, spans: TokenSpans) -> Columns:
        columns: Columns = {}
        if "corpus" in self.tables:
            columns |= self._extract_corpus_features(batch, spans)
        if "heard" in self.tables:
            positions = get_context_positions(spans)
            first = self.tables["heard"].get_values(compute_word_keys(batch, positions[FIRST], spans.station))
            others = compute_word_keys(batch, positions[[BEFORE, LAST, AFTER]].ravel(), np.tile(spans.station, 3))[:2]
            rest = self.tables["heard"].get_values(others.reshape(6, -1))
            names = [
                *WORD_KEY_NAMES,
                *(f"{kind}_{position}" for kind in WORD_KEY_NAMES[:2] for position in ("before", "last", "after")),
            ]
            columns |= _compute_accuracy_features([f"heard.{name}" for name in names], np.concatenate([first, rest]))
        return columns

    def extract_hit_features(self, batch: TokenBatch, spans: TokenSpans, keywords: Array) -> Columns:
        if "hits" not in self.tables:
            return {}
        columns = _compute_accuracy_features(
            HIT_KEY_NAMES, self.tables["hits"].get_values(compute_hit_keys(batch, spans, keywords))
        )
        # Station counts vary slightly between folds: drop or round them, so that the trees cannot identify the fold.
        known = columns.pop("metadata.station_seen") > 0
        columns["metadata.station_lean"] = np.round(columns["metadata.station_lean"])
        columns["metadata.station"] = np.where(known, spans.station >> 12, 0)
        return columns

    def _extract_corpus_features(self, batch: TokenBatch, spans: TokenSpans) -> Columns:
        """Return features of the n-grams that overlap each span's first and last word."""
        left, right = batch.keys.take(spans.first + _LEFT), batch.keys.take(spans.last + _RIGHT)
        (left2, left3), (right2, right3) = compute_ngram_keys(left), compute_ngram_keys(right)
        keys = [left[3:5], right[2:4], left2[:5], right2[2:], left3[2:], right3[1:3]]
        counts = np.log1p(self.tables["corpus"].get_values(np.concatenate(keys)), dtype=np.float32)
        groups, uses = counts[..., 0], counts[..., 1]
        names = [f"{size}_{n}" for size, rows in (("word", 4), ("pair", 9), ("triple", 5)) for n in range(rows)]
        columns = {f"corpus.{name}": row for name, row in zip(names, groups, strict=True)}
        return columns | {
            "corpus.uses": uses[1],
            "corpus.fit_before": uses[7] - uses[0],
            "corpus.fit_after": uses[9] - uses[3],
            "corpus.known_pairs": (groups[4:13] > 0).sum(axis=0),
        }


def _add_salts(rows: Sequence[Array]) -> Array:
    return hash_pairs(np.array(rows), _SALTS[: len(rows)])


def _compute_accuracy_features(names: Sequence[str], counts: Array) -> Columns:
    correct, incorrect = counts[..., 0].astype(np.float32), counts[..., 1].astype(np.float32)
    seen, log_ratio = np.log1p(correct + incorrect), np.log((correct / 0.6 + 1) / (incorrect / 0.2 + 1))
    columns = {f"{name}_seen": row for name, row in zip(names, seen, strict=True)}
    return columns | {f"{name}_lean": row for name, row in zip(names, log_ratio, strict=True)}
