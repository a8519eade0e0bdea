import gzip
import json
import tracemalloc
from datetime import UTC, datetime

import pytest
import xlsxwriter
from msgspec.structs import replace

from airproof.errors import InputError
from airproof.ingest.inputs import InputReader
from airproof.schemas.airtime import from_datetime
from airproof.schemas.messages import Message, Word, decode_message, encode_json
from airproof.schemas.windows import Mention

START = "2026-11-02T08:00Z"
STARTED_AT = datetime(2026, 11, 2, 8, tzinfo=UTC)
CTM = "show A 1 0.5 Acme"


def summarise_recordings(inputs):
    return [(item.station, item.started_at, " ".join(word.word for word in item.words)) for item in inputs]


def test_bad_file_in_directory_is_reported_and_the_rest_are_read(write_file, tmp_path):
    (
        write_file(CTM, name="a.ctm"),
        write_file('{"results": [', name="b.json"),
        write_file("show A 1 0.5 two", name="deep/c.txt"),
    )
    (
        write_file(b"\xff\xfb", name="a.mp3"),
        write_file("x", name=".DS_Store"),
        write_file("station,aired_at,keyword,label", name="l.csv"),
    )
    inputs = InputReader([tmp_path, tmp_path / "a.ctm"], "5FM", START)
    assert summarise_recordings(inputs) == [("5FM", STARTED_AT, "Acme"), ("5FM", STARTED_AT, "two")]
    with pytest.raises(InputError, match=r"^\S+b\.json, line 1: the JSON is cut short$"):
        inputs.raise_failures()


def test_files_with_same_station_and_start_share_a_sequence(write_file, tmp_path):
    write_file("show A 200 0.5 one", name="a.ctm"), write_file("show A 200 0.5 two", name="b.ctm")
    numbers = [message.seq for message in InputReader([tmp_path], "5FM", START).iter_messages()]
    assert numbers == list(range(len(numbers)))


@pytest.mark.parametrize(
    ("options", "problem"),
    [((None, START), "--station"), (("5FM",), "--started-at"), (("5" * 201, START), "station, language or audio link")],
)
def test_a_transcript_needs_a_station_and_a_start(write_file, options, problem):
    inputs = InputReader([write_file(CTM)], *options)
    assert list(inputs) == [] and problem in inputs.failures[0]


def test_bad_options_raise_in_constructor():
    with pytest.raises(InputError, match=r"--started-at: .* no time zone"):
        InputReader([], "5FM", "2026-11-02 08:00")
    with pytest.raises(InputError, match="not a time zone"):
        InputReader([], timezone="Mars/Olympus")


def test_missing_files_and_empty_directories_are_failures(tmp_path):
    inputs = InputReader([tmp_path / "gone.ctm", tmp_path], "5FM", START)
    assert list(inputs) == []
    assert sorted(failure.split(": ")[1] for failure in inputs.failures) == ["cannot be read", "holds no transcripts"]


def test_a_start_in_the_file_name(write_file):
    path = write_file(CTM, name="5FM.2026-11-02_10-00-00.ctm")
    assert summarise_recordings(InputReader([path], "5FM", timezone="Africa/Johannesburg")) == [
        ("5FM", STARTED_AT, "Acme")
    ]


def test_recordings_table_is_read_directly_or_from_its_directory(write_file, tmp_path):
    write_file(CTM, name="in/a.ctm"), write_file("Acme", name="in/a.txt"), write_file("Acme", name="watchlist.txt")
    table = write_file(
        "Path;Station;Started At;Time zone;Language;Reference;Audio URL",
        "in\\a.ctm;5FM;2026-11-02 10:00;Africa/Johannesburg;af;in/a.txt;a.flac",
        name="recordings.csv",
    )
    for path in (table, tmp_path):
        inputs = InputReader([path])
        ((recording, reference),) = inputs.iter_with_references()
        assert (recording.started_at, recording.language, recording.audio_url) == (STARTED_AT, "af", "a.flac")
        assert (reference, len(inputs), inputs.failures) == (tmp_path / "in/a.txt", 1, [])


def test_transcript_missing_from_table_is_reported(write_file, tmp_path):
    (
        write_file(CTM, name="a.ctm"),
        write_file(CTM, name="b.ctm"),
        write_file("path,station,started_at", f"a.ctm,5FM,{START}", name="r.csv"),
    )
    inputs = InputReader([tmp_path])
    assert len(list(inputs)) == 1 and "b.ctm" in inputs.failures[0]


def test_a_workbook_of_recordings(write_file, tmp_path):
    write_file(CTM, name="a.ctm")
    with xlsxwriter.Workbook(tmp_path / "r.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["path", "station", "started_at"])
        sheet.write_row(1, 0, ["a.ctm", 702, datetime.fromisoformat("2026-11-02")])
    assert summarise_recordings(InputReader([tmp_path / "r.xlsx"], timezone="UTC")) == [
        ("702", STARTED_AT.replace(hour=0), "Acme")
    ]


@pytest.mark.parametrize(
    ("start", "problem"),
    [("03/04/2027 08:00", "day/month"), ("2026-10-25 01:30", "happens twice"), ("2026-11-02", "no time of day")],
)
def test_bad_row_is_reported_and_the_rest_are_read(write_file, start, problem):
    write_file(CTM, name="a.ctm")
    table = write_file("path,station,started_at", f"a.ctm,One,{start}", f"a.ctm,Two,{START}", name="r.csv")
    inputs = InputReader([table], timezone="Europe/London")
    assert summarise_recordings(inputs) == [("Two", STARTED_AT, "Acme")]
    assert "line 2, started_at" in inputs.failures[0] and problem in inputs.failures[0]


def test_several_recordings_in_one_file_need_a_row_each(write_file):
    path = write_file("early A 1 0.5 one", "late A 1 0.5 two", name="both.ctm")
    without_table = InputReader([path], "5FM", START)
    assert list(without_table) == [] and "2 recordings (early, late)" in without_table.failures[0]
    table = write_file(
        "path,station,started_at,recording", f"both.ctm,A,{START},late", f"both.ctm,B,{START},early", name="r.csv"
    )
    assert summarise_recordings(InputReader([table])) == [("A", STARTED_AT, "two"), ("B", STARTED_AT, "one")]


@pytest.mark.parametrize("size", [1, 1000, 1_000_000])
@pytest.mark.parametrize("text", ["𝕏" * 200, "a\x01" * 100, "a"], ids=["wide", "controls", "short"])
def test_messages_keep_within_the_limits(write_file, size, text):
    count = 10 if size == 1 else 11_000 if text == "a" else 1500
    path = write_file({"result": [{"word": text, "start": 1 / 3, "end": 2 / 3, "conf": 1 / 3}] * count})
    assert (
        sum(len(decode_message(encode_json(m)).words) for m in InputReader([path], "5FM", START).iter_messages(size))
        == count
    )


def build_clip(reason, query='+"Disney" +"Thursday"', is_station_outside=False):
    words = [
        {"actual_time": index, "word": text, "word_score": 0.8}
        for index, text in ((106.8, "disney"), (108, "thursday"))
    ]
    station = {"station_detail": {"station_name": "5FM", "language": "English", "feed_path": "http://a.example/5.mp3"}}
    details = {"keyword": query, "reject_reason": reason, "broadcast_date": "2026-11-02 10:00:00", "words": words}
    return {
        "keyword": query,
        **({"details": details, **station} if is_station_outside else {"details": details | station}),
    }


@pytest.mark.parametrize(("reason", "is_station_outside"), [(0, False), (1, True)])
def test_a_labelled_clip(write_file, reason, is_station_outside):
    inputs = InputReader(
        [write_file(json.dumps(build_clip(reason, is_station_outside=is_station_outside), indent=2))],
        timezone="Africa/Johannesburg",
    )
    (recording,) = inputs
    assert (recording.station, recording.language, recording.words[0].confidence) == ("5FM", "en", 0.8)
    assert inputs.clip_truths == {Mention("5FM", from_datetime(STARTED_AT) + 106_800, "disney"): reason == 0}


def test_clips_need_a_timezone(write_file):
    inputs = InputReader([write_file(build_clip(0))])
    assert list(inputs) == [] and "--timezone" in inputs.failures[0]


def test_conflicting_clips_give_no_truth(write_file):
    inputs = InputReader(
        [write_file([build_clip(0), build_clip(1, "Disney"), build_clip(0), build_clip(1, "thursday")])], timezone="UTC"
    )
    assert len(list(inputs)) == 4 and [mention.keyword for mention in inputs.clip_truths] == ["thursday"]


MESSAGES = [
    Message("A", STARTED_AT, [Word("one", 1)], "en", seq=7, until=2),
    Message("B", STARTED_AT, [Word("-", 1, -1.0, 7.0)]),
    Message("A", STARTED_AT, [Word("one", 1)], "en", seq=7, until=2),
    Message("A", STARTED_AT, [], seq=8, until=30),
    Message("A", STARTED_AT, [Word("two", 31)], seq=9, end=True),
]
LINES = [encode_json(message) + b"\n" for message in MESSAGES]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: data.decode().encode("utf-16")])
def test_a_recorded_topic_passes_through_unchanged(write_file, pack):
    inputs = InputReader([write_file(pack(b"".join(LINES)))], "ignored")
    assert list(inputs.iter_messages(1)) == MESSAGES
    assert summarise_recordings(inputs) == [("A", STARTED_AT, "one two"), ("B", STARTED_AT, "-")]
    assert inputs.failures == []


@pytest.mark.parametrize(("index", "after_loss_indexes"), [(0, [0, 1]), (1, [1, 2]), (2, [2]), (5, [])])
@pytest.mark.parametrize(
    "line",
    [
        b"oops",
        b"{}",
        b"[]",
        b"7",
        b'{"text": ""}',
        b"\xff\xfe",
        LINES[0][:30],
        LINES[0].replace(b"Z", b""),
        b"{" + b" " * 3_000_000,
    ],
    ids=range(9),
)
def test_malformed_message_is_reported_and_marks_loss_for_each_station(write_file, index, after_loss_indexes, line):
    inputs = InputReader([write_file(b"".join([*LINES[:index], line.strip(b"\n") + b"\n", *LINES[index:]]))])
    assert list(inputs.iter_messages()) == [
        replace(message, after_loss=position in after_loss_indexes) for position, message in enumerate(MESSAGES)
    ]
    (failure,) = inputs.failures
    assert f"line {index + 1}: " in failure


def test_truncated_gzip_keeps_complete_messages(write_file):
    inputs = InputReader([write_file(gzip.compress(b"".join(LINES))[:-8])])
    assert list(inputs.iter_messages()) == MESSAGES and "cannot be read" in inputs.failures[0]


def test_message_file_with_many_bad_lines_takes_constant_memory(write_file):
    inputs = InputReader([write_file(gzip.compress((b"".join(LINES) + b"oops" + b" " * 2000 + b"\n") * 2000))])
    next(inputs.iter_messages())
    tracemalloc.start()
    count = sum(1 for _ in inputs.iter_messages())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 10_000 and peak < 500_000
    assert len(inputs.failures) == 11 and "1,990 more bad lines" in inputs.failures[-1]


def test_error_in_many_rows_is_reported_once(write_file):
    rows = [f"a.ctm,5FM,2026-11-0{day} 08:00" for day in (1, 2, 3)]
    missing_zone, empty = InputReader(
        [write_file("path,station,started_at", *rows, f",5FM,{START}", name="r.csv")]
    ).failures
    assert "line 2, started_at: '2026-11-01 08:00' has no time zone" in missing_zone
    assert missing_zone.endswith("(3 rows have this error: also 3, 4)")
    assert empty.endswith("line 5, path: is empty")


def test_duplicate_is_selected_by_content_and_bad_file_is_reported(write_file, tmp_path):
    (
        write_file("1\n00:00:01,000 --> 00:00:02,000\ncaptions", name="a.srt"),
        write_file({"text": "untimed"}, name="a.json"),
    )
    (
        write_file({"segments": [{"start": 1, "end": 2, "text": "segment"}]}, name="b.json"),
        write_file("b 1 1 1 word", name="b.ctm"),
    )
    inputs = InputReader([tmp_path], "5FM", START)
    assert [text for _, _, text in summarise_recordings(inputs)] == ["captions", "word"]
    assert ["a.json" in failure for failure in inputs.failures] == [True]


def test_captions_are_tried_only_if_the_json_beside_them_has_no_words(write_file, tmp_path):
    (
        write_file({"segments": [{"start": 1, "end": 2, "text": "segment"}]}, name="a.json"),
        write_file("damaged", name="a.srt"),
    )
    (
        write_file({"text": "", "segments": []}, name="b.json"),
        write_file("1\n00:00:01,000 --> 00:00:02,000\ncue", name="b.srt"),
    )
    inputs = InputReader([tmp_path], "5FM", START)
    assert ([text for _, _, text in summarise_recordings(inputs)], inputs.failures) == (["segment", "cue"], [])


def test_empty_whisper_outputs_are_not_errors(write_file, tmp_path):
    (
        write_file({"text": "", "segments": []}, name="a.json"),
        write_file(b"", name="a.srt"),
        write_file("WEBVTT", name="a.vtt"),
    )
    inputs = InputReader([tmp_path], "5FM", START)
    assert ([text for _, _, text in summarise_recordings(inputs)], inputs.failures) == ([""], [])


def test_message_files_are_never_duplicates(write_file, tmp_path):
    for station, name in (("One", "a.json"), ("Two", "a.jsonl")):
        write_file(
            {"station": station, "started_at": "2026-11-02T08:00:00Z", "words": [{"word": "hello", "start": 1}]},
            name=name,
        )
    write_file("a 1 1 1 word", name="a.ctm"), write_file("path,station", "a.ctm,5FM", name="recordings.csv")
    assert sorted(recording.station for recording in InputReader([tmp_path], None, START)) == ["5FM", "One", "Two"]


@pytest.mark.parametrize("timezone", [None, "UTC"])
def test_naive_start_uses_each_station_time_zone(write_file, tmp_path, timezone):
    write_file("a 1 1 1 word", name="a.ctm"), write_file("path,station", "a.ctm,East", "a.ctm,West", name="r.csv")
    zones = {"East": "Africa/Johannesburg", "West": "America/Chicago"}
    inputs = InputReader([tmp_path / "r.csv"], None, "2026-11-03T17:00", timezone, zones.get)
    assert [recording.started_at.utctimetuple().tm_hour for recording in inputs] == [15, 23]


def test_one_recording_in_several_formats_is_read_once_from_the_best(write_file, tmp_path):
    cue = "1\n00:00:01,000 --> 00:00:02,000\n"
    write_file(cue + "captions", name="a.mp3.srt"), write_file(cue + "captions", name="a.mp3.words.vtt")
    (
        write_file({"segments": [{"start": 1, "end": 2, "text": "best"}]}, name="a.mp3.json"),
        write_file("text", name="a.mp3.txt"),
    )
    write_file(cue + "other", name="day 2/a.mp3.srt")
    inputs = InputReader([tmp_path], "5FM", START)
    assert ([text for _, _, text in summarise_recordings(inputs)], inputs.failures) == (["best", "other"], [])
    write_file("path,station", "a.mp3.srt,5FM", name="recordings.csv")
    assert [text for _, _, text in summarise_recordings(InputReader([tmp_path], "5FM", START))] == ["captions", "other"]
