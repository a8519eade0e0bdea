"""Generate the spellings that a recogniser may output for a phrase: `5FM` is also `five fm`.

A spelling is the phrase's letters without spaces, plus its word boundaries. It therefore also represents every other
division of those letters into words; `is_plausible_match` decides which of those count.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate, combinations, islice, product

import regex
from msgspec import Struct
from num2words import num2words

from airproof.text.numbers import WORD_VALUES
from airproof.text.tokens import SYMBOLS, Piece, split_pieces, split_tokens

MAX_SPELLINGS = 64
"""The limit for one phrase in one language. The most likely are kept."""

# The spoken form of each symbol, by language. num2words supplies the numbers.
_SYMBOL_WORDS = {
    "en": {"&": "and|n", "+": "plus", "@": "at", "#": "hashtag|number|sharp", "%": "percent", ".": "dot|point"},
    "ar": {"&": "و|اند", "+": "بلس"},
    "de": {"&": "und", "+": "plus", "%": "prozent", ".": "punkt"},
    "es": {"&": "y", "+": "mas|plus", "%": "por ciento", ".": "punto"},
    "fr": {"&": "et", "+": "plus", "%": "pour cent", ".": "point"},
    "it": {"&": "e", "+": "piu|plus", "%": "per cento", ".": "punto"},
    "nl": {"&": "en", "+": "plus", "%": "procent", ".": "punt"},
    "pt": {"&": "e", "+": "mais|plus", "%": "por cento", ".": "ponto"},
    "tr": {"&": "ve", "+": "arti|plus", ".": "nokta"},
}
_OPTIONAL_SYMBOLS = "&@."
"""Symbols that can be omitted from a name. `Disney+` without its plus is another name."""

_PAIRS = "mr=mister mrs=missus dr=doctor st=saint st=street jr=junior and=n r=are u=you"
_SYNONYMS: dict[str, list[str]] = {"and": ["&"], "n": ["&"], "plus": ["+"], "at": ["@"], "dot": ["."], "point": ["."]}
_SYNONYMS["percent"] = ["%"]
for _short, _, _long in (pair.partition("=") for pair in _PAIRS.split()):
    _SYNONYMS.setdefault(_short, []).append(_long)
    _SYNONYMS.setdefault(_long, []).append(_short)

_ORDINALS = {"first": "1st", "second": "2nd", "third": "3rd", "fourth": "4th", "fifth": "5th"}
_MONTHS = regex.compile("january|february|march|april|may|june|july|august|september|october|november|december")
_ORDINAL_SUFFIXES = {"1": "st", "2": "nd", "3": "rd", "21": "st", "22": "nd", "23": "rd", "31": "st"}
_WORDS_WITH_ALTERNATIVES = frozenset([*_SYNONYMS, *WORD_VALUES, *_ORDINALS])

_CASE_CHANGE = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
_DIGITS_OR_LETTERS = regex.compile(r"[0-9]+(?:(?:st|nd|rd|th)$)?|[^0-9]+")
_EURO_PRICE = regex.compile(
    r"€ ?(?P<whole>\d+)(?:[.,](?P<cents>\d\d))?|(?P<whole>\d+)(?:[.,](?P<cents>\d\d))? ?(?:€|euros?\b)", regex.I
)
_MAX_NUMBER_LENGTH = 7
_ENGLISH_HOMOGRAPHS = ("on", "once", "due")


class Spelling(Struct, frozen=True, gc=False):
    text: str
    words: tuple[str, ...]
    """Their concatenation is `text`."""
    phrase: str
    phrase_tokens: tuple[str, ...]
    """The phrase's tokens, as the user wrote them."""
    reworded: bool = False
    """True if some word differs from the user's phrase."""
    amount_language: str = ""
    """The language in which it spells an amount, if it does."""

    @property
    def boundaries(self) -> list[int]:
        """The offsets at which its words end."""
        return list(accumulate(map(len, self.words)))


def get_spellings(phrase: str) -> list[Spelling]:
    """Return each distinct spelling of `phrase`, the user's own first. `phrase` has a letter or digit."""
    if phrase.isascii() and (phrase.islower() or phrase.isupper() or phrase == phrase.title()):
        phrase_tokens = tuple(phrase.lower().split())
        if (text := "".join(phrase_tokens)).isalpha() and (
            len(phrase_tokens) == 1 or _WORDS_WITH_ALTERNATIVES.isdisjoint(phrase_tokens)
        ):
            return [Spelling(text, phrase_tokens, phrase, phrase_tokens)]
    phrase_tokens = tuple(token for word in phrase.split() for token in split_tokens(word))
    parts = _split_phrase(phrase)
    words = tuple(part.text for part in parts)
    by_text = {(text := "".join(words)): Spelling(text, words, phrase, phrase_tokens)}
    if any(part.suffix or part.text in _WORDS_WITH_ALTERNATIVES or not part.text.isalpha() for part in parts):
        for language in _SYMBOL_WORDS if len(words) > 1 and any(map(_is_translatable, words)) else ["en"]:
            for words in _iter_wordings(parts, language):
                if (text := "".join(words)) not in by_text:
                    by_text[text] = Spelling(text, words, phrase, phrase_tokens, reworded=True)
    return list(by_text.values())


def get_foreign_spellings(phrase: str) -> Iterator[Spelling]:
    """Yield the spellings of a phrase that has an amount, with its numbers in words of languages other than English."""
    # The possessive gives both `euro` and `euros`.
    parts = _split_phrase(_EURO_PRICE.sub(lambda price: f" {price['whole']} euro's {price['cents'] or ''} ", phrase))
    if len(parts) < 2 or not any(part.text.isdigit() for part in parts):
        return
    english = set(_iter_wordings(parts, "en"))
    for language in _SYMBOL_WORDS:
        for words in _iter_wordings(parts, language):
            if words not in english and not any(word[0].isdigit() for word in words):
                yield Spelling("".join(words), words, phrase, (), reworded=True, amount_language=language)


@cache
def get_number_words(language: str) -> frozenset[str]:
    """Return the words with which numbers start or end in `language`."""
    names = [_spell_number(str(value), language).split() for value in (*range(101), *range(200, 1001, 100), 10**6)]
    return frozenset(word for name in names for word in (name[0], name[-1]))


def _is_translatable(word: str) -> bool:
    """Return True for a symbol, or a number that a name is likely to have: a small or round one, or a year."""
    return word in SYMBOLS or (word.isdigit() and (len(word) < 4 or word.endswith("00") or word[:-2] in ("19", "20")))


def _iter_wordings(parts: list[Piece], language: str) -> Iterator[tuple[str, ...]]:
    choices = [_get_alternatives(parts, index, language) for index in range(len(parts))]
    wordings = product(*choices) if sum(len(choice) > 1 for choice in choices) < 2 else _iter_combinations(choices)
    return (tuple(" ".join(wording).split()) for wording in islice(wordings, MAX_SPELLINGS))


def _iter_combinations(choices: list[list[str]]) -> Iterator[tuple[str, ...]]:
    """Yield every combination of `choices`. Those that change all parts or none are most likely, and come first."""
    variable = [index for index, options in enumerate(choices) if len(options) > 1]
    for count in sorted(range(len(variable) + 1), key=lambda count: min(count, len(variable) - count)):
        for changed in combinations(variable, count):
            options = (choice[1:] if index in changed else choice[:1] for index, choice in enumerate(choices))
            yield from product(*options)


def is_number(token: str) -> bool:
    """Return True if `token` is a number, in digits or as one English word."""
    return token.isdigit() or token in WORD_VALUES


def _split_phrase(phrase: str) -> list[Piece]:
    """Return the pieces of `phrase`, split further at case changes and digit boundaries: `GoPro`, `5FM`."""
    parts: list[Piece] = []
    for word in phrase.split():
        word_pieces = split_pieces(word if word.islower() else _CASE_CHANGE.sub(" ", word))
        if "".join(piece.text for piece in word_pieces) != "".join(piece.text for piece in split_pieces(word)):
            word_pieces = split_pieces(word)
        for piece in word_pieces:
            *runs, last = [piece.text] if piece.text.isalpha() else _DIGITS_OR_LETTERS.findall(piece.text)
            parts += [*map(Piece, runs), Piece(last, piece.suffix)]
    return parts


def _get_alternatives(parts: list[Piece], index: int, language: str) -> list[str]:
    """Return the alternatives for `parts[index]`, each as space-separated words."""
    word, suffix = parts[index].text, parts[index].suffix
    choices = [word]
    is_inner = 0 < index < len(parts) - 1
    if word in SYMBOLS:
        choices += [""] * (word in _OPTIONAL_SYMBOLS or (word == "#" and index == 0))
        # A leading symbol is not read out: the mention would be found twice, with and without it.
        if index or word == "+":
            choices += _SYMBOL_WORDS[language].get(word, word).split("|")
    elif word[0] in "0123456789":
        choices += _get_spoken_numbers(word, language)
        if (
            language == "en"
            and word.isdigit()
            and len(word) < 3
            and any(_MONTHS.fullmatch(part.text) for part in parts)
        ):
            choices += [word + _ORDINAL_SUFFIXES.get(word, "th"), _spell_number(word, "en", "ordinal")]
    elif word == "o" and parts[index + 1 : index + 2] and parts[index + 1].text.isdigit():
        choices.append("oh")  # `O2`
    elif "'" in word:
        choices.append(word.replace("'", " "))
    elif len(parts) > 1:
        # Initials are not words: the R of `R&D` is never "are".
        is_word = len(word) > 1 or (is_inner and min(len(parts[index - 1].text), len(parts[index + 1].text)) > 1)
        choices += [
            other for other in _SYNONYMS.get(word, ()) if is_word and (is_inner or other not in _OPTIONAL_SYMBOLS)
        ]
        choices += _iter_digit_forms(parts, index)
    return choices + [choice + suffix for choice in choices if suffix]


def _iter_digit_forms(parts: list[Piece], index: int) -> Iterator[str]:
    word = parts[index].text
    following = parts[index + 1].text if index + 1 < len(parts) else ""
    if word in _ORDINALS:
        yield _ORDINALS[word]
    elif word in WORD_VALUES:
        compound = WORD_VALUES[word] >= 20 and (0 < WORD_VALUES.get(following, 0) < 10 or following in _ORDINALS)
        yield str(WORD_VALUES[word] // 10 if compound else WORD_VALUES[word])
    elif word in ("oh", "o") and following in WORD_VALUES:
        yield "0"


@lru_cache(maxsize=10_000)
def _get_spoken_numbers(number: str, language: str) -> tuple[str, ...]:
    """Return `number` in words: as a cardinal, in pairs like a year, and digit by digit."""
    digits = number.rstrip("stndrh")
    if len(digits) > _MAX_NUMBER_LENGTH and language != "en":
        return ()
    if digits != number:
        return (_spell_number(digits, "en", "ordinal"),) if len(digits) <= _MAX_NUMBER_LENGTH else ()
    whole = [_spell_number(digits, language)] if len(digits) <= _MAX_NUMBER_LENGTH and digits[0] != "0" else []
    if language != "en":
        # `Channel 10` is not "channel on", though that is Turkish for it.
        whole = [name.replace("bir", " bir").strip() for name in whole] if language == "tr" else whole  # A word apart.
        return tuple(name for name in whole if name not in _ENGLISH_HOMOGRAPHS)
    names = [*whole, *(name.replace(" and ", " ") for name in whole)]
    single = " ".join(_spell_number(digit, "en") for digit in digits)
    if len(digits) in (3, 4) and digits[0] != "0":
        end = "hundred" if digits.endswith("00") else "zero " * (digits[-2] == "0") + _spell_number(digits[-2:], "en")
        names.append(f"{_spell_number(digits[:-2], 'en')} {end}")
    names.append(single)
    zero_forms = [
        name.replace("zero", zero_word) for name in names for zero_word in ("zero", "oh", "o")[: len(digits) ** 2]
    ]
    return tuple(dict.fromkeys(zero_forms))


@lru_cache(maxsize=10_000)
def _spell_number(digits: str, language: str, form: str = "cardinal") -> str:
    thousands, rest = divmod(int(digits), 1000)
    if language == "en" and form == "cardinal" and 0 < thousands < 1000 and rest:  # Both halves are cached.
        return f"{_spell_number(str(thousands), 'en')} thousand {'and ' * (rest < 100)}{_spell_number(str(rest), 'en')}"
    return " ".join(piece.text for piece in split_pieces(num2words(int(digits), lang=language, to=form)))
