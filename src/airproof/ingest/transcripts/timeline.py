"""Put a recogniser's results on one timeline, across its restarts and its channels."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from math import inf
from operator import attrgetter

from airproof.ingest.transcripts.results import RecognitionResult, TranscriptError, get_word_end
from airproof.schemas.messages import Word
from airproof.schemas.recordings import RecordingGap

MAX_CHANNELS = 32

_OVERLAP_SECONDS = 1.0
_MAX_REWIND_SECONDS = 5.0
_NEW_CHUNK_SECONDS = 60.0
_ECHO_TOLERANCE_SECONDS = 0.5
_MAX_ECHO_CANDIDATES = 50
_SAMPLE_WORDS = 1000
_PAUSE_SECONDS = 0.5
_MAX_TURN_SECONDS = 10.0

_get_start = attrgetter("start")


class RestartTracker:
    """Keeps times continuous when a streaming recogniser reconnects and counts from zero again.

    No recogniser reports its downtime, so the times after a restart are marked approximate. Batch results that count
    from zero again may be chunks of one recording or unrelated recordings. In a file they are numbered separately.
    """

    def __init__(self, live: bool = False) -> None:
        self.offset = 0.0
        self.recording_count = 1
        self._live = live
        self._max_time = 0.0
        self._may_restart = False
        self._latest: dict[object, tuple[float, list[tuple[str, float]]]] = {}

    def align_result(self, result: RecognitionResult, elapsed: float = 0.0) -> None:
        """Shift the times of `result` in place. `elapsed` is the real time since the previous result of a live feed."""
        self._may_restart |= result.opens
        if result.retracts:
            self._latest.clear()
        words = result.words
        if words:
            end, signature = get_word_end(words[-1]), [(word.word, word.start) for word in (words[0], words[-1])]
            previous_end, previous_signature = self._latest.get(result.channel, (0.0, []))
            if not result.streamed:
                if self._may_restart and _is_new_chunk(words[0].start, previous_end):
                    self._handle_restart(elapsed - end, is_new_recording=not self._live)
            elif signature == previous_signature:
                words = result.words = []
            elif _is_rewind(words[0].start, end, previous_end - result.overlap):
                self._handle_restart(elapsed - end)
            self._may_restart = False
            self._latest[result.channel] = end, signature
            self._max_time = max(self._max_time, end)
        if result.until is not None:
            self._max_time = max(self._max_time, result.until)
            result.until += self.offset
        if self.offset:
            if result.gap:
                result.gap = RecordingGap(result.gap.start + self.offset, result.gap.end + self.offset)
            for word in words:
                word.start, word.approximate = round(word.start + self.offset, 3), True
        if self.recording_count > 1:
            result.recording = result.recording or str(self.recording_count)

    def _handle_restart(self, downtime: float, is_new_recording: bool = False) -> None:
        self.offset = 0.0 if is_new_recording else self.offset + self._max_time + max(0.0, downtime)
        self.recording_count += is_new_recording
        self._max_time = 0.0
        self._latest.clear()


def _is_rewind(start: float, end: float, previous_end: float) -> bool:
    return start < previous_end - _OVERLAP_SECONDS and (
        start < previous_end / 2 or end < previous_end - _MAX_REWIND_SECONDS
    )


def _is_new_chunk(start: float, previous_end: float) -> bool:
    return is_clock_reset(start, previous_end) or start < previous_end - _NEW_CHUNK_SECONDS


def is_clock_reset(start: float, previous_start: float) -> bool:
    """Return True if `start` counts from zero again.

    It is compared with `previous_start`, since segments may overlap.
    """
    return start < previous_start / 2 - _OVERLAP_SECONDS


def merge_channels(channels: Sequence[list[Word]]) -> list[Word]:
    """Merge `channels` into one word sequence. A channel that duplicates another only fills that channel's silences.

    Channels with different speech alternate by turn, so that a word from one never interrupts a phrase in another.
    """
    if len(channels) > MAX_CHANNELS:
        raise TranscriptError(f"has {len(channels):,} channels; the limit is {MAX_CHANNELS}")
    mixed = channels[0] if channels else []
    for channel in channels[1:]:
        if is_echo(channel, mixed):
            channel = _select_in_silences(channel, mixed)
        if channel:
            turns = sorted([*_split_turns(mixed), *_split_turns(channel)], key=lambda turn: turn[0].start)
            mixed = [word for turn in turns for word in turn]
    return mixed


def is_echo(words: Sequence[Word], others: Sequence[Word]) -> bool:
    """Return True if most of `words` occur in `others` at the same time."""
    others, sample = sorted(others, key=_get_start), words[:: 1 + len(words) // _SAMPLE_WORDS]
    duplicate_count = 0
    for word in sample:
        first = bisect_left(others, word.start - _ECHO_TOLERANCE_SECONDS, key=_get_start)
        last = min(
            bisect_right(others, word.start + _ECHO_TOLERANCE_SECONDS, key=_get_start), first + _MAX_ECHO_CANDIDATES
        )
        duplicate_count += _normalise_word(word) in map(_normalise_word, others[first:last])
    return 2 * duplicate_count > len(sample)


def _normalise_word(word: Word) -> str:
    return word.word.lower().rstrip(".,?!")


def _select_in_silences(words: list[Word], others: list[Word]) -> list[Word]:
    others = sorted(others, key=_get_start)
    starts, ends = list(map(_get_start, others)), [-inf, *map(get_word_end, others)]
    return [
        word
        for word in words
        if ends[bisect_left(starts, get_word_end(word) + _ECHO_TOLERANCE_SECONDS)] + _ECHO_TOLERANCE_SECONDS
        <= word.start
    ]


def _split_turns(words: list[Word]) -> Iterator[list[Word]]:
    first = 0
    for index in range(1, len(words)):
        start = words[index].start
        if start - get_word_end(words[index - 1]) > _PAUSE_SECONDS or start - words[first].start > _MAX_TURN_SECONDS:
            yield words[first:index]
            first = index
    if words:
        yield words[first:]
