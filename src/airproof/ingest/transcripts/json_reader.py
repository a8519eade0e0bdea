"""Dispatch each JSON document of a file or stream to the reader for its format."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from io import BytesIO
from typing import TypeAlias

import msgspec
from msgspec import Raw

from airproof.errors import AirproofError
from airproof.ingest.failures import MAX_REPORTED_LINES, BadLineCollector
from airproof.ingest.files import MAX_FILE_BYTES
from airproof.ingest.transcripts import clips, json_documents
from airproof.ingest.transcripts.format_detection import (
    DetectedPayload,
    detect_by_leading_key,
    detect_payload,
    find_reported_error,
)
from airproof.ingest.transcripts.json_outline import Json, JsonOutline
from airproof.ingest.transcripts.results import NO_TIMES, UNKNOWN_JSON, RecognitionResult, TranscriptError
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat
from airproof.schemas import messages
from airproof.schemas.messages import Message

Content: TypeAlias = RecognitionResult | Message | clips.LabelledClip

_TIME_MEMBER = re.compile(
    rb'"(?:[\w-]*(?:start|begin|timestamp|offset)[\w-]*|from|times?|ts|t0?|s|st)"\s*:\s*(?:["{\[\s]*(?:PT)?\d|[\[{])',
    re.IGNORECASE,
)
_ITEM_BATCH_SIZE = 200
_MAX_UNKNOWN_DOCUMENTS = 200
_NULL = Raw(b"null")
_JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class JsonReader:
    """Reads the documents of one file or stream, in order. `expected` is their format, if that is known."""

    def __init__(self, bad_lines: BadLineCollector, expected: JsonFormat | None = None, live: bool = False) -> None:
        self._bad_lines = bad_lines
        self._current_reader = expected
        self._live = live
        self._envelope: tuple[str, ...] = ()
        self._readers: dict[type[JsonFormat], JsonFormat] = {}
        self._unknown_lines: list[int] = []
        self._bad_counts: dict[str, int] = {}
        """The count of bad lines at each station's previous message."""

    def read_documents(self, numbered_documents: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, list[Content]]]:
        """Yield the contents of each document, with its first line number."""
        for line, document in numbered_documents:
            yield line, self._read_or_repair(document, line)
        self._check_format_detected()

    def read_whole(self, data: bytes) -> Iterator[Content]:
        """Yield the contents of a file that appears to be one document."""
        decoded: list[Content] = []
        try:
            if not json_documents.DOCUMENT_PREFIX.match(data):
                raise msgspec.DecodeError("Log output precedes the JSON")
            self._read_document(data, 1, decoded)
        except _JSON_ERRORS:
            yield from self._read_each_document(data, 1)
        except AirproofError as error:
            self._bad_lines.add_line(1, str(error))
        else:
            yield from decoded
        self._check_format_detected()

    def read_series(self, blocks: Iterable[bytes]) -> Iterator[Content]:
        """Yield the contents of a file of many documents."""
        line = 1
        for block in blocks:
            decoded = self._try_read_block(block)
            yield from self._read_each_document(block, line) if decoded is None else decoded
            line += block.count(b"\n")
        self._check_format_detected()

    def read_arrays(self, arrays: Iterable[bytes]) -> list[Content] | None:
        """Return the contents of one array that was split into `arrays`.

        Return None on any error, since a part has no line numbers.
        """
        decoded: list[Content] = []
        with suppress(AirproofError, *_JSON_ERRORS):
            for array in arrays:
                if (results := self._try_read_block(array, is_array=True)) is None:
                    self._read_document(array, 1, decoded)
                decoded += results or ()
            self._check_format_detected()
            return None if self._bad_lines.count else decoded
        return None

    def _try_read_block(self, block: bytes, is_array: bool = False) -> list[RecognitionResult] | None:
        """Decode `block` in one call.

        Return None, with no state changed, unless it is all valid in the current format.
        """
        if isinstance(self._current_reader, StreamFormat):
            trial_reader = deepcopy(self._current_reader)
            with suppress(AirproofError, ValueError, *_JSON_ERRORS):
                decoded = trial_reader.read_block(block, self._envelope, is_array)
                self._current_reader = self._readers[type(trial_reader)] = trial_reader
                return decoded
        return None

    def _read_each_document(self, block: bytes, first: int) -> Iterator[Content]:
        for line, document in json_documents.split_documents(BytesIO(block), MAX_FILE_BYTES, first):
            yield from self._read_or_repair(document, line)

    def _read_or_repair(self, document: bytes, line: int) -> list[Content]:
        decoded: list[Content] = []
        try:
            try:
                self._read_document(document, line, decoded)
            except _JSON_ERRORS:
                decoded.clear()
                for repaired in json_documents.repair_json(document):
                    self._read_document(repaired, line, decoded)
        except (AirproofError, msgspec.DecodeError, RecursionError) as error:
            self._bad_lines.add_line(line + getattr(error, "line", 0), str(error))
        if self._current_reader is None and len(self._unknown_lines) + self._bad_lines.count > _MAX_UNKNOWN_DOCUMENTS:
            raise TranscriptError(UNKNOWN_JSON)
        return decoded

    def _check_format_detected(self) -> None:
        if self._current_reader is None and self._unknown_lines:
            raise TranscriptError(UNKNOWN_JSON)

    def _read_document(self, document: Json, line: int, decoded: list[Content]) -> None:
        """Append the contents of `document` to `decoded`.

        Invalid JSON raises `msgspec.DecodeError` before any append.
        """
        # Only these schemas are strict enough to reject the documents of other formats.
        reader, validation_error = self._current_reader, None
        try:
            if isinstance(reader, StreamFormat):
                decoded += reader.read_block(document, self._envelope)
                return
            if reader and reader.is_exclusive and not self._envelope:
                decoded += self._collect_contents(reader.read_document(document), line)
                return
        except (msgspec.ValidationError, messages.BadMessageError) as error:
            validation_error = str(
                error
            )  # Keeping the exception would create a reference cycle that retains the document.
        outline = JsonOutline(document)
        if not detect_by_leading_key(outline) and outline.items is not None and (outline.members or not reader):
            self._read_items(outline.items, line, decoded)
        elif reader and reader.is_exclusive and validation_error:
            raise TranscriptError(f"is not a valid {reader.name}: {validation_error}")
        elif (payload := detect_payload(outline)) and not self._is_quotation(payload):
            if payload.items:
                self._read_items(payload.items, line, decoded)
            else:
                decoded += self._read_payload(payload, line)
        elif reported_error := find_reported_error(outline, self._envelope):
            raise TranscriptError(f"the recogniser reported an error: {reported_error}")
        elif not outline.members and bytes(document)[:1] != b"{":
            raise TranscriptError("is not a JSON object")
        elif reader is None:
            self._unknown_lines.append(line)

    def _is_quotation(self, payload: DetectedPayload) -> bool:
        """Return True if `payload` is in a control message that quotes earlier words, such as a speaker revision."""
        is_nested = len(payload.envelope) > len(self._envelope)
        return (
            is_nested
            and isinstance(self._current_reader, StreamFormat)
            and not issubclass(payload.json_format, StreamFormat)
        )

    def _read_items(self, items: list[Raw], line: int, decoded: list[Content]) -> None:
        for first in range(0, len(items), _ITEM_BATCH_SIZE):
            batch = items[first : first + _ITEM_BATCH_SIZE]
            if first and (results := self._try_read_block(b"\n".join(batch))) is not None:
                decoded += results
                continue
            for number, item in enumerate(batch, first + 1):
                try:
                    if item != _NULL:  # Google's client for Node returns `[response, null, null]`.
                        self._read_document(item, line, decoded)
                except AirproofError as error:
                    self._bad_lines.add_line(line, f"item {number} of the array: {error}")

    def _read_payload(self, payload: DetectedPayload, line: int) -> list[Content]:
        json_format, document, self._envelope = payload.json_format, payload.document, payload.envelope
        if self._current_reader is None and json_format.is_exclusive:
            for unknown_line in self._unknown_lines[:MAX_REPORTED_LINES]:
                self._bad_lines.add_line(unknown_line, f"is not a valid {json_format.name}")
        self._current_reader = self._readers.get(json_format) or self._readers.setdefault(
            json_format, json_format(self._live)
        )
        try:
            decoded = self._collect_contents(self._current_reader.read_document(document), line)
        except (msgspec.ValidationError, messages.BadMessageError) as error:
            raise TranscriptError(f"is not a valid {json_format.name}: {error}") from None
        except TranscriptError as error:
            # Another format may share the keys for text, and keep its times under keys of its own.
            if str(error) == NO_TIMES and _TIME_MEMBER.search(document):
                raise TranscriptError(UNKNOWN_JSON) from None
            raise
        if (
            decoded
            and isinstance(decoded[0], RecognitionResult)
            and payload.is_whole_recording
            and not issubclass(json_format, StreamFormat)
        ):
            decoded[0].opens = True
        return decoded

    def _collect_contents(self, contents: Iterable[Content | TranscriptError], line: int) -> list[Content]:
        valid = []
        for content in list(contents):
            if isinstance(content, TranscriptError):
                self._bad_lines.add_line(line, str(content))
                continue
            if isinstance(content, Message):
                self._mark_loss(content)
            valid.append(content)
        return valid

    def _mark_loss(self, message: Message) -> None:
        """Set `after_loss` on each station's first message after a bad line, since that line's station is unknown."""
        if self._bad_lines.count > self._bad_counts.get(message.station, 0):
            self._bad_counts[message.station] = self._bad_lines.count
            message.after_loss = True
