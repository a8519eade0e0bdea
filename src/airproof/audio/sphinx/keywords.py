"""A watchlist's phrases as words of the recogniser's lexicon."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from airproof.audio.sphinx.pronunciations import MAX_PRONUNCIATIONS, PronunciationDictionary
from airproof.schemas.watchlists import WatchlistEntry
from airproof.text.queries import parse_query
from airproof.text.spellings import get_spellings
from airproof.text.tokens import fold_text

_MAX_READINGS = 2
_MAX_INITIALISM_LENGTH = 5
_SUFFIXES = ("", "s", "e", "es", "ed", "ing", "er", "ers")
_MIN_STEM_LENGTH = 4


class LexiconKeyword(NamedTuple):
    """A phrase that is recognised whole, as one word."""

    words: tuple[str, ...]
    pronunciations: tuple[str, ...]

    @property
    def token(self) -> str:
        """The keyword's name in the lexicon, distinct from every ordinary word."""
        return "_" + "_".join(self.words)

    @property
    def phone_count(self) -> int:
        return min(len(pronunciation.split()) for pronunciation in self.pronunciations)


def list_phrases(entries: Iterable[WatchlistEntry]) -> list[str]:
    """Return the distinct anchors and required phrases of the queries in `entries`."""
    queries = [parse_query(entry.query) for entry in entries]
    return list(
        dict.fromkeys(phrase for query in queries for group in (query.anchors, *query.required) for phrase in group)
    )


def list_readings(phrase: str, dictionary: PronunciationDictionary) -> list[LexiconKeyword]:
    """Return the spoken forms of `phrase`, such as `five fm` for `5FM`. A phrase in a non-Latin script has none."""
    keywords: list[LexiconKeyword] = []
    written = fold_text(phrase).split()  # With its possessive, which spellings leave out.
    for spelling in get_spellings(phrase):
        words = spelling.words
        if not all(word in dictionary.known or (word.replace("'", "").isalpha() and not keywords) for word in words):
            continue
        expanded = [part for word in words for part in _expand_initialism(word, phrase, dictionary)]
        unexpanded = written if not keywords and all(word.replace("'", "").isalpha() for word in written) else words
        pronunciations = list(
            dict.fromkeys(
                dictionary.pronounce_phrase(expanded if expanded != list(words) else unexpanded)
                + dictionary.pronounce_phrase(unexpanded)
            )
        )
        if pronunciations:
            # A watchlist's possessive matches only a word that has the s.
            if written[-1].endswith("'s") and not "".join(words).endswith(written[-1].replace("'", "")):
                words = (*words[:-1], f"{words[-1]}'s")
            keywords.append(LexiconKeyword(words, tuple(pronunciations[:MAX_PRONUNCIATIONS])))
    return keywords[:_MAX_READINGS]


def list_inflections(
    keyword: LexiconKeyword, dictionary: PronunciationDictionary, common: Container[str]
) -> Iterator[LexiconKeyword]:
    """Yield the keyword's other inflections. Unless they are boosted too, `printers` is recognised as `printer`."""
    *prefix, last_word = keyword.words
    stems = [stem for suffix in _SUFFIXES if len(stem := last_word.removesuffix(suffix)) >= _MIN_STEM_LENGTH]
    for form in dict.fromkeys(stem + suffix for stem in stems for suffix in _SUFFIXES):
        if form != last_word and form in common:
            words = (*prefix, form)
            if pronunciations := tuple(
                pronunciation
                for pronunciation in dictionary.pronounce_phrase(words)
                if pronunciation not in keyword.pronunciations
            ):
                yield LexiconKeyword(words, pronunciations)


def _expand_initialism(word: str, phrase: str, dictionary: PronunciationDictionary) -> list[str]:
    """Return the letters of `word` if it is short, unknown and in capitals in `phrase`, and else `[word]`."""
    is_initialism = len(word) <= _MAX_INITIALISM_LENGTH and word.isalpha() and word.upper() in phrase
    return [f"{letter}." for letter in word] if is_initialism and word not in dictionary.known else [word]
