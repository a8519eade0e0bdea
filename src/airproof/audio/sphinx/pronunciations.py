"""Pronunciations in the phone set of PocketSphinx's English model."""

import ctypes
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice, product
from pathlib import Path

import espeakng_loader
from pocketsphinx import Config, LogMath, NGramModel

from airproof.errors import InputError
from airproof.ingest.files import read_text
from airproof.text.tokens import fold_text

MAX_PRONUNCIATIONS = 8

_FREQUENT_WORD_COUNT = 15_000
_VOICES = (b"en-us", b"it", b"de")
"""English speakers pronounce an unfamiliar name by English, Romance or Germanic spelling rules."""
_IPA_BY_PHONE = {
    "AA": "ɑ a ɒ", "AE": "æ", "AH": "ʌ ə ɐ", "AO": "ɔ oː", "AW": "aʊ", "AY": "aɪ", "EH": "ɛ e œ", "ER": "ɜ ɚ ø",
    "EY": "eɪ", "IH": "ɪ ᵻ", "IY": "i", "OW": "oʊ o", "OY": "ɔɪ ɔø", "UH": "ʊ", "UW": "u y",
    "B": "b", "CH": "tʃ", "D": "d", "DH": "ð", "F": "f", "G": "ɡ", "HH": "h", "JH": "dʒ", "K": "k x ç", "L": "l ɬ",
    "M": "m", "N": "n", "NG": "ŋ", "P": "p", "R": "ɹ r ʁ", "S": "s", "SH": "ʃ", "T": "t ɾ ʔ", "TH": "θ", "V": "v",
    "W": "w", "Y": "j", "Z": "z", "ZH": "ʒ", "N Y": "ɲ", "L Y": "ʎ", "AH N": "n̩",
}  # fmt: skip
_PHONE_BY_IPA = {symbol: phone for phone, symbols in _IPA_BY_PHONE.items() for symbol in symbols.split()}
_IPA_SYMBOL = re.compile("|".join(sorted(_PHONE_BY_IPA, key=len, reverse=True)))
_PHONES = {phone for phone in _IPA_BY_PHONE if " " not in phone}
_LOG_MATH = LogMath()
"""It must outlive every model: a model points to it, and keeps no reference."""


def load_ngram_model(path: str) -> NGramModel:
    return NGramModel(Config(loglevel="FATAL"), _LOG_MATH, path)


class PronunciationDictionary:
    """Looks up the user's pronunciations, then the bundled ones, then grapheme-to-phoneme rules."""

    def __init__(self, custom_path: Path | None = None) -> None:
        bundled = Config()
        self._custom = _parse_entries(_read_validated_lines(custom_path)) if custom_path else {}
        self.known = _parse_entries(Path(bundled["dict"]).read_text(encoding="utf-8").splitlines()) | self._custom
        self.model = load_ngram_model(bundled["lm"])
        self.words_by_frequency = sorted(self.known, key=lambda word: -self.model.prob([word]))
        self._frequent_words = {*self.words_by_frequency[:_FREQUENT_WORD_COUNT], *self._custom}

    def get_pronunciations(self, word: str) -> list[str]:
        """Return the pronunciations of `word`. A word in a non-Latin script has none."""
        return self.known.get(word) or guess_pronunciations(word)[:1]

    def pronounce_phrase(self, words: Sequence[str]) -> list[str]:
        """Return the pronunciations of a keyword. A rare word also gets rule-based ones, as speakers guess too."""
        alternatives = (
            self.known.get(w, []) + ([] if w in self._frequent_words or "." in w else guess_pronunciations(w))
            for w in words
        )
        return [
            " ".join(pronunciation)
            for pronunciation in islice(product(*map(dict.fromkeys, alternatives)), MAX_PRONUNCIATIONS)
        ]


def guess_pronunciations(word: str) -> list[str]:
    """Return the pronunciations that eSpeak NG's grapheme-to-phoneme rules give for `word`."""
    if not word.isascii():
        return []
    pronunciations = []
    for voice in _VOICES:
        ipa = _transcribe_to_ipa(word, voice).replace("ɾ", "ɾ" if voice == b"en-us" else "r")
        phones = " ".join(_PHONE_BY_IPA[symbol] for symbol in _IPA_SYMBOL.findall(re.sub(r"\(.*?\)", "", ipa)))
        pronunciations.append(re.sub(r"\b(\w+)( \1\b)+", r"\1", phones).replace("ER R", "ER"))
    return [pronunciation for pronunciation in dict.fromkeys(pronunciations) if pronunciation]


def _parse_entries(lines: Iterable[str]) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for line in lines:
        word, _, phones = line.partition(" ")
        entries.setdefault(word.partition("(")[0], []).append(phones)
    return entries


def _read_validated_lines(path: Path) -> Iterable[str]:
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        word, *written = line.split()
        phones = [phone.upper().rstrip("012") for phone in written]  # CMUdict marks stress with a digit.
        if not phones or not _PHONES.issuperset(phones):
            raise InputError(f"{path}, line {line_number}: expected a word, then some of {' '.join(sorted(_PHONES))}")
        yield " ".join([fold_text(word), *phones])


@cache
def _load_espeak() -> ctypes.CDLL:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    without_sound_device = 2
    library.espeak_Initialize(without_sound_device, 0, espeakng_loader.get_data_path().encode(), 0)
    return library


def _transcribe_to_ipa(word: str, voice: bytes) -> str:
    utf_8, ipa = 1, 2
    _load_espeak().espeak_SetVoiceByName(voice)
    text = ctypes.c_char_p(word.encode())
    return str(_load_espeak().espeak_TextToPhonemes(ctypes.byref(text), utf_8, ipa).decode())
