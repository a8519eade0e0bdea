"""Properties of every transcript format."""

import csv
import gzip
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.errors import InputError
from airproof.ingest.files import Upload
from airproof.ingest.inputs import InputReader
from airproof.ingest.transcripts.file_reader import read_file
from airproof.schemas.messages import Word, decode_message, encode_json
from benchmarks import formats

TEXTS = "Le café, Müller & Türk Telekom sell 5FM الجزيرة it's AT&T's news today.".replace(" &", "").split() * 3
WORDS = [Word(text, 1 + index / 2, 0.25, 0.5) for index, text in enumerate(TEXTS)]
for_each_format = pytest.mark.parametrize("format_words", formats.ALL, ids=lambda format_words: format_words.__name__)


@for_each_format
def test_words_round_trip(read_words, format_words):
    words = read_words(format_words(WORDS))
    if format_words in formats.WORD_TIMED:
        assert words == WORDS
    else:
        assert [word.word for word in words] == TEXTS
        assert all(abs(a.start - b.start) < 1.5 for a, b in zip(words, WORDS, strict=True))
        assert any(word.approximate for word in words) or format_words is formats.format_webvtt_rolling


@for_each_format
def test_encoding_and_compression_do_not_change_words(read_words, format_words):
    text = format_words(WORDS)
    windows = text.replace("\n", "\r\n")
    for data in (windows.encode("utf-8-sig"), windows.encode("utf-16"), gzip.compress(f"\n\n{text}".encode())):
        assert read_words(data) == read_words(text)


@for_each_format
def test_corrupt_file_gives_input_error_or_valid_words(format_words):
    rng, data = random.Random(1), format_words(WORDS[:14]).encode()
    for _ in range(40):
        index = rng.randrange(len(data))
        corruption = rng.choice([b"", b"null", b"9" * 400, b"-", b"e999", b'"', b"\n", b"[", b"\0", b"\xff", b"nan"])
        assert_valid_or_input_error(data[:index] + corruption + data[index + rng.choice([0, 1, 5, len(data)]) :])


KEYS = """results items alternatives words word start end text segments channel channels is_final transcript
    Transcript Results result monologues elements type details broadcast_date transcription offsets""".split()  # noqa: SIM905


@settings(max_examples=150)
@given(
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
        max_leaves=8,
    )
)
def test_any_json_gives_input_error_or_valid_words(document):
    assert_valid_or_input_error(json.dumps(document).encode())


def assert_valid_or_input_error(data):
    try:
        for content in read_file(Upload("file", data), []):
            for word in getattr(content, "words", ()):
                decode_message(b'{"station":"a","started_at":"2026-01-01T00:00:00Z","words":[%s]}' % encode_json(word))
    except InputError as error:
        assert str(error).startswith("file: ")


def test_truncated_line_does_not_affect_other_lines(read_with_failure):
    lines = formats.format_deepgram_live(WORDS).splitlines()
    text, failure = read_with_failure(*lines[:3], lines[3][:50], *lines[4:])
    assert text.split() == TEXTS and "line 4: " in failure


def test_invalid_json_error_has_line_number(read_with_failure):
    assert "line 3: is not JSON at column 14" in read_with_failure('{\n  "segments": [\n    {"start" 1}\n  ]\n}')[1]
    assert "cut short" in read_with_failure(formats.format_aws(WORDS)[:500])[1]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b" \n", "is empty"),
        (b"Just what was said, with no times.\n", "is not recogniser output with times"),
        (random.Random(0).randbytes(4000), "is not"),
        (gzip.compress(b"show A 1 1 word\n" * 100)[:-12], "cannot be read"),
        (b"show A 1e12 1 word\n" + b"show A 1 1 word\n", "not seconds into a recording"),
        (b"[" * 100_000 + b"{", "is not"),
        (b"".join(b"show %d 1 1 word\n" % channel for channel in range(33)), "33 channels"),
    ],
    ids=range(7),
)
def test_non_transcript_is_rejected(read_with_failure, data, problem):
    assert problem in read_with_failure(data)[1]


def test_ctm_comments_markers_and_missing_values(read_words):
    words = read_words(
        ";; made by a recogniser\n\nshow\tA  1,5 0,25 Acme(2) 0,5 lex spk1",
        "show A 2 0.1 <sil>\nshow A 2.1 0.1 [noise] NA",
        "show A 2.2 * <unk> NA\nshow A * * <ALT_BEGIN>\nshow A 2 -1 back",
    )
    assert words == [Word("Acme", 1.5, 0.25, 0.5), Word("<unk>", 2.2), Word("back", 2, -1)]


def test_ctm_names_a_bad_line_in_a_long_file(read_with_failure):
    text, failure = read_with_failure(*["show A 1 0.5 word"] * 20_000, "show A soon 0.5 word", "show A 2 0.5 last")
    assert "line 20001: " in failure and text.count("word") == 20_000 and text.endswith("last")


def test_ctm_channels_take_turns_without_breaking_a_phrase(read_text):
    lines = ["c A 1 0.5 coca", "c A 1.5 0.5 cola", "c A 9 0.5 bye", "c B 1.2 0.5 yes", "c B 5 0.5 right"]
    assert read_text(*lines) == "coca cola yes right bye"


def test_a_word_past_the_limit_is_cut_and_not_lost(read_words):
    assert [len(word.word) for word in read_words("show A 1 0.5 " + "ha" * 250)] == [200, 200, 100]


def test_whisper_console_and_tsv(read_starts):
    console = read_starts("Detected language: English", "[01:00.000 --> 01:02.000]  a b")
    assert console == read_starts("start\tend\ttext", "60000\t62000\ta b") == [("a", 60), ("b", 61)]
    assert read_starts("start,end,text", '60000,62000," a b"') == read_starts("[60.00s -> 62.00s] a b") == console


def test_real_files_read_as_expected(shared):
    with (shared / "formats" / "expected.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) >= 24
    for row in rows:
        inputs = InputReader([shared / "formats" / row["file"]])
        words = [word for _, item in inputs.iter_transcripts() for word, _, _ in item.list_words()]
        assert (inputs.failures, len(words)) == ([], int(row["word_count"])), row["file"]
        assert words[0].word.casefold().strip(".,") == row["first_word"].casefold().strip(".,"), row["file"]
        assert words[0].start == pytest.approx(float(row["first_word_start_seconds"] or 0), abs=0.001), row["file"]
