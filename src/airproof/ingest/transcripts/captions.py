"""Extract the spoken words of captions, without markup, sound descriptions or redisplayed text."""

import html
import re
from collections.abc import Iterator
from itertools import zip_longest

from airproof.ingest.failures import BadLineCollector
from airproof.ingest.transcripts.cues import Cue, CueParser, RawCue, parse_timestamp
from airproof.ingest.transcripts.redisplay import ROLL_GAP_SECONDS, RedisplayDetector
from airproof.ingest.transcripts.results import (
    Origin,
    RecognitionResult,
    describes_silence,
    interpolate_words,
    strip_sounds,
)
from airproof.ingest.transcripts.speakers import SpeakerLabels
from airproof.schemas.messages import Word
from airproof.schemas.recordings import RecordingGap
from airproof.text.filler import SILENCE_MARKER

MAX_CAPTION_PAUSE_SECONDS = 100.0
"""Captions stop for many advert breaks, so a longer time with no new cue does not count as listened to."""

_INLINE_TIMESTAMP = re.compile(r"<((?:\d+:)?\d\d:\d\d\.\d{3})>")
_TAG = re.compile(r"<rt>[^<]*|</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}")
_BREAK = re.compile(r"<(?i:br) ?/?>|\\N")
_HIGHLIGHT = re.compile(r"<[ub]>")
_MAX_CUE_SECONDS = 60.0
_STUCK_CUE_WORD_SECONDS = 0.5
_OPEN_ENDED_SECONDS = 1_000_000
"""ffmpeg's `-real_time` writes a cue for every few letters, with an unknown end time."""


class CaptionReader:
    """Converts cues to results. It reads a whole file, or a live feed a few cues at a time."""

    def __init__(self) -> None:
        self._cue_parser = CueParser()
        self._speaker_labels = SpeakerLabels()
        self._redisplays = RedisplayDetector()
        self._previous = Cue(0.0, 0.0, [], {})
        self._captioned_until = 0.0
        self._highlighted: int | None = None
        """The index of the most recently highlighted word in the last cue."""

    def read_text(self, text: str, bad_lines: BadLineCollector, line: int = 1) -> Iterator[RecognitionResult]:
        return self.read_cues(list(self._cue_parser.read_text(text, bad_lines, line)))

    def read_cues(self, raw_cues: list[RawCue], language: str | None = None) -> Iterator[RecognitionResult]:
        cues = [_parse_cue(raw_cue) for raw_cue in raw_cues]
        if self._highlighted is not None or any(_HIGHLIGHT.search(raw_cue.text) for raw_cue in raw_cues):
            cues = self._merge_highlights(cues, raw_cues)
        cues = [_limit_duration(cue, next_cue) for cue, next_cue in zip_longest(cues, cues[1:])]
        self._previous = cues[-1] if cues else self._previous
        result = RecognitionResult([], language=language, origin=Origin.UNKNOWN)
        for cue, first_new in self._redisplays.find_new_words(self._speaker_labels.remove_labels(cues)):
            if cue.opens:
                self._captioned_until = 0.0
            is_resumed = cue.start - self._captioned_until > MAX_CAPTION_PAUSE_SECONDS
            if cue.opens or is_resumed:
                yield result
                gap = RecordingGap(self._captioned_until, cue.start) if is_resumed else None
                result = RecognitionResult([], language=language, opens=cue.opens, origin=Origin.UNKNOWN, gap=gap)
            result.until, self._captioned_until = cue.start, max(cue.start, cue.end)
            result.words += _build_words(cue, first_new)
        yield result

    def _merge_highlights(self, cues: list[Cue], raw_cues: list[RawCue]) -> list[Cue]:
        """Merge the cues of Whisper's `--highlight_words`, which repeats a line once for each highlighted word."""
        merged, highlighted = [self._previous], self._highlighted
        for cue, raw_cue in zip(cues, raw_cues, strict=True):
            marked, highlight_count = _HIGHLIGHT.subn("<00:00.000>", raw_cue.text, count=1)
            word_index = (
                min(_parse_cue(raw_cue._replace(text=marked)).timestamps, default=None) if highlight_count else None
            )
            is_repeat = cue.lines == merged[-1].lines and cue.start - merged[-1].end < 0.1
            if highlighted is None or not is_repeat or (word_index is not None and word_index <= highlighted):
                merged.append(cue)
                highlighted = word_index
                continue
            merged[-1] = merged[-1]._replace(end=cue.end)
            if word_index is not None:
                merged[-1].timestamps[highlighted := word_index] = cue.start
        self._previous, self._highlighted = merged[0], highlighted
        return merged[1:]


def _parse_cue(raw_cue: RawCue) -> Cue:
    if describes_silence(raw_cue.text):
        return Cue(raw_cue.start, raw_cue.end, [[SILENCE_MARKER]], {}, raw_cue.opens)
    lines, timestamps, count = [], {}, 0
    for line in strip_sounds(_TAG.sub("", _BREAK.sub("\n", raw_cue.text))).replace("\\h", " ").split("\n"):
        words: list[str] = []
        for index, part in enumerate(_INLINE_TIMESTAMP.split(line)):
            if index % 2:
                timestamps[count + len(words)] = parse_timestamp(part) + raw_cue.shift
                continue
            words += html.unescape(part).split()
        if words:
            lines.append(words)
            count += len(words)
    return Cue(raw_cue.start, raw_cue.end, lines, timestamps, raw_cue.opens)


def _limit_duration(cue: Cue, next_cue: Cue | None) -> Cue:
    """Return `cue` with a plausible end. An open-ended cue ends at `next_cue`, and loses a word that it completes."""
    if cue.end - cue.start <= _MAX_CUE_SECONDS:
        return cue
    if cue.end - cue.start <= _OPEN_ENDED_SECONDS:
        # A cue that stayed on screen when captions stopped. Its words were spoken at its start.
        spoken_end = cue.start + ROLL_GAP_SECONDS + _STUCK_CUE_WORD_SECONDS * sum(map(len, cue.lines))
        spoken_end = max([spoken_end, *cue.timestamps.values()])
        return cue._replace(end=spoken_end) if cue.end - spoken_end > _MAX_CUE_SECONDS else cue
    lines, end = cue.lines, cue.start + ROLL_GAP_SECONDS
    if next_cue and lines and next_cue.lines:
        last, extended = lines[-1], next_cue.lines[min(len(lines), len(next_cue.lines)) - 1]
        if " ".join(extended).startswith(" ".join(last)) and extended[len(last) - 1] != last[-1]:
            lines = list(filter(None, [*lines[:-1], last[:-1]]))
    return cue._replace(end=min(end, next_cue.start) if next_cue else end, lines=lines)


def _build_words(cue: Cue, first: int) -> list[Word]:
    texts = [word for line in cue.lines for word in line]
    if not cue.timestamps:
        return interpolate_words(" ".join(texts[first:]), cue.start, cue.end)
    starts = {first: cue.start} | {
        word_index: start for word_index, start in cue.timestamps.items() if word_index >= first
    }
    words = []
    for (word_index, start), (stop, end) in zip(
        starts.items(), [*starts.items(), (len(texts), cue.end)][1:], strict=True
    ):
        span = interpolate_words(" ".join(texts[word_index:stop]), start, end)
        if len(span) == 1:
            span[0].approximate = False
        words += span
    return words
