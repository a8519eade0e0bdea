"""Parse a typed phrase into a pattern: text, which matches by spelling, and numbers, which match by value."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from airproof.text.amounts import Amount, iter_amounts
from airproof.text.lexemes import Lexemes
from airproof.text.numbers import (
    MAX_DIGIT_COUNT,
    MULTIPLIERS,
    REPEAT_COUNTS,
    WORD_VALUES,
    get_digits,
    is_digits,
    iter_digit_groups,
)
from airproof.text.tokens import split_tokens
from airproof.text.units import Unit

MIN_CODE_LENGTH = 3
"""The fewest digits that match group by group, as a phone number does."""

RATE_WORDS = frozenset(["/", "a", "an", "per", "each", "every"])
"""Equivalent between an amount and its period: `$5/month` is "five dollars a month"."""

_MAY_HAVE_NUMBER = re.compile(
    rf"(?<![a-z\d])[a-z]{{0,3}}\d|\b(?:{'|'.join([*WORD_VALUES, *MULTIPLIERS, 'half'])})\b", re.I
)


class Quantity(NamedTuple):
    values: tuple[Fraction | int, ...]
    unit: Unit | None
    is_rate: bool = False
    """One of the `RATE_WORDS` follows it."""


class Code(NamedTuple):
    """A phone number, or another number that is read in groups of digits."""

    digits: str


Element: TypeAlias = str | Quantity | Code


class Pattern(NamedTuple):
    elements: tuple[Element, ...]
    is_amount: bool
    """The phrase has a price, percentage or formatted number, so it must not also match by spelling alone."""


def parse_pattern(phrase: str) -> Pattern | None:
    """Return the pattern of `phrase`, or None if it has no amount or code."""
    if not _MAY_HAVE_NUMBER.search(phrase):
        return None
    words = phrase.split()
    lexemes = Lexemes(words, None, 0, len(words))
    amounts = {start: amount for start, amount in iter_amounts(lexemes) if _is_typed_amount(lexemes, start, amount)}
    elements: list[Element] = []
    is_amount, text_start, index = False, 0, 0
    while index < len(lexemes.texts):
        element: Element
        if amount := amounts.get(index):
            is_rate = lexemes.get_text(amount.end) in RATE_WORDS and lexemes.get_text(amount.end + 1).isalpha()
            element, end = Quantity(amount.values, amount.unit, is_rate), amount.end + is_rate
            is_amount |= amount.unit is not None or is_digits(lexemes.texts[index])
        elif code := _parse_code(lexemes, index, min([*filter(index.__lt__, amounts), len(lexemes.texts)])):
            element, end = code
        else:
            index += 1
            continue
        elements += [*_join_text(lexemes, text_start, index), element]
        text_start = index = end
    return Pattern((*elements, *_join_text(lexemes, text_start, index)), is_amount) if elements else None


def _is_typed_amount(lexemes: Lexemes, start: int, amount: Amount) -> bool:
    """Return True if `amount` is a quantity, and not part of a name or phone number."""
    texts = lexemes.texts[start : amount.end]
    is_in_name = (lexemes.is_attached(start) and lexemes.texts[start - 1].isalpha() and texts[0].isalnum()) or (
        lexemes.is_attached(amount.end) and lexemes.texts[amount.end].isalnum()
    )
    if is_in_name:
        return False
    if amount.unit:
        return not (texts[-1] == "cent" and amount.end == len(lexemes.texts) and texts[-2] != "per")  # `50 Cent`
    if get_digits(lexemes.get_text(start - 1)) or get_digits(lexemes.get_text(amount.end)):
        return False
    if not is_digits(texts[0]):
        return amount.has_cents or not MULTIPLIERS.isdisjoint(texts)
    has_separator = "," in texts or "." in texts
    return (amount.has_cents and has_separator) or "," in texts or not MULTIPLIERS.isdisjoint(texts)


def _parse_code(lexemes: Lexemes, start: int, stop: int) -> tuple[Code, int] | None:
    """Parse the groups of digits in `lexemes[start:stop]` that start at `start`."""
    if lexemes.is_attached(start) and lexemes.texts[start - 1] not in "+#":
        return None
    digits, end = "", start
    while end < stop and (group := next(iter_digit_groups(lexemes, end), None)):
        digits, end = digits + group[0], group[1]
    is_in_name = lexemes.is_attached(end) and lexemes.get_text(end + (lexemes.texts[end] in ".,:")).isalnum()
    is_name = end - start < MIN_CODE_LENGTH and not any(
        is_digits(text) or text in REPEAT_COUNTS for text in lexemes.texts[start:end]
    )
    if is_in_name or is_name or not MIN_CODE_LENGTH <= len(digits) <= MAX_DIGIT_COUNT:
        return None
    return Code(digits), end


def _join_text(lexemes: Lexemes, start: int, end: int) -> Iterator[str]:
    """Yield the text of `lexemes[start:end]`, unless it has no letter or digit."""
    text = "".join(" " * (not lexeme.is_attached) + lexeme.text for lexeme in lexemes.items[start:end])
    if split_tokens(text):
        yield text.strip(" .,;:!?/")
