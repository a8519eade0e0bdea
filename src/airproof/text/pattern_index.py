"""Match the patterns of phrases that have amounts or codes. Recognised words are parsed and compared by value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from airproof.schemas.airtime import AirTime
from airproof.text.amounts import Amount, iter_amounts
from airproof.text.boundaries import find_inner_indexes, get_lexemes_around
from airproof.text.lexemes import PAUSE, Lexemes, split_word
from airproof.text.loose_matching import MatchContext, is_function_word
from airproof.text.numbers import MULTIPLIERS, REPEAT_COUNTS, WORD_VALUES, get_digits, is_digits, iter_digit_groups
from airproof.text.patterns import RATE_WORDS, Code, Pattern, Quantity
from airproof.text.timing import MAX_PHRASE_GAP, is_pause
from airproof.text.tokens import cache_by_word, split_tokens
from airproof.text.units import CURRENCY_NAMES, CURRENCY_SIGNS, PERCENT

if TYPE_CHECKING:
    from airproof.text.phrases import PhraseIndex, PhraseMatch

ARTICLE_SUCCESSORS = frozenset([*MULTIPLIERS, *CURRENCY_NAMES])
"""The words before which "a" is the number one."""

_MIN_PHONE_LENGTH = 7
_PUNCTUATION = frozenset([*".,;:!?/", PAUSE])
_SIGNIFICANDS = {"half": "5", "quarter": "25", "hundred": "1", "point": ""}
"""The first significant digits of a number that starts with each lexeme. They are empty if it is below one."""
_PRICE_SUCCESSORS = frozenset(["", "each", "per", "plus", "only", "today", "cash", "including", "until"])
"""With function words and punctuation, what may follow a price that is said without its currency."""


class _PatternNode:
    """A node of a trie whose edges are pattern elements."""

    def __init__(self) -> None:
        self.phrases: list[str] = []
        self.texts: dict[str, _PatternNode] = {}
        self.quantities: dict[Fraction | int, dict[Quantity, _PatternNode]] = defaultdict(dict)
        self.codes: dict[str, _PatternNode] = {}
        self.code_prefixes: set[str] = set()

    def add_child(self, element: str | Quantity | Code) -> _PatternNode:
        if isinstance(element, str):
            return self.texts.setdefault(element, _PatternNode())
        if isinstance(element, Code):
            self.code_prefixes.update(element.digits[:end] for end in range(1, len(element.digits) + 1))
            return self.codes.setdefault(element.digits, _PatternNode())
        child = self.quantities[element.values[0]].get(element) or _PatternNode()
        for value in element.values:
            self.quantities[value][element] = child
        return child


class PatternIndex:
    """A fixed set of patterns, keyed by phrase. `index_texts` builds an index of their text elements."""

    def __init__(self, patterns: Mapping[str, Pattern], index_texts: Callable[[Iterable[str]], PhraseIndex]) -> None:
        self._root = _PatternNode()
        for phrase, pattern in patterns.items():
            node = self._root
            for element in pattern.elements:
                node = node.add_child(element)
            node.phrases.append(phrase)
        self._texts = index_texts(
            text for pattern in patterns.values() for text in pattern.elements if isinstance(text, str)
        )
        # A recognised word consumes at least one character, so this bounds the non-numeric words of a match.
        self._max_text_length = max(
            sum(len(text) for text in pattern.elements if isinstance(text, str)) for pattern in patterns.values()
        )
        self.leading_texts = index_texts(self._root.texts)
        values = self._root.quantities
        significands = {f"{float(value):.14e}"[:16].replace(".", "") for value in values}
        self._value_prefixes = {digits[:end] for digits in significands for end in range(1, len(digits) + 1)}
        if any(value < 1 for value in values):
            self._value_prefixes.add("")
        self.may_start_number = cache_by_word(self._may_start_number)

    def _may_start_number(self, word: str) -> bool:
        """Return True if the leading amount or code of some pattern may start in `word`."""
        root, texts = self._root, [text for text, _ in split_word(word)]
        if root.quantities and texts and (texts[-1] in CURRENCY_SIGNS or texts[-1] == "r"):
            return True  # The number is in the next word.
        for text in texts:
            # "forty" may continue as "forty nine".
            digits = get_digits(text)[:1] if WORD_VALUES.get(text, 0) >= 20 else get_digits(text)
            if root.codes and (digits in root.code_prefixes or text in REPEAT_COUNTS):
                return True
            if (digits.lstrip("0") if digits else _SIGNIFICANDS.get(text)) in self._value_prefixes:
                return True
        return False

    def is_leading_article(self, word: str) -> bool:
        """Return True if `word` is "a", which starts a leading amount if one of the `ARTICLE_SUCCESSORS` follows."""
        return bool(self._root.quantities) and word.lower() == "a"

    def may_start(self, word: str) -> bool:
        """Return True if some pattern may start in `word`."""
        return self.leading_texts.may_start(word) or self.may_start_number(word) or self.is_leading_article(word)

    def find_phrases(self, context: MatchContext) -> Iterator[PhraseMatch]:
        """Yield the phrases whose patterns start in the word at `context.position`."""
        words, position = context.words, context.position
        if not self.may_start(words[position]):
            return
        lexemes = get_lexemes_around(context, self._max_text_length)
        search = _PatternSearch(lexemes, context.starts, self._texts)
        matches = {
            (phrase, lexemes.items[end - 1].word_index + 1): None
            for index in lexemes.get_word_indexes(position)
            for phrase, end in search.match_children(self._root, index, is_leading=True)
        }
        for phrase, last in matches:
            gaps = range(position + 1, last)
            if not any(is_pause(context.starts, index, context.low, context.high, MAX_PHRASE_GAP) for index in gaps):
                recognised, expected = (
                    " ".join(split_tokens(text)) for text in (" ".join(words[position:last]), phrase)
                )
                yield phrase, last, f" {expected} " not in f" {recognised} "


class _PatternSearch:
    """The lexemes and amounts around one candidate."""

    def __init__(self, lexemes: Lexemes, starts: Sequence[AirTime], texts: PhraseIndex) -> None:
        self.lexemes = lexemes
        self._starts = [starts[lexeme.word_index] for lexeme in self.lexemes.items]
        self._texts = texts

    @cached_property
    def _amounts(self) -> dict[int, Amount]:
        return dict(iter_amounts(self.lexemes))

    def match_children(self, node: _PatternNode, index: int, is_leading: bool = False) -> Iterator[tuple[str, int]]:
        """Yield each phrase below `node` whose remaining elements start at `index`, with the index after it."""
        lexemes = self.lexemes
        while not is_leading and lexemes.get_text(index) in _PUNCTUATION and index not in self._amounts:
            index += 1
        if not is_leading and lexemes.get_text(index) in ("+", "#"):
            index += 1
        if index >= len(lexemes.texts):
            return
        if node.texts:
            for text, end, _ in self._texts.find_phrases(lexemes.texts, self._starts, index, 0, len(lexemes.texts)):
                if text in node.texts:
                    yield from self._match_node(node.texts[text], end)
        if node.codes:
            for digits, end in self._iter_codes(node, index, ""):
                if len(digits) >= _MIN_PHONE_LENGTH or find_inner_indexes(lexemes, False).isdisjoint((index, end)):
                    yield from self._match_node(node.codes[digits], end)
        if node.quantities and (amount := self._amounts.get(index)):
            for value in amount.values:
                for quantity, child in node.quantities.get(value, {}).items():
                    yield from self._match_quantity(quantity, child, amount, is_leading)

    def _match_node(self, node: _PatternNode, index: int) -> Iterator[tuple[str, int]]:
        yield from ((phrase, index) for phrase in node.phrases)
        yield from self.match_children(node, index)

    def _match_quantity(
        self, quantity: Quantity, child: _PatternNode, amount: Amount, is_leading: bool
    ) -> Iterator[tuple[str, int]]:
        following = self.lexemes.get_text(amount.end)
        if quantity.is_rate and following not in RATE_WORDS:
            return
        end = amount.end + quantity.is_rate
        if not quantity.unit or (amount.unit and amount.unit & quantity.unit):
            yield from self._match_node(child, end)
        elif not amount.unit and quantity.unit != PERCENT:
            # Adverts often omit the currency. The number must then be recognisable as a price: not "2,000 homes".
            is_complete = following in _PUNCTUATION or following in _PRICE_SUCCESSORS or is_function_word(following)
            is_price = amount.has_cents or (is_complete and (not is_leading or amount.values[0] >= 100))
            yield from self._match_node(child, end) if is_price else self.match_children(child, end)

    def _iter_codes(self, node: _PatternNode, index: int, prefix: str) -> Iterator[tuple[str, int]]:
        """Yield each code of `node` that `prefix` and the groups from `index` spell, with the index after it."""
        lexemes = self.lexemes
        if prefix and lexemes.get_text(index) in (",", ".", "/"):
            if is_digits(lexemes.get_text(index + 1)) and lexemes.is_attached(index + 1):
                # `3.60` is not 360, but `555.0199` is a phone number.
                codes = self._iter_codes(node, index + 1, prefix)
                yield from (code for code in codes if len(code[0]) >= _MIN_PHONE_LENGTH)
                return
            index += 1
        for group, end in iter_digit_groups(lexemes, index):
            if (digits := prefix + group) in node.code_prefixes:
                if digits in node.codes:
                    yield digits, end
                yield from self._iter_codes(node, end, digits)
