"""Tokenise words for comparison: without case, accents, punctuation or possessives."""

import unicodedata
from collections.abc import Callable
from typing import TypeVar

import regex
from msgspec import Struct

T = TypeVar("T")

CACHED_WORDS = 100_000
"""The most entries in a cache that is keyed by word."""
MAX_CACHED_LENGTH = 40
"""Longer words are not cached, so that a cache's memory is bounded too."""

SYMBOLS = frozenset("&+@#%.")
"""Punctuation that is read aloud. A full stop counts only inside a name or a number: `Booking.com`, `94.7`."""

# Before Unicode's compatibility mapping, which would turn ™ into letters and ´ into a space.
_TYPOGRAPHY = str.maketrans(dict.fromkeys("’‘ʼʻ`´′＇", "'") | dict.fromkeys("™℠\u200b", " "))
# Only marks that writers leave out. Those of other scripts (Indic vowels, Japanese voicing, й) make another word.
_ACCENTS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}\N{ARABIC TATWEEL}])\p{Mn}+"
    r"|(?<=е)\u0308|(?<=\p{Cyrillic})\u0301|[\p{Cf}\p{Variation_Selector}]"
)
_LETTERS = str.maketrans(
    {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "þ": "th", "æ": "ae", "œ": "oe"}
    | {"ٱ": "ا", "ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه", "\N{ARABIC TATWEEL}": "", "٫": ".", "٪": "%"}
)
_DIGIT = regex.compile(r"[\d--0-9]", regex.V1)

_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]&&[\p{L}\p{M}\p{N}]]"
_RUN = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+"
_DOT = r"(?<=\w\w|\d)\.(?=\w)|(?<=\w)\.(?=\w\w)"
_PIECE = regex.compile(rf"{_UNSPACED}\p{{M}}*|{_RUN}(?:'{_RUN})*|[&+@#%]|{_DOT}", regex.V1)
UNSPACED = regex.compile(_UNSPACED, regex.V1)
"""A character of a script that is written without spaces. Each is a token, since recognisers cut such text anywhere."""

_CONTRACTIONS = frozenset(["t", "ll", "re", "ve", "d", "m", "am", "all"])
_ELISION = regex.compile(r"(?:[cdjlmnst]|qu|(?:jus|lors|puis)qu|un|(?:a|da|de|ne|su)ll)(?='[aehiouy])")


class Piece(Struct, frozen=True, gc=False):
    """A token or one of the `SYMBOLS`."""

    text: str
    suffix: str = ""
    """What followed an apostrophe: the English possessive, or a Turkish case ending (`Turkcell'den`)."""


class _WordCache(dict[str, T]):
    """A hit runs no Python code. A length check around `lru_cache` would cost the monitor a tenth of its throughput."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, word: str) -> T:
        result = self._function(word)
        if len(word) <= MAX_CACHED_LENGTH:
            if len(self) >= CACHED_WORDS:
                self.clear()
            self[word] = result
        return result


def cache_by_word(function: Callable[[str], T]) -> Callable[[str], T]:
    """Cache `function` for arguments of at most `MAX_CACHED_LENGTH` characters. A full cache is emptied."""
    return _WordCache(function).__getitem__


def fold_text(text: str) -> str:
    """Return `text` in lower case, without accents, and with one form of each letter and digit."""
    if text.isascii():
        return text.lower().replace("`", "'")
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text.translate(_TYPOGRAPHY)).casefold())
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", text)).translate(_LETTERS)
    return str(_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), text))


def split_pieces(text: str) -> tuple[Piece, ...]:
    """Return the tokens and spoken symbols of `text`, in order."""
    if text.isascii() and (stripped := text.rstrip(".,?!")).isalnum():  # Faster than a lookup in a large cache.
        return (Piece(stripped.lower()),)
    return _parse_pieces(text)


def split_tokens(text: str) -> tuple[str, ...]:
    """Return the folded runs of letters and digits in `text`, without possessives: `COVID-19's` is `covid`, `19`."""
    if text.isascii() and (stripped := text.rstrip(".,?!")).isalnum():
        return (stripped.lower(),)
    return tuple([piece.text for piece in _parse_pieces(text) if piece.text not in SYMBOLS])


@cache_by_word
def _parse_pieces(text: str) -> tuple[Piece, ...]:
    word_pieces: list[Piece] = []
    for run in _PIECE.findall(fold_text(text)):
        if "'" in run:
            word_pieces += _split_at_apostrophe(run)
        else:
            word_pieces.append(Piece(run))
    return tuple(word_pieces)


def _split_at_apostrophe(run: str) -> list[Piece]:
    elided = []
    if article := _ELISION.match(run):
        elided, run = [Piece(article[0])], run[article.end() + 1 :]
    stem, _, suffix = run.rpartition("'")
    # `don't` is not Don, and `O'Neil` is not O.
    has_suffix = suffix == "s" or (len(stem) > 1 and suffix not in _CONTRACTIONS and "'" not in stem)
    return [*elided, Piece(stem, suffix) if stem and has_suffix else Piece(run)]
