"""Validate a loose match: words that have a phrase's letters but different word boundaries.

"ned bank" is Nedbank and "b m w" is BMW, but "is a" is not ISA and "r f i d" is not FID. The probability that two words
are adjacent by chance is about the product of their frequencies, so nearly all false matches are short and consist of
function words. This module rejects those. The rest are marked loose, and the model scores them.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise, takewhile

from msgspec import Struct

from airproof.schemas.airtime import AirTime
from airproof.text.spellings import Spelling, is_number
from airproof.text.timing import MAX_WORD_GAP, is_pause
from airproof.text.tokens import SYMBOLS, fold_text, split_pieces

LONG_NAME_LENGTH = 7
"""In a name of at least this many letters, one uncommon word is sufficient evidence: "linked in", "take a lot"."""

_FUNCTION_WORDS_BY_LANGUAGE = {
    "en": """a about after ah all also am an and any are as at be been but by can could did do does eh er for from get
        got had has have he her here him his hm how i if in into is it its just let may me mm my no nor not now of off
        oh ok on or our out over say see she so some than that the their them then there these they this to too uh um
        up us very was we well were what when who why will with would yeah yes yet you your""",
    "af, nl": "dat die dis dit een ek en het ik met nie op te van vir wat",
    "de": "das dem den der du ein es ich im ist mit sie und zu",
    "es, fr, it, pt": "al au ce che com con da de del des di el em et il je la las le les lo los na ne par pas por que"
    " se si su un una une",
    "tr": "bir bu ki mi ve ya",
    "ar": "في من علي عن ما لا ان او هو هي مع يا",
}
_FUNCTION_WORDS = frozenset(" ".join(_FUNCTION_WORDS_BY_LANGUAGE.values()).split())
_PARTICLES = frozenset(["in", "it", "me", "now", "off", "on", "out", "over", "up", "us", "well", "you"])
"""The function words that can end a name: "linked in" and "shout out", but not "europe an"."""
_NAME_SUFFIX_LETTERS = frozenset("xz")
"""Letters that are appended to a word to form a name, and otherwise rarely occur alone."""
_SYLLABLE = re.compile("[b-df-hj-np-tv-xz][aeiou]")
_DISFLUENCIES = frozenset(["aaa", "iii", "mmm"])
_LETTER_WORDS = frozenset(["a", "i"])
_TRAILING_INITIALS = frozenset(["am", "fm", "hd", "tv", "uk", "us"])
"""Initials that follow a name without being part of it."""


class MatchedPiece(Struct, frozen=True, gc=False):
    """A piece of a recognised word that a match consumed."""

    letters: str
    """Its contribution to the spelling: its token, with or without a suffix or proclitic."""
    token: str
    word_offset: int
    """The offset of its word from the first word of the match."""
    piece_index: int
    """Its index among the pieces of its word."""


class MatchContext(Struct, gc=False):
    """The position at which a match starts, and the range `words[low:high]` that may be examined."""

    words: Sequence[str]
    starts: Sequence[AirTime]
    position: int
    low: int
    high: int


def is_plausible_match(matched: Sequence[MatchedPiece], spelling: Spelling, context: MatchContext) -> bool:
    """Return True if the `matched` pieces, which spell the phrase with other word boundaries, count as a hit."""
    ends = list(accumulate(len(part.letters) for part in matched))
    boundaries = spelling.boundaries
    joins = [pair for pair, end in zip(pairwise(matched), ends, strict=False) if end not in boundaries]
    missing_boundaries = [boundary for boundary in boundaries if boundary not in ends]
    token = matched[0].token
    # "us" is not U.S., nor "it's" ITS; and "Han's" is not Hans, though "Nando's" is Nandos.
    if len(matched) == 1 and (token in _FUNCTION_WORDS or (len(token) <= 3 and matched[0].letters == f"{token}s")):
        return False
    if len(matched) == 1 and token in _DISFLUENCIES and token.upper() not in context.words[context.position]:
        return False  # "Mmm" is not Triple M.
    if missing_boundaries and not _may_omit_boundaries(spelling, missing_boundaries):
        return False
    if not joins:
        return True
    if not all(_are_adjacent(left, right, context) for left, right in joins):
        return False
    first, last = matched[0], matched[-1]
    if (
        len(joins) == 1
        and last.token == "s"
        and fold_text(context.words[context.position + last.word_offset]).startswith("'s")
    ):
        return True  # A possessive that was sent as a word of its own.
    starts_word = first.piece_index == 0
    ends_word = all(
        piece.text in SYMBOLS
        for piece in split_pieces(context.words[context.position + last.word_offset])[last.piece_index + 1 :]
    )
    if last.word_offset == 0 and starts_word and ends_word:  # B.M.W., Wal-Mart
        return True
    # Half of a hyphenated word does not join a neighbour: "and re-engineered" is not Andre.
    if (joins[0][0] is first and joins[0][1].word_offset and not starts_word) or (
        joins[-1][1] is last and joins[-1][0].word_offset < last.word_offset and not ends_word
    ):
        return False
    if joins[0][0] is first and _is_accidental_prefix(first.letters, matched[1].token):
        return False
    joined = [part.letters for part in matched if any(part is left or part is right for left, right in joins)]
    return _is_distinctive(joined, len(spelling.text)) and not _is_inside_longer_initialism(first, last, context)


def is_function_word(token: str) -> bool:
    """Return True if `token` is one of the commonest grammatical words of a supported language."""
    return token in _FUNCTION_WORDS


def get_second_tokens(spelling: Spelling, prefix_length: int) -> list[str]:
    """Return the tokens that may follow the first `prefix_length` letters of `spelling` in a plausible match."""
    prefix, rest = spelling.text[:prefix_length], spelling.text[prefix_length:]
    continuations = [rest[:end] for end in range(1, len(rest) + 1)]
    if rest in ("", "s") or (len(spelling.words) > 1 and prefix_length in spelling.boundaries):
        return continuations
    if not _is_distinctive([prefix, rest], len(spelling.text)):
        continuations.pop()
    return (
        [token for token in continuations if not _is_accidental_prefix(prefix, token)]
        if prefix in _FUNCTION_WORDS
        else continuations
    )


def _is_accidental_prefix(first: str, second: str) -> bool:
    return first in _FUNCTION_WORDS and second in _FUNCTION_WORDS and len(first + second) > 2


def _is_distinctive(joined: list[str], letter_count: int) -> bool:
    *_, before, last = joined
    if len(last) == 1:
        if all(len(part) == 1 for part in joined):
            return "".join(joined) not in _DISFLUENCIES
        if last.isalpha() and last not in _NAME_SUFFIX_LETTERS and _SYLLABLE.search(before):  # "call e", "august a"
            return False
    is_function = [part in _FUNCTION_WORDS for part in joined]
    if not any(is_function):
        return True
    if letter_count >= LONG_NAME_LENGTH:
        return not all(is_function) and (not is_function[-1] or last in _PARTICLES)
    # Short names often start with a function word ("i pad", "we work"), and rarely end in one ("tell us").
    return not is_function[-1] and len(last) >= (4 if joined[0] == "a" else 3)


def _may_omit_boundaries(spelling: Spelling, missing_boundaries: list[int]) -> bool:
    """Return True if `spelling` is the same name without `missing_boundaries`: `M&S` is not "ms", nor `1.5` "15"."""
    text = spelling.text
    is_ambiguous = spelling.reworded and len(text) < LONG_NAME_LENGTH and SYMBOLS.isdisjoint(text)
    for boundary in missing_boundaries:
        adjacent_characters = text[boundary - 1 : boundary + 1]
        if (adjacent_characters.isdigit() and len(text) < 3) or (adjacent_characters.isalpha() and is_ambiguous):
            return False
    return True


def _are_adjacent(left: MatchedPiece, right: MatchedPiece, context: MatchContext) -> bool:
    """Return True if two pieces can form one word: no pause separates them, and no symbol but a dot between letters."""
    words, starts, position = context.words, context.starts, context.position
    if right.word_offset - left.word_offset > 1:
        return False
    if right.word_offset > left.word_offset and is_pause(
        starts, position + right.word_offset, context.low, context.high, MAX_WORD_GAP
    ):
        return False
    between = [
        piece.text
        for word in words[position + left.word_offset : position + right.word_offset + 1]
        for piece in split_pieces(word)
    ]
    offset = len(split_pieces(words[position + left.word_offset])) if right.word_offset > left.word_offset else 0
    between = between[left.piece_index + 1 : offset + right.piece_index]
    if left.letters[-1].isdigit() and right.letters[0].isdigit():  # "7 0 2" and "1,000", but not "3.60" or "3-1".
        is_decimal = words[position + right.word_offset].startswith(".")
        return not (between or is_decimal) and (right.word_offset > left.word_offset or len(right.letters) == 3)
    return between in ([], ["."])


def _is_inside_longer_initialism(first: MatchedPiece, last: MatchedPiece, context: MatchContext) -> bool:
    """Return True if one or two other single letters adjoin the match. Three or more are treated as another name."""
    words, position, low, high = context.words, context.position, context.low, context.high
    end = position + last.word_offset
    before = [piece.text for word in words[max(low, position - 3) : position] for piece in split_pieces(word)]
    before += [piece.text for piece in split_pieces(words[position])[: first.piece_index]]
    after = [piece.text for word in words[end : min(high, end + 4)] for piece in split_pieces(word)][
        last.piece_index + 1 :
    ]
    leading = "".join(takewhile(_is_letter, reversed(before))) if _is_letter(first.letters) else ""
    trailing = "".join(takewhile(_is_letter, after)) if _is_letter(last.letters) else ""
    if 0 < len(leading) < 3 and leading not in _LETTER_WORDS:
        return True
    if not 0 < len(trailing) < 3 or trailing in _LETTER_WORDS or trailing in _TRAILING_INITIALS or trailing == "s":
        return False
    following = after[len(trailing) : len(trailing) + 1]
    return not (following and is_number(following[0]))  # "b m w x five"


def _is_letter(token: str) -> bool:
    return len(token) == 1 and token.islower()
