"""Read one transcript or message file, detecting its format from its content."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from io import BufferedReader, BytesIO
from itertools import chain, islice
from typing import Any, NamedTuple

from airproof.errors import InputError
from airproof.ingest.failures import BadLineCollector
from airproof.ingest.files import (
    BLOCK_BYTES,
    BinaryStream,
    FileSource,
    decode_text,
    detect_encoding,
    open_source,
    read_rest,
)
from airproof.ingest.transcripts import json_documents, text_formats
from airproof.ingest.transcripts.clips import LabelledClip
from airproof.ingest.transcripts.format_detection import MessageFormat
from airproof.ingest.transcripts.json_reader import JsonReader
from airproof.ingest.transcripts.results import (
    Origin,
    RecognitionResult,
    TranscriptError,
    clean_words,
    enforce_limits,
    get_language_code,
)
from airproof.ingest.transcripts.screening import screen_recording
from airproof.ingest.transcripts.timeline import RestartTracker, merge_channels
from airproof.schemas.messages import MAX_MESSAGE_BYTES, Message, Word
from airproof.schemas.recordings import RecordingGap

_HEAD_LINES = 20
_HEAD_CHARACTERS = 20_000
_WHISPER_CPP = (b'{\n\t"systeminfo"', b'{\r\n\t"systeminfo"')
"""Its files are UTF-8, except for tokens that contain part of a character. The segments' text is intact."""
_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_MESSAGE_KEYS = (b'"station"', b'"started_at"', b'"words"')


class Transcript(NamedTuple):
    """One recording's words. `recording` is its name, if the format has one."""

    words: list[Word]
    language: str | None = None
    recording: str = ""
    length: float | None = None
    channels: Sequence[list[Word]] = ()
    """The words of each channel, including the echoes that `words` omits."""
    gaps: Sequence[RecordingGap] = ()

    def list_words(self) -> list[tuple[Word, int, bool]]:
        """Return each word with its channel number and whether it is an echo: `words` first, then the echoes."""
        unlisted = {id(word): (word, number) for number, words in enumerate(self.channels, 1) for word in words}
        primary = [(*unlisted.pop(id(word), (word, 1)), False) for word in self.words]
        return primary + [(*echo, True) for echo in unlisted.values()]


def read_file(source: FileSource, failures: list[str]) -> Iterator[Transcript | Message | LabelledClip]:
    """Yield the contents of `source`. Bad lines go to `failures`; an unreadable file raises `InputError`.

    A message file or a saved recogniser stream is read incrementally. Any other file is read whole.
    """
    bad_lines = BadLineCollector(str(source), failures)
    try:
        with open_source(source) as stream:
            lines = iter(partial(stream.readline, 2 * MAX_MESSAGE_BYTES), b"")
            head = []
            for line in islice(lines, _HEAD_LINES):
                head.append(line)
                if line.removeprefix(json_documents.BOM).startswith(b"{") and all(key in line for key in _MESSAGE_KEYS):
                    yield from _read_messages(chain(head, lines), bad_lines)
                    return
                if not line.endswith(b"\n"):
                    break
            yield from _read_contents(b"".join([*head, stream.read(BLOCK_BYTES)]), stream, bad_lines)
    except TranscriptError as error:
        raise InputError(f"{source}: {error}") from None


def _read_messages(lines: Iterable[bytes], bad_lines: BadLineCollector) -> Iterator[Any]:
    for _, contents in JsonReader(bad_lines, MessageFormat()).read_documents(
        json_documents.split_documents(lines, MAX_MESSAGE_BYTES)
    ):
        yield from contents


def _read_contents(
    head: bytes, stream: BinaryStream, bad_lines: BadLineCollector
) -> Iterable[Transcript | Message | LabelledClip]:
    first_block, is_whisper_cpp = head[:BLOCK_BYTES], head.startswith(_WHISPER_CPP)
    # The JSON decoder reads UTF-8 directly, which saves several passes over a long file.
    if (
        not is_whisper_cpp
        and _is_json(first_block.decode("utf-8-sig", "replace"))
        and detect_encoding(first_block) in _UTF8
    ):
        return _read_json(head.removeprefix(json_documents.BOM), stream, bad_lines)
    data = read_rest(stream, bad_lines.name, head=head)
    text = data.decode(errors="replace") if is_whisper_cpp else decode_text(data, bad_lines.name)
    if not text or text.isspace():
        raise TranscriptError("is empty")
    if _is_json(text):
        stream = BufferedReader(BytesIO(text.encode()))
        return _read_json(stream.read(BLOCK_BYTES), stream, bad_lines)
    if reader := text_formats.detect_reader(text[:_HEAD_CHARACTERS].lstrip()):
        return _assemble_transcripts(reader(text, bad_lines, 1), bad_lines)
    raise TranscriptError(text_formats.UNKNOWN_FORMAT)


def _is_json(text: str) -> bool:
    """Return True if `text` starts with JSON, or has JSON after log output."""
    head = text[:_HEAD_CHARACTERS].lstrip()
    return bool(
        json_documents.START.match(head) or (not text_formats.detect_reader(head) and json_documents.START.search(head))
    )


def _read_json(
    head: bytes, stream: BinaryStream, bad_lines: BadLineCollector
) -> Iterator[Transcript | Message | LabelledClip]:
    if json_documents.is_series(head):
        return _assemble_transcripts(
            JsonReader(bad_lines).read_series(json_documents.read_blocks(head, stream, bad_lines.name)), bad_lines
        )
    if (
        json_documents.is_long_array(head) and getattr(stream, "fileobj", stream).seekable()
    ):  # gzip always claims to be.
        offset, trial_reader = stream.tell(), JsonReader(BadLineCollector(bad_lines.name, []))
        contents = trial_reader.read_arrays(json_documents.split_array(head, stream, bad_lines.name))
        if contents is not None and not stream.peek(1):
            return _assemble_transcripts(contents, bad_lines)
        stream.seek(offset)
    return _assemble_transcripts(
        JsonReader(bad_lines).read_whole(read_rest(stream, bad_lines.name, json_documents.MAX_JSON_BYTES, head)),
        bad_lines,
    )


def _assemble_transcripts(
    contents: Iterable[RecognitionResult | Message | LabelledClip], bad_lines: BadLineCollector
) -> Iterator[Transcript | Message | LabelledClip]:
    """Yield the messages and clips in `contents`, then the transcripts assembled from its results."""
    restarts = RestartTracker()
    recordings: dict[str, dict[object, list[Word]]] = defaultdict(lambda: defaultdict(list))
    languages: dict[str, Counter[str]] = defaultdict(Counter)
    lengths: dict[str, float] = {}
    gaps: dict[str, list[RecordingGap]] = defaultdict(list)
    origin, result = Origin.VENDOR, None
    for result in contents:
        if not isinstance(result, RecognitionResult):
            yield result
            continue
        restarts.align_result(result)
        channels = recordings[result.recording]
        if result.length:
            lengths[result.recording] = max(lengths.get(result.recording, 0.0), result.length)
        if result.gap:
            gaps[result.recording].append(result.gap)
        if result.retracts:
            channels[result.channel].clear()
        if result.words:
            origin = result.origin
            clean_words(result.words, channels[result.channel])
            if result.language:
                languages[result.recording][result.language] += len(result.words)
    if result is None and not bad_lines.count:
        yield Transcript([])  # A stream with no final word is a recording of silence.
    transcripts = []
    for name, channels in recordings.items():
        channel_words = [enforce_limits(words) for words in channels.values() if words]
        language = get_language_code(languages[name].most_common(1)[0][0]) if name in languages else None
        number = "1" if restarts.recording_count > 1 else ""
        words, length = merge_channels(channel_words), lengths.get(name)
        silences = screen_recording(words, origin, length)
        transcripts.append(
            Transcript(words, language, name or number, length, channel_words, sorted(gaps[name] + silences))
        )
    yield from transcripts
