"""Parse numbers and booleans in the formats of users' tables."""

import re
from math import isfinite

from airproof.errors import InputError

_MONEY = r"(?:[A-Z]{0,2}[$£€¥₹₺₦]|R|[A-Z]{3})"
_NUMBER = re.compile(rf"([-+−]?)\s?{_MONEY}?\s?([-−]?)([\d.,][\d.,'’\s]{{0,40}}?)([eE][-+]?\d+)?\s?{_MONEY}?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,'’\s])(?:\d{2,3}\1)*\d{3})")
_MARK = re.compile(r"[.,]")
_TRUE_WORDS = dict.fromkeys(
    ("true", "yes", "y", "t", "1", "1.0", "1,0", "wahr", "vrai", "waar", "verdadero", "ja"), True
)
_FALSE_WORDS = dict.fromkeys(
    ("false", "no", "n", "f", "0", "0.0", "0,0", "falsch", "faux", "onwaar", "falso", "nee"), False
)
_BOOLEANS = _TRUE_WORDS | _FALSE_WORDS


def parse_flag(text: str) -> bool:
    try:
        return _BOOLEANS[text.casefold()]
    except KeyError:
        raise InputError(f"{text[:40]!r} is not true or false (yes, no, 1 and 0 are also accepted)") from None


def parse_number(text: str, decimal_mark: str | None = None) -> float:
    """Parse a finite number. Without `decimal_mark`, the ambiguous 1,234 and 1.234 raise `InputError`."""
    parts = _NUMBER.fullmatch(text)
    if parts:
        mark = infer_decimal_mark(text) or decimal_mark
        if mark is None and _MARK.search(parts[3]):
            raise InputError(f"{text!r} could be thousands or decimals; write it without a thousands mark")
        whole, _, fraction = parts[3].partition(mark or ".")
        digits = re.sub(r"\D", "", whole) if _GROUPED.fullmatch(whole) else whole
        if (digits + fraction).isdecimal() and isfinite(magnitude := float(f"{digits}.{fraction}{parts[4] or ''}")):
            return -magnitude if parts[1] in ("-", "−") or parts[2] else magnitude
    raise InputError(f"{text[:40]!r} is not a number")


def infer_decimal_mark(text: str) -> str | None:
    """Return the decimal separator of the number `text`, or None if it is absent or ambiguous."""
    parts = _NUMBER.fullmatch(text)
    marks: list[str] = _MARK.findall(parts[3]) if parts else []
    if not parts or not marks:
        return None
    if not _GROUPED.fullmatch(parts[3]) or parts[4]:
        return marks[-1]
    return None if len(marks) == 1 else ",."[marks[0] == ","]
