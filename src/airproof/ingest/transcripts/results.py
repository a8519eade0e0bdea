"""The result type of every transcript reader, and the functions that build and clean its words."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import groupby
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from airproof.errors import InputError
from airproof.schemas.messages import MAX_SECONDS, MAX_WORD_LENGTH, Word
from airproof.schemas.recordings import RecordingGap
from airproof.text.filler import SILENCE_MARKER

TimedItem: TypeAlias = tuple[str, float | None, float | None, float | None]
"""A recogniser's word, start, end and confidence."""

NO_TIMES = "has words but no times; turn on the recogniser's word or segment times"
UNKNOWN_JSON = "is JSON, but not the output of a recogniser that airproof knows"

_EARLIEST_SECONDS = -86_400
_VALIDATION_BATCH_SIZE = 1000
_DEFAULT_WORD_SECONDS = 0.35
_SPOKEN = re.compile(r"[^\W_]")
_TRAILING = re.compile(r"[.,;:!?…%。、，！？؟،؛]+")
_CONTROL = re.compile(r"[\x00-\x1f]")
_SPOKEN_SYMBOLS = ("&", "+")
_SOUND = re.compile(
    r"\[[^][\n]{0,200}\]:?|^[- \t]*\([^()\n]{0,200}\)[ \t]*$|<\|[^|]{0,40}\|>|\(speaker [\d?]\)", re.MULTILINE
)
_SILENCE = re.compile(r"\s*(?:[\[(] ?(?:blank.audio|silen(?:ce|t)|no (?:audio|sound)) ?[\])]\.?|[.…][.… ]*)\s*", re.I)
_NUMBER_TAIL = re.compile(r"[.,]\d")
_MAX_NUMBER_PAUSE_SECONDS = 1.0
_NAME_CODES = """afrikaans af, arabic ar, chinese zh, dutch nl, english en, french fr, german de, hindi hi, italian it,
    japanese ja, korean ko, ndebele nr, isindebele nr, portuguese pt, russian ru, sepedi nso, sesotho st, sotho st,
    setswana tn, tswana tn, siswati ss, swati ss, spanish es, swahili sw, tshivenda ve, venda ve, turkish tr,
    xhosa xh, isixhosa xh, xitsonga ts, tsonga ts, zulu zu, isizulu zu"""
_LANGUAGES = dict(map(str.split, _NAME_CODES.split(",")))


class Origin(Enum):
    """The recogniser family that a format implies."""

    VENDOR = auto()
    WHISPER = auto()
    UNKNOWN = auto()


class RecognitionResult(Struct, gc=False):
    """Final words of one channel. Without words, it only reports the recogniser's progress."""

    words: list[Word]
    channel: object = None
    language: str | None = None
    until: float | None = None
    """No later word starts before this time."""
    streamed: bool = False
    """True if it belongs to a stream whose times never decrease, unless the recogniser restarts."""
    recording: str = ""
    """The recording's name, in a file that may contain several."""
    length: float | None = None
    """The duration of the whole recording in seconds, if the file states it."""
    overlap: float = 0.0
    """The seconds by which a streamed result may precede the previous one without implying a restart."""
    opens: bool = False
    """True if the next words may be timed from zero again, as those of another chunk or recording are."""
    retracts: bool = False
    """True if the channel's previous words were partial results, and must be discarded."""
    origin: Origin = Origin.VENDOR
    gap: RecordingGap | None = None
    """The time before these words for which captions stopped."""


class TranscriptError(InputError):
    """An error in recogniser output. The caller that catches it adds the file name and line number."""


def build_word(text: str, start: float, end: float | None, confidence: float | None = None) -> Word:
    # Round to the millisecond; `round` takes three times as long, for every word.
    duration = ((end - start) * 1000 + 0.5) // 1 / 1000 if end is not None and end >= start else None
    return Word(text, start, duration, confidence)


def parse_length(value: object, per_second: int = 1) -> float | None:
    """Return `value`, in units of 1/`per_second`, as seconds.

    Return None if it is not a number: the words stay valid.
    """
    try:
        return float(str(value)) / per_second
    except ValueError:
        return None


def interpolate_words(text: str, start: float | None, end: float | None) -> list[Word]:
    """Return the words of `text`, dividing the time from `start` to `end` in proportion to their lengths."""
    tokens = strip_sounds(text).split()
    if not tokens:
        return []
    if start is None:
        raise TranscriptError(NO_TIMES)
    span = end - start if end is not None and end >= start else _DEFAULT_WORD_SECONDS * len(tokens)
    offset, ms_per_character, words = start * 1000, span * 1000 / (sum(map(len, tokens)) + len(tokens)), []
    for token in tokens:
        duration = ms_per_character * (len(token) + 1)
        words.append(Word(token, (offset + 0.5) // 1 / 1000, (duration + 0.5) // 1 / 1000, None, True))
        offset += duration
    return words


def interpolate_segment(text: str, start: float | None, end: float | None) -> list[Word]:
    """Return the words as `interpolate_words` does, or a silence marker for a segment that only describes silence."""
    return interpolate_words(SILENCE_MARKER if start is not None and describes_silence(text) else text, start, end)


def describes_silence(text: str) -> bool:
    return len(text) < 40 and _SILENCE.fullmatch(text) is not None


def strip_sounds(text: str) -> str:
    """Return `text` without sound descriptions, such as `[Music]`, and bracketed speaker labels."""
    return _SOUND.sub(" ", text) if "[" in text or "(" in text or "<|" in text else text


def build_words(items: Iterable[TimedItem], start: float | None = None, end: float | None = None) -> list[Word]:
    """Convert `items` to words. Untimed items share the gap between their neighbours, or from `start` to `end`."""
    items = list(items)
    words = [
        build_word(text, item_start, item_end, confidence)
        for text, item_start, item_end, confidence in items
        if item_start is not None
    ]
    if len(words) == len(items):
        return words
    filled: list[Word] = []
    timed_count = 0
    for untimed, run in groupby(items, lambda item: item[1] is None):
        texts = [item[0] for item in run]
        if not untimed:
            filled += words[timed_count : timed_count + len(texts)]
            timed_count += len(texts)
            start = get_word_end(filled[-1])
        elif not any(map(is_spoken, texts)):
            filled += [Word(text, start or (words[0].start if words else 0.0)) for text in texts]
        else:
            until = words[timed_count].start if timed_count < len(words) else end
            item_start = until if start is None else start
            filled += interpolate_words(
                " ".join(texts), item_start, None if until is None else max(until, item_start or 0.0)
            )
    return filled


def get_word_end(word: Word) -> float:
    return word.start + (word.duration or 0.0)


def is_spoken(text: str) -> bool:
    return text.isalnum() or _SPOKEN.search(text) is not None


def clean_words(words: list[Word], earlier: list[Word] | None = None) -> list[Word]:
    """Return `words` stripped of whitespace, with punctuation joined to the previous word and other symbols dropped.

    If `earlier` is given, they are appended to it and it is returned.
    """
    cleaned = [] if earlier is None else earlier
    for word in words:
        if word.word.isalnum():
            cleaned.append(word)
            continue
        text = word.word = word.word.strip()
        if text[:1].isalnum():
            cleaned.append(word)
        elif cleaned and _continues_number(cleaned[-1], word):
            cleaned[-1] = join_words(cleaned[-1], word)
        elif len(text) > 1 and _SPOKEN.search(text):
            cleaned.append(word)
        elif cleaned and text in _SPOKEN_SYMBOLS:
            cleaned[-1].word += " " + text
        elif text in _SPOKEN_SYMBOLS:  # In a live feed the previous word is already sent, and `Canal +` needs its plus.
            cleaned.append(word)
        elif cleaned and _TRAILING.fullmatch(text) and len(cleaned[-1].word) < MAX_WORD_LENGTH:
            cleaned[-1].word += text
    return cleaned


def _continues_number(head: Word, tail: Word) -> bool:
    """Whisper times `$49.99` as `$49` and `.99`, and many programs strip the spaces that tell pieces from words."""
    return (
        head.word[-1:].isdigit()
        and _NUMBER_TAIL.match(tail.word) is not None
        and tail.start - get_word_end(head) <= _MAX_NUMBER_PAUSE_SECONDS
        and len(head.word) < MAX_WORD_LENGTH
    )


def join_words(head: Word, tail: Word) -> Word:
    """Return one word that spans both pieces, with the lower of their confidences."""
    confidences = [piece.confidence for piece in (head, tail) if piece.confidence is not None]
    joined = build_word(head.word + tail.word, head.start, get_word_end(tail), min(confidences, default=None))
    joined.approximate, joined.suspect = head.approximate, head.suspect or tail.suspect
    return joined


def enforce_limits(words: list[Word]) -> list[Word]:
    """Return `words` within the limits of a message. An overlong word, as from a decoder loop, is split."""
    if len(words) > _VALIDATION_BATCH_SIZE:
        cleaned = []
        for offset in range(0, len(words), _VALIDATION_BATCH_SIZE):
            cleaned += enforce_limits(words[offset : offset + _VALIDATION_BATCH_SIZE])
        return cleaned
    starts = [word.start for word in words]
    # A sum is NaN if any term is, where min and max are not.
    if starts and not (min(starts) >= _EARLIEST_SECONDS and max(starts) <= MAX_SECONDS and sum(starts) > -1e300):
        invalid = next(word for word in words if not _EARLIEST_SECONDS <= word.start <= MAX_SECONDS)
        raise TranscriptError(
            f"{invalid.word[:40]!r} starts at {invalid.start:g}, which is not seconds into a recording"
        )
    texts = [word.word for word in words]
    if not "".join(texts).isprintable():
        for word in words:
            word.word = _CONTROL.sub(" ", word.word).strip()
    if max(map(len, texts), default=0) <= MAX_WORD_LENGTH:
        return words
    return [
        replace(word, word=word.word[offset : offset + MAX_WORD_LENGTH])
        for word in words
        for offset in range(0, len(word.word), MAX_WORD_LENGTH)
    ]


def get_language_code(language: str | None) -> str | None:
    """Return the language code of `language`: `en` for `en-US`, `en_us` or `English`."""
    name = re.split(r"[-_]", (language or "").strip().casefold())[0]
    return _LANGUAGES.get(name, name) if name.isalpha() and len(name) <= 64 and name != "auto" else None
