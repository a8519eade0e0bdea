"""Detect the format of a JSON document, or the error that it reports, from its keys. It may be inside an envelope."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw

from airproof.ingest.transcripts import clips
from airproof.ingest.transcripts.json_outline import Json, JsonOutline
from airproof.ingest.transcripts.results import TranscriptError
from airproof.ingest.transcripts.vendors import (
    assemblyai,
    aws,
    azure,
    deepgram,
    google,
    podcast,
    revai,
    speechmatics,
    vosk,
    whisper,
)
from airproof.ingest.transcripts.vendors.base import JsonFormat
from airproof.schemas import messages
from airproof.schemas.messages import Message


class MessageFormat(JsonFormat):
    name = "airproof message"
    signatures = ("station started_at", "station words", "started_at words")
    is_exclusive = True

    def read_document(self, document: Json) -> Iterable[Message]:
        return (messages.decode_message(bytes(document)),)


_FORMATS: tuple[type[JsonFormat], ...] = (
    *(
        MessageFormat,
        clips.ClipFormat,
        aws.AwsBatchFormat,
        aws.AwsEventFormat,
        aws.AwsResultFormat,
        aws.AwsSnakeCaseEventFormat,
        aws.AwsSnakeCaseResultFormat,
        deepgram.DeepgramBatchFormat,
        deepgram.DeepgramLiveFormat,
        deepgram.DeepgramFluxFormat,
        podcast.PodcastFormat,
    ),
    *(
        speechmatics.SpeechmaticsFormat,
        speechmatics.SpeechmaticsLegacyFormat,
        google.GoogleResponseFormat,
        google.GoogleBatchFormat,
        google.GoogleSilenceFormat,
    ),
    *(
        azure.AzureBatchFormat,
        azure.AzureFastFormat,
        azure.AzureLegacyFormat,
        azure.AzureEventFormat,
        assemblyai.AssemblyAiTurnFormat,
        assemblyai.AssemblyAiRealtimeFormat,
        assemblyai.AssemblyAiBatchFormat,
    ),
    *(
        vosk.VoskTranscriberFormat,
        revai.RevAiBatchFormat,
        revai.RevAiStreamFormat,
        whisper.WhisperCppFormat,
        whisper.TransformersFormat,
        whisper.WhisperFormat,
        vosk.VoskUtteranceFormat,
    ),
    *(google.GoogleResultFormat, whisper.WhisperSegmentFormat, vosk.VoskTextFormat),
)
_SIGNATURES = [(signature.split(), json_format) for json_format in _FORMATS for signature in json_format.signatures]
_FORMATS_WITH_LEADING_KEY = [json_format for json_format in _FORMATS if json_format.leading_key]
_MAX_ENVELOPE_DEPTH = 4
_MAX_KEYS = 200
_MAX_LEADING_CONTROL_MESSAGES = 20
_ERROR_KEYS = frozenset(["error", "errors", "err_msg", "type", "message", "status"])
_EMPTY_VALUES = (b"null", b"false", b'""', b"[]", b"{}")
_REASON_KEYS = ("error", "errors", "err_msg", "reason", "description", "message")


class DetectedPayload(NamedTuple):
    json_format: type[JsonFormat]
    document: Json
    envelope: tuple[str, ...] = ()
    """The key path from the outer document to the payload."""
    items: list[Raw] | None = None
    """The items, if the payload is an array of documents."""
    is_whole_recording: bool = True
    """False for one utterance of a list, which has its own start time."""


def detect_payload(outline: JsonOutline, depth: int = 0) -> DetectedPayload | None:
    """Return the document if it matches a format's signature, else the matching part of its envelope, else None."""
    if json_format := detect_by_leading_key(outline):
        return DetectedPayload(json_format, outline.document)
    if (items := outline.items) is not None:
        # Most arrays in an envelope are unrelated, and may be long.
        payloads = (
            detect_payload(JsonOutline(item), depth + 1)
            for item in items[:_MAX_LEADING_CONTROL_MESSAGES]
            if outline.members
        )
        first = next(filter(None, payloads), None)
        return first and DetectedPayload(first.json_format, outline.document, (), items)
    for paths, json_format in _get_candidate_formats(tuple(outline.members)[:_MAX_KEYS]):
        if (json_format.is_distinctive or not depth) and all(map(outline.has_path, paths)):
            payload = DetectedPayload(json_format, outline.document, is_whole_recording="start" not in outline.members)
            return (_find_nested_payload(outline, depth) if json_format is vosk.VoskTextFormat else None) or payload
    return _find_nested_payload(outline, depth)


def detect_by_leading_key(outline: JsonOutline) -> type[JsonFormat] | None:
    return next(
        (json_format for json_format in _FORMATS_WITH_LEADING_KEY if outline.has_leading_key(json_format.leading_key)),
        None,
    )


@lru_cache(maxsize=256)
def _get_candidate_formats(keys: tuple[str, ...]) -> list[tuple[list[str], type[JsonFormat]]]:
    return [(paths, json_format) for paths, json_format in _SIGNATURES if paths[0].partition(".")[0] in keys]


def _find_nested_payload(outline: JsonOutline, depth: int) -> DetectedPayload | None:
    if depth >= _MAX_ENVELOPE_DEPTH:
        return None
    payloads = {
        key: payload
        for key in outline.get_container_keys()
        if (payload := detect_payload(outline.get_child(key), depth + 1))
    }
    if len(payloads) > 1:
        raise TranscriptError(f"holds several transcripts ({', '.join(list(payloads)[:3])[:100]}); give each a file")
    return next((payload._replace(envelope=(key, *payload.envelope)) for key, payload in payloads.items()), None)


def find_reported_error(outline: JsonOutline, envelope: Sequence[str]) -> str | None:
    """Return the error that a document without words reports at any level of `envelope`, or None."""
    members = outline.members
    if name := next((key for key in members if key.endswith("Exception")), None):
        return f"{name[:60]} {_format_excerpt(members[name])}"
    for key in _ERROR_KEYS & members.keys():
        value = bytes(members[key]).lower()
        if value not in _EMPTY_VALUES if key.startswith("err") else value in (b'"error"', b'"failed"'):
            return _format_excerpt(next((members[key] for key in _REASON_KEYS if key in members), value))
    return (
        find_reported_error(outline.get_child(envelope[0]), envelope[1:])
        if envelope and envelope[0] in members
        else None
    )


def _format_excerpt(value: Json) -> str:
    return " ".join(bytes(value)[:200].decode(errors="replace").split())
