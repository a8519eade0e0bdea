"""Parse WebVTT and SRT cues, and put the cues of concatenated files on one timeline."""

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import webvtt

from airproof.ingest.failures import BadLineCollector
from airproof.ingest.transcripts.hls_clock import HlsClock
from airproof.ingest.transcripts.results import TranscriptError

_TIME = r"\d+(?::\d+){0,2}(?:[.,:]\d+)?"
_STANDARD = r"\d+:\d\d:\d\d\.\d{3}"
_TIMINGS = re.compile(rf"^[ \t]*(?!{_STANDARD} --> {_STANDARD}\b)({_TIME}) *--?> *({_TIME})(?=\s|$)", re.MULTILINE)
START = re.compile(rf"\A\s*WEBVTT|^[ \t]*{_TIME} *--> *{_TIME}", re.MULTILINE)

_CUE_START = re.compile(r"^(?:[ \t]*\d+[ \t]*\n)?[ \t]*\d+:[^\n]*-->", re.MULTILINE)
_SPACES_BETWEEN_CUES = re.compile(r"\n[ \t]+(?=\n(?:[\w/-]*\d[\w/-]*\n)?\d+:[^\n]*-->)")
_FONT = re.compile(r"<font [^<>]*>")
_ONLY_TIMES = re.compile(rf"(?:[^\n]*\n)?{_STANDARD} --> {_STANDARD}[^\n]*")
_FILE_BOUNDARY = re.compile(r"\n(?=WEBVTT|\n1\n\d+:[^\n]*-->)")
_MPEGTS, _LOCAL = re.compile(r"MPEGTS: ?(-?\d{1,20})"), re.compile(rf"LOCAL: ?(-?)({_TIME})")
_MAP = re.compile(r"\s*WEBVTT.*(?:\n(?!.*-->).*){0,5}?\s*X-TIMESTAMP-MAP=(.*)")
_ROUNDING_SECONDS = 0.01
_MAX_RECENT_CUES = 1000


class RawCue(NamedTuple):
    """A cue with its original text and markup."""

    start: float
    end: float
    text: str
    shift: float
    """Seconds already added to `start` and `end`, and still to be added to the timestamps in `text`."""
    opens: bool
    """True if it is the first cue of a concatenated file and starts before the previous cue."""


class Cue(NamedTuple):
    """A cue's words, without markup."""

    start: float
    end: float
    lines: list[list[str]]
    """The words of each line."""
    timestamps: dict[int, float]
    """The inline timestamps, keyed by the number of words before each."""
    opens: bool = False


class CueParser:
    """Parses cues from a whole file, or from a live feed a few at a time."""

    def __init__(self) -> None:
        self._is_webvtt = self._is_new_file = False
        self._clock: HlsClock | None = None
        self._start = 0.0
        self._segment_cues: dict[str, tuple[float, float]] = {}
        self._previous_segment_cues: dict[str, tuple[float, float]] = {}

    def read_text(self, text: str, bad_lines: BadLineCollector, line: int) -> Iterator[RawCue]:
        while len(self._segment_cues) > _MAX_RECENT_CUES:  # A live feed may run for months with no new segment.
            del self._segment_cues[next(iter(self._segment_cues))]
        for part in _FILE_BOUNDARY.split(text):
            if part.lstrip().startswith("WEBVTT" if self._is_webvtt else ("WEBVTT", "1\n")):
                self._start_segment(part, bad_lines.name)
            for start, end, cue_text in self._parse_cues(part, bad_lines, line) if part.strip() else ():
                shift = self._clock.get_shift(start, end) if self._clock else 0.0
                start, end = start + shift, end + shift
                self._segment_cues[cue_text] = start, end
                # HLS repeats a cue, whole or clipped, in each segment that it overlaps.
                previous = self._previous_segment_cues.get(cue_text)
                if not (previous and previous[0] - _ROUNDING_SECONDS <= start <= previous[1] + _ROUNDING_SECONDS):
                    if opens := self._is_new_file and start < self._start:
                        self._previous_segment_cues = {}
                    yield RawCue(start, end, cue_text, shift, opens)
                    self._is_new_file, self._start = False, start
            line += part.count("\n") + 1

    def _start_segment(self, part: str, name: str) -> None:
        """Start a new file or segment. An HLS segment's timestamp map goes to `HlsClock`."""
        timestamp_map = _MAP.match(part)
        self._previous_segment_cues, self._segment_cues, self._is_new_file = (
            self._segment_cues if "WEBVTT" in part else {},
            {},
            not timestamp_map,
        )
        if timestamp_map and (clock := _MPEGTS.search(timestamp_map[1])) and (local := _LOCAL.search(timestamp_map[1])):
            self._clock = self._clock or HlsClock(name)
            self._clock.start_segment(int(clock[1]), min(parse_timestamp(local[2]), 1e12) * (-1 if local[1] else 1))

    def _parse_cues(self, text: str, bad_lines: BadLineCollector, line: int) -> list[tuple[float, float, str]]:
        text = _FONT.sub("<u>", unicodedata.normalize("NFC", text))  # The library drops the fonts of SRT.
        text = _TIMINGS.sub(
            lambda times: f"{_normalise_timestamp(times[1])} --> {_normalise_timestamp(times[2])}", text
        )
        text = _SPACES_BETWEEN_CUES.sub("\n", text)
        self._is_webvtt |= (has_header := text.lstrip().startswith("WEBVTT"))
        if self._is_webvtt:
            head, skipped = "" if has_header else "WEBVTT\n\n", len(text) - len(text.lstrip())
        elif first := _CUE_START.search(text):
            head, skipped = "" if "\n" in first[0] else "1\n", first.start()
            if "-->" in text[:skipped]:
                bad_lines.add_line(line, "is not a cue with a start and an end")
        else:
            bad_lines.add_line(line, "is not a caption cue")
            return []
        line += text.count("\n", 0, skipped) - head.count("\n") - 1
        try:
            parsed = webvtt.from_string(head + text[skipped:], format="vtt" if self._is_webvtt else "srt")
        except webvtt.WebVTTError as error:
            raise TranscriptError(f"cannot be read as captions: {error}") from None
        for issue in parsed.parse_issues:
            block = "\n".join(issue.lines).strip()
            if block and not (block.startswith(("STYLE", "REGION", "NOTE", "WEBVTT")) or _ONLY_TIMES.fullmatch(block)):
                bad_lines.add_line(
                    line + issue.line, f"{' '.join(issue.lines)[:60]!r} is not a cue with a start and an end"
                )
        # The library escapes SRT text, but real SRT files contain WebVTT's tags and entities.
        unescape = str if self._is_webvtt else html.unescape
        return [
            (caption.start_in_milliseconds / 1000, caption.end_in_milliseconds / 1000, unescape(caption.raw_text))
            for caption in parsed.captions
        ]


def parse_timestamp(timestamp: str) -> float:
    """Parse `1:02:03,5`, `02:03.5` or `3.5` to seconds."""
    fields = timestamp.replace(",", ".").split(":")
    if len(fields) == 4:
        fields[2:] = [f"{fields[2]}.{fields[3]}"]
    return sum(float(field) * 60.0**power for power, field in enumerate(reversed(fields)))


def _normalise_timestamp(timestamp: str) -> str:
    if timestamp[-4:-3] == "," and timestamp.count(":") == 2:
        return timestamp.replace(",", ".")
    return format_timestamp(parse_timestamp(timestamp))


def format_timestamp(offset_seconds: float) -> str:
    """Return the time as WebVTT writes it."""
    whole, milliseconds = divmod(round(min(offset_seconds, 1e12) * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"
