"""Reject a match that has only part of a number: `702` is not in `702 ,000`, nor `5FM` in "ninety five f m"."""

from collections.abc import Sequence
from itertools import pairwise

from airproof.text.lexemes import Lexemes, split_word
from airproof.text.loose_matching import MatchContext, MatchedPiece
from airproof.text.numbers import (
    MULTIPLIERS,
    REPEAT_COUNTS,
    ZERO_WORDS,
    find_literal_end,
    get_digits,
    is_digits,
    parse_number,
)
from airproof.text.spellings import Spelling, get_number_words
from airproof.text.tokens import cache_by_word, split_tokens
from airproof.text.units import CURRENCY_NAMES

_MAX_NUMBER_WORDS = 30
_MAX_CONNECTIVE_WORDS = 2
"""The most consecutive words in a number that are not numeric, as in "two and a half"."""
_NUMERIC_WORDS = frozenset([*MULTIPLIERS, *CURRENCY_NAMES, *REPEAT_COUNTS, "half", "quarter", "quarters"])


def get_lexemes_around(context: MatchContext, text_word_count: int) -> Lexemes:
    """Return the lexemes of a match at `context.position`, and of any number that runs into or out of it.

    The match may have up to `text_word_count` words that are not numeric.
    """
    before = range(context.position - 1, max(context.low, context.position - _MAX_NUMBER_WORDS) - 1, -1)
    after = range(context.position + 1, min(context.high, context.position + text_word_count + 2 * _MAX_NUMBER_WORDS))
    low = context.position - _count_words(context.words, before, 0)
    high = context.position + 1 + _count_words(context.words, after, text_word_count)
    return Lexemes(context.words, context.starts, low, high)


def _count_words(words: Sequence[str], indexes: range, text_word_count: int) -> int:
    """Return how many of `indexes` it takes to pass `text_word_count` non-numeric words and the end of any number."""
    run_length = 0
    for count, index in enumerate(indexes, 1):
        if _is_numeric(words[index]):
            run_length = 0
        elif text_word_count:
            text_word_count -= 1
        elif (run_length := run_length + 1) > _MAX_CONNECTIVE_WORDS:
            return count
    return len(indexes)


@cache_by_word
def _is_numeric(word: str) -> bool:
    return any(get_digits(text) or text in _NUMERIC_WORDS for text, _ in split_word(word))


def find_inner_indexes(lexemes: Lexemes, joins_digits: bool = True) -> set[int]:
    """Return the indexes of the lexemes that continue a number. With `joins_digits`, "seven oh two" is one number."""
    inner: set[int] = set()
    index = 0
    while index < len(lexemes.texts):
        end = index + 1
        if number := parse_number(lexemes, index):
            end = number.end
        if is_digits(lexemes.texts[index]):
            literal_end = find_literal_end(lexemes, index)
            if (
                end == literal_end + 1
                and is_digits(lexemes.texts[literal_end])
                and int(lexemes.texts[literal_end]) > 99
            ):
                end = literal_end  # `702 947` is more likely two names than one number.
            end = max(end, literal_end)
        is_zero_inside = lexemes.get_text(end) in ZERO_WORDS and len(get_digits(lexemes.get_text(end + 1))) == 1
        if joins_digits and number and is_zero_inside:
            end += 2
        has_zero_cents = lexemes.texts[end - 2 : end] in ([".", "00"], [",", "00"]) and end - index > 2
        inner.update(range(index + 1, end - 2 * has_zero_cents))
        inner.update([end - 1] * has_zero_cents)
        index = end
    return inner


def splits_number(matched: Sequence[MatchedPiece], spelling: Spelling, context: MatchContext) -> bool:
    """Return True if the match starts or ends inside a longer number."""
    first, last = matched[0], matched[-1]
    first_word, last_word = context.position, context.position + last.word_offset
    if spelling.amount_language:
        number_words = get_number_words(spelling.amount_language)
        before = split_tokens(" ".join(context.words[max(context.low, first_word - 1) : first_word + 1]))
        after = split_tokens(" ".join(context.words[last_word : min(context.high, last_word + 2)]))
        neighbours = [
            *(left for left, right in pairwise(before) if right == first.token),
            *(right for left, right in pairwise(after) if left == last.token),
        ]
        return not number_words.isdisjoint(neighbours)
    lexemes = get_lexemes_around(context, last.word_offset)
    starts = [index for index in lexemes.get_word_indexes(first_word) if first.token.startswith(lexemes.texts[index])]
    ends = [index + 1 for index in lexemes.get_word_indexes(last_word) if last.token.endswith(lexemes.texts[index])]
    inner = find_inner_indexes(lexemes)
    return any(edges and inner.issuperset(edges) for edges in (starts, ends))
