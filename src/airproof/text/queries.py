"""The query language: `+"Disney" +"Thursday"`, `Coke OR "Coca-Cola"`, `apple -"apple pie"`.

    query  = clause, { ("+" | "-"), clause }      the first clause may have a sign too
    clause = terms | "(", terms, ")"
    terms  = term, { "OR", term }
    term   = a phrase in quotes | plain words

A line with no operator is one phrase, whatever its punctuation. A sign is an operator only before a quote or at the
start of a later word, so `Canal+`, `Jay-Z`, `+Sport` and `Toys "R" Us` are all names.
"""

import unicodedata

import regex
from msgspec import Struct

from airproof.errors import InputError
from airproof.text.tokens import UNSPACED, split_pieces, split_tokens

MAX_QUERY_LENGTH = 4000
MAX_PHRASE_WORDS = 12
"""A window always contains this many words after the start of a mention."""

# One character for one, so that positions are preserved. Word processors substitute quotes and hyphens.
_ASCII_PUNCTUATION = str.maketrans(
    dict.fromkeys("“”„‟«»″＂", '"')
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("\u200e\u200f\u202a\u202b\u202c\ufeff", " ")
)
_SIGN = r"""(?:(?<![^\s")])[+-](?=\s*"|\()|(?<=[\s")])(?<!"\w*")[+-](?=[\w'])|(?<=\s)[+-](?=[\w']))"""
_OR = r"""(?<![^\s")])OR(?![^\s"(])"""
_OPERATOR = regex.compile(f"{_SIGN}|{_OR}")
_NEXT_TOKEN = regex.compile(rf"""\s*(?:(?P<sign>[+-])|(?P<or>{_OR})|(?P<quote>")|(?P<end>$)|)""")
_UNSUPPORTED_OPERATOR = regex.compile(r"(?<=\p{Ll}\S*\s+)(?:AND|NOT)(?=\s+\S)")
"""The operators of other search tools. `JOHNSON AND JOHNSON` is a name."""
_QUOTED = regex.compile(r'"[^"]*"')
_PLAIN_END = regex.compile(rf'{_SIGN}|{_OR}|"|$')


class WatchlistQuery(Struct, frozen=True, gc=False):
    """A parsed query. Its phrases are as the user wrote them."""

    anchors: tuple[str, ...]
    """A mention is any one of these."""
    required: tuple[tuple[str, ...], ...] = ()
    """At least one phrase of each group must occur nearby."""
    excluded: tuple[str, ...] = ()
    name: str = ""
    """The first term, as a keyword."""


class QueryError(InputError):
    """A syntax error in a query. `position` counts characters from 1."""

    def __init__(self, problem: str, position: int) -> None:
        super().__init__(f"position {position}: {problem}")
        self.problem = problem
        self.position = position


def normalise_keyword(text: str) -> str:
    """Return `text` as a mention's keyword: case-folded, single-spaced, and otherwise unchanged."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def parse_query(text: str) -> WatchlistQuery:
    """Parse one query, or raise `QueryError`."""
    if len(text) > MAX_QUERY_LENGTH:
        raise QueryError(f"a query may have {MAX_QUERY_LENGTH:,} characters; use several rows", MAX_QUERY_LENGTH + 1)
    if ("AND" in text or "NOT" in text) and '"' not in text and (unsupported := _UNSUPPORTED_OPERATOR.search(text)):
        advice = f"write {'+' if unsupported[0] == 'AND' else '-'} before the term, or put a name in quotes"
        raise QueryError(f"{unsupported[0]} is not an operator: {advice}", unsupported.start() + 1)
    if text.isascii() and "OR" not in text and text.replace(" ", "").isalnum() and text.count(" ") < MAX_PHRASE_WORDS:
        return WatchlistQuery((text.strip(),), name=normalise_keyword(text))
    normalised = text if text.isascii() else text.translate(_ASCII_PUNCTUATION)
    line = normalised.strip()
    start = len(normalised) - len(normalised.lstrip())
    if ('"' in line or "+" in line or "-" in line or "OR" in line) and _is_query(line):
        return _QueryParser(text, normalised).parse_clauses()
    name = text[start : start + len(line)]
    # `+Sport` may be a name or a required word. Treating the plus as optional finds the mentions of both.
    return WatchlistQuery((_validate_phrase(name.lstrip("+"), start),), name=normalise_keyword(name))


def _is_query(line: str) -> bool:
    if _OPERATOR.search(line):
        return True
    # `"Weird Al" Yankovic` is a name; any other line that starts with a quote is query syntax.
    return line.startswith('"') and (line.count('"') != 2 or line.endswith('"'))


def _validate_phrase(phrase: str, offset: int) -> str:
    if not split_tokens(phrase):
        raise QueryError("there is no letter or digit to listen for", offset + 1)
    if len(phrase) > MAX_PHRASE_WORDS:
        # Two characters of a script without spaces make about one word.
        length = len(split_pieces(phrase)) - (0 if phrase.isascii() else len(UNSPACED.findall(phrase)) // 2)
        if length > MAX_PHRASE_WORDS:
            raise QueryError(f"a phrase may have {MAX_PHRASE_WORDS} words, and this has {length}", offset + 1)
    return phrase.strip()


class _QueryParser:
    def __init__(self, text: str, normalised: str) -> None:
        self._text = text
        self._normalised = normalised
        self._offset = 0

    def parse_clauses(self) -> WatchlistQuery:
        required: list[tuple[str, ...]] = []
        excluded: list[str] = []
        while (kind := self._peek_token()) != "end":
            sign = "+"
            if kind == "sign":
                sign = self._normalised[self._offset]
                self._offset += 1
            elif required or excluded:
                raise self._build_error(
                    "put +, - or OR before this term, or put the whole phrase in one pair of quotes"
                )
            if sign == "+":
                required.append(self._parse_clause())
            else:
                excluded += self._parse_clause()
        if not required:
            raise QueryError("there are only exclusions: add a term to listen for", 1)
        return WatchlistQuery(required[0], tuple(required[1:]), tuple(excluded), normalise_keyword(required[0][0]))

    def _parse_clause(self) -> tuple[str, ...]:
        self._peek_token()
        bracket_offset = self._offset if self._normalised.startswith("(", self._offset) else None
        self._offset += bracket_offset is not None
        terms = [self._parse_term(bracket_offset is not None)]
        while self._peek_token() == "or":
            self._offset += len("OR")
            terms.append(self._parse_term(bracket_offset is not None))
        if bracket_offset is not None:
            if not self._normalised.startswith(")", self._offset):
                raise QueryError("this bracket must close after terms joined by OR", bracket_offset + 1)
            self._offset += 1
            if self._peek_token() == "or":
                raise self._build_error("put every alternative inside the brackets")
        return tuple(terms)

    def _parse_term(self, bracketed: bool) -> str:
        kind, start = self._peek_token(), self._offset
        if kind == "quote":
            quoted = _QUOTED.match(self._normalised, start)
            if not quoted:
                raise self._build_error("this quote is never closed")
            self._offset = quoted.end()
            return _validate_phrase(self._text[start + 1 : self._offset - 1], start)
        if kind:
            description = {"sign": "a sign", "or": "OR", "end": "the end of the query"}[kind]
            raise self._build_error(f"expected a word or a quoted phrase, not {description}")
        self._offset = _PLAIN_END.search(self._normalised, start).start()
        if bracketed and (closing := self._normalised.find(")", start, self._offset)) >= 0:
            self._offset = closing
        return _validate_phrase(self._text[start : self._offset], start)

    def _peek_token(self) -> str | None:
        """Skip spaces, and return the next token's type: "sign", "or", "quote", "end", or None for a word."""
        match = _NEXT_TOKEN.match(self._normalised, self._offset)
        kind: str | None = match.lastgroup
        self._offset = match.start(kind) if kind else match.end()
        return kind

    def _build_error(self, problem: str) -> QueryError:
        return QueryError(problem, self._offset + 1)
