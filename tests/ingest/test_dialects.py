"""The less usual options, versions and client libraries of each recogniser."""

import json

import pytest

from airproof.ingest.inputs import InputReader


def build_google_result(transcript, *words, **fields):
    items = [{"word": text, "startOffset": f"{start}s", "endOffset": f"{start + 0.5}s"} for text, start in words]
    return {"alternatives": [{"transcript": transcript, "words": items}], **fields}


ACME = {"results": [build_google_result("Acme", ("Acme", 1))]}
SEGMENT = {"type": "transcript.text.segment", "start": 1, "end": 2, "text": "Acme"}
TICKS = {"Offset": 10_000_000, "Duration": 5_000_000}


@pytest.mark.parametrize(
    "documents",
    [
        [[ACME, None, None]],
        [{"results": [{"languageCode": "en-us"}, *ACME["results"]]}],
        [{"results": [build_google_result("Acme", ("▁Acme|アクメ", 1), languageCode="ja-jp")]}],
        [{"combinedPhrases": [], "phrases": [{"channel": None, "words": [{"text": "Acme", "offset": 1000}]}]}],
        [{"Offset": 0, "NBest": [{"Display": "Acme", "DisplayWords": [{"DisplayText": "Acme", **TICKS}]}]}],
        [SEGMENT, {"type": "transcript.text.done", "text": "Acme"}],
        [{"segments": [SEGMENT], "word_segments": None}],
        [{"segments": [{"start": 0, "end": 9, "text": "Acme", "words": [[1, 2, " Acme", 0.9]]}]}],
    ],
    ids=["node", "bare result", "reading", "fast preview", "display words", "diarized stream", "null", "tuples"],
)
def test_one_word_at_one_second(read_starts, documents):
    assert read_starts(*documents) == [("Acme", 1)]


def test_google_diarization_on_each_channel(read_text):
    sides = [("a b", [("a", 1), ("b", 2)], 1), ("c", [("c", 5)], 2)]
    results = [
        build_google_result(text * plain, *words, channelTag=side) for plain in (1, 0) for text, words, side in sides
    ]
    assert read_text({"results": results}) == "a b c"


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_failed_file_in_google_batch_is_reported_and_the_rest_are_read(read_with_failure, order):
    files = {
        "a": {"error": {"message": "not found"}},
        "b": {"transcript": ACME},
        "c": {"inlineResult": {"transcript": {}}},
    }
    text, failure = read_with_failure({"results": {f"gs://{name}": files[name] for name in order}})
    assert text == "Acme" and failure.endswith("no transcript of gs://a: not found")


@pytest.mark.parametrize(
    "document",
    [
        {"metadata": {"totalBilledDuration": "3s"}},
        {"Transcript": {"Results": []}},
        {"status": "completed", "audio_url": "a", "text": "", "words": []},
    ],
)
def test_silence_is_a_recording_with_no_words(write_file, document):
    inputs = InputReader([write_file(document)], "5FM", "2026-11-02T08:00Z")
    assert ([recording.words for recording in inputs], inputs.failures) == ([[]], [])


@pytest.mark.parametrize(
    "documents",
    [
        [{"Transcript": {"Results": []}}, {"BadRequestException": {"Message": "timed out"}}],
        [{"RecognitionStatus": "Success", **TICKS}, {"RecognitionStatus": "Error", **TICKS}],
    ],
)
def test_stream_error_is_reported(read_with_failure, documents):
    assert "line 2: the recogniser reported an error" in read_with_failure(*documents)[1]


def test_aws_gives_the_longest_spoken_of_several_languages(write_file):
    languages = [{"language_code": code, "duration_in_seconds": index} for index, code in enumerate(["en-ZA", "af-ZA"])]
    items = [{"start_time": "1", "alternatives": [{"content": "dis"}]}]
    path = write_file(json.dumps({"results": {"language_codes": languages, "items": items}}))
    assert [recording.language for recording in InputReader([path], "RSG", "2026-11-02T08:00Z")] == ["af"]


def test_transformers_chunks_whose_times_start_again(read_starts):
    chunks = [{"text": " a b", "timestamp": [0, 28]}, {"text": " c d", "timestamp": [0, 4]}]
    assert read_starts({"text": "a b c d", "chunks": chunks}) == [("a", 0), ("b", 14), ("c", 28), ("d", 30)]


def test_aws_python_sdk_snake_case_fields(read_starts):
    item = {"content": "Acme", "start_time": 1, "end_time": 2}
    results = [{"is_partial": partial, "alternatives": [{"items": [item]}]} for partial in (True, False)]
    assert (
        read_starts(*results)
        == read_starts(*({"transcript": {"results": [item]}} for item in results))
        == [("Acme", 1)]
    )


def test_azure_translation_result(read_starts):
    final = {"RecognitionStatus": "Success", "Text": "Acme", "Translation": {"Translations": [{"Text": "Akme"}]}}
    assert read_starts({"Text": "Ac", **TICKS}, final | TICKS) == [("Acme", 1)]


def test_azure_overlap_is_distinguished_from_restart(read_starts):
    def build_phrase(text, start, length=1):
        times = {"Offset": start * 10**7, "Duration": length * 10**7}
        return {"RecognitionStatus": "Success", "DisplayText": text, "SpeakerId": "Guest-1", **times}

    starts = read_starts(build_phrase("long", 600, 30), build_phrase("aside", 605), build_phrase("again", 1))
    assert starts == [("long", 600), ("aside", 605), ("again", 631)]


def test_google_results_without_response_or_stability(read_starts):
    interim, final = build_google_result("Ac", resultEndOffset="1.2s"), ACME["results"][0] | {"isFinal": True}
    assert read_starts(interim, final) == read_starts({"results": [interim]}, {"results": [final]}) == [("Acme", 1)]


def test_google_untimed_words_exclude_preceding_music(read_starts):
    (_, first), (_, second) = read_starts(
        {
            "results": [
                build_google_result("one", resultEndOffset="3s"),
                build_google_result("two", resultEndOffset="203s"),
            ]
        }
    )
    assert first < 1 and 199 < second < 203


def test_google_missing_start_is_zero_only_for_first_word(read_starts):
    words = [{"word": "one", "endOffset": "0.5s"}, {"word": "two", "endOffset": "1s"}]
    assert read_starts({"results": [{"alternatives": [{"words": words}]}]}) == [("one", 0), ("two", 0.5)]


def test_vosk_decimal_commas(read_starts):
    assert read_starts('{"result" : [{"conf" : 0,95, "end" : 2,0, "start" : 1,5, "word" : "acme"}]}') == [("acme", 1.5)]


def test_whisper_cpp_vad_tokens_are_shifted_into_their_segment(read_words):
    tokens = [(" Ac", 0, 400), ("me", 400, 800), (" pays", 800, 1200)]
    tool = [{"text": text, "offsets": {"from": start, "to": end}} for text, start, end in tokens]
    server = [{"word": text, "start": start / 1000, "end": end / 1000, "t_dtw": -1} for text, start, end in tokens]
    for document in (
        {"transcription": [{"text": " Acme pays", "offsets": {"from": 30_000, "to": 31_200}, "tokens": tool}]},
        {"segments": [{"text": " Acme pays", "start": 30, "end": 31.2, "words": server}]},
    ):
        assert [(w.word, w.start, w.approximate) for w in read_words(document)] == [
            ("Acme", 30, True),
            ("pays", 30.8, True),
        ]


@pytest.mark.parametrize("timed", [True, False])
def test_whisper_cpp_server_tokens(read_text, timed):
    tokens = [" [", "Mus", "ic", "]", " Ac", "me", " 94", ".", "7"]
    words = [
        {"word": text} | ({"start": index, "end": index + 1, "t_dtw": -1} if timed else {})
        for index, text in enumerate(tokens)
    ]
    assert read_text({"segments": [{"text": "".join(tokens), "start": 0, "end": 9, "words": words}]}) == "Acme 94.7"


def test_whisper_cpp_stream_windows_are_offset_and_deduplicated(read_starts):
    assert read_starts(
        *("### Transcription 0 START | t0 = 20000 ms | t1 = 30000 ms", "[00:00:08.000 --> 00:00:09.000]  one"),
        *("### Transcription 1 START | t0 = 25000 ms | t1 = 35000 ms", "[00:00:03.000 --> 00:00:04.000]  one"),
        "[00:00:06.000 --> 00:00:07.000]  two",
    ) == [("one", 28), ("two", 31)]


def test_whisper_live_sends_segments_again_and_unfinished(read_text):
    one, two = (
        {"start": f"{index}.000", "end": f"{index}.500", "text": text} for index, text in enumerate(["one", "two"])
    )
    done, open_ = {"completed": True}, {"completed": False}
    assert (
        read_text(
            {"segments": [one | open_]}, {"segments": [one | done, two | open_]}, {"segments": [one | done, two | done]}
        )
        == "one two"
    )


@pytest.mark.parametrize(
    "text",
    [
        "[00:00:01.000 --> 00:00:02.000]  (speaker ?) Acme",
        "Transcript: [1.0 --> 2.0]  Acme",
        'start,end,speaker,text\n1000,2000,0," Acme"',
        "1000\t2000\tAcme\n",
        SEGMENT | {"seek": 0, "confidence": 1, "words": [{"text": "Acme", "start": 1, "confidence": 1}]},
    ],
    ids=["whisper.cpp's speakers", "WhisperX's console", "whisper.cpp's CSV", "stable-ts", "whisper-timestamped"],
)
def test_other_ways_of_printing_a_whisper_segment(read_starts, text):
    assert read_starts(text) == [("Acme", 1)]


def test_rev_ai_overlapping_speakers_are_channels(read_starts):
    elements = [
        {"type": "text", "value": text, "ts": index, "end_ts": index + 1} for index, text in enumerate(["one", "two"])
    ]
    assert read_starts({"monologues": [{"speaker": side, "elements": elements} for side in (0, 1)]}) == [
        ("one", 0),
        ("two", 1),
    ]


def test_google_v2_empty_results(read_words):
    assert read_words({"metadata": {"totalBilledDuration": "15s"}, "results": []}) == []


def test_tab_separated_ctm_is_not_detected_as_whisper_tsv(read_starts):
    assert read_starts("4320211\t1\t5.1\t0.3\tAcme\t0.9") == [("Acme", 5.1)]
