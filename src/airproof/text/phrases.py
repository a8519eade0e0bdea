"""Find thousands of phrases in a stream of words.

Every spelling of every phrase is stored without spaces in one sorted list. A partial match consumes recognised pieces
one at a time while their letters are a prefix of some spelling. When they equal a whole spelling, the match is exact if
the tokens are the phrase's own; otherwise it is loose, and `is_plausible_match` validates it.

Few words start a match, and speech repeats its words. So the result for each distinct word is cached in a `_WordInfo`,
and the pass over all speech costs one dictionary lookup and one set lookup per word. Likewise each distinct word
sequence from a candidate is evaluated once, and cached as a path of `_State` nodes.

Prices, percentages and phone numbers have too many spellings to list, so `pattern_index` matches them by value.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import regex
from msgspec import Struct
from msgspec.structs import replace

from airproof.schemas.airtime import AirTime
from airproof.text.boundaries import splits_number
from airproof.text.loose_matching import MatchContext, MatchedPiece, get_second_tokens, is_plausible_match
from airproof.text.numbers import MULTIPLIERS, get_digits
from airproof.text.pattern_index import ARTICLE_SUCCESSORS, PatternIndex
from airproof.text.patterns import parse_pattern
from airproof.text.spellings import Spelling, get_foreign_spellings, get_spellings
from airproof.text.timing import MAX_PHRASE_GAP, is_pause
from airproof.text.tokens import CACHED_WORDS, MAX_CACHED_LENGTH, SYMBOLS, Piece, split_pieces
from airproof.text.variants import get_variants, strip_url_prefixes

PhraseMatch: TypeAlias = tuple[str, int, bool]
"""A phrase, the position after its last word, and whether the match is loose."""

_PartialMatch: TypeAlias = tuple[str, tuple[MatchedPiece, ...]]
"""The letters matched so far, and the pieces that they came from."""

_NO_TOKENS: frozenset[str] = frozenset()
_PREFIX_LENGTH = 5
"""The prefix length that rules out most words without a binary search."""
_MAX_SUCCESSOR_SPELLINGS = 1000
"""A word that starts more spellings than this is always a candidate, since its successors are too many to store."""
_PROCLITIC_LETTERS = "وفبكلا"
# Arabic writes and, so, by, like, for and the as the first letters of the next word.
_PROCLITICS = regex.compile(r"([وف]?)([بكل]?)(ال|(?<=ل)ل)?(?=\p{Arabic}{3})")


class _WordInfo(Struct, gc=False):
    word: str
    first_token: str
    """Its first token."""
    successors: frozenset[str]
    """The first tokens with which the next word can continue a match."""
    is_candidate: bool
    """True if the word is a candidate regardless of the next word."""


class _Completion(Struct, gc=False):
    """A spelling that a word sequence completes."""

    spelling: Spelling
    matched: tuple[MatchedPiece, ...]
    is_loose: bool
    has_number_at_edge: bool
    needs_context: bool
    """`is_loose` or `has_number_at_edge`, so the surrounding words decide whether it matches."""


class _State(Struct, gc=False):
    """The matches after a word sequence: complete, partial, and the cached state for each next word."""

    completions: list[_Completion]
    partials: list[_PartialMatch]
    transitions: dict[str, _State]


_DEAD_STATE = _State([], [], {})


class PhraseIndex:
    """A fixed set of phrases. Its only state is a bounded cache."""

    def __init__(self, phrases: Iterable[str], parses_numbers: bool = True) -> None:
        self._spellings: dict[str, list[Spelling]] = {}
        patterns = {}
        for phrase in dict.fromkeys(phrases):
            if pattern := parses_numbers and parse_pattern(phrase):
                patterns[phrase] = pattern
            for spelling in get_foreign_spellings(phrase) if pattern and pattern.is_amount else _get_spellings(phrase):
                self._spellings.setdefault(spelling.text, []).append(spelling)
        self._patterns = PatternIndex(patterns, partial(PhraseIndex, parses_numbers=False)) if patterns else None
        self._sorted_texts = [*sorted(self._spellings), "\U0010ffff"]
        longest_prefixes = {text[:_PREFIX_LENGTH] for text in self._spellings}
        self._prefixes = {text[:length] for text in longest_prefixes for length in range(1, _PREFIX_LENGTH + 1)}
        self._word_infos: dict[str, _WordInfo] = {}
        self._successors: dict[tuple[str, bool], frozenset[str]] = {}
        self._initial_states: dict[str, _State] = {}
        self._state_count = 0

    def append_words(self, words: list[str], new_words: Iterable[str]) -> list[int]:
        """Append `new_words` to `words`, and return the positions where a phrase may start, ascending.

        This runs on every word. Over all calls each position is returned at most once, and the positions do not depend
        on how the words are divided between calls. It looks one word back, so it may return the last existing position.
        The appended strings are interned, so that buffers and windows stay in the CPU cache.
        """
        word_infos, positions = self._word_infos, []
        expected = (word_infos.get(words[-1]) or self._analyse_word(words[-1])).successors if words else _NO_TOKENS
        for word in new_words:
            try:
                info = word_infos[word]
            except KeyError:
                info = self._analyse_word(word)
            if info.first_token in expected:
                positions.append(len(words) - 1)
            if info.is_candidate:
                positions.append(len(words))
            words.append(info.word)
            expected = info.successors
        return positions

    def find_candidates(self, words: Iterable[str]) -> list[int]:
        """Return the positions in `words` where a phrase may start, ascending."""
        return self.append_words([], words)

    def find_phrases(
        self, words: Sequence[str], starts: Sequence[AirTime], position: int, low: int, high: int
    ) -> list[PhraseMatch]:
        """Return the phrases that start in the word at `position`, shortest first, using only `words[low:high]`."""
        matches = []
        state = self._initial_states.get(words[position]) or self._start_matches(words[position])
        last = position + 1
        while True:
            for completion in state.completions:
                if not completion.needs_context or _accepts_completion(
                    completion, MatchContext(words, starts, position, low, high)
                ):
                    matches.append((completion.spelling.phrase, last, completion.is_loose))
            if not state.partials or last >= high:
                break
            word = words[last]
            state = state.transitions.get(word) or self._cache_state(
                state.transitions, word, *self._advance_matches(state.partials, split_pieces(word), last - position)
            )
            if state is _DEAD_STATE or (
                starts[last] - starts[last - 1] > MAX_PHRASE_GAP and is_pause(starts, last, low, high, MAX_PHRASE_GAP)
            ):
                break
            last += 1
        if self._patterns:
            spelled = {phrase for phrase, _, _ in matches}
            by_value = self._patterns.find_phrases(MatchContext(words, starts, position, low, high))
            return sorted([*matches, *(match for match in by_value if match[0] not in spelled)], key=itemgetter(1))
        return matches

    def may_continue(self, words: Sequence[str], position: int, high: int) -> bool:
        """Return True if a phrase that starts in the word at `position` may continue past `words[position:high]`."""
        partials = self._start_matches(words[position]).partials
        for offset, word in enumerate(words[position + 1 : high], 1):
            _, partials = self._advance_matches(partials, split_pieces(word), offset)
        return bool(partials or (self._patterns and self._patterns.may_start(words[position])))

    def may_start(self, word: str) -> bool:
        """Return True if some phrase may start in `word`."""
        info = self._word_infos.get(word) or self._analyse_word(word)
        return info.is_candidate or bool(info.successors)

    def _analyse_word(self, word: str) -> _WordInfo:
        if len(self._word_infos) >= CACHED_WORDS:
            self._word_infos.clear()
            self._successors.clear()
        parts = split_pieces(word)
        first = parts[0].text if parts else ""
        state = (
            self._start_matches(word)
            if len(parts) != 1 or first[0] in _PROCLITIC_LETTERS or self._is_prefix(first)
            else _DEAD_STATE
        )
        successors, is_candidate = _NO_TOKENS, bool(state.completions)
        for text, matched in () if is_candidate else state.partials:
            if (extra_successors := self._get_successors(text, len(matched) == 1)) is None:
                is_candidate = True
                break
            successors = successors | extra_successors if successors else extra_successors
        if self._patterns:
            leading = self._patterns.leading_texts._analyse_word(word)
            is_candidate = is_candidate or leading.is_candidate or self._patterns.may_start_number(word)
            if self._patterns.is_leading_article(word):
                successors |= ARTICLE_SUCCESSORS
            successors = successors | leading.successors if successors else leading.successors
        first_token = "" if first in SYMBOLS else word if first == word else first
        # A word that is a candidate by itself must not be returned again because of the next word.
        info = _WordInfo(word, first_token, _NO_TOKENS if is_candidate else successors, is_candidate)
        if len(word) <= MAX_CACHED_LENGTH:
            self._word_infos[word] = info
        return info

    def _is_prefix(self, text: str) -> bool:
        texts = self._sorted_texts
        return text[:_PREFIX_LENGTH] in self._prefixes and texts[bisect_left(texts, text)].startswith(text)

    def _get_successors(self, text: str, one_piece: bool) -> frozenset[str] | None:
        """Return the tokens that may follow `text`, or None if they are too many.

        The empty token represents a word that does not start with a token.
        """
        if (cached := self._successors.get((text, one_piece))) is not None:
            return cached
        successors, prefix_length = {""}, len(text)
        index = bisect_left(self._sorted_texts, text)
        if self._sorted_texts[min(index + _MAX_SUCCESSOR_SPELLINGS, len(self._sorted_texts) - 1)].startswith(text):
            return None
        while (spelling_text := self._sorted_texts[index]).startswith(text):
            if one_piece:
                for spelling in self._spellings[spelling_text]:
                    successors.update(get_second_tokens(spelling, prefix_length))
            else:
                successors.update(
                    [spelling_text[prefix_length:end] for end in range(prefix_length + 1, len(spelling_text) + 1)]
                )
            index += 1
        cached = self._successors[text, one_piece] = frozenset(successors)
        return cached

    def _start_matches(self, word: str) -> _State:
        """Return the state after starting a partial match at each piece of `word`."""
        completed: list[_PartialMatch] = []
        unfinished: list[_PartialMatch] = []
        parts = split_pieces(word)
        for index, piece in enumerate(parts):
            for stem in filter(self._is_prefix, _iter_stems(piece.text)):
                ending, continuing = self._advance_matches(
                    [("", ())], (Piece(stem, piece.suffix), *parts[index + 1 :]), 0, index
                )
                for partials, target in ((ending, completed), (continuing, unfinished)):
                    target += [
                        (text, (replace(matched[0], token=piece.text), *matched[1:])) for text, matched in partials
                    ]
        return (
            self._cache_state(self._initial_states, word, completed, unfinished)
            if completed or unfinished
            else _DEAD_STATE
        )

    def _cache_state(
        self, cache: dict[str, _State], word: str, completed: list[_PartialMatch], unfinished: list[_PartialMatch]
    ) -> _State:
        state = _State([], unfinished, {}) if completed or unfinished else _DEAD_STATE
        for text, matched in completed:
            matched_tokens = tuple([part.token for part in matched if part.token not in SYMBOLS])
            for spelling in self._spellings[text]:
                is_loose = matched_tokens != spelling.phrase_tokens
                has_number = _has_number_at_edge(spelling, is_loose)
                state.completions.append(_Completion(spelling, matched, is_loose, has_number, is_loose or has_number))
        if len(word) <= MAX_CACHED_LENGTH:
            if self._state_count >= CACHED_WORDS:
                self._initial_states.clear()
                self._state_count = 0
            cache[word] = state
            self._state_count += 1
        return state

    def _advance_matches(
        self, partials: list[_PartialMatch], parts: Sequence[Piece], word_offset: int, skipped: int = 0
    ) -> tuple[list[_PartialMatch], list[_PartialMatch]]:
        """Advance `partials` through the `parts` of one word, and return the complete and the partial matches."""
        sorted_texts = self._sorted_texts
        completed = []
        for piece_index, piece in enumerate(parts, skipped):
            token, suffix = piece.text, piece.suffix
            # A symbol may be skipped once a partial match has started.
            continuing = [partial_match for partial_match in partials if partial_match[0]] if token in SYMBOLS else []
            for form in (token, token + suffix) if suffix else (token,):
                for before, matched in partials:
                    text = before + form
                    index = bisect_left(sorted_texts, text)
                    if sorted_texts[index].startswith(text):
                        partial_match = text, (*matched, MatchedPiece(form, token, word_offset, piece_index))
                        if complete := sorted_texts[index] == text:
                            completed.append(partial_match)
                        if not complete or sorted_texts[index + 1].startswith(text):
                            continuing.append(partial_match)
            if not (partials := continuing):
                break
        return completed, partials


def _get_spellings(phrase: str) -> list[Spelling]:
    """Return the spellings of `phrase` and of its variants."""
    text = strip_url_prefixes(phrase)
    found = get_spellings(text)
    variants = get_variants(text)
    if text == phrase and not variants and phrase.isascii() and "'" not in phrase and "`" not in phrase:
        return found
    phrase_tokens = found[0].phrase_tokens
    found += [replace(spelling, reworded=True) for variant in variants for spelling in get_spellings(variant)]
    by_text = {
        spelling.text: replace(spelling, phrase=phrase, phrase_tokens=phrase_tokens) for spelling in reversed(found)
    }
    parts = split_pieces(text)
    if all(part.suffix != "s" for part in parts):
        return list(by_text.values())
    if len(parts) == 1:  # Without its possessive, a one-word name is another name: `Wendy's` is not Wendy.
        return [spelling for spelling in by_text.values() if spelling.text[:-1] in by_text and spelling.text[-1] == "s"]
    possessive = "".join(part.text + part.suffix for part in parts)
    return [
        spelling if spelling.text == possessive else replace(spelling, phrase_tokens=())
        for spelling in by_text.values()
    ]


def _has_number_at_edge(spelling: Spelling, is_loose: bool) -> bool:
    """Return True if a match could be part of a longer number. An exact match of a name typed in words cannot."""
    edges = spelling.words[0], spelling.words[-1]
    if is_loose:
        return bool(spelling.amount_language) or any(get_digits(word) or word in MULTIPLIERS for word in edges)
    return any(word.isdigit() for word in edges)


def _accepts_completion(completion: _Completion, context: MatchContext) -> bool:
    if completion.is_loose and not is_plausible_match(completion.matched, completion.spelling, context):
        return False
    return not (completion.has_number_at_edge and splits_number(completion.matched, completion.spelling, context))


def _iter_stems(token: str) -> Iterator[str]:
    """Yield `token`, then the remainder after each Arabic proclitic is removed."""
    yield token
    if token[0] in _PROCLITIC_LETTERS and (clitics := _PROCLITICS.match(token)):
        ends = {clitics.end(group) for group in (1, 2, 3) if clitics[group]}
        yield from (token[end:] for end in sorted(ends))
        if clitics[3] == "ل":  # The article loses its alef after "for".
            yield "ال" + token[clitics.end() :]
