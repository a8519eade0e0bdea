"""Saved streams that are long enough to be decoded a block at a time."""

import gzip
import json
from io import BytesIO

import pytest

from airproof.ingest.files import BLOCK_BYTES
from airproof.ingest.transcripts import json_documents
from airproof.schemas.messages import Word
from benchmarks import formats

WORDS = [Word(f"word{index}" + "," * (index % 7 == 0), 1 + index / 2, 0.25, 0.5) for index in range(4200)]
SERIES = [
    format_words
    for format_words in formats.STREAMED
    if format_words not in (formats.format_ctm, formats.format_messages)
]
for_each_stream = pytest.mark.parametrize("format_words", SERIES, ids=lambda format_words: format_words.__name__)


def build_long_stream(format_words):
    words = WORDS[: 24 * (3 * BLOCK_BYTES // len(format_words(WORDS[:24])) + 1)]
    return words, format_words(words)


@for_each_stream
def test_every_final_word_comes_once(read_words, format_words):
    words, text = build_long_stream(format_words)
    assert read_words(text) == read_words(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig"))) == words


@for_each_stream
@pytest.mark.parametrize("bad_line", ['{"cut": "sho', '{"type": "Error", "message": "Error", "reason": "no credit"}'])
def test_late_bad_line_is_reported_and_other_lines_are_read(read_with_failure, format_words, bad_line):
    words, text = build_long_stream(format_words)
    offset = text.index("\n{", 2 * BLOCK_BYTES + 50_000) + 1
    result_text, failure = read_with_failure(text[:offset] + bad_line + "\n" + text[offset:])
    assert result_text.split() == [word.word for word in words]
    assert f"line {text.count(chr(10), 0, offset) + 1}: " in failure


@for_each_stream
def test_times_continue_after_late_restart(read_words, format_words):
    words, text = build_long_stream(format_words)
    both = read_words(text + text)
    assert [word.word for word in both] == [word.word for word in words] * 2
    assert both[len(words)].start > words[-1].start and both[len(words)].approximate


def test_one_word_messages_that_are_sent_twice_count_once(read_words):
    words, text = build_long_stream(formats.format_speechmatics_realtime)
    assert (
        read_words(*(line for index, line in enumerate(text.splitlines()) for _ in range(1 + (index % 11 == 0))))
        == words
    )


def test_punctuation_in_a_message_of_its_own_joins_the_word_before(read_text):
    lines = formats.format_speechmatics_realtime([Word("AT", 1, 0.25), Word("&", 1.25, 0.25), Word("T", 1.5, 0.25)])
    assert read_text(lines) == "AT & T"


def test_a_windows_encoding_that_shows_only_late(read_text):
    _, text = build_long_stream(formats.format_vosk)
    last = {"result": [{"word": "Citroën", "start": 9000, "end": 9001}], "text": "Citroën"}
    assert read_text((text + json.dumps(last, ensure_ascii=False)).encode("cp1252")).endswith(" Citroën")


@pytest.mark.parametrize(
    "format_words", [formats.format_aws_streaming, formats.format_speechmatics_realtime, formats.format_deepgram_live]
)
def test_array_reads_like_stream_and_late_bad_item_is_reported(read_words, read_with_failure, format_words):
    items = list(map(json.loads, format_words(WORDS).splitlines()))
    assert len(items) > 300 and read_words(json.dumps(items, indent=1)) == WORDS
    items.insert(250, {"type": "Error", "message": "Error", "reason": "no credit"})
    result_text, failure = read_with_failure(json.dumps(items))
    assert result_text.split() == [word.word for word in WORDS] and "item 251 of the array" in failure


@for_each_stream
def test_long_array_reads_like_stream_and_truncation_is_reported(read_words, read_with_failure, format_words):
    words, text = build_long_stream(format_words)
    items = [
        json.loads(document) for _, document in json_documents.split_documents(BytesIO(text.encode()), BLOCK_BYTES)
    ] * 2
    array = json.dumps(items, indent=1)
    assert [word.word for word in read_words(array)] == [word.word for word in words] * 2
    assert (
        read_words(json.dumps(items)) == read_words(gzip.compress(array.encode("utf-8-sig"))) == read_words(text + text)
    )
    assert f"line {array.count(chr(10)) - 1}: the JSON is cut short" in read_with_failure(array[:-5])[1]
