"""Each vendor's edge cases, in small documents that follow its documentation."""

import json

import pytest

from airproof.ingest.inputs import InputReader


def build_aws_item(text, start=None, end=None):
    times = {} if start is None else {"start_time": str(start), "end_time": str(end)}
    return {"alternatives": [{"confidence": "0.9", "content": text}, {"content": "no"}], **times}


def test_aws_attaches_punctuation_and_drops_masked_words(read_words):
    items = [
        build_aws_item("Acme", 1, 1.5),
        build_aws_item(","),
        build_aws_item("***", 2, 2.5),
        build_aws_item("yes", 3, 3.25),
    ]
    words = read_words({"results": {"transcripts": [], "items": items}})
    assert [(w.word, w.start, w.duration, w.confidence) for w in words] == [
        ("Acme,", 1, 0.5, 0.9),
        ("yes", 3, 0.25, 0.9),
    ]


def test_aws_stereo_is_read_once(read_text):
    left, right = ([build_aws_item("buy", 1 + lag, 1.4), build_aws_item("Acme", 1.5 + lag, 2)] for lag in (0, 0.02))
    channels = {"channels": [{"items": left}, {"items": [*right, build_aws_item("alone", 9, 9.5)]}]}
    assert (
        read_text({"results": {"transcripts": [], "channel_labels": channels, "items": left + right}})
        == "buy Acme alone"
    )


def test_aws_event_in_its_sdk_envelope(read_starts):
    result = {"IsPartial": False, "Alternatives": [{"Items": [{"Content": "Acme", "StartTime": 2, "EndTime": 3}]}]}
    assert (
        read_starts({"TranscriptEvent": {"Transcript": {"Results": [result]}}}) == read_starts(result) == [("Acme", 2)]
    )


def build_google_result(*words, transcript="x", **fields):
    items = [{"word": text, "startTime": f"{start}s", "endTime": f"{start + 0.5}s"} for text, start in words]
    return {"alternatives": [{"transcript": transcript, "words": items}], **fields}


@pytest.mark.parametrize(
    "times",
    [
        {"startTime": "12.600s", "endTime": "13s"},
        {"startTime": {"seconds": "12", "nanos": 600000000}, "endTime": {"seconds": "13"}},
        {"start_time": {"seconds": 12, "nanos": 600000000}, "end_time": {"seconds": 13}},
        {"startOffset": "12.6s", "endOffset": "13s"},
        {"start_offset": 12.6, "end_offset": 13},
    ],
)
def test_google_times(read_words, times):
    (word,) = read_words({"results": [{"alternatives": [{"words": [{"word": "Acme", "confidence": 0, **times}]}]}]})
    assert (word.start, word.duration, word.confidence, word.approximate) == (12.6, 0.4, None, False)


@pytest.mark.parametrize("zero", [{}, {"startTime": {}}])
def test_google_leaves_out_a_start_of_zero(read_words, zero):
    (word,) = read_words({"results": [{"alternatives": [{"words": [{"word": "Acme", "endTime": "1s", **zero}]}]}]})
    assert (word.start, word.duration, word.approximate) == (0, 1, False)


@pytest.mark.parametrize("transcript", ["", "a b c"])
def test_google_diarization_repeats_no_word(read_text, transcript):
    everything = build_google_result(("a", 1), ("b", 2), ("c", 3), transcript=transcript)
    assert (
        read_text({"results": [build_google_result(("a", 1), ("b", 2)), build_google_result(("c", 3)), everything]})
        == "a b c"
    )


def test_google_diarization_may_hold_the_only_times(read_starts):
    results = [{"alternatives": [{"transcript": "a b"}]}, build_google_result(("a", 1), ("b", 2), transcript="")]
    assert read_starts({"results": results}) == [("a", 1), ("b", 2)]


def test_google_stream_skips_interim_results_and_continues_after_restart(read_words):
    words = read_words(
        {"results": [{"alternatives": [{"transcript": "wrong"}], "stability": 0.01, "resultEndTime": "1s"}]},
        {"results": [build_google_result(("first", 280), isFinal=True, resultEndTime="290s")]},
        {"results": [{"alternatives": [{"transcript": "wrong"}], "resultEndTime": "1s"}]},
        {"results": [build_google_result(("second", 2), isFinal=True, resultEndTime="3s")]},
    )
    assert [(w.word, w.start, w.approximate) for w in words] == [("first", 280, False), ("second", 292, True)]


def test_google_batch_of_files_keeps_them_apart(write_file):
    files = {
        f"gs://b/{name}": {"inlineResult": {"transcript": {"results": [build_google_result((name, 1))]}}}
        for name in "ab"
    }
    found = InputReader([write_file({"done": True, "response": {"results": files}})]).iter_words()
    assert [(name[-8:], words[0].word) for name, words in found] == [("gs://b/a", "a"), ("gs://b/b", "b")]


def test_azure_batch_with_iso_times_and_display_words(read_words):
    items = [{"displayText": "Acme.", "offset": "PT1H1M0.22S", "duration": "PT0.5S"}]
    phrase = {"offset": "PT1H1M", "duration": "PT2S", "nBest": [{"display": "Acme.", "displayWords": items}]}
    (word,) = read_words(
        {"recognizedPhrases": [phrase, {"recognitionStatus": "NoMatch", "offset": "PT2H", "nBest": []}]}
    )
    assert (word.word, word.start, word.duration) == ("Acme.", 3660.22, 0.5)


def test_azure_fast(read_starts):
    span = {"offsetMilliseconds": 960, "durationMilliseconds": 640}
    phrase = {"text": "Acme", "words": [{"text": "Acme", **span}], **span}
    assert read_starts({"combinedPhrases": [], "phrases": [phrase]}) == [("Acme", 0.96)]


def test_azure_sdk_without_word_times(read_words):
    span = {"Offset": 10_000_000, "Duration": 20_000_000}
    final = {"RecognitionStatus": "Success", "NBest": [{"Display": "Buy it.", "Words": None}], **span}
    words = read_words([{"Text": "by", **span}, final, {"RecognitionStatus": "EndOfDictation", "Offset": 40_000_000}])
    assert [(w.word, w.start, w.duration, w.approximate) for w in words] == [("Buy", 1, 1, True), ("it.", 2, 1, True)]


def build_deepgram_result(text, start, final=True, channel=0):
    words = [{"word": text.lower(), "punctuated_word": text, "start": start, "end": start + 0.5}]
    body = {"channel": {"alternatives": [{"transcript": text, "words": words}]}, "channel_index": [channel, 2]}
    return {"type": "Results", "is_final": final, "speech_final": False, "start": start, "duration": 1, **body}


def test_deepgram_live_among_its_control_messages(read_text):
    ended = {"type": "UtteranceEnd", "channel": [0, 1], "last_word_end": 2}
    stream = [
        {"type": "Metadata"},
        build_deepgram_result("Ack", 1, final=False),
        build_deepgram_result("Acme", 1),
        ended,
        build_deepgram_result("Now.", 3),
    ]
    assert read_text(*stream) == read_text(stream) == read_text("".join(map(json.dumps, stream))) == "Acme Now."


def test_a_final_result_sent_twice_counts_once(read_text):
    assert (
        read_text(build_deepgram_result("Acme", 1), build_deepgram_result("Acme", 1), build_deepgram_result("Acme", 2))
        == "Acme Acme"
    )


def test_deepgram_flux(read_starts):
    turn = {"type": "TurnInfo", "audio_window_start": 4, "audio_window_end": 6, "words": [{"word": "a"}, {"word": "b"}]}
    assert read_starts(turn | {"event": "EagerEndOfTurn"}, turn | {"event": "EndOfTurn"}) == [("a", 4), ("b", 5)]


def build_turn(order, text, start=0, final=9, end=False, formatted=False):
    words = [
        {"text": item, "start": start + 500 * index, "end": start + 500 * index + 400, "word_is_final": index < final}
        for index, item in enumerate(text.split())
    ]
    return {"type": "Turn", "turn_order": order, "end_of_turn": end, "turn_is_formatted": formatted, "words": words}


def test_assemblyai_turns_give_each_word_once(read_starts):
    assert read_starts(
        {"type": "Begin", "id": "x"},
        build_turn(0, "buy ack", final=1),
        build_turn(0, "buy acme", end=True),
        build_turn(1, "no", 5000, final=0),
        build_turn(0, "Buy Acme.", end=True, formatted=True),
        build_turn(1, "Now!", 5000, end=True, formatted=True),
    ) == [("buy", 0), ("acme", 0.5), ("Now!", 5)]


def test_assemblyai_new_session_numbers_turns_from_zero(read_text):
    assert (
        read_text(
            build_turn(0, "one two", 9000, end=True), build_turn(0, "three"), build_turn(0, "three four", end=True)
        )
        == "one two three four"
    )


def test_assemblyai_older_realtime(read_starts):
    body = {"audio_start": 0, "audio_end": 1500, "words": [{"text": "Acme", "start": 250, "end": 900}]}
    stream = [{"message_type": kind, **body} for kind in ("PartialTranscript", "FinalTranscript")]
    assert read_starts({"message_type": "SessionBegins"}, *stream) == [("Acme", 0.25)]


def test_assemblyai_failed_job_is_refused(read_with_failure):
    assert "no audio" in read_with_failure({"audio_url": "a", "status": "error", "error": "no audio", "words": None})[1]


def test_speechmatics_entities_and_translations(read_text):
    def build_item(kind, text, start):
        return {"type": kind, "start_time": start, "end_time": start, "alternatives": [{"content": text}]}

    results = [
        build_item("entity", "$5", 1),
        {"type": "speaker_change", "start_time": 2},
        build_item("punctuation", ".", 2),
    ]
    translation = {"message": "AddTranslation", "results": [{"content": "cinq", "start_time": 1}]}
    assert read_text({"message": "AddTranscript", "metadata": {}, "results": results}, translation) == "$5."


@pytest.mark.parametrize(
    "build_body",
    [lambda text: {"segment": {"transcript": text}}, lambda text: {"segments": [{"speaker_id": "S1", "text": text}]}],
)
def test_speechmatics_segments_count_unless_they_repeat_timed_words(read_words, read_starts, build_body):
    span = {"metadata": {"start_time": 1, "end_time": 2}}
    partial, final = (
        {"message": "AddPartialSegment"} | build_body("ack"),
        {"message": "AddSegment"} | build_body("Acme pays"),
    )
    words = read_words({"message": "RecognitionStarted"}, partial | span, final | span)
    assert [(word.word, word.start, word.approximate) for word in words] == [("Acme", 1, True), ("pays", 1.5, True)]
    timed = {"message": "AddTranscript", "results": [{"start_time": 1.1, "alternatives": [{"content": "Acme"}]}]}
    assert read_starts(partial | span, timed | span, final | span) == [("Acme", 1.1)]
    assert read_starts(final | span, timed | span) == [("Acme", 1), ("pays", 1.5)]


def test_revai_streaming(read_starts):
    partial = {"type": "partial", "ts": 1, "elements": [{"type": "text", "value": "ack"}]}
    elements = [{"type": "text", "value": "Acme", "ts": 1.5, "end_ts": 2}, {"type": "punct", "value": "."}]
    inaudible = {"type": "unknown", "value": "<inaudible>"}
    assert read_starts({"type": "connected"}, partial, {"type": "final", "elements": [*elements, inaudible]}) == [
        ("Acme.", 1.5)
    ]


def test_vosk_in_its_several_shapes(read_starts):
    result = {"result": [{"word": "acme", "start": 1, "end": 2, "conf": 0.5}], "text": "acme"}
    terms = {"monologues": [{"terms": [{"text": "acme", "start": 1, "end": 2, "type": "WORD"}]}]}
    partial = {"partial": "ack", "partial_result": [{"word": "ack", "start": 1, "end": 2}]}
    for shape in ([{"text": ""}, partial, result], [{"alternatives": [result, result]}], [terms]):
        assert read_starts(*shape) == [("acme", 1)]


def build_whisper_document(*words, **fields):
    return {"segments": [{"start": 0, "end": 9, "text": "x", "words": list(words)}], **fields}


def test_whisper_joins_a_split_word(read_words):
    parts = [(" O", 1, 0.9), ("'Reilly", 2, 0.5), (" 94", 3, 0.9), (".7", 4, 0.9), (" 你", 5, 0.9), ("好", 6, 0.9)]
    words = read_words(
        build_whisper_document(
            *({"word": text, "start": index, "end": index + 1, "probability": p} for text, index, p in parts)
        )
    )
    assert [(w.word, w.start, w.duration) for w in words] == [
        ("O'Reilly", 1, 2),
        ("94.7", 3, 2),
        ("你", 5, 1),
        ("好", 6, 1),
    ]
    assert words[0].confidence == 0.5


def test_whisperx_numerals_take_the_gap_and_nan_is_missing(read_words):
    items = [
        {"word": "in", "start": 1, "end": 2, "score": float("nan")},
        {"word": "2014"},
        {"word": "we", "start": 3, "end": 2.5},
    ]
    assert [
        (w.word, w.start, w.duration, w.confidence, w.approximate) for w in read_words(build_whisper_document(*items))
    ] == [
        ("in", 1, 1, None, False),
        ("2014", 2, 1, None, True),
        ("we", 3, None, None, False),
    ]


def test_whisper_timestamped(read_text):
    assert (
        read_text(build_whisper_document({"text": "[*]", "start": 0, "end": 1}, {"text": "Acme", "start": 1, "end": 2}))
        == "Acme"
    )


def test_whisper_segments_alone_and_transformers_chunks(read_starts):
    segments = [{"start": 0, "end": 2, "text": " a b"}, {"start": 2, "end": 3, "text": " [Music]"}]
    chunks = {"text": "a b", "chunks": [{"text": " a b", "timestamp": [0, 2]}]}
    assert read_starts(segments) == read_starts(*segments) == read_starts(chunks) == [("a", 0), ("b", 1)]


def build_cpp_token(text, start, end, **fields):
    return {"text": text, "offsets": {"from": start, "to": end}, **fields}


def test_whisper_cpp_tokens_become_words(read_starts):
    tokens = [
        build_cpp_token(" Ned", 100, 300),
        build_cpp_token("bank", 300, 600),
        build_cpp_token(",", 600, 700),
        build_cpp_token(" now", 700, 900),
    ]
    whole = build_cpp_token(
        " Nedbank, now",
        0,
        1000,
        tokens=[build_cpp_token("[_BEG_]", 0, 0), *tokens, build_cpp_token("[_TT_50]", 1000, 1000)],
    )
    blank = build_cpp_token(
        " [BLANK_AUDIO]",
        1000,
        5000,
        tokens=[build_cpp_token(" [", 1000, 1100), build_cpp_token("BLANK_AUDIO]", 1100, 5000)],
    )
    one_token_each = [build_cpp_token("", 0, 100), *tokens]
    for transcription in ([whole, blank], one_token_each):
        assert read_starts({"transcription": transcription}) == [("Nedbank,", 0.1), ("now", 0.7)]


def test_whisper_cpp_words_with_no_leading_space_stay_apart(read_text):
    assert (
        read_text({"transcription": [build_cpp_token("buy", 0, 300), build_cpp_token("Acme", 300, 600)]}) == "buy Acme"
    )


def test_whisper_cpp_tokens_that_hold_half_a_character(read_text):
    whole = build_cpp_token(
        " قناة الجزيرة", 0, 900, tokens=[build_cpp_token("HEAD", 0, 300), build_cpp_token("TAIL", 300, 900)]
    )
    data = json.dumps({"systeminfo": "", "transcription": [whole]}, indent="\t", ensure_ascii=False).encode()
    assert read_text(data.replace(b"HEAD", b" \xd9").replace(b"TAIL", b"\x82")) == "قناة الجزيرة"


def test_google_silence_is_not_an_error(read_text):
    silence = {"totalBilledTime": "15s"}
    assert (read_text(silence), read_text(silence, {"results": [build_google_result(("a", 1))], **silence})) == (
        "",
        "a",
    )


@pytest.mark.parametrize(
    "document",
    [
        {"text": "words with no times"},
        {"text": "words with no times", "segments": []},
        {"results": [{"alternatives": [{"transcript": "words with no times"}]}]},
        {"results": {"transcripts": [{"transcript": "words with no times"}]}},
    ],
)
def test_a_file_with_no_times_is_refused(read_with_failure, document):
    assert "no times" in read_with_failure(document)[1]


@pytest.mark.parametrize(
    "document",
    [
        {"name": "job", "done": False},
        [{"text": "unit", "start": 250, "end": 600, "confidence": 0.9}],
        {"utterances": [{"text": "unit", "start": 250, "end": 600}]},
    ],
)
def test_unknown_json_is_refused_and_its_units_never_guessed(read_with_failure, document):
    assert read_with_failure(document) == ("", read_with_failure({"a": 1})[1])


def test_a_recogniser_error_in_a_stream_is_reported(read_with_failure):
    text, failure = read_with_failure(
        build_deepgram_result("Acme", 1), {"type": "Error", "description": "out of credit"}
    )
    assert text == "Acme" and "line 2" in failure and "out of credit" in failure


def test_wrong_type_error_has_json_path(read_with_failure):
    assert (
        "$.results.items[0].start_time"
        in read_with_failure({"results": {"items": [build_aws_item("a", "soon", 1)]}})[1]
    )
