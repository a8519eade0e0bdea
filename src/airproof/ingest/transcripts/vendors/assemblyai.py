"""AssemblyAI. Its times are whole milliseconds."""

from collections.abc import Callable, Iterator
from itertools import groupby, takewhile
from operator import attrgetter

from msgspec import Raw, Struct

from airproof.ingest.transcripts.json_outline import Json
from airproof.ingest.transcripts.results import NO_TIMES, RecognitionResult, TranscriptError, build_word, parse_length
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder
from airproof.schemas.messages import Word


class AssemblyAiWord(Struct, gc=False):
    text: str
    start: int
    end: int
    confidence: float | None = None
    channel: str | int | None = None
    word_is_final: bool = True


class AssemblyAiPassage(Struct, gc=False):
    words: list[AssemblyAiWord]


class AssemblyAiTranscript(Struct, gc=False):
    words: list[AssemblyAiWord] | None = None
    utterances: Raw = Raw(b"null")
    sentences: Raw = Raw(b"null")
    paragraphs: Raw = Raw(b"null")
    text: str | None = None
    status: str = "completed"
    error: str | None = None
    audio_duration: object = None
    audio_end_at: object = None
    language_code: str | None = None


class AssemblyAiRealtimeMessage(Struct, gc=False):
    message_type: str
    audio_start: int
    audio_end: int
    words: Raw


class AssemblyAiTurn(Struct, gc=False):
    turn_order: int
    end_of_turn: bool
    words: Raw
    turn_is_formatted: bool = False
    language_code: str | None = None


class _TurnProgress(Struct, gc=False):
    """The part of a turn that has been emitted."""

    start: int
    formatted: bool
    count: int = 0
    end: int = 0
    closed: bool = False


_decode_transcript, _decode_words = build_decoder(AssemblyAiTranscript), build_decoder(list[AssemblyAiWord])
_decode_passages: Callable[[Json], list[AssemblyAiPassage] | None] = build_decoder(list[AssemblyAiPassage] | None)  # type: ignore[arg-type]


class AssemblyAiBatchFormat(JsonFormat):
    name = "AssemblyAI transcript"
    signatures = (
        *("audio_url status", "words.text audio_duration", "words.text words.confidence !segments !seek"),
        *(f"{key}.words audio_duration" for key in ("utterances", "sentences", "paragraphs")),
    )

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        transcript = _decode_transcript(document)
        if transcript.status != "completed":
            raise TranscriptError(
                f"the job's status is {transcript.status[:40]!r}: {transcript.error or 'not finished'}"
            )
        words = transcript.words
        for passages in (transcript.utterances, transcript.sentences, transcript.paragraphs):
            words = words or [item for passage in _decode_passages(passages) or () for item in passage.words]
        if not words and transcript.text:
            raise TranscriptError(NO_TIMES)
        for channel, run in groupby(words or (), attrgetter("channel")):
            yield RecognitionResult(_convert_words(list(run)), channel, transcript.language_code)
        if length := parse_length(transcript.audio_duration):
            # A job may be told to stop early.
            yield RecognitionResult([], length=min(length, parse_length(transcript.audio_end_at, 1000) or length))


class AssemblyAiRealtimeFormat(StreamFormat[AssemblyAiRealtimeMessage]):
    name = "AssemblyAI real-time transcript"
    signatures = ("message_type audio_start words",)
    schema = AssemblyAiRealtimeMessage

    def convert_messages(self, messages: list[AssemblyAiRealtimeMessage]) -> Iterator[RecognitionResult]:
        for message in messages:
            if message.message_type == "FinalTranscript":
                yield RecognitionResult(
                    _convert_words(_decode_words(message.words)), until=message.audio_end / 1000, streamed=True
                )
            elif self.live:
                yield RecognitionResult([], until=message.audio_start / 1000, streamed=True)


class AssemblyAiTurnFormat(StreamFormat[AssemblyAiTurn]):
    """Each message repeats its turn from the first word, and a finished turn may be sent again, formatted."""

    name = "AssemblyAI turn"
    signatures = ("turn_order end_of_turn",)
    schema = AssemblyAiTurn

    def __init__(self, live: bool = False) -> None:
        super().__init__(live)
        self._turns: dict[int, _TurnProgress] = {}

    def convert_messages(self, messages: list[AssemblyAiTurn]) -> Iterator[RecognitionResult]:
        for (_, _, is_ended), run in groupby(messages, attrgetter("turn_order", "turn_is_formatted", "end_of_turn")):
            turns = list(run)
            # Of an unfinished turn's messages, the last has all the final words of the others.
            for turn in turns if is_ended else turns[-1:]:
                if turn_words := _decode_words(turn.words):
                    yield from self._read_new_words(turn, turn_words)

    def _read_new_words(self, turn: AssemblyAiTurn, turn_words: list[AssemblyAiWord]) -> Iterator[RecognitionResult]:
        start, progress = turn_words[0].start, self._turns.get(turn.turn_order)
        # A new session numbers its turns from zero again.
        if progress is None or (progress.closed and (not turn.end_of_turn or abs(start - progress.start) > 1000)):
            progress = _TurnProgress(start, turn.turn_is_formatted)
            self._turns = {order: item for order, item in self._turns.items() if 0 < turn.turn_order - order < 4}
            self._turns[turn.turn_order] = progress
        if progress.closed:
            return
        final = turn_words if turn.end_of_turn else list(takewhile(attrgetter("word_is_final"), turn_words))
        if turn.turn_is_formatted == progress.formatted:
            new_words = final[progress.count :]
        else:
            new_words = [item for item in final if item.start >= progress.end]
        if new_words:
            progress.count, progress.end, progress.formatted = len(final), new_words[-1].end, turn.turn_is_formatted
        progress.closed = turn.end_of_turn
        yield RecognitionResult(
            _convert_words(new_words), None, turn.language_code, max(progress.end, start) / 1000, streamed=True
        )


def _convert_words(words: list[AssemblyAiWord]) -> list[Word]:
    return [build_word(item.text, item.start / 1000, item.end / 1000, item.confidence) for item in words]
