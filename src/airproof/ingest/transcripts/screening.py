"""Mark a transcript's loops and filler as suspect, and find its silences: for a whole file, or as results arrive."""

from collections import deque
from collections.abc import Sequence

from airproof.ingest.transcripts.results import Origin, get_word_end
from airproof.schemas.messages import Word
from airproof.schemas.recordings import MAX_SILENCE_SECONDS, RecordingGap
from airproof.text.filler import MIN_FILLER_SECONDS, SILENCE_MARKER, SPEECH_MARGIN_SECONDS, is_filler, mark_silences
from airproof.text.hallucination import MAX_LOOP_PAUSE_SECONDS, MAX_LOOP_PERIOD_WORDS, mark_loops

_STYLE_SAMPLE_WORDS = 2000
_HISTORY_WORDS = 5 * MAX_LOOP_PERIOD_WORDS
_HISTORY_CHARACTERS = 6 * _HISTORY_WORDS
_FILLER_EDGE_WORDS = 100
_MIN_HELD_PERIOD_SECONDS = 5.0
_MAX_HOLD_SECONDS = 150.0


def screen_recording(words: list[Word], origin: Origin, length: float | None) -> list[RecordingGap]:
    """Return the recording's silences. `words` is changed in place: it is marked, and loses its silence markers."""
    if not words:
        return []
    if _may_loop(words[:: 1 + len(words) // _STYLE_SAMPLE_WORDS], origin):
        mark_loops(words)
    end = _get_last_end(words)
    silences = list(mark_silences(words, length if length and 0 < length - end <= MAX_SILENCE_SECONDS else end))
    if origin is not Origin.VENDOR:
        words[:] = _remove_markers(words)
    return silences


class LiveScreener:
    """Screens a live feed. It buffers words that later results may show to be filler or a loop."""

    def __init__(self) -> None:
        self.buffered_words: list[Word] = []
        self._held_gaps: list[RecordingGap] = []
        self._history: deque[Word] = deque(maxlen=_HISTORY_WORDS)
        self._history_text = ""
        self._previous_words: list[Word] = []
        self._tail: list[Word] = []
        """The last word that is not filler, if there has been one, and the filler since."""

    def screen_words(
        self, words: list[Word], gaps: list[RecordingGap], until: float, origin: Origin
    ) -> tuple[list[Word], list[RecordingGap]]:
        """Return the words and gaps that can be sent, given the new ones and the time that the feed has reached."""
        if origin is Origin.VENDOR and not self.buffered_words:
            return words, gaps
        self._held_gaps += gaps
        self.buffered_words += words
        is_undecided = bool(self.buffered_words)
        if words:
            self._mark_loops(words, origin)
            self._mark_silences(words, until)
            is_undecided = not words[-1].suspect and (self._ends_in_isolated_filler() or self._is_repetition(words))
            self._previous_words = words
        can_hold = len(self.buffered_words) < _HISTORY_WORDS
        if is_undecided and can_hold and until - self.buffered_words[0].start < _MAX_HOLD_SECONDS:
            return [], []
        return self._flush_buffer()

    def flush_words(self) -> tuple[list[Word], list[RecordingGap]]:
        """Return what is still held when the feed closes."""
        if self.buffered_words:
            self._held_gaps += mark_silences(self._tail, _get_last_end(self._tail))
        return self._flush_buffer()

    def _flush_buffer(self) -> tuple[list[Word], list[RecordingGap]]:
        flushed = _remove_markers(self.buffered_words), sorted(self._held_gaps)
        self.buffered_words, self._held_gaps = [], []
        return flushed

    def _mark_loops(self, words: list[Word], origin: Origin) -> None:
        # Searching the history for every result would take several times as long as reading it.
        text = "".join([word.word + " " for word in words]).lower()
        self._history_text = self._history_text[-_HISTORY_CHARACTERS:] + text
        is_repeated = self._history_text.count(self._history_text[-16:]) > 2 or (
            len(text) > 16 and self._history_text.count(text[:16]) > 2
        )
        candidates = [*self._history, *words] if is_repeated else words
        if len(candidates) > 1 and _may_loop(candidates, origin):
            mark_loops(candidates)
        self._history.extend(words)

    def _mark_silences(self, words: list[Word], until: float) -> None:
        tail = self._tail + words
        if tail[-1].start - tail[0].start >= MIN_FILLER_SECONDS:
            self._held_gaps += mark_silences(tail, max(until, tail[-1].start + 0.001), is_complete=False)
        last_speech = len(tail) - 1
        while last_speech and is_filler(tail[last_speech].word):
            last_speech -= 1
        self._tail = tail[last_speech:]
        del self._tail[_FILLER_EDGE_WORDS:-_FILLER_EDGE_WORDS]

    def _ends_in_isolated_filler(self) -> bool:
        return self._tail[-1].start - self._tail[0].start >= SPEECH_MARGIN_SECONDS or is_filler(self._tail[0].word)

    def _is_repetition(self, words: list[Word]) -> bool:
        previous = self._previous_words
        return (
            len(words) == len(previous)
            and _MIN_HELD_PERIOD_SECONDS <= words[0].start - previous[0].start <= MAX_LOOP_PAUSE_SECONDS
            and [word.word for word in words] == [word.word for word in previous]
        )


def _may_loop(words: Sequence[Word], origin: Origin) -> bool:
    """A format that does not name its recogniser may be Whisper's if it has Whisper's lower case and punctuation."""
    if origin is not Origin.UNKNOWN:
        return origin is Origin.WHISPER
    text = "".join([word.word for word in words])
    return any(mark in text for mark in ".,?!。、，") and not text.isupper()


def _get_last_end(words: Sequence[Word]) -> float:
    return min(max(get_word_end(words[-1]), words[-1].start + 0.001), words[-1].start + MAX_SILENCE_SECONDS)


def _remove_markers(words: list[Word]) -> list[Word]:
    return [word for word in words if SILENCE_MARKER not in word.word]
