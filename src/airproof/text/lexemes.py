"""Split words into digit runs, letter runs and symbols, so that a number parses alike however it was cut into words."""

from collections.abc import Sequence

import regex
from msgspec import Struct

from airproof.schemas.airtime import AirTime
from airproof.text.timing import MAX_WORD_GAP, is_pause
from airproof.text.tokens import cache_by_word, fold_text

PAUSE = "\n"
"""The text of the lexeme that stands for a pause between two words."""

MAX_WORD_LENGTH = 200
"""Characters of a word past this length are not searched for numbers."""

# Hyphens are not lexemes: `forty-nine` is `forty`, `nine`.
_LEXEME = regex.compile(
    r"[0-9]+|(?:us|ca?|au?|nz|s|hk|r)\$|(?:\p{L}\.){2,}(?!\w)"
    r"|\p{L}[\p{L}\p{M}]*(?:['.&]\p{L}[\p{L}\p{M}]*)*|[\p{Sc}%.,;:!?/&+@#]"
)


class Lexeme(Struct, frozen=True, gc=False):
    text: str
    """Folded."""
    word_index: int
    is_attached: bool
    """No space or hyphen separates it from the previous lexeme."""


class Lexemes:
    """The lexemes of `words[low:high]`. With `starts`, a pause between two words becomes a `PAUSE` lexeme."""

    def __init__(self, words: Sequence[str], starts: Sequence[AirTime] | None, low: int, high: int) -> None:
        self.items: list[Lexeme] = []
        for index in range(low, high):
            if starts and index > low and is_pause(starts, index, low, high, MAX_WORD_GAP):
                self.items.append(Lexeme(PAUSE, index, False))
            self.items += [Lexeme(text, index, is_attached) for text, is_attached in split_word(words[index])]
        self.texts = [lexeme.text for lexeme in self.items]

    def get_text(self, index: int) -> str:
        """Return the text of the lexeme at `index`, or an empty string if `index` is out of range."""
        return self.texts[index] if 0 <= index < len(self.texts) else ""

    def is_attached(self, index: int) -> bool:
        return index < len(self.items) and self.items[index].is_attached

    def get_word_indexes(self, word_index: int) -> list[int]:
        """Return the indexes of the lexemes of one word."""
        return [index for index, lexeme in enumerate(self.items) if lexeme.word_index == word_index]


@cache_by_word
def split_word(word: str) -> tuple[tuple[str, bool], ...]:
    """Return the text of each lexeme of `word`, and whether it is attached to the previous one."""
    lexemes, end = [], -1
    for match in _LEXEME.finditer(fold_text(word[:MAX_WORD_LENGTH])):
        lexemes.append((match[0], match.start() == end))
        end = match.end()
    return tuple(lexemes)
