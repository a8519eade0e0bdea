"""Recogniser documents nested in another program's or protocol's envelope."""

import json
from io import BytesIO

import pytest

from airproof.ingest.inputs import InputReader
from airproof.ingest.live import read_live_messages
from airproof.schemas.messages import Word
from benchmarks import formats

WORDS = [Word(f"word{index}", 1 + index / 2, 0.25, 0.5) for index in range(24)]
JSON_LINES = [
    format_words
    for format_words in formats.STREAMED
    if format_words not in (formats.format_ctm, formats.format_messages, formats.format_vosk)
]


def build_whisper_document(start, text):
    return {"text": text, "segments": [{"start": start, "end": start + 1, "text": text}], "language": "en"}


def test_every_whole_result_in_a_series_of_envelopes_is_read(read_text):
    chunks = [
        {"chunk": index, "result": build_whisper_document(30 * index, text)}
        for index, text in enumerate(["one", "two", "three"])
    ]
    assert read_text(*chunks) == read_text(chunks) == read_text({"chunks of the day": chunks}) == "one two three"


def test_error_after_batch_result_is_reported(read_with_failure):
    text, failure = read_with_failure(
        build_whisper_document(0, "one"), {"error": {"message": "no credit"}}, build_whisper_document(30, "two")
    )
    assert text == "one two" and "line 2" in failure and "no credit" in failure


@pytest.mark.parametrize("format_words", JSON_LINES, ids=lambda format_words: format_words.__name__)
def test_a_stream_in_an_envelope_keeps_its_words_and_its_errors(read_words, read_with_failure, format_words):
    messages = [{"type": "Begin"}, *map(json.loads, format_words(WORDS).splitlines())]
    assert (
        read_words({"session": 1, "messages": messages}) == read_words(*({"data": item} for item in messages)) == WORDS
    )
    messages.append({"type": "Error", "message": "Error", "reason": "no credit"})
    for documents in ([{"messages": messages}], [{"data": item} for item in messages]):
        text, failure = read_with_failure(*documents)
        assert len(text.split()) == len(WORDS) and "no credit" in failure


def test_words_quoted_in_control_message_are_not_duplicated(read_words):
    turns = list(map(json.loads, formats.format_assemblyai_streaming(WORDS).splitlines()))
    ended = next(index for index, turn in enumerate(turns) if turn["turn_is_formatted"])
    turns.insert(ended + 1, {"type": "SpeakerRevision", "revisions": [{"words": turns[ended]["words"]}]})
    assert read_words(*turns) == WORDS


def test_server_sent_events(read_starts):
    events = [{"type": "transcript.text.delta", "delta": "Ac"}, build_whisper_document(1, "Acme")["segments"][0]]
    assert read_starts(*(f"data: {json.dumps(event)}\n" for event in events), "event: done\ndata: [DONE]") == [
        ("Acme", 1)
    ]


CHUNKED = [
    formats.format_whisper,
    formats.format_deepgram,
    formats.format_google,
    formats.format_aws,
    formats.format_speechmatics,
    formats.format_srt,
]


@pytest.mark.parametrize(
    "format_words", [*CHUNKED, formats.format_webvtt], ids=lambda format_words: format_words.__name__
)
def test_whole_results_that_are_each_timed_from_zero_never_overlap(write_file, format_words):
    text = "".join(format_words(WORDS).replace("word1", name).rstrip() + "\n\n" for name in ("early", "late"))
    path = write_file(text)
    inputs = InputReader([path], "5FM", "2026-11-02T08:00Z")
    assert list(inputs) == [] and "holds 2 recordings (1, 2)" in inputs.failures[0]
    rows = (f"{path.name},5FM,2026-11-02T08:0{number}Z,{number}" for number in (1, 2))
    listed = InputReader([write_file("path,station,started_at,recording", *rows, name="r.csv")])
    assert [(item.started_at.minute, len(item.words)) for item in listed] == [(1, 24), (2, 24)]
    piped = [
        word.start for message in read_live_messages(BytesIO(text.encode()), "5FM", None) for word in message.words
    ]
    assert len(piped) == 48 and piped == sorted(piped)


SPANS = [(0, 14, "long"), (4, 5, "aside"), (1200, 1275, "longer"), (1205, 1206, "yes"), (1280, 1281, "Acme")]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(json.dumps({"start": a, "end": b, "text": segment_text}) for a, b, segment_text in SPANS),
        json.dumps(
            [{"start": a, "words": [{"word": segment_text, "start": a, "end": b}]} for a, b, segment_text in SPANS]
        ),
        "\n".join(f"[{a}.0 --> {b}.0] {segment_text}" for a, b, segment_text in SPANS),
        "\n".join(f"{a}000\t{b}000\t{segment_text}" for a, b, segment_text in SPANS),
        "\n".join(
            f"1\n0:{a // 60}:{a % 60} --> 0:{b // 60}:{b % 60}\n{segment_text}\n" for a, b, segment_text in SPANS
        ),
    ],
    ids=["segments", "utterances", "console", "table", "cues all numbered 1"],
)
def test_overlapping_speakers_are_one_recording(write_file, text):
    (recording,) = InputReader([write_file(text)], "5FM", "2026-11-02T08:00Z")
    piped = [word for message in read_live_messages(BytesIO(text.encode()), "5FM", None) for word in message.words]
    assert [word.start for word in recording.words] == [word.start for word in piped] == [a for a, _, _ in SPANS]


def test_segments_that_count_from_zero_again_are_another_recording(write_file):
    lines = [{"start": start, "end": start + 2, "text": "word"} for start in (1, 25, 2, 20)]
    assert [len(words) for _, words in InputReader([write_file(*lines)]).iter_words()] == [2, 2]


def test_bad_item_in_later_array_does_not_affect_other_items(read_with_failure):
    def build_vosk_result(text, start):
        return {"result": [{"word": text, "start": start, "end": start + 1}], "text": text}

    text, failure = read_with_failure(
        [build_vosk_result("one", 1)], [build_vosk_result("two", 3), {"text": "untimed"}, build_vosk_result("three", 5)]
    )
    assert text == "one two three" and "line 2: item 2 of the array" in failure
