"""Detect text that Whisper invented, from its own diagnostics and from repetition."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise

from airproof.schemas.messages import Word

MAX_COMPRESSION_RATIO = 2.4
MIN_AVG_LOGPROB = -1.0
NO_SPEECH_PROB = 0.6
"""These three are Whisper's own thresholds for a failed decoding and for silence."""
MAX_LOOP_PERIOD_WORDS = 60

_MAX_MULTIBYTE_COMPRESSION_RATIO = 4.0
"""The ratio is of UTF-8 bytes, so ordinary Hindi or Thai exceeds `MAX_COMPRESSION_RATIO`."""
_CERTAIN_NO_SPEECH_PROB = 0.8
_CONFIDENT_AVG_LOGPROB = -0.5
_FLUENT_WORDS = 20
"""Whisper can give real speech a `no_speech_prob` of 0.95, so a long segment that it decodes confidently is trusted."""

_MIN_LOOP_WORDS = 12
_MAX_SPOKEN_REPETITIONS = 9
_MAX_SPOKEN_REPETITION_SECONDS = 60.0
_MAX_SPOKEN_WORDS_PER_SECOND = 8.0
MAX_LOOP_PAUSE_SECONDS = 45.0
"""Whisper decodes 30 s at a time, and a loop recurs in each such window."""
_PROBE_WORDS = 3
_PROBE_STEP = 8
_VARYING_PROBE_STEP = 17
_MAX_LOOP_VOCABULARY_PERIODS = 2
"""A run with more distinct words than this many periods is speech that keeps returning to one phrase."""


def is_suspect_segment(
    text: str, no_speech_prob: float | None, compression_ratio: float | None, avg_logprob: float | None
) -> bool:
    """Return True if a segment's diagnostics show a failed decoding or no speech. Pass None for a missing value."""
    if compression_ratio is not None and compression_ratio > MAX_COMPRESSION_RATIO:
        is_multibyte = len(text.encode(errors="replace")) > 1.5 * len(text)
        if not is_multibyte or compression_ratio > _MAX_MULTIBYTE_COMPRESSION_RATIO:
            return True
    if avg_logprob is not None and avg_logprob < MIN_AVG_LOGPROB:
        return True
    if avg_logprob is None or avg_logprob < _CONFIDENT_AVG_LOGPROB:
        return (no_speech_prob or 0.0) > NO_SPEECH_PROB
    return (no_speech_prob or 0.0) > _CERTAIN_NO_SPEECH_PROB and len(text.split()) < _FLUENT_WORDS


def normalize_words(texts: list[str]) -> list[str]:
    """Return the texts in lower case and without sentence punctuation. `texts` is not empty, and holds no NUL."""
    text = "\0".join(texts).lower()
    for punctuation in ".,!?" if text.isascii() else ".,!?¡¿…。、，！":
        text = text.replace(punctuation, "")
    return text.split("\0")


def mark_loops(words: Sequence[Word]) -> None:
    """Set `suspect` on every repetition but the first of a phrase that recurs as speech does not.

    An advert says its phone number three times, and a chorus its line eight. A decoder loop has more repetitions,
    lasts longer, or is faster than anyone speaks. On a live feed, pass the recent words followed by the new ones.
    """
    for first, stop, period in chain(_find_periodic_runs(words), _find_varying_runs(words)):
        pauses = (i for i in range(first + 1, stop) if words[i].start - words[i - 1].start > MAX_LOOP_PAUSE_SECONDS)
        for start_index, stop_index in pairwise([first, *pauses, stop]):
            if _is_loop(words[start_index:stop_index], period):
                for word in words[start_index + period : stop_index]:
                    word.suspect = True


def _is_loop(run: Sequence[Word], period: int) -> bool:
    repetitions, seconds = len(run) // period, run[-1].start - run[0].start
    if len(run) < _MIN_LOOP_WORDS or repetitions < 3:
        return False
    return (
        repetitions > _MAX_SPOKEN_REPETITIONS
        or (repetitions > 3 and seconds > _MAX_SPOKEN_REPETITION_SECONDS)
        or len(run) > seconds * _MAX_SPOKEN_WORDS_PER_SECOND
    )


def _find_periodic_runs(words: Sequence[Word]) -> Iterator[tuple[int, int, int]]:
    """Yield the start index, stop index and period of each run of three or more repetitions, in linear time."""
    tokens = [word.word for word in words]
    index = previous_stop = 0
    while index < len(words) - _PROBE_WORDS:
        if period := _find_period(tokens, index):
            first, stop = index, index + period
            while first > previous_stop and _is_same_word(tokens[first - 1], tokens[first - 1 + period]):
                first -= 1
            while stop < len(words) and _is_same_word(tokens[stop], tokens[stop - period]):
                stop += 1
            if stop - first >= max(3 * period, _MIN_LOOP_WORDS):
                yield first, stop, period
                index = previous_stop = stop
                continue
        index += _PROBE_STEP


def _find_varying_runs(words: Sequence[Word]) -> Iterator[tuple[int, int, int]]:
    """Yield the start index, stop index and mean period of each long run that repeats a phrase with small changes."""
    tokens = [word.word for word in words]
    index = previous_stop = 0
    while index < len(words) - _PROBE_WORDS:
        occurrences = _find_close_occurrences(tokens, index)
        first, stop = index, occurrences[-1] + _PROBE_WORDS
        if len(occurrences) > _MAX_SPOKEN_REPETITIONS:
            vocabulary, period = set(tokens[first:stop]), (occurrences[-1] - index) // (len(occurrences) - 1)
            if len(vocabulary) <= _MAX_LOOP_VOCABULARY_PERIODS * period:
                while first > previous_stop and tokens[first - 1] in vocabulary:
                    first -= 1
                while stop < len(words) and tokens[stop] in vocabulary:
                    stop += 1
                yield first, stop, period
            index = previous_stop = stop
        index += _VARYING_PROBE_STEP


def _find_close_occurrences(tokens: list[str], index: int) -> list[int]:
    """Return `index` and each later start of the same few tokens, until `MAX_LOOP_PERIOD_WORDS` pass with none."""
    probe, occurrences = tokens[index : index + _PROBE_WORDS], [index]
    with suppress(ValueError):
        while True:
            index = tokens.index(probe[0], index + 1, occurrences[-1] + 1 + MAX_LOOP_PERIOD_WORDS)
            if tokens[index : index + _PROBE_WORDS] == probe:
                occurrences.append(index)
    return occurrences


def _is_same_word(text: str, other: str) -> bool:
    return text == other or len(set(normalize_words([text, other]))) == 1


def _find_period(tokens: list[str], index: int) -> int:
    """Return the shortest period with which the tokens from `index` repeat, or 0."""
    token, following = tokens[index], tokens[index + 1 : index + 1 + MAX_LOOP_PERIOD_WORDS]
    period = 0
    for _ in range(following.count(token)):
        period = following.index(token, period) + 1
        length = max(period, _PROBE_WORDS)
        if tokens[index : index + length] == tokens[index + period : index + period + length]:
            return period
    return 0
