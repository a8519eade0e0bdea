"""Detect the format of a transcript that is not JSON."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from airproof.ingest.failures import BadLineCollector
from airproof.ingest.transcripts import captions, ctm, cues, ttml, whisper_text
from airproof.ingest.transcripts.results import RecognitionResult

TextReader: TypeAlias = Callable[[str, BadLineCollector, int], Iterator[RecognitionResult]]
"""Takes the text, the collector of its bad lines, and its first line number."""

UNKNOWN_FORMAT = (
    "is not recogniser output with times, in any format that airproof knows (JSON, CTM, WebVTT, SRT or TTML)"
)


def detect_reader(head: str) -> TextReader | None:
    if ttml.START.match(head):
        return ttml.TtmlReader().read_text
    if cues.START.search(head):
        return captions.CaptionReader().read_text
    if whisper_text.TABLE.match(head):
        return whisper_text.read_table
    if whisper_text.CONSOLE.search(head):
        return whisper_text.ConsoleReader().read_text
    lines = [line for line in head.split("\n") if line.strip() and not line.lstrip().startswith(";;")]
    if 2 * sum(ctm.LINE.match(line) is not None for line in lines[:20]) >= len(lines[:20]) and head.strip():
        return ctm.read_ctm
    return None
