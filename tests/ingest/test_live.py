import json
import os
from datetime import UTC, datetime
from io import BytesIO
from itertools import pairwise

import pytest

from airproof.errors import InputError
from airproof.ingest.failures import BadLineCollector
from airproof.ingest.live import read_live_messages
from airproof.ingest.transcripts import cues
from airproof.schemas.messages import Word, decode_message, encode_json
from benchmarks import formats

STARTED_AT = datetime(2026, 11, 2, 8, tzinfo=UTC)
WORDS = [Word(f"word{index}", 1 + index / 2 + 95 * (index >= 24), 0.25, 0.5) for index in range(48)]


def read_pipe(*lines, station="5FM", **options):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    return list(read_live_messages(BytesIO(text.encode()), station, STARTED_AT, **options))


def build_result(start, *texts, final=True, channel=0):
    words = [
        {"word": text, "start": start + index / 2, "end": start + index / 2 + 0.4} for index, text in enumerate(texts)
    ]
    body = {"channel": {"alternatives": [{"words": words}]}, "channel_index": [channel, 2]}
    return {"is_final": final, "start": start, "duration": 2, **body}


def get_words(messages):
    return [word for message in messages for word in message.words]


@pytest.mark.parametrize("format_words", formats.ALL, ids=lambda format_words: format_words.__name__)
def test_a_pipe_gives_the_words_that_a_file_gives(read_words, format_words):
    failures = []
    messages = read_pipe(format_words(WORDS), words_per_message=5, failures=failures)
    assert (get_words(messages), failures) == (read_words(format_words(WORDS)), [])
    assert [decode_message(encode_json(message)).seq for message in messages] == list(range(len(messages)))
    assert [message.end for message in messages] == [False] * (len(messages) - 1) + [True]
    for index, message in enumerate(messages):
        assert all(word.start >= message.until for word in get_words(messages[index + 1 :]))
    assert max(b.until - a.until for a, b in pairwise(messages)) < 20


@pytest.mark.parametrize(
    "format_words",
    [*formats.STREAMED, formats.format_srt, formats.format_webvtt],
    ids=lambda format_words: format_words.__name__,
)
def test_words_are_forwarded_while_the_pipe_is_still_open(format_words):
    read_fd, write_fd = os.pipe()
    os.set_blocking(read_fd, False)  # Waiting for more would look like the end, and so give a message with `end`.
    with os.fdopen(read_fd, "rb") as stream, os.fdopen(write_fd, "wb", buffering=0) as pipe:
        pipe.write(format_words(WORDS[:24]).encode())
        first = next(message for message in read_live_messages(stream, "5FM", STARTED_AT) if message.words)
        assert first.words[0].word == "word0" and not first.end and stream.read()


def test_partials_and_empty_finals_are_heartbeats():
    messages = read_pipe(
        build_result(0), build_result(2), build_result(4, "maybe", final=False), build_result(8, "maybe", final=False)
    )
    assert [(m.words, m.until) for m in messages] == [([], 2), ([], 4), ([], 8), ([], 8)]


def test_silence_without_a_time_follows_the_clock():
    ticks = iter([0, 1, 31, 32, 33])
    utterance = {"result": [{"word": "acme", "start": 1, "end": 2}], "text": "acme"}
    messages = read_pipe(utterance, {"partial": ""}, {"partial": "so"}, clock=lambda: next(ticks))
    assert [message.until for message in messages] == [2, 12, 22, 27, 27]


def test_restart_offset_uses_the_clock():
    ticks = iter([0, 102, 403])
    words = get_words(read_pipe(build_result(100, "one"), build_result(1, "two"), clock=lambda: next(ticks)))
    assert [(word.start, word.approximate) for word in words] == [(100, False), (pytest.approx(402, abs=1), True)]


def test_stereo_is_forwarded_once():
    both = [build_result(1, "buy", "acme", channel=side) for side in (0, 1)]
    assert [word.word for word in get_words(read_pipe(*both, build_result(5, "yes", channel=1)))] == [
        "buy",
        "acme",
        "yes",
    ]


def test_bad_line_warns_immediately_and_reading_continues():
    failures, warnings = [], []
    lines = [
        "Loading model",
        build_result(1, "one"),
        '{"is_final": tr',
        build_result(1e12, "wild"),
        build_result(3, "two"),
    ]
    messages = read_pipe(*lines, failures=failures, warn=warnings.append)
    assert [(word.word, word.start) for word in get_words(messages)] == [("one", 1), ("two", 3)]
    assert warnings == failures and [failure[:22] for failure in failures] == [
        f"standard input, line {n}" for n in (3, 4)
    ]


def test_bad_first_line_is_not_skipped_as_log_output():
    failures = []
    assert len(get_words(read_pipe('{"is_final": tr', build_result(1, "one"), failures=failures))) == len(failures) == 1


def test_piped_message_after_a_bad_line_is_marked_after_loss():
    lines = formats.format_messages(WORDS).splitlines()
    messages = read_pipe(lines[0], lines[1][:40], *lines[2:], station=None)
    assert [message.after_loss for message in messages] == [False, True] + [False] * (len(lines) - 3)


def test_only_messages_need_no_station():
    assert get_words(read_pipe(formats.format_messages(WORDS), station=None)) == WORDS
    with pytest.raises(InputError, match="--station"):
        read_pipe(build_result(1, "one"), station=None)


@pytest.mark.parametrize("line", ["plain words", '{"unknown": 1}'])
@pytest.mark.parametrize("count", [1, 1000])
def test_an_unknown_format_is_refused_without_waiting_for_its_end(line, count):
    stream = BytesIO(f"{line}\n".encode() * count)
    with pytest.raises(InputError, match=r"standard input: .* airproof knows"):
        list(read_live_messages(stream, "5FM", STARTED_AT))
    assert stream.tell() < 300 * len(line)


def test_empty_input_gives_no_messages():
    assert read_pipe("") == []


def test_a_spoken_symbol_on_a_line_of_its_own_is_kept_as_in_a_file(read_text):
    lines = "a 1 1 .2 Canal\na 1 1.2 .1 +\na 1 2 .1 -\na 1 3 .2 tonight\n"
    piped = [
        word.word for message in read_live_messages(BytesIO(lines.encode()), "5FM", None) for word in message.words
    ]
    assert " ".join(piped) == read_text(lines) == "Canal + tonight"


def test_a_line_that_is_shown_again_for_each_word_is_sent_once():
    texts = ["<u>Acme</u> pays", "Acme pays", "Acme <u>pays</u>", "<u>Acme</u> pays"]
    shown = (f"{index}\n00:00:0{index},000 --> 00:00:0{index + 1},000\n{text}\n" for index, text in enumerate(texts, 1))
    assert [word.word for word in get_words(read_pipe(*shown))] == ["Acme", "pays", "Acme", "pays"]


def test_google_interim_results_without_stability_are_skipped():
    def build_response(text, **fields):
        return {"results": [{"alternatives": [{"transcript": text}], "resultEndOffset": "2s", **fields}]}

    assert [word.word for word in get_words(read_pipe(build_response("Ac"), build_response("Acme", isFinal=True)))] == [
        "Acme"
    ]


def test_a_feed_of_captions_keeps_only_its_recent_cues():
    reader, bad_lines = cues.CueParser(), BadLineCollector("feed", [])
    for index in range(3000):
        (cue,) = reader.read_text(
            f"1:{index // 60:02}:{index % 60:02},000 --> 2:00:00,000\nline {index}\n", bad_lines, index
        )
    assert cue.text == "line 2999" and len(reader._segment_cues) < 1100
