"""Word sequences concatenated into padded arrays, and the token spans to score in them.

A span is a hit or a single word. Feature extraction uses the same array operations for a batch of windows and for a
whole recording. Each distinct word is encoded once, and its packed record is cached.
"""

from array import array
from collections.abc import Sequence
from math import nan
from struct import Struct
from typing import NamedTuple, Protocol

import numpy as np
import regex

from airproof.models.lexicon import Lexicon
from airproof.models.lookup import Array
from airproof.schemas.packing import Floats, Times
from airproof.schemas.windows import Window
from airproof.text.documents import hash_token
from airproof.text.preprocessing import is_english
from airproof.text.tokens import cache_by_word, split_pieces, split_tokens

PADDING_LENGTH = 6
"""Padding entries between sequences. No positional feature reads further than this from its span."""

SCORE_UNIT = 256
"""A word pair's score is an integer: its log10 likelihood ratio in English, multiplied by this."""

TOKEN_ATTRIBUTES = "present letters capital lower upper comma stop digit filler possessive joined foreign".split()  # noqa: SIM905

_RECORD = Struct(f"<II{len(TOKEN_ATTRIBUTES)}B")
_RECORD_PADDING = bytes(_RECORD.size * PADDING_LENGTH)
_NAN_PADDING = array("f", [nan] * PADDING_LENGTH).tobytes()
_FILLERS = frozenset(["uh", "um", "ah", "er", "eh", "hm", "hmm", "mm", "mhm"])
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)


class WordSequence(Protocol):
    """Consecutive words with their times and confidences."""

    @property
    def words(self) -> Sequence[str]: ...
    @property
    def starts(self) -> Times: ...
    @property
    def durations(self) -> Floats: ...
    @property
    def confidences(self) -> Floats: ...


class TokenBatch(NamedTuple):
    """Parallel arrays with one entry per word or padding position."""

    keys: Array
    word_ids: Array
    """Indices into the lexicon."""
    attributes: Array
    """One row for each of `TOKEN_ATTRIBUTES`."""
    starts: Array
    durations: Array
    confidences: Array
    boundaries: Array
    """The start index of each sequence, followed by the total length."""


class TokenSpans(NamedTuple):
    """The index ranges `first:last` of a token batch, each inside the sequence `low:high`, with their metadata."""

    first: Array
    last: Array
    low: Array
    high: Array
    station: Array
    """The hash of each span's station name."""
    english: Array
    timed: Array
    previous_count: Array
    """The occurrence count of these words on the feed in the last hour, or NaN if unknown."""
    seconds_since_previous: Array
    """Seconds since the latest of those occurrences."""

    def select_rows(self, rows: Array) -> "TokenSpans":
        return TokenSpans(*(column[rows] for column in self))


class TokenBatchEncoder:
    """Encodes word sequences as token batches."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self._word_ids = lexicon, lexicon.word_ids
        self._get_record = cache_by_word(self._encode_word)

    def _encode_word(self, word: str) -> bytes:
        parts = split_tokens(word)
        spelling = " ".join(parts)
        possessive = "s" in [piece.suffix for piece in split_pieces(word)]
        word_id = (possessive and self._word_ids.get(spelling + "'s")) or self._word_ids.get(
            parts[0] if parts else "", 0
        )
        filler = spelling in _FILLERS or word.startswith(("<", "["))
        initial = word[0] if word[:1].isalnum() else next(filter(str.isalnum, word), "")
        last_character = word.rstrip("\"'”’)]")[-1:]
        return _RECORD.pack(
            hash_token(spelling),
            word_id,
            True,
            min(len("".join(parts)), 40),
            initial.isupper(),
            initial.islower() and not filler,
            word.isupper() and len(spelling) > 1,
            last_character in (",", ";", ":"),
            last_character in (".", "?", "!", "…"),
            not spelling.isalpha() and any(map(str.isdigit, spelling)),
            filler,
            possessive,
            len(parts) > 1,
            not spelling.isascii() and _NOT_LATIN.search(spelling) is not None,
        )

    def score_pairs(self, words: Sequence[str]) -> Array:
        """Return how well each word after the first fits English after the word before it, in `SCORE_UNIT`s."""
        records = np.frombuffer(b"".join(map(self._get_record, words)), "<u4")
        word_ids = records[1 :: _RECORD.size // records.itemsize]
        return (self.lexicon.score_bigrams(word_ids[:-1], word_ids[1:])[0] * SCORE_UNIT).astype(np.int64)

    def encode_sequences(self, sequences: Sequence[WordSequence]) -> TokenBatch:
        get_record, join = self._get_record, b"".join
        records = _RECORD_PADDING.join([b"", *[join(map(get_record, sequence.words)) for sequence in sequences], b""])
        columns = np.frombuffer(records, np.uint8).reshape(-1, _RECORD.size)
        return TokenBatch(
            columns.view("<u4")[:, 0].copy(),
            columns.view("<u4")[:, 1].copy(),
            columns[:, 8:].T.copy(),
            np.frombuffer(
                bytes(8 * PADDING_LENGTH).join([b"", *[sequence.starts for sequence in sequences], b""]), np.int64
            ),
            np.frombuffer(_NAN_PADDING.join([b"", *[sequence.durations for sequence in sequences], b""]), np.float32),
            np.frombuffer(_NAN_PADDING.join([b"", *[sequence.confidences for sequence in sequences], b""]), np.float32),
            np.cumsum([PADDING_LENGTH, *[len(sequence.words) + PADDING_LENGTH for sequence in sequences]]),
        )

    def encode_windows(self, windows: Sequence[Window]) -> tuple[TokenBatch, TokenSpans]:
        batch = self.encode_sequences(windows)
        stations = {name: hash_token(name) for name in {window.station for window in windows}}
        rows = [
            (
                window.first,
                window.last,
                stations[window.station],
                is_english(window.language),
                not window.approximate,
                window.history.keyword_hits,
                window.history.seconds_since_keyword,
            )
            for window in windows
        ]
        first, last, station, english, timed, previous_count, seconds_since_previous = np.array(rows, np.float64).T
        low = batch.boundaries[:-1]
        return batch, TokenSpans(
            low + first.astype(np.intp),
            low + last.astype(np.intp),
            low,
            batch.boundaries[1:] - PADDING_LENGTH,
            station.astype(np.uint32),
            english > 0,
            timed > 0,
            previous_count,
            seconds_since_previous,
        )
