"""Batch output files, with the repetition, alternatives and indentation that their recognisers write."""

from datetime import UTC, datetime
from typing import Any

from airproof.schemas.messages import Word, encode_json
from airproof.schemas.recordings import Recording
from benchmarks.formats import parts
from benchmarks.formats.parts import ID, Words, build_word_dicts, dump_json, get_end, join_words, split_phrases


def format_aws(words: Words) -> str:
    items = [
        {"id": index, "type": "pronunciation" if is_word else "punctuation", "speaker_label": "spk_0"}
        | {"alternatives": [{"confidence": str(w.confidence), "content": w.word}]}
        | ({"start_time": str(w.start), "end_time": str(get_end(w))} if is_word else {})
        for index, (w, is_word) in enumerate(parts.split_punctuation(words))
    ]

    def build_span(phrase_words: Words) -> dict[str, Any]:
        return {
            "start_time": str(phrase_words[0].start),
            "end_time": str(get_end(phrase_words[-1])),
            "speaker_label": "spk_0",
        }

    speakers = {"segments": [build_span(p) | {"items": [build_span([w]) for w in p]} for p in split_phrases(words)]}
    segments = [
        build_span(p) | {"transcript": join_words(p), "items": [len(items)] * len(p)} for p in split_phrases(words)
    ]
    results = {"transcripts": [{"transcript": join_words(words)}], "speaker_labels": speakers, "items": items}
    return dump_json({"jobName": "job", "status": "COMPLETED", "results": results | {"audio_segments": segments}})


def format_google(words: Words) -> str:
    """Include diarization, which lists every word again at the end."""
    results = list(map(parts.build_google_result, split_phrases(words)))
    repeated_words = [word | {"speakerTag": 1} for result in results for word in result["alternatives"][0]["words"]]
    response = {"results": [*results, {"alternatives": [{"words": repeated_words}]}], "totalBilledTime": "15s"}
    return dump_json({"name": "1", "metadata": {"progressPercent": 100}, "done": True, "response": response}, 2)


def format_azure(words: Words) -> str:
    """Indent the JSON, and include five timed alternatives."""

    def build_span(start: float, stop: float) -> dict[str, Any]:
        ticks = {"offsetInTicks": float(round(start * 1e7)), "durationInTicks": float(round((stop - start) * 1e7))}
        return {"offset": f"PT{start}S", "duration": f"PT{stop - start:.2f}S"} | ticks

    def build_text_forms(phrase_words: Words) -> dict[str, Any]:
        return dict.fromkeys(("lexical", "itn", "maskedITN", "display"), join_words(phrase_words))

    def build_phrase(phrase_words: Words) -> Any:
        timed_words = [
            {"word": w.word, **build_span(w.start, get_end(w)), "confidence": w.confidence} for w in phrase_words
        ]
        ranked = [
            {"confidence": 0.9183736, **build_text_forms(phrase_words), "words": timed_words}
        ] * parts.AZURE_ALTERNATIVES
        return {
            "recognitionStatus": "Success",
            "channel": 0,
            **build_span(phrase_words[0].start, get_end(phrase_words[-1])),
            "nBest": ranked,
        }

    document = {
        "source": "https://example.org/a.wav",
        "combinedRecognizedPhrases": [{"channel": 0} | build_text_forms(words)],
    }
    return dump_json(document | {"recognizedPhrases": list(map(build_phrase, split_phrases(words)))}, 2)


def format_azure_wrapped(words: Words) -> str:
    """Nest the Azure transcription in another program's response."""
    return f'{{"status": "succeeded", "original_response": {format_azure(words)}}}'


def format_deepgram(words: Words) -> str:
    """Include paragraphs, and utterances that list every word again."""
    spans = [{"start": p[0].start, "end": get_end(p[-1]), "text": join_words(p)} for p in split_phrases(words)]
    paragraphs = {
        "transcript": join_words(words),
        "paragraphs": [{"sentences": [span], "num_words": 12} for span in spans],
    }
    best = {"transcript": join_words(words), "words": parts.build_deepgram_words(words), "paragraphs": paragraphs}
    utterances = [
        {"channel": 0, "transcript": join_words(p), "words": parts.build_deepgram_words(p)}
        for p in split_phrases(words)
    ]
    results = {"channels": [{"alternatives": [best]}], "utterances": utterances}
    return dump_json({"metadata": {"request_id": ID, "channels": 1}, "results": results})


def format_assemblyai(words: Words) -> str:
    """Include utterances that list every word again."""
    utterances = [
        {"text": join_words(p), "words": parts.build_assemblyai_words(p, speaker="A")} for p in split_phrases(words, 60)
    ]
    job = {"id": ID, "status": "completed", "audio_url": "https://example.org/a.mp3", "text": join_words(words)}
    return dump_json(job | {"words": parts.build_assemblyai_words(words, speaker="A"), "utterances": utterances}, 0)


def format_speechmatics(words: Words) -> str:
    return dump_json(
        {"format": "2.9", "job": {"id": ID}, "metadata": {}, "results": parts.build_speechmatics_results(words)}, 4
    )


def format_revai(words: Words) -> str:
    return dump_json(
        {"monologues": [{"speaker": 0, "elements": parts.build_revai_elements(p)} for p in split_phrases(words, 120)]}
    )


def _build_segment(phrase: Words, **fields: Any) -> dict[str, Any]:
    scores = dict.fromkeys(("avg_logprob", "compression_ratio", "no_speech_prob"), 0.1837364077568054)
    span = {"id": 1, "seek": 0, "start": phrase[0].start, "end": get_end(phrase[-1]), "text": " " + join_words(phrase)}
    return span | {"tokens": [50364] * 18, "temperature": 0.0} | scores | fields


def format_whisper(words: Words) -> str:
    spaced = [Word(" " + w.word, w.start, w.duration, w.confidence) for w in words]
    segments = [
        _build_segment(p, words=build_word_dicts(p, "word", "start", "end", "probability"))
        for p in split_phrases(spaced)
    ]
    return dump_json({"text": join_words(words), "segments": segments, "language": "en"}, 0)


def format_whisper_segments(words: Words) -> str:
    return dump_json(
        {"text": join_words(words), "segments": list(map(_build_segment, split_phrases(words))), "language": "en"}, 0
    )


def format_whisperx(words: Words) -> str:
    """List every word in its segment, and again in `word_segments`."""
    segments = [
        {
            "start": p[0].start,
            "end": get_end(p[-1]),
            "text": join_words(p),
            "words": build_word_dicts(p, "word", "start", "end", "score"),
        }
        for p in split_phrases(words)
    ]
    return dump_json(
        {"segments": segments, "word_segments": build_word_dicts(words, "word", "start", "end", "score")}, 0
    )


def format_whisper_cpp(words: Words) -> str:
    """Write the full JSON, in which punctuation and the second half of a long word are separate tokens."""

    def build_token(token_text: str, start: float, stop: float, **fields: Any) -> dict[str, Any]:
        clocks = {"from": _format_timestamp(start, ","), "to": _format_timestamp(stop, ",")}
        offsets = {"from": round(start * 1000), "to": round(stop * 1000)}
        return {"text": token_text, "timestamps": clocks, "offsets": offsets} | fields

    def build_segment(phrase: Words) -> Any:
        start, stop = phrase[0].start, get_end(phrase[-1])
        tokens = [
            build_token(piece, w.start, get_end(w), id=1029, p=w.confidence, t_dtw=-1)
            for w, is_word in parts.split_punctuation(phrase)
            for piece in (" " * is_word + w.word[:7], w.word[7:])
            if piece
        ]
        tokens = [build_token("[_BEG_]", start, start, p=0.9), *tokens, build_token("[_TT_250]", stop, stop, p=0.1)]
        return build_token(" " + join_words(phrase), start, stop, tokens=tokens)

    document = {
        "systeminfo": "",
        "result": {"language": "en"},
        "transcription": list(map(build_segment, split_phrases(words))),
    }
    return dump_json(document, 2).replace("  ", "\t")


def format_ctm(words: Words) -> str:
    return "".join(f"show A {w.start} {w.duration} {w.word} {w.confidence}\n" for w in words)


def format_messages(words: Words) -> str:
    recording = Recording("5FM", datetime(2026, 11, 2, tzinfo=UTC), words)
    return "".join(encode_json(message).decode() + "\n" for message in recording.iter_messages(12))


def _format_timestamp(seconds: float, separator: str) -> str:
    document, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{document // 3600:02}:{document // 60 % 60:02}:{document % 60:02}{separator}{milliseconds:03}"


def _format_cues(words: Words, separator: str) -> str:
    return "".join(
        f"{number}\n{_format_timestamp(cue[0].start, separator)} --> {_format_timestamp(get_end(cue[-1]), separator)}\n"
        f"{join_words(cue)}\n\n"
        for number, cue in enumerate(split_phrases(words, 7), 1)
    )


def format_srt(words: Words) -> str:
    return _format_cues(words, ",")


def format_webvtt(words: Words) -> str:
    return "WEBVTT\n\n" + _format_cues(words, ".")


def format_webvtt_rolling(words: Words) -> str:
    """Write YouTube's layout: each line three times, and a timestamp before each word."""
    cues, shown = ["WEBVTT\n\n"], " "
    for line in split_phrases(words, 7):
        timed = line[0].word + "".join(f"<{_format_timestamp(w.start, '.')}><c> {w.word}</c>" for w in line[1:])
        start, turn, stop = (
            _format_timestamp(seconds, ".") for seconds in (line[0].start, get_end(line[-1]) - 0.01, get_end(line[-1]))
        )
        cues.append(f"{start} --> {turn} align:start\n{shown}\n{timed}\n\n")
        cues.append(f"{turn} --> {stop} align:start\n{(shown := join_words(line))}\n \n\n")
    return "".join(cues)
