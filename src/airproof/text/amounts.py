"""Parse prices and percentages, so that `$49.99` and "forty nine ninety nine" can be compared by value."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from airproof.text.lexemes import Lexemes
from airproof.text.numbers import Number, find_literal_end, is_digits, may_start_number, parse_number, parse_two_digits
from airproof.text.units import CURRENCY_NAMES, CURRENCY_SIGNS, DOLLAR_QUALIFIERS, MINOR_UNITS, PERCENT, RAND, Unit

_SCALE_SUFFIXES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_MEASURES = frozenset(
    measure + ending
    for measure in ("second", "minute", "hour", "day", "night", "week", "month", "year", "time", "mile")
    for ending in ("", "s")
)
"""A number before one of these is not the cents of a price: "$49 24 hours a day"."""
_CENT = Fraction(1, 100)


class Amount(NamedTuple):
    """A number, with its currency or percent sign if it has one."""

    values: tuple[Fraction | int, ...]
    """More than one if it is ambiguous: "twelve ninety nine" is 12.99 or 1299."""
    unit: Unit | None
    end: int
    """The index after its last lexeme."""
    has_cents: bool = False


def iter_amounts(lexemes: Lexemes) -> Iterator[tuple[int, Amount]]:
    """Yield each amount with the index of its first lexeme. Each is as long as possible, and none overlap."""
    index = 0
    while index < len(lexemes.texts):
        text = lexemes.texts[index]
        may_start = may_start_number(text) or text in CURRENCY_SIGNS or text == "r"
        if may_start and (amount := parse_amount(lexemes, index)):
            yield index, amount
            index = amount.end
        elif is_digits(text):  # A date or version, such as 02.11.2026.
            index = find_literal_end(lexemes, index)
        else:
            index += 1


def parse_amount(lexemes: Lexemes, index: int) -> Amount | None:
    """Parse the longest amount that starts at `index`."""
    text = lexemes.get_text(index)
    sign = RAND if text == "r" else CURRENCY_SIGNS.get(text)
    start = index + (sign is not None)
    if text == "a" and lexemes.get_text(index + 1) in ("dollar", "buck", "pound", "quid", "euro", "rand"):
        number: Number | None = Number(1, index + 1)
    else:
        number = parse_number(lexemes, start)
    if not number:
        return None
    value, end = number
    is_literal = is_digits(lexemes.get_text(start))
    suffix = lexemes.get_text(end)
    if suffix in _SCALE_SUFFIXES and (lexemes.is_attached(end) or suffix == "k") and (sign or suffix == "k"):
        value, end = value * _SCALE_SUFFIXES[suffix], end + 1
    if not sign and (percent_end := _parse_percent(lexemes, end)):
        return Amount((value,), PERCENT, percent_end)
    if not sign and value < 100 and (minor := _parse_minor_unit(lexemes, end)):
        return Amount((value * _CENT,), *minor)

    unit, unit_end = _parse_currency(lexemes, end, sign)
    if unit and is_literal and lexemes.texts[start + 1 : end : 2] == ["."] and len(lexemes.texts[end - 1]) == 3:
        # `1.299 €` has a thousands separator, but `$3.499` may be a price of fuel.
        values = (value * 1000,) if unit.isdisjoint(["USD", "GBP"]) and value >= 1 else (value,)
        return Amount(values, unit, unit_end)
    whole = Amount((value,), unit, unit_end, is_literal and _ends_in_cents(lexemes, end))
    if value.denominator != 1 or whole.has_cents:
        return whole
    if unit_end > end:
        return _parse_named_cents(lexemes, whole) or _parse_bare_cents(lexemes, whole) or whole
    return _parse_named_cents(lexemes, whole) or _parse_pair(lexemes, whole, is_literal) or whole


def _ends_in_cents(lexemes: Lexemes, end: int) -> bool:
    digits = lexemes.get_text(end - 1)
    return lexemes.get_text(end - 2) in (".", ",") and len(digits) == 2 and is_digits(digits)


def _parse_named_cents(lexemes: Lexemes, whole: Amount) -> Amount | None:
    """Extend `whole` with "and ninety nine cents"."""
    index = whole.end
    for connective in (",", "and") if whole.unit else ():
        index += lexemes.get_text(index) == connective
    cents = parse_number(lexemes, index)
    if not cents or cents.value >= 100 or not (minor := _parse_minor_unit(lexemes, cents.end)):
        return None
    return Amount((whole.values[-1] + cents.value * _CENT,), whole.unit or minor[0], minor[1], True)


def _parse_bare_cents(lexemes: Lexemes, whole: Amount) -> Amount | None:
    """Extend `whole`, which ends in its currency, with the "ninety nine" of "nine pounds ninety nine"."""
    cents = _parse_unitless_digits(lexemes, whole.end)
    if not cents or _parse_currency(lexemes, cents.end, None)[0]:
        return None
    return Amount((whole.values[-1] + cents.value * _CENT,), whole.unit, cents.end, True)


def _parse_pair(lexemes: Lexemes, whole: Amount, is_literal: bool) -> Amount | None:
    """Extend `whole` with the two digits that follow it directly, as in "forty nine ninety nine"."""
    value, index = whole.values[0], whole.end
    # Recognisers punctuate a spoken price as `29, 99` or `$29. 99`.
    separators = (",", ".") if is_literal and whole.unit else (",",)
    index += lexemes.get_text(index) in separators and is_digits(lexemes.get_text(index + 1)) == is_literal
    cents = _parse_unitless_digits(lexemes, index)
    if not cents or value >= 100_000:
        return None
    if is_literal and lexemes.items[index].word_index == lexemes.items[index - 1].word_index:
        return None  # A range, such as `$10-20`.
    unit, end = _parse_currency(lexemes, cents.end, whole.unit)
    if end > cents.end and (whole.unit or index > whole.end):
        return None  # A list, such as `10, 20 dollars`.
    price = Amount((value + cents.value * _CENT,), unit, end, True)
    if is_literal or value >= 100:
        return price
    # The pair may be hundreds, and then cents may follow: "one forty nine ninety nine".
    hundreds = Amount((value * 100 + cents.value,), unit, end)
    longer = _parse_bare_cents(lexemes, hundreds) if end > cents.end else _parse_pair(lexemes, hundreds, False)
    return _parse_named_cents(lexemes, hundreds) or longer or price._replace(values=price.values + hundreds.values)


def _parse_unitless_digits(lexemes: Lexemes, index: int) -> Number | None:
    """Parse two digits, unless they are a percentage, a measure or the start of `24/7`."""
    number = parse_two_digits(lexemes, index)
    if not number:
        return None
    following = lexemes.texts[number.end : number.end + 2]
    is_fraction = following == ["/", "7"] or (number.value == 24 and following[:1] == ["seven"])
    is_measure = lexemes.get_text(number.end) in _MEASURES or _parse_percent(lexemes, number.end)
    return None if is_fraction or is_measure else number


def _parse_percent(lexemes: Lexemes, index: int) -> int | None:
    """Return the index after the percent sign or word at `index`."""
    if lexemes.get_text(index) in ("%", "percent"):
        return index + 1
    return index + 2 if lexemes.texts[index : index + 2] == ["per", "cent"] else None


def _parse_minor_unit(lexemes: Lexemes, index: int) -> tuple[Unit, int] | None:
    unit = MINOR_UNITS.get(lexemes.get_text(index))
    is_clock_time = lexemes.texts[index : index + 2] == ["p", "m"]
    return (unit, index + 1) if unit and not is_clock_time else None


def _parse_currency(lexemes: Lexemes, index: int, sign: Unit | None) -> tuple[Unit | None, int]:
    """Return the currency at `index` and the index after it, or else `sign` and `index`."""
    text, end = lexemes.get_text(index), index + 1
    unit = CURRENCY_NAMES.get(text)
    # The sign in `2 $5 vouchers` belongs to the next number, and the sign in `49€99` to the previous one.
    if not sign and (lexemes.is_attached(index) or not is_digits(lexemes.get_text(end))):
        unit = unit or CURRENCY_SIGNS.get(text)
    if lexemes.get_text(end) in ("dollar", "dollars") and text.replace(".", "") in DOLLAR_QUALIFIERS:
        unit, end = DOLLAR_QUALIFIERS[text.replace(".", "")], end + 1
    if not unit:
        return sign, index
    return (sign & unit or unit) if sign else unit, end
