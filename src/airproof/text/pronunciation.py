"""English pronunciations and word frequencies, and the distance between two pronunciations.

A pronunciation is a string with one character per phone. Letters of other scripts stand for themselves, so their
distance is an edit distance over the spelling. `benchmarks.pronunciation_data` builds the data file.
"""

import gzip
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise, product
from pathlib import Path

from msgspec import Struct, msgpack

DATA_PATH = Path(__file__).parent / "data" / "english.msgpack.gz"

PHONE_CODES = {
    "AA": "a", "AE": "A", "AH": "^", "AO": "o", "AW": "W", "AY": "Y", "EH": "e", "ER": "R", "EY": "E", "IH": "I",
    "IY": "i", "OW": "O", "OY": "Q", "UH": "U", "UW": "u", "B": "b", "CH": "C", "D": "d", "DH": "D", "F": "f",
    "G": "g", "HH": "h", "JH": "J", "K": "k", "L": "l", "M": "m", "N": "n", "NG": "N", "P": "p", "R": "r", "S": "s",
    "SH": "S", "T": "t", "TH": "T", "V": "v", "W": "w", "Y": "y", "Z": "z", "ZH": "Z",
}  # fmt: skip
"""The character for each ARPAbet phone."""

_VOWELS = "aA^oWYeREIiOQUu"
_PHONE_CLASSES = (_VOWELS, "pb", "td", "kg", "fvTD", "sz", "SZCJ", "mnN")
_CLASS_CODES = str.maketrans({phone: phones[0] for phones in _PHONE_CLASSES for phone in phones})
_SUBSTITUTION_GROUPS = (
    (0.75, ("ptkbdg", "fvTDszSZh", "lrwy", "lOUu", "wuUO", "yiI", "nl", "nd", "mb", "vw", "tC", "dJ", "gJ")),
    (0.55, (*_PHONE_CLASSES, "bv", "pf", "tT", "dD")),
    (0.35, ("pb", "td", "kg", "fv", "TD", "sz", "SZ", "CJ", "SC", "ZJ", "mnN", "rR")),
    (0.3, ("iI", "IeE", "iE", "eA", "AaW", "aoO", "oW", "OUu", "YI", "Yi", "Ya", *(f"^{vowel}" for vowel in _VOWELS))),
    (0.15, ("^I", "ao")),
)
"""The cost of substituting one phone of a group for another. Later rows override earlier rows; the default is 1."""
_SUBSTITUTION_COSTS = {
    first + second: cost
    for cost, groups in _SUBSTITUTION_GROUPS
    for group in groups
    for first, second in product(group, repeat=2)
}
_GAP_COSTS = dict.fromkeys("^rhyw", 0.5) | dict.fromkeys("tdIl", 0.7)
"""The cost of inserting or deleting a phone that speakers often reduce. The default is 1."""
MIN_CLASS_EDIT_COST = 0.35
"""The lowest cost of an edit that changes the result of `classify_phones`."""

_SIMPLE_SPELLINGS = {"ph": "f", "ck": "k", "ce": "se", "ci": "si", "cy": "si", "ch": "ch", "oo": "u", "ee": "i"}
_SIMPLE_SPELLINGS |= {"c": "k", "q": "k", "x": "ks", "y": "i", "z": "s", "'": ""}
_AMBIGUOUS_LETTERS = re.compile("|".join(_SIMPLE_SPELLINGS))
_REPEATED_LETTER = re.compile(r"([a-z])\1+")

_CONTEXT_WIDTHS = ((3, 4), (3, 3), (2, 3), (2, 2), (1, 2), (1, 1), (0, 1), (0, 0))
_UNLISTED_FREQUENCY = 1.0


class EnglishData(Struct):
    rules: dict[str, str]
    """The phones of a letter, by one of its contexts from `get_contexts`."""
    exceptions: dict[str, str]
    """The dictionary entries that `rules` does not reproduce."""
    frequencies: dict[str, int]
    """Ten times the Zipf frequency of each word and each common pair of words."""


@cache
def load_english() -> EnglishData:
    return msgpack.decode(gzip.decompress(DATA_PATH.read_bytes()), type=EnglishData)


def get_contexts(word: str, index: int) -> list[str]:
    """Return the letter at `index` in upper case between its neighbours, widest context first."""
    padded, centre = f"###{word[:index]}{word[index].upper()}{word[index + 1 :]}####", index + 3
    return [padded[centre - left : centre + right + 1] for left, right in _CONTEXT_WIDTHS]


def apply_rules(word: str, rules: Mapping[str, str]) -> str:
    """Return the phones that the letter-to-sound `rules` give a lower-case word."""
    return "".join(
        next((rules[context] for context in get_contexts(word, index) if context in rules), letter)
        for index, letter in enumerate(word)
    )


def pronounce_token(token: str) -> str:
    """Return the dictionary pronunciation of a folded token, else the one that the rules give."""
    if not token.isascii():
        return token
    english = load_english()
    return english.exceptions.get(token) or apply_rules(token, english.rules)


def simplify_spelling(token: str) -> str:
    """Return a folded token with one spelling for the letters that brand names interchange: `klyro` is `kliro`."""
    return _REPEATED_LETTER.sub(r"\1", _AMBIGUOUS_LETTERS.sub(lambda match: _SIMPLE_SPELLINGS[match[0]], token))


def join_phones(pronunciations: Sequence[str]) -> str:
    """Concatenate the pronunciations of consecutive words. A phone that ends one and starts the next is said once."""
    joined = ""
    for phones in pronunciations:
        joined += phones.removeprefix(joined[-1:]) if phones.isascii() else phones
    return joined


def classify_phones(phones: str) -> str:
    """Replace each phone with one code for its class of similar phones."""
    return phones.translate(_CLASS_CODES)


def measure_distance(expected: str, recognised: str) -> float:
    """Return the edit distance between two pronunciations, weighted by how easily the phones are confused."""
    insertion_costs = [_GAP_COSTS.get(phone, 1.0) for phone in recognised]
    row = [0.0]
    for gap in insertion_costs:
        row.append(row[-1] + gap)
    for phone in expected:
        deletion = _GAP_COSTS.get(phone, 1.0)
        previous, row = row, [row[0] + deletion]
        for other, insertion, diagonal, above in zip(recognised, insertion_costs, previous, previous[1:], strict=False):
            substitution = 0.0 if phone == other else _SUBSTITUTION_COSTS.get(phone + other, 1.0)
            row.append(min(diagonal + substitution, above + deletion, row[-1] + insertion))
    return row[-1]


def estimate_frequency(tokens: Sequence[str]) -> float:
    """Return the Zipf frequency (log10 of occurrences per billion words) of a token sequence in English speech."""
    frequencies = load_english().frequencies
    singles = {token: frequencies.get(token, 10 * _UNLISTED_FREQUENCY) / 10 for token in tokens}
    frequency = singles[tokens[0]]
    for first, second in pairwise(tokens):
        pair = frequencies.get(f"{first} {second}")
        frequency += singles[second] - 9 if pair is None else pair / 10 - singles[first]
    return frequency
