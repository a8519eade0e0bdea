"""Saved streams, each with as many partial results and control messages as its recogniser sends."""

from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.formats import parts
from benchmarks.formats.parts import ID, Words, build_word_dicts, dump_json, get_end, join_words, split_phrases


def _format_lines(documents: Iterable[Any], indent: int = -1) -> str:
    return "".join([dump_json(document, indent) + "\n" for document in documents])


def _get_partial_sizes(phrase: Words, partials: int) -> list[int]:
    """Return the word count of each of a phrase's partial results."""
    return [1 + len(phrase) * step // partials for step in range(partials)]


def format_aws_streaming(words: Words) -> str:
    """Write 3 empty events, 13 partial results and a final result for each phrase of 8 words."""

    def iter_events(phrase: Words) -> Iterator[Any]:
        items = [
            {"Content": w.word, "EndTime": get_end(w), "StartTime": w.start, "VocabularyFilterMatch": False}
            | ({"Type": "pronunciation", "Confidence": w.confidence} if spoken else {"Type": "punctuation"})
            for w, spoken in parts.split_punctuation(phrase)
        ]
        yield from [{"Transcript": {"Results": []}}] * 3
        for size in [*_get_partial_sizes(phrase, 13), None]:
            best = {"Items": items[:size], "Transcript": join_words(phrase[:size])}
            result = {"Alternatives": [best], "EndTime": get_end(phrase[:size][-1]), "IsPartial": size is not None}
            yield {"Transcript": {"Results": [result | {"ResultId": ID, "StartTime": phrase[0].start}]}}

    return _format_lines(event for phrase in split_phrases(words, 8) for event in iter_events(phrase))


def format_aws_array(words: Words) -> str:
    """Write the streaming events as one JSON array."""
    return "[" + ", ".join(format_aws_streaming(words).splitlines()) + "]"


def format_google_streaming(words: Words) -> str:
    """Write an interim response for each word, with a stable and an unstable part."""

    def iter_responses(phrase: Words) -> Iterator[Any]:
        for size in _get_partial_sizes(phrase, len(phrase)):
            fields = {"resultEndTime": f"{get_end(phrase[size - 1]):.3f}s", "languageCode": "en-us"}
            portions = ((phrase[: size - 1], 0.9), (phrase[size - 1 : size], 0.01))
            yield {
                "results": [
                    {"alternatives": [{"transcript": join_words(s)}], "stability": p} | fields for s, p in portions
                ]
            }
        yield {"results": [parts.build_google_result(phrase) | {"isFinal": True}], "totalBilledTime": "15s"}

    return _format_lines(response for phrase in split_phrases(words) for response in iter_responses(phrase))


def format_azure_sdk(words: Words) -> str:
    """Write a hypothesis for each word, and a detailed result with five timed alternatives."""

    def build_span(phrase_words: Words) -> dict[str, Any]:
        return {
            "Offset": round(phrase_words[0].start * 1e7),
            "Duration": round((get_end(phrase_words[-1]) - phrase_words[0].start) * 1e7),
        }

    def iter_events(phrase: Words) -> Iterator[Any]:
        for size in _get_partial_sizes(phrase, len(phrase)):
            yield {"Id": ID, "Text": join_words(phrase[:size]), **build_span(phrase[:size]), "Channel": 0}
        best = {"Confidence": 0.9183736} | dict.fromkeys(("Lexical", "ITN", "MaskedITN", "Display"), join_words(phrase))
        timed = [{"Word": w.word, **build_span([w]), "Confidence": w.confidence} for w in phrase]
        result = {
            "Id": ID,
            "RecognitionStatus": "Success",
            **build_span(phrase),
            "Channel": 0,
            "DisplayText": join_words(phrase),
        }
        yield result | {"NBest": [best | {"Words": timed}] * parts.AZURE_ALTERNATIVES}

    return _format_lines(event for phrase in split_phrases(words) for event in iter_events(phrase))


def format_deepgram_live(words: Words) -> str:
    """Write an interim result each second, and events at both ends of a phrase."""
    model = {"name": "general-nova-3", "version": "2025-04-17.21547", "arch": "nova-3"}

    def iter_messages(phrase: Words) -> Iterator[Any]:
        start, timed = phrase[0].start, parts.build_deepgram_words(phrase)
        yield {"type": "SpeechStarted", "channel": [0, 1], "timestamp": start}
        for size in [*_get_partial_sizes(phrase, 5)[1:], None]:
            best = {"transcript": join_words(phrase[:size]), "confidence": 0.9183736, "words": timed[:size]}
            yield (
                {"type": "Results", "channel_index": [0, 1], "duration": round(get_end(phrase[:size][-1]) - start, 3)}
                | {"start": start, "is_final": not size, "speech_final": not size, "channel": {"alternatives": [best]}}
                | {"metadata": {"request_id": ID, "model_info": model, "model_uuid": ID}, "from_finalize": False}
            )
        yield {"type": "UtteranceEnd", "channel": [0, 1], "last_word_end": get_end(phrase[-1])}

    return _format_lines(message for phrase in split_phrases(words) for message in iter_messages(phrase))


def format_assemblyai_streaming(words: Words) -> str:
    """Write the partial turn at each word, then the whole turn twice: plain and formatted."""

    def iter_turns(order: int, phrase: Words) -> Iterator[Any]:
        timed = parts.build_assemblyai_words(phrase, word_is_final=True)
        for size, formatted in [
            *((size, False) for size in _get_partial_sizes(phrase, len(phrase))),
            (None, False),
            (None, True),
        ]:
            turn_words = [*timed[: size - 1], timed[size - 1] | {"word_is_final": False}] if size else timed
            turn = {"turn_order": order, "turn_is_formatted": formatted, "end_of_turn": not size}
            yield turn | {
                "transcript": join_words(phrase[:size]),
                "end_of_turn_confidence": 0.0183,
                "words": turn_words,
            }

    return _format_lines(
        turn | {"type": "Turn"} for item in enumerate(split_phrases(words)) for turn in iter_turns(*item)
    )


def _iter_speechmatics_messages(words: Words) -> Iterator[tuple[Words, Any]]:
    """Yield the messages at the shortest delay: one final per word, and four partials per three words."""
    for phrase in split_phrases(words, 3):
        for index, word in enumerate(phrase):
            span = {"end_time": get_end(word), "start_time": word.start, "transcript": word.word + " "}
            body = {"format": "2.9", "results": parts.build_speechmatics_results([word]), "metadata": span}
            for kind in ["AddPartialTranscript"] * (1 + (index == 0)) + ["AddTranscript"]:
                yield phrase[: index + 1], {"message": kind} | body


def format_speechmatics_realtime(words: Words) -> str:
    return _format_lines(message for _, message in _iter_speechmatics_messages(words))


def format_speechmatics_agent_log(words: Words) -> str:
    """Write the voice-agent library's log: each message in an envelope, among the library's own messages."""

    def iter_payloads() -> Iterator[tuple[Words, Any]]:
        for phrase_words, message in _iter_speechmatics_messages(words):
            yield phrase_words, message
            if message["message"] == "AddPartialTranscript":
                segment = {"speaker_id": "S1", "is_active": True, "timestamp": "2026-11-02T08:00:00.000+00:00"}
                segments = [
                    segment | {"language": "en", "text": join_words(phrase_words), "annotation": ["has_partial"]}
                ]
                span = {"start_time": phrase_words[0].start, "end_time": get_end(phrase_words[-1])}
                yield phrase_words, {"message": "AddPartialSegment", "segments": segments, "metadata": span}
            elif len(phrase_words) > 1:
                yield phrase_words, {"message": "SpeakerStarted", "status": {"is_active": True, "speaker_id": "S1"}}

    return _format_lines(
        (
            {"ts": get_end(phrase_words[-1]), "audio_ts": get_end(phrase_words[-1]), "payload": item}
            for phrase_words, item in iter_payloads()
        ),
        0,
    )


def format_revai_streaming(words: Words) -> str:
    """Write a partial hypothesis for each word."""

    def iter_hypotheses(phrase: Words) -> Iterator[Any]:
        untimed = [{"type": "text", "value": word.word} for word in phrase]
        for size in _get_partial_sizes(phrase, len(phrase)):
            yield {
                "type": "partial",
                "ts": phrase[0].start,
                "end_ts": get_end(phrase[size - 1]),
                "elements": untimed[:size],
            }
        elements = parts.build_revai_elements(phrase)
        yield {"type": "final", "ts": phrase[0].start, "end_ts": get_end(phrase[-1]), "elements": elements}

    return _format_lines(hypothesis for phrase in split_phrases(words) for hypothesis in iter_hypotheses(phrase))


def format_vosk(words: Words) -> str:
    """Write indented JSON, with four partial results per second."""

    def iter_results(phrase: Words) -> Iterator[Any]:
        yield from ({"partial": join_words(phrase[:size])} for size in _get_partial_sizes(phrase, 20))
        yield {"result": build_word_dicts(phrase, "word", "start", "end", "conf"), "text": join_words(phrase)}

    return _format_lines((result for phrase in split_phrases(words) for result in iter_results(phrase)), 2)
