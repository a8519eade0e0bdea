"""Hallucinated text is marked suspect, and silence is not coverage, in both files and pipes."""

import json
import random
from datetime import UTC, datetime
from io import BytesIO
from itertools import pairwise

import pytest

from airproof.ingest.inputs import InputReader
from airproof.ingest.live import read_live_messages
from airproof.ingest.transcripts.cues import format_timestamp

STARTED_AT = datetime(2026, 11, 2, 8, tzinfo=UTC)
ADVERT = "Buy your next van from Harlow Motors."
FILLERS = [
    "Thank you.",
    "you",
    "Subtitles by the Amara.org community",
    "Untertitel im Auftrag des ZDF, 2017",
    "Продолжение следует...",
    "ご視聴ありがとうございました",
]


def split_words(start, end, text):
    step = (end - start) / len(text.split())
    return [
        {"word": f" {token}", "start": start + index * step, "end": start + (index + 1) * step}
        for index, token in enumerate(text.split())
    ]


def build_segments(segments, **diagnostics):
    return [{"start": start, "end": end, "text": f" {text}", **diagnostics} for start, end, text in segments]


def format_json(segments):
    return json.dumps({"text": "", "segments": build_segments(segments)})


def format_json_lines(segments):
    return "\n".join(map(json.dumps, build_segments(segments)))


def format_vtt(segments):
    cues = [f"{format_timestamp(start)} --> {format_timestamp(end)}\n{text}\n" for start, end, text in segments]
    return "\n".join(["WEBVTT\n", *cues])


def format_console(segments):
    return "\n".join(f"[{format_timestamp(a)} --> {format_timestamp(b)}]  {text}" for a, b, text in segments)


def format_ctm(segments):
    words = [word for segment in segments for word in split_words(*segment)]
    return "\n".join(f"r 1 {word['start']:.2f} {word['end'] - word['start']:.2f}{word['word']}" for word in words)


SEGMENT_FORMATS = [format_json, format_json_lines, format_vtt, format_console]
FORMATS = [*SEGMENT_FORMATS, format_ctm]


@pytest.fixture(params=["file", "pipe"])
def read_messages(request, write_file):
    def read_content(text):
        inputs = InputReader([write_file(text)], "5FM", STARTED_AT.isoformat())
        if request.param == "file":
            messages = list(inputs.iter_messages())
        else:
            messages = list(read_live_messages(BytesIO(text.encode()), "5FM", STARTED_AT, failures=inputs.failures))
        assert inputs.failures == []
        return messages

    return read_content


def build_speech(start, end):
    return [(second, second + 4, f"Story {second} goes on, reporters say.") for second in range(start, end, 5)]


def get_words(messages):
    return [word for message in messages for word in message.words]


def count_seconds(messages, start, end, no_signal=False):
    """Return the seconds from `start` to `end` that consecutive words and heartbeats give as signal, or as none."""
    points = [(0.0, False)]
    for message in messages:
        times = [*(word.start for word in message.words), message.until]
        for time in times:
            points.append((max(time, points[-1][0]), message.no_signal))
    return sum(
        max(min(later, end) - max(earlier, start), 0)
        for (earlier, _), (later, is_silent) in pairwise(points)
        if is_silent == no_signal and (no_signal or later - earlier <= 15)
    )


@pytest.mark.parametrize("layout", ["segments", "nested words", "separate words", "json lines"])
def test_diagnostics_mark_their_own_segment(read_messages, layout):
    segments = [
        *build_segments([(0, 2, "Good morning.")], no_speech_prob=0.01, compression_ratio=1.2, avg_logprob=-0.2),
        *build_segments([(30, 32, "Harlow Motors.")], no_speech_prob=0.93, compression_ratio=1.2, avg_logprob=-0.2),
        *build_segments([(60, 62, "The news.")], no_speech_prob=0.01, compression_ratio=1.2, avg_logprob=-0.2),
    ]
    words = [split_words(segment["start"], segment["end"], segment["text"]) for segment in segments]
    document = {"text": "", "segments": segments}
    if layout == "nested words":
        document["segments"] = [{**segment, "words": own} for segment, own in zip(segments, words, strict=True)]
    elif layout == "separate words":
        document["words"] = [word for own in words for word in own]
    text = "\n".join(map(json.dumps, segments)) if layout == "json lines" else json.dumps(document)
    assert [word.word for word in get_words(read_messages(text)) if word.suspect] == ["Harlow", "Motors."]


@pytest.mark.parametrize("format_text", SEGMENT_FORMATS)
def test_loop_keeps_one_mention_and_gives_no_coverage(read_messages, format_text):
    messages = read_messages(format_text([(second, second + 3, ADVERT) for second in range(0, 600, 30)]))
    assert [word.suspect for word in get_words(messages) if word.word == "Harlow"] == [False] + [True] * 19
    assert not any(not message.words and not message.end and message.until > 40 for message in messages)


def test_loop_in_a_ctm_is_marked_only_if_whisper_may_have_written_it(read_words):
    segments = [(second, second + 3, ADVERT) for second in range(0, 600, 30)]
    assert sum(word.suspect for word in read_words(format_ctm(segments))) == 19 * 7
    assert not any(word.suspect for word in read_words(format_ctm(segments).lower().replace("motors.", "motors")))


@pytest.mark.parametrize("format_text", FORMATS)
def test_phone_number_and_chorus_are_not_suspect(read_messages, format_text):
    lines = ["Call 555 0199 today."] * 3 + ["Hold on to the night, hold on."] * 8 + ["Thank you."]
    words = get_words(
        read_messages(format_text([(4 * index, 4 * index + 3.5, line) for index, line in enumerate(lines)]))
    )
    assert (len(words), sum(word.suspect for word in words)) == (70, 0)


@pytest.mark.parametrize("format_text", FORMATS)
@pytest.mark.parametrize("duration", [2, 29])
def test_filler_between_speech_is_no_signal(read_messages, format_text, duration):
    filler = [(60 + 30 * index, 60 + 30 * index + duration, text) for index, text in enumerate(FILLERS * 3)]
    messages = read_messages(format_text([*build_speech(0, 50), *filler, *build_speech(600, 650)]))
    assert count_seconds(messages, 55, 600) == 0
    assert count_seconds(messages, 55, 600, no_signal=True) == pytest.approx(545)
    assert count_seconds(messages, 0, 45) == pytest.approx(45) == count_seconds(messages, 600, 645)
    assert all(word.suspect == (55 < word.start < 600) for word in get_words(messages))


@pytest.mark.parametrize("format_text", SEGMENT_FORMATS)
@pytest.mark.parametrize("filler", ["Thank you.", "[BLANK_AUDIO]", "..."])
@pytest.mark.parametrize("count", [1, 10])
def test_transcript_of_filler_alone_is_no_signal(read_messages, format_text, filler, count):
    messages = read_messages(format_text([(30 * index, 30 * index + 29, filler) for index in range(count)]))
    assert count_seconds(messages, 0, 300) < 0.1
    assert count_seconds(messages, 0, 300, no_signal=True) > max(30 * (count - 1), 28)
    assert {word.word for word in get_words(messages)} <= {"Thank", "you."}


@pytest.mark.parametrize("format_text", [format_json, format_json_lines, format_ctm])
def test_music_with_one_filler_phrase_is_coverage(read_messages, format_text):
    messages = read_messages(format_text([*build_speech(0, 50), (150, 151, "Thank you."), *build_speech(290, 300)]))
    assert count_seconds(messages, 0, 295) == pytest.approx(295)


@pytest.mark.parametrize(
    ("during_break", "expected"),
    [
        ([], 0),
        ([(50, 500, "Back after this.")], 0),
        ([(second, second + 5, "We will be right back.") for second in range(50, 500, 5)], 0),
        ([(second, second + 20, "[music]") for second in range(50, 500, 30)], 400),
    ],
    ids=["stopped", "left on screen", "resent", "describing music"],
)
def test_captions_count_only_while_new_cues_come(read_messages, during_break, expected):
    messages = read_messages(format_vtt([*build_speech(0, 50), *during_break, *build_speech(500, 550)]))
    assert count_seconds(messages, 100, 500) == pytest.approx(expected)
    assert count_seconds(messages, 0, 45) == pytest.approx(45) == count_seconds(messages, 500, 545)
    assert not any(message.no_signal for message in messages)


@pytest.mark.parametrize("format_text", FORMATS)
def test_random_broadcast_loses_no_word_and_until_never_passes_one(read_messages, format_text):
    generator = random.Random(3)
    for _ in range(5):
        segments, start = [], 0
        for index in range(60):
            for _ in range(generator.choice([1, 1, 5])):
                segments.append((start, start + 3, generator.choice([*FILLERS[:3], ADVERT, f"Item {index}."])))
                start += generator.choice([4, 30, 30, 200, 700])
        messages = read_messages(format_text(segments))
        assert [word.word for word in get_words(messages)] == " ".join(text for _, _, text in segments).split()
        assert [message.seq for message in messages] == list(range(len(messages)))
        for earlier, later in pairwise(messages):
            assert all(earlier.until <= time for time in [later.until, *(word.start for word in later.words)])
            assert not later.no_signal or all(word.suspect for word in later.words)


def test_function_words_alone_are_not_filler(read_words):
    assert not any(
        word.suspect for word in read_words(format_ctm([(index, index + 1, "la") for index in range(0, 300, 10)]))
    )


def test_split_numbers_are_joined(read_words, read_text):
    pieces = ["$49", ".99", "at", "4", ".5", "%", "for", "1", ",000", "a", ".22"]
    words = read_words(*(f"r 1 {index / 2} 0.5 {piece}" for index, piece in enumerate(pieces)))
    assert [(word.word, word.duration) for word in words[:3]] == [("$49.99", 1), ("at", 0.5), ("4.5%", 1)]
    assert read_text(format_vtt([(0, 5, " ".join(pieces))])) == "$49.99 at 4.5% for 1,000 a .22"


def test_numbers_in_the_apis_word_list_are_restored_from_its_text(read_text):
    words = [{**word, "word": word["word"].strip()} for word in split_words(0, 7, "Only 49 99 or 4 5 today")]
    assert read_text({"text": "Only $49.99, or 4.5% today.", "words": words}) == "Only $49.99 or 4.5% today"


@pytest.mark.parametrize(
    "document",
    [
        {"results": [{"alternatives": [{"transcript": "hello", "timestamps": [["hello", 1.0, 1.3]]}]}]},
        {"text": "hello", "tokens": [{"value": "hello", "start_ms": 1000}]},
        {"language": "en", "segments": [{"content": "hello", "from": 1.0}]},
        {"text": "hello", "segments": [{"text": "hello", "begin": "00:00:01"}]},
    ],
)
def test_timed_json_of_unknown_format_is_reported_as_unknown(read_with_failure, document):
    assert "not the output of a recogniser that airproof knows" in read_with_failure(document)[1]


def test_podcast_transcript(read_words):
    segments = [{"speaker": "Ann", "startTime": 0.5, "endTime": 1, "body": "Hello"}, {"startTime": 2, "body": "a b"}]
    assert [
        (word.word, word.start, word.approximate) for word in read_words({"version": "1.0.0", "segments": segments})
    ] == [
        ("Hello", 0.5, False),
        ("a", 2, True),
        ("b", 2.35, True),
    ]
