"""Timed Text Markup Language, with its profiles DFXP, SMPTE-TT, EBU-TT, EBU-TT-D and IMSC."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from math import inf
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from airproof.ingest.failures import BadLineCollector
from airproof.ingest.files import MAX_FILE_BYTES, check_size
from airproof.ingest.transcripts.captions import CaptionReader
from airproof.ingest.transcripts.cues import RawCue, format_timestamp
from airproof.ingest.transcripts.results import NO_TIMES, RecognitionResult, TranscriptError

START = re.compile(r"\s*(?=<).*?<(?:[\w.-]+:)?tt(?:\s+xml|\s+[\w:]+=|>)", re.DOTALL)
FIRST_LINE = re.compile(r"\s*<(?:\?xml|(?:[\w.-]+:)?tt\b)")

_DOCUMENT_END = re.compile(r"</(?:[\w.-]+:)?tt\s*>")
_CLOCK_TIME = re.compile(r"(?:(\d{1,9}):)?(\d\d?):(\d\d?(?:[.,]\d+)?)(?:[:;](\d{1,4})(?:\.(\d{1,4}))?)?")
_OFFSET_TIME = re.compile(r"(\d{1,20}(?:\.\d+)?)(h|ms|m|s|f|t|)")
_CONTENT_TAGS = ("body", "div", "p", "span")
_UNSPOKEN_RUBY = ("text", "textContainer", "delimiter")
_USUAL_PROGRAMME_START = "10:00:00:00"
"""Broadcast masters begin at this time code."""
_MAX_LEAD_SECONDS = 3600.0


class TtmlReader:
    """Reads one document, or the joined documents of a segmented stream."""

    def __init__(self) -> None:
        self._captions = CaptionReader()
        self._previous_cues: set[RawCue] = set()

    def read_text(self, text: str, bad_lines: BadLineCollector, line: int = 1) -> Iterator[RecognitionResult]:
        for number, document in split_documents(text.splitlines(keepends=True), line):
            try:
                root = _parse_document(document)
                cues = _read_cues(root)
            except TranscriptError as error:
                bad_lines.add_line(number, str(error))
                continue
            # A segment repeats every cue that reaches into it.
            new_cues, self._previous_cues = [cue for cue in cues if cue not in self._previous_cues], set(cues)
            yield from self._captions.read_cues(new_cues, _get_attributes(root).get("lang"))


def split_documents(lines: Iterable[str], first_line: int) -> Iterator[tuple[int, str]]:
    """Yield each document with the number of its first line, as soon as its end tag has come."""
    parts: list[str] = []
    size = 0
    for number, line in enumerate(lines, first_line):
        if not parts:
            first_line, size = number, 0
        check_size(size := size + len(line), MAX_FILE_BYTES, "the TTML document")
        offset = 0
        for end_tag in _DOCUMENT_END.finditer(line):
            yield first_line, "".join([*parts, line[offset : end_tag.end()]])
            parts, first_line, offset = [], number, end_tag.end()
        if parts or line[offset:].strip():
            parts.append(line[offset:])
    if parts:
        yield first_line, "".join(parts)


def _parse_document(document: str) -> Element:
    if "<!ENTITY" in document:
        raise TranscriptError("declares an XML entity, which TTML does not allow")
    try:
        return ElementTree.fromstring(unicodedata.normalize("NFC", document.lstrip()))
    except ElementTree.ParseError as error:
        raise TranscriptError(f"the document that begins here is not well-formed XML ({error})") from None


def _get_local_name(name: str) -> str:
    """The profiles and drafts of TTML use different namespaces for the same names."""
    return name.rpartition("}")[2]


def _get_attributes(element: Element) -> dict[str, str]:
    return {_get_local_name(name): value for name, value in element.attrib.items()}


class _TimeBase:
    """Converts time expressions to seconds, under the timing parameters of the `tt` element."""

    def __init__(self, parameters: dict[str, str]) -> None:
        self.is_timecode = parameters.get("timeBase") == "smpte"
        self._drops_frames = parameters.get("dropMode") == "dropNTSC"
        try:
            self._frame_rate = float(parameters.get("frameRate", 30))
            numerator, denominator = map(int, re.split(r"[\s:]+", parameters.get("frameRateMultiplier", "1 1").strip()))
            self._sub_frame_rate = int(parameters.get("subFrameRate", 1))
            effective_rate = self._frame_rate * numerator / denominator
            default_tick_rate = effective_rate * self._sub_frame_rate if "frameRate" in parameters else 1
            tick_rate = float(parameters.get("tickRate", default_tick_rate))
            if not all(0 < rate < inf for rate in (self._frame_rate, effective_rate, self._sub_frame_rate, tick_rate)):
                raise ValueError
        except (ValueError, ArithmeticError):
            raise TranscriptError("a frame rate, its multiplier or the tick rate is not a positive number") from None
        self._units = {"h": 3600, "m": 60, "s": 1, "": 1, "ms": 0.001, "f": 1 / effective_rate, "t": 1 / tick_rate}

    def parse_time(self, expression: str) -> float:
        if offset := _OFFSET_TIME.fullmatch(expression.strip()):
            return float(offset[1]) * self._units[offset[2]]
        clock = _CLOCK_TIME.fullmatch(expression.strip())
        if not clock:
            raise TranscriptError(f"{expression[:40]!r} is not a TTML time")
        minutes = 60 * int(clock[1] or 0) + int(clock[2])
        seconds = 60 * minutes + float(clock[3].replace(",", "."))
        frames = int(clock[4] or 0) + int(clock[5] or 0) / self._sub_frame_rate
        if not self.is_timecode:
            return seconds + frames * self._units["f"]
        dropped_frames = 2 * (minutes - minutes // 10) if self._drops_frames else 0
        return (seconds * self._frame_rate + frames - dropped_frames) * self._units["f"]


def _read_cues(root: Element) -> list[RawCue]:
    time_base = _TimeBase(_get_attributes(root))
    runs: list[list[tuple[float, float, str]]] = []
    try:
        for body in root.iterfind("{*}body"):
            _collect_text(body, 0.0, inf, time_base, runs)
    except RecursionError:
        raise TranscriptError("its elements are nested too deeply") from None
    paragraphs = [paragraph for paragraph in runs if any(text.strip() for _, _, text in paragraph)]
    if paragraphs and not any(start or end < inf for paragraph in paragraphs for start, end, _ in paragraph):
        raise TranscriptError(NO_TIMES)
    if not paragraphs and any("mage" in name for element in root.iter() for name in (element.tag, *element.attrib)):
        raise TranscriptError("holds its subtitles as images, not as text")
    first_start = min((start for paragraph in paragraphs for start, _, text in paragraph if text.strip()), default=0.0)
    origin = _get_programme_start(root, time_base, first_start)
    return sorted((_build_cue(paragraph, -origin) for paragraph in paragraphs), key=lambda cue: cue.start)


def _get_programme_start(root: Element, time_base: _TimeBase, first_start: float) -> float:
    if stated := root.findtext("{*}head//{*}documentStartOfProgramme"):
        start = time_base.parse_time(stated)
        return start if first_start > start - _MAX_LEAD_SECONDS else 0.0
    start = time_base.parse_time(_USUAL_PROGRAMME_START)
    return start if time_base.is_timecode and abs(first_start - start) < _MAX_LEAD_SECONDS else 0.0


def _collect_text(
    element: Element,
    origin: float,
    parent_end: float,
    time_base: _TimeBase,
    paragraphs: list[list[tuple[float, float, str]]],
) -> float:
    """Append the start, end and text of each run of text under `element`, and return the element's end.

    Its `begin` and `end` count from `origin`: its parent's begin, or in a `seq` container its sibling's end.
    """
    attributes, tag = element.attrib, _get_local_name(element.tag)
    start = origin + (time_base.parse_time(attributes["begin"]) if "begin" in attributes else 0.0)
    end = origin + time_base.parse_time(attributes["end"]) if "end" in attributes else inf
    if "dur" in attributes:
        end = min(end, start + time_base.parse_time(attributes["dur"]))
    if start >= parent_end and origin:
        # Many writers give nested elements absolute times, which as offsets would never be shown.
        start, end = start - origin, end - origin
    active_end = min(end, parent_end)
    if tag == "p":
        paragraphs.append([])
    has_text = tag in ("p", "span") and bool(paragraphs)
    preserves_lines = _get_attributes(element).get("space") == "preserve"

    def add_text(text: str | None) -> None:
        if text and has_text:
            paragraphs[-1].append((start, active_end, text if preserves_lines else text.replace("\n", " ")))

    add_text(element.text)
    children_end = start
    for child in element:
        child_tag = _get_local_name(child.tag)
        if child_tag == "br" and has_text:
            paragraphs[-1].append((start, active_end, "\n"))
        elif child_tag in _CONTENT_TAGS and _get_attributes(child).get("ruby") not in _UNSPOKEN_RUBY:
            child_origin = children_end if attributes.get("timeContainer") == "seq" else start
            children_end = max(children_end, _collect_text(child, child_origin, active_end, time_base, paragraphs))
        add_text(child.tail)
    return end if end < inf else children_end


def _build_cue(runs: list[tuple[float, float, str]], shift: float) -> RawCue:
    """Return a paragraph as a WebVTT cue, with a timestamp before each word that is shown later than the one before."""
    spoken = [run for run in runs if run[2].strip()]
    start, end = min(run[0] for run in spoken), max(run[1] for run in spoken)
    parts, last_start = list[str](), start
    for run_start, _, text in runs:
        starts_word = text[:1].isspace() or not parts or parts[-1][-1:].isspace()
        if run_start > last_start and text.strip() and starts_word:
            parts.append(f"<{format_timestamp(last_start := run_start)}>")
        parts.append(html.escape(text, quote=False))
    return RawCue(start + shift, end + shift, "".join(parts).strip(), shift, False)
