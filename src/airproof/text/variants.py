"""Other wordings of a whole phrase: `AAA` is said "triple a", and `example.com/radio` with "dot" and "slash"."""

import re
from collections.abc import Iterator
from itertools import product

from airproof.text.numbers import REPEAT_COUNTS, get_digits

_URL = re.compile(r"(?<!\S)(?:https?://)?(?:www\.)?((?:[\w-]+\.)+[a-z]{2,}(?:/\S*)?)", re.I)
_SLASHES = ("/", " slash ", " forward slash ", " stroke ", " backslash ")
_HYPHENS = ("-", " dash ", " hyphen ")
_SPOKEN_SEPARATOR = re.compile(r"(?<=\w) (?:(?:forward )?slash|dash|hyphen) (?=\w)", re.I)
_SPOKEN_WWW = re.compile(r"^(?:www|w w w) dot (?=.+ dot )", re.I)
_SPOKEN_REPEAT = re.compile(rf"\b({'|'.join(REPEAT_COUNTS)})[ -](\w+)\b", re.I)
_INITIALS = re.compile(r"\b(?=[A-Z]*([A-Z])\1)[A-Z]{2,5}\b|\b(?=[a-z]*(?:aa|([a-z])\2\2))[a-z]{2,5}\b")
_REPEATED_LETTER = re.compile(r"(.)\1{0,2}")
_MAY_HAVE_VARIANTS = re.compile(r"(?i:[.]|dot |slash|double|triple|treble|aa)|([A-Z])\1|([a-z])\2\2")


def get_variants(phrase: str) -> list[str]:
    """Return the distinct wordings of `phrase`, other than `phrase` itself."""
    if not _MAY_HAVE_VARIANTS.search(phrase):
        return []
    variants = [
        *_iter_url_variants(phrase),
        _INITIALS.sub(lambda word: _REPEATED_LETTER.sub(_spell_out_repeat, word[0]).strip(), phrase),
        _SPOKEN_REPEAT.sub(_expand_repeat, phrase),
    ]
    if " dot " in phrase.lower():
        variants.append(_SPOKEN_SEPARATOR.sub(" ", _SPOKEN_WWW.sub("", phrase)))
    return [variant for variant in dict.fromkeys(variants) if variant != phrase]


def strip_url_prefixes(phrase: str) -> str:
    """Remove `https://` and `www.` from each URL, since a speaker may omit them."""
    return _URL.sub(r"\1", phrase) if "." in phrase else phrase


def _iter_url_variants(phrase: str) -> Iterator[str]:
    parts = _URL.split(phrase)
    if any("/" in url or "-" in url for url in parts[1::2]):
        for dot, slash, hyphen in product((".", " dot "), _SLASHES, _HYPHENS):
            table = str.maketrans({".": dot, "/": slash, "-": hyphen})
            yield "".join(part.rstrip("/.").translate(table) if index % 2 else part for index, part in enumerate(parts))


def _spell_out_repeat(run: re.Match[str]) -> str:
    return ("", "double ", "triple ")[len(run[0]) - 1] + run[1] + " "


def _expand_repeat(match: re.Match[str]) -> str:
    is_letter = len(match[2]) == 1 and not get_digits(match[2].lower())
    return match[2] * REPEAT_COUNTS[match[1].lower()] if is_letter else match[0]
