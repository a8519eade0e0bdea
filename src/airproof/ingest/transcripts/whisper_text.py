"""Read the one-segment-per-line formats of the Whisper family: console output, TSV and CSV."""

import re
from collections.abc import Iterator

from airproof.ingest.failures import BadLineCollector
from airproof.ingest.transcripts.cues import parse_timestamp
from airproof.ingest.transcripts.results import Origin, RecognitionResult, interpolate_segment
from airproof.ingest.transcripts.timeline import is_clock_reset

_TIME = r"(\d+(?::\d\d){0,2}[.,]\d+)s?"
CONSOLE = re.compile(
    rf"^[ \t]*(?:Transcript: )?\[{_TIME} --?> {_TIME}\](.*)|^### Transcription \d+ START \| t0 = (\d{{1,15}}) ms",
    re.MULTILINE,
)
TABLE = re.compile(r"\A\s*(?:start[\t,]end[\t,](?:speaker,)?text[ \t]*$|(?=\d+\t\d+\t[^\t\n]*$))", re.MULTILINE)

_ROW = re.compile(r'(\d{1,15})[\t,](\d{1,15})(?:,[\d?]?(?=,"))?(?:[\t,]"?(.*?)"?)?')
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class ConsoleReader:
    """Reads lines such as `[00:01.000 --> 00:03.500]  Some words`. Other lines are log output.

    whisper.cpp's `stream` prints windows that may overlap, each timed from zero under a heading that gives its start.
    """

    def __init__(self) -> None:
        self._window_start = self._start = self._max_end = self._repeats_until = 0.0

    def read_text(self, text: str, bad_lines: BadLineCollector, line: int = 1) -> Iterator[RecognitionResult]:
        for start_text, end_text, segment_text, window in CONSOLE.findall(_COLOUR.sub("", text)):
            if window:
                self._window_start, self._repeats_until = int(window) / 1000, self._max_end
                continue
            start, end = (
                self._window_start + parse_timestamp(start_text),
                self._window_start + parse_timestamp(end_text),
            )
            opens = is_clock_reset(start, self._start)
            self._start, self._max_end = start, max(self._max_end, end)
            words = [
                word for word in interpolate_segment(segment_text, start, end) if word.start >= self._repeats_until
            ]
            yield RecognitionResult(words, until=end, opens=opens, origin=Origin.WHISPER)


def read_table(text: str, bad_lines: BadLineCollector, line: int = 1) -> Iterator[RecognitionResult]:
    """Yield a result for each row of `start`, `end` and `text`. Times are in milliseconds."""
    start = 0.0
    for number, row in enumerate(map(str.strip, text.split("\n")), line):
        if cells := _ROW.fullmatch(row):
            previous_start, start, end = start, int(cells[1]) / 1000, int(cells[2]) / 1000
            words = interpolate_segment(cells[3] or "", start, end)
            yield RecognitionResult(
                words, until=end, opens=is_clock_reset(start, previous_start), origin=Origin.WHISPER
            )
        elif row and not TABLE.match(row):
            bad_lines.add_line(number, f"{row[:60]!r} is not a start and an end in whole milliseconds, and text")
