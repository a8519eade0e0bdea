"""Parse numbers in digits or English words: `1,299.99`, `49,99`, "a hundred and twenty", "1.5 million".

Each parser takes the index of a lexeme, and returns the longest number that starts there or None.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from airproof.text.lexemes import Lexemes
from airproof.text.units import CURRENCY_SIGNS

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORD_VALUES = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
WORD_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}

ZERO_WORDS = frozenset(["zero", "oh", "o", "nought", "naught"])
REPEAT_COUNTS = {"double": 2, "triple": 3, "treble": 3}
SCALES = {"thousand": 10**3, "grand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
MULTIPLIERS = frozenset(["hundred", *SCALES])
DECIMAL_POINTS = frozenset(["point", "comma"])
MAX_DIGIT_COUNT = 20

_FIRST_WORDS = frozenset([*WORD_VALUES, *ZERO_WORDS, "a", "half", "quarter", "hundred", "point", "."])
_FRACTIONS = {
    ("a", "half"): Fraction(1, 2),
    ("one", "half"): Fraction(1, 2),
    ("a", "quarter"): Fraction(1, 4),
    ("one", "quarter"): Fraction(1, 4),
    ("three", "quarters"): Fraction(3, 4),
}
# Tried in order, so `1,299` and `1.299,00` are thousands, and `49,99` is a decimal. `12,34,567` is Indian grouping.
_LITERAL_FORMATS = [
    re.compile(r"([1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+)(?:\.(\d+))?"),
    re.compile(r"([1-9]\d{0,2}(?: \d{3})+|\d+)(?:[.,](\d+))?"),
    re.compile(r"([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?"),
]


class Number(NamedTuple):
    value: Fraction | int
    end: int
    """The index after its last lexeme."""


def is_digits(text: str) -> bool:
    return text.isdigit() and text.isascii()


def may_start_number(text: str) -> bool:
    return text in _FIRST_WORDS or text.isdigit()


def get_digits(text: str) -> str:
    """Return the digits that one lexeme stands for, or an empty string."""
    if is_digits(text):
        return text
    return "0" if text in ZERO_WORDS else str(WORD_VALUES.get(text, ""))


def parse_number(lexemes: Lexemes, index: int) -> Number | None:
    """Parse a number of any size, with its decimals."""
    if not may_start_number(lexemes.get_text(index)):
        return None
    number: Number | None = None
    previous_scale = None
    while group := _parse_group(lexemes, index):
        scale = SCALES.get(lexemes.get_text(group.end), 1)
        if number and previous_scale:
            # "five million" does not include the `20` of "five million, 20 stores".
            is_separate = is_digits(lexemes.get_text(index)) or lexemes.get_text(index - 1) == ","
            if group.value * scale >= previous_scale or (is_separate and scale == 1 and group.value < 100):
                break
        number = Number((number.value if number else 0) + group.value * scale, group.end + (scale > 1))
        if scale == 1:
            break
        if lexemes.texts[number.end : number.end + 3] == ["and", "a", "half"]:
            return Number(number.value + scale // 2, number.end + 3)
        previous_scale = scale
        index = number.end + (lexemes.get_text(number.end) in ("and", ","))
    return number


def parse_two_digits(lexemes: Lexemes, index: int) -> Number | None:
    """Parse a whole number that is said as two digits: "ninety nine", `99` or "oh five"."""
    text = lexemes.get_text(index)
    if text in ZERO_WORDS and len(digit := get_digits(lexemes.get_text(index + 1))) == 1:
        return Number(int(digit), index + 2)
    number = parse_number(lexemes, index)
    if number and is_digits(text):
        return number if len(text) == 2 and number.end == index + 1 else None
    return number if number and number.value in range(10, 100) else None


def find_literal_end(lexemes: Lexemes, index: int) -> int:
    """Return the index after the digits and separators that start at `index`. `$49 .99` is one literal."""
    end = index + 1
    while lexemes.get_text(end) in (".", ",") and is_digits(lexemes.get_text(end + 1)):
        if lexemes.is_attached(end) and not lexemes.is_attached(end + 1):
            break  # The end of a sentence or clause.
        end += 2
    return end


def iter_digit_groups(lexemes: Lexemes, index: int) -> Iterator[tuple[str, int]]:
    """Yield each reading of the next group of a phone number or code, with the index after it."""
    text, following = lexemes.get_text(index), lexemes.get_text(index + 1)
    if text in REPEAT_COUNTS and len(digit := get_digits(following)) == 1:
        yield digit * REPEAT_COUNTS[text], index + 2
    elif digits := get_digits(text):
        if WORD_VALUES.get(text, 0) >= 20 and 0 < WORD_VALUES.get(following, 0) < 10:
            yield digits[0] + get_digits(following), index + 2
        if following in ("hundred", "thousand"):
            yield digits + ("00" if following == "hundred" else "000"), index + 2
        if (number := parse_number(lexemes, index)) and number.end > index + 2 and following in MULTIPLIERS:
            yield str(number.value), number.end
        yield digits, index + 1


def _parse_group(lexemes: Lexemes, index: int) -> Number | None:
    """Parse the part of a number before a scale word, such as the "two and a half" of "two and a half million"."""
    text, following = lexemes.get_text(index), lexemes.get_text(index + 1)
    if text in ("half", "quarter"):
        end = index + 1 + (following == "of")
        end += lexemes.get_text(end) == "a"
        is_quantity = lexemes.get_text(end) in SCALES or lexemes.get_text(end) == "percent"
        return Number(_FRACTIONS["a", text], end) if is_quantity else None
    if text in DECIMAL_POINTS or (text in ZERO_WORDS and following in DECIMAL_POINTS):
        # "At this point five people left" has no decimal.
        is_noun = text == "comma" or lexemes.get_text(index - 1) in ("this", "that", "some", "one", "the", "which")
        return None if is_noun and text in DECIMAL_POINTS else _parse_decimals(lexemes, index + (text in ZERO_WORDS))
    follows_sign = lexemes.get_text(index - 1) in CURRENCY_SIGNS
    if text == "." and (follows_sign or not lexemes.is_attached(index)) and lexemes.is_attached(index + 1):
        return _parse_decimals(lexemes, index)
    whole = _parse_hundreds(lexemes, index)
    if not whole:
        return None
    end = whole.end
    if lexemes.get_text(end) in DECIMAL_POINTS and (decimals := _parse_decimals(lexemes, end)):
        return Number(whole.value + decimals.value, decimals.end)
    if lexemes.get_text(end) == "and" and (words := tuple(lexemes.texts[end + 1 : end + 3])) in _FRACTIONS:
        return Number(whole.value + _FRACTIONS[words[0], words[1]], end + 3)
    return whole


def _parse_hundreds(lexemes: Lexemes, index: int) -> Number | None:
    text = lexemes.get_text(index)
    if text == "a" and lexemes.get_text(index + 1) in MULTIPLIERS - {"grand"}:
        count: Number | None = Number(1, index + 1)
    else:
        count = Number(1, index) if text == "hundred" else _parse_simple(lexemes, index)
    if not count or lexemes.get_text(count.end) != "hundred":
        return count
    hundreds = Number(count.value * 100, count.end + 1)
    rest = _parse_simple(lexemes, hundreds.end + (lexemes.get_text(hundreds.end) == "and"))
    if rest and 0 < rest.value < 100 and lexemes.get_text(rest.end) != "hundred":
        return Number(hundreds.value + rest.value, rest.end)
    return hundreds


def _parse_simple(lexemes: Lexemes, index: int) -> Number | None:
    """Parse a literal, or words below one hundred."""
    text = lexemes.get_text(index)
    if is_digits(text):
        return _parse_literal(lexemes, index)
    if (value := WORD_VALUES.get(text)) is None:
        return None
    ones = WORD_VALUES.get(lexemes.get_text(index + 1), 0)
    return Number(value + ones, index + 2) if value >= 20 and 0 < ones < 10 else Number(value, index + 1)


def _parse_literal(lexemes: Lexemes, index: int) -> Number | None:
    end = index
    while end < index + 4 and len(lexemes.get_text(end + 1)) == 3 and is_digits(lexemes.get_text(end + 1)):
        end += 1
    if lexemes.get_text(end + 1) in ("%", "percent"):  # `$49 100% guaranteed`
        end = index
    # Spaces separate thousands in `1 299,00`, unless the groups do not fit that format.
    for last_group in dict.fromkeys([end, index]):
        literal_end = find_literal_end(lexemes, last_group)
        literal = " ".join(lexemes.texts[index : last_group + 1]) + "".join(lexemes.texts[last_group + 1 : literal_end])
        for pattern in _LITERAL_FORMATS if len(literal) <= MAX_DIGIT_COUNT else ():
            if match := pattern.fullmatch(literal):
                whole = re.sub(r"\D", "", match[1])
                return Number(Fraction(f"{whole}.{match[2]}") if match[2] else int(whole), literal_end)
    return None


def _parse_decimals(lexemes: Lexemes, index: int) -> Number | None:
    """Parse the digits after the decimal point at `index`: "point two five" or "point twenty five"."""
    digits, end = "", index + 1
    while len(digits) < MAX_DIGIT_COUNT and (group := next(iter_digit_groups(lexemes, end), None)):
        text = lexemes.get_text(end)
        if digits and (len(get_digits(text)) > 1 or is_digits(text)):
            break
        is_multiplied = lexemes.get_text(end + 1) in MULTIPLIERS
        group_digits, end = (get_digits(text), end + 1) if is_multiplied else group
        digits += group_digits[:MAX_DIGIT_COUNT]
        if len(get_digits(text)) > 1 or is_digits(text):
            break
    return Number(Fraction(f"0.{digits}"), end) if digits else None
