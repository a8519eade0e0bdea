"""Features of a word span that need no training: confidence, timing, spelling, case and language model fit.

A feature's name begins with its group. A whole group is missing when the feed cannot supply it (no confidences, no
case, another language), and training masks groups in the same way. Sums over neighbours use integer arithmetic, so a
span's features are identical in any batch.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple

from airproof.models.lexicon import WORD_PROPERTIES, Lexicon
from airproof.models.lookup import Array, Columns
from airproof.models.token_batches import TOKEN_ATTRIBUTES, TokenBatch, TokenSpans
from airproof.schemas.airtime import DAY, SECOND
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT, Window
from airproof.text.documents import hash_token

NEAR_WORD_COUNT = 4
RARE_WORD_ZIPF = 3.5
"""A Zipf frequency: about three uses in a million words."""
MIN_NAME_SIMILARITY = 70
"""A lower similarity to a longer keyword is noise that grows with the watchlist's length."""

POSITION_NAMES = ("before3", "before2", "before", "first", "last", "after", "after2", "after3")
BEFORE3, BEFORE2, BEFORE, FIRST, LAST, AFTER, AFTER2, AFTER3 = range(len(POSITION_NAMES))

_SUM_SCALE = 256
_LEFT, _RIGHT = np.arange(-3, 1)[:, None], np.arange(-1, 3)[:, None]
_CONTEXT_OFFSETS = np.arange(-DEFAULT_CONTEXT_WORD_COUNT, DEFAULT_CONTEXT_WORD_COUNT + 1)[:, None]
_PRESENT = TOKEN_ATTRIBUTES.index("present")
_WATCHLIST_FEATURE_NAMES = ("before", "after", "instead", "continuations", "sound_alikes")
"""The names that saved models use for the fields of `WatchlistFeatures`, in field order."""


def get_context_positions(spans: TokenSpans) -> Array:
    """Return each span's token index at each of `POSITION_NAMES`."""
    return np.concatenate([spans.first + _LEFT, spans.last + _RIGHT])


def extract_span_features(lexicon: Lexicon, batch: TokenBatch, spans: TokenSpans) -> Columns:
    context = _SpanContext(batch, spans)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            **_prefix_group("spelling", _extract_spelling(context)),
            **_prefix_group("memory", _extract_repetition(context)),
            **_extract_confidence(context),
            **_extract_timing(context, lexicon),
            **_extract_case(context),
            **_extract_english(context, lexicon),
        }


def extract_window_features(windows: Sequence[Window]) -> Columns:
    """Return the features that only hits have: watchlist similarity, mention history and calendar position."""
    languages = {language: hash_token(language or "") >> 12 for language in {window.language for window in windows}}
    rows = [
        (
            *astuple(window.watchlist_features),
            window.history.same_neighbour,
            window.history.capitalised,
            window.aired_at,
            window.audio_offset,
            languages[window.language],
        )
        for window in windows
    ]
    *watchlist_values, same_neighbour, capitalised, aired_at, offset, language = np.array(rows, np.float64).T
    watchlist_features = dict(zip(_WATCHLIST_FEATURE_NAMES, watchlist_values, strict=True))
    max_similarity = np.maximum(watchlist_features["before"], watchlist_features["after"])
    return {
        **_prefix_group("watchlist", watchlist_features),
        "watchlist.likest": max_similarity,
        "watchlist.margin": max_similarity - watchlist_features["instead"],
        "longer_name.likeness": max_similarity * (max_similarity >= MIN_NAME_SIMILARITY),
        "memory.earlier_alike": same_neighbour,
        "case.earlier_capitals": capitalised,
        "calendar.weekday": (aired_at // DAY + 3) % 7,
        "calendar.minutes": offset // 60,
        "calendar.language": language,
    }


def stack_columns(columns: Columns, names: Sequence[str]) -> Array:
    """Return a float32 matrix with one row per feature in `names`."""
    return np.array([columns[name] for name in names], np.float32)


def get_feature_group(name: str) -> str:
    return name.partition(".")[0]


class _SpanContext:
    """Spans, with the indices and attributes of their neighbouring tokens."""

    def __init__(self, batch: TokenBatch, spans: TokenSpans) -> None:
        self.batch, self.spans, self.positions = batch, spans, get_context_positions(spans)
        self.attributes = dict(zip(TOKEN_ATTRIBUTES, batch.attributes.take(self.positions, axis=1), strict=True))
        first, last, low, high = spans[:4]
        self.low, self.high = (
            np.maximum(first - DEFAULT_CONTEXT_WORD_COUNT, low),
            np.minimum(first + DEFAULT_CONTEXT_WORD_COUNT + 1, high),
        )
        self._bounds = np.array([first, first - NEAR_WORD_COUNT, self.low, last, last + NEAR_WORD_COUNT, self.high])
        self.words = self.sum_ranges(batch.attributes[_PRESENT])
        self.letters = self.sum_ranges(self.get_attribute("letters"))

    def get_attribute(self, name: str) -> Array:
        row: Array = self.batch.attributes[TOKEN_ATTRIBUTES.index(name)]
        return row

    def sum_ranges(self, integers: Array) -> Array:
        """Return the sums of `integers` over each span, its near neighbourhood and its whole context."""
        cumulative = np.cumsum(integers, dtype=np.int64).take(self._bounds - 1)
        sums: Array = (cumulative[3:] - cumulative[:3]).astype(np.float32)
        return sums

    def sum_known_values(self, values: Array) -> tuple[Array, Array]:
        """Return the range sums and the counts of the `values` that are not NaN."""
        known = values == values
        return self.sum_ranges(
            (np.where(known, values, 0) * _SUM_SCALE).astype(np.int32)
        ) / _SUM_SCALE, self.sum_ranges(known)


def _prefix_group(group: str, columns: Columns, known: Array | None = None) -> Columns:
    if known is None or known.all():
        return {f"{group}.{name}": column for name, column in columns.items()}
    rows = np.array(list(columns.values()), np.float32)
    rows[:, ~known] = np.nan
    return _prefix_group(group, dict(zip(columns, rows, strict=True)))


def _select_positions(name: str, rows: Array, positions: Sequence[int]) -> Columns:
    return {f"{name}_{POSITION_NAMES[position]}": rows[position] for position in positions}


def _name_ranges(name: str, rows: Array) -> Columns:
    return {name: rows[0], f"{name}_near": rows[1], f"{name}_wide": rows[2]}


def _extract_spelling(context: _SpanContext) -> Columns:
    attributes, keys = context.attributes, context.batch.keys.take(context.positions)
    lengths = np.sqrt(attributes["letters"], dtype=np.float32)
    return {
        "letters": np.sqrt(context.letters[0]),
        "words": np.minimum(context.words[0], 4),
        **_select_positions("letters", lengths, (BEFORE, AFTER)),
        **_select_positions("digit", attributes["digit"], (BEFORE, FIRST, AFTER)),
        **_select_positions("filler", attributes["filler"], (BEFORE, AFTER)),
        "possessive": attributes["possessive"][LAST],
        "joined": attributes["joined"][FIRST],
        "stutter": (keys[BEFORE] == keys[LAST]) | (keys[FIRST] == keys[AFTER]),
    }


def _extract_repetition(context: _SpanContext) -> Columns:
    spans, keys = context.spans, context.batch.keys
    positions = spans.first + _CONTEXT_OFFSETS
    same = keys.take(positions, mode="clip") == keys.take(spans.first)
    same &= (positions >= context.low) & (positions < context.high)
    return {
        "earlier": np.log1p(spans.previous_count),
        "recency": np.where(spans.previous_count == 0, 0, 9 - np.log1p(np.abs(spans.seconds_since_previous))),
        "repeats_before": np.minimum(same[:DEFAULT_CONTEXT_WORD_COUNT].sum(axis=0), 3),
        "repeats_after": np.minimum(same[DEFAULT_CONTEXT_WORD_COUNT + 1 :].sum(axis=0), 3),
    }


def _extract_confidence(context: _SpanContext) -> Columns:
    """Return confidence features as doubt, sqrt(1 - confidence), which expands the range near 1."""
    doubt = np.sqrt(1 - context.batch.confidences)
    sums, counts = context.sum_known_values(doubt)
    means, position_doubts = sums / counts, doubt.take(context.positions)
    columns = {
        **_name_ranges("doubt", means),
        **_select_positions("doubt", position_doubts, range(BEFORE2, AFTER3)),
        "most_doubt": np.fmax.reduce(position_doubts[BEFORE:AFTER2]),
        "unusual_doubt": means[0] - means[2],
    }
    # A constant confidence of 1 carries no information, so the group is missing.
    return _prefix_group("confidence", columns, (counts[0] > 0) & (means[2] > 0))


def _extract_timing(context: _SpanContext, lexicon: Lexicon) -> Columns:
    batch, positions = context.batch, context.positions
    durations = batch.durations.take(positions)
    sums, counts = context.sum_known_values(batch.durations)
    pace = np.log((sums + 0.02) / (context.letters + 2 * context.words))
    word_pace = np.log((durations + 0.02) / (context.attributes["letters"] + np.float32(2))) - pace[2]
    steps = np.diff(batch.starts.take(positions), axis=0) / np.float32(SECOND)
    pauses = np.log1p(20 * np.clip(steps - durations[:-1], 0, 2) * context.attributes["present"][1:])
    phones = lexicon.properties[WORD_PROPERTIES.index("phones")].take(batch.word_ids.take(positions[FIRST]))
    phones = np.where(phones > 0, phones, 0.85 * context.attributes["letters"][FIRST])
    columns = {
        "duration": np.log(sums[0] + 0.02),
        **_name_ranges("pace", pace),
        "unusual_pace": pace[0] - pace[2],
        "phone_pace": np.log((durations[FIRST] + 0.02) / (phones + 1)) - pace[2],
        **_select_positions("pace", word_pace, (BEFORE2, BEFORE, LAST, AFTER, AFTER2)),
        "pause_before2": pauses[BEFORE2],
        "pause_before": pauses[BEFORE],
        "pause_after": pauses[LAST],
        "pause_after2": pauses[AFTER],
    }
    return _prefix_group("timing", columns, context.spans.timed & (counts[0] > 0) & (sums[2] > 0))


def _extract_case(context: _SpanContext) -> Columns:
    attributes = context.attributes
    capitals, lower = (
        context.sum_ranges(context.get_attribute("capital")),
        context.sum_ranges(context.get_attribute("lower")),
    )
    columns = {
        **_select_positions("capital", attributes["capital"], range(BEFORE2, AFTER3)),
        **_select_positions("upper", attributes["upper"], (BEFORE, FIRST, AFTER)),
        **_select_positions("comma", attributes["comma"], (BEFORE, LAST, AFTER)),
        **_select_positions("stop", attributes["stop"], (BEFORE2, BEFORE, LAST, AFTER)),
        "capitals_near": capitals[1] / context.words[1],
    }
    return _prefix_group("case", columns, (capitals[2] > 0) & (lower[2] > 0))


def _extract_english(context: _SpanContext, lexicon: Lexicon) -> Columns:
    word_ids, positions = context.batch.word_ids, context.positions
    fits, listed = lexicon.score_bigrams(np.roll(word_ids, 1), word_ids)
    fit, context_ids = fits.take(positions), word_ids.take(positions)
    properties = dict(zip(WORD_PROPERTIES, lexicon.properties.take(context_ids, axis=1), strict=True))
    written, spoken = properties["written"], properties["spoken"]
    present = context.get_attribute("present")
    rare = (lexicon.properties[0].take(word_ids) < RARE_WORD_ZIPF) & (context.get_attribute("digit") < present)
    mean_fit = context.sum_ranges((fits * _SUM_SCALE).astype(np.int32) * present) / (_SUM_SCALE * context.words)
    triples = np.array([positions[FIRST], positions[FIRST] + 1, positions[AFTER], positions[AFTER2]])
    gain = lexicon.score_trigrams(word_ids.take(triples - 2), word_ids.take(triples - 1), word_ids.take(triples))
    next_ids = word_ids.take(positions[FIRST] + 1)
    sound_alike_odds = lexicon.score_sound_alikes(context_ids[BEFORE], context_ids[FIRST], next_ids).max(axis=0)
    skip_fit = lexicon.score_bigrams(context_ids[BEFORE], context_ids[AFTER])[0]
    columns = {
        **{name: rows[FIRST] for name, rows in properties.items()},
        **_select_positions("written", written, (BEFORE2, BEFORE, LAST, AFTER, AFTER2)),
        **_select_positions("name", properties["name"], (BEFORE2, BEFORE, LAST, AFTER, AFTER2)),
        **_select_positions("rivals", properties["rivals"], (BEFORE, LAST, AFTER)),
        "spoken_over_written": spoken[FIRST] - written[FIRST],
        **_select_positions("fit", fit, range(BEFORE2, AFTER3 + 1)),
        **_select_positions("listed", listed.take(positions), (FIRST, LAST, AFTER)),
        **_name_ranges("mean_fit", mean_fit),
        **_name_ranges("listed_share", context.sum_ranges(listed) / context.words),
        **_name_ranges("rare_share", context.sum_ranges(rare) / context.words),
        **{f"triple{index}": row for index, row in enumerate(gain)},
        "fit_both": fit[FIRST] + fit[AFTER],
        "rival": sound_alike_odds,
        "rival_margin": sound_alike_odds - fit[FIRST] - fits.take(positions[FIRST] + 1),
        "left_bigram": fit[FIRST] + spoken[FIRST],
        "right_bigram": fit[AFTER] + spoken[AFTER],
        "oddity": skip_fit - fit[FIRST] - fit[AFTER] - spoken[FIRST],
    }
    return _prefix_group("english", columns, context.spans.english & (context.attributes["foreign"][FIRST] == 0))
