"""The time after the last word is coverage if the file states the length of its audio."""

from itertools import pairwise

import pytest

from airproof.ingest.inputs import InputReader
from airproof.models.storage import load_model
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher

WORD = {"word": "Acme", "start": 0.25, "end": 1}
ASSEMBLY = {"words": [{"text": "Acme", "start": 250, "end": 1000, "confidence": 1}]}
PHRASE = {"offsetMilliseconds": 250, "durationMilliseconds": 750, "text": "Acme"}
ITEM = {"type": "word", "start_time": 0.25, "end_time": 1, "alternatives": [{"content": "Acme"}]}


@pytest.mark.parametrize(
    ("document", "end"),
    [
        ({"metadata": {"duration": 305}, "results": {"channels": [{"alternatives": [{"words": [WORD]}]}]}}, 305),
        ({**ASSEMBLY, "audio_duration": 305}, 305),
        ({**ASSEMBLY, "audio_duration": 305, "audio_end_at": 60_000}, 60),
        ({"durationMilliseconds": 305_000, "phrases": [PHRASE]}, 305),
        ({"durationInTicks": 3_050_000_000, "recognizedPhrases": [PHRASE]}, 305),
        ({"format": "2.9", "job": {"duration": 305}, "results": [ITEM]}, 305),
        ({"job": {"duration": 305}, "words": [{"name": "Acme", "time": "0.25"}]}, 305),
        *(({"duration": length, "words": [WORD]}, end) for length, end in ((305, 305), ("305.0", 305), (5, 5))),
        *(({"duration": length, "words": [WORD]}, 1) for length in (None, "5:05", "NaN", 0.5, -1, 305_000)),
    ],
)
def test_heartbeats_run_to_a_stated_length(write_file, document, end):
    inputs = InputReader([write_file(document)], "5FM", "2026-11-02T08:00Z")
    messages = list(inputs.iter_messages())
    assert ([word.word for message in messages for word in message.words], inputs.failures) == (["Acme"], [])
    assert [message.until for message in messages if message.end] == [messages[-1].until] == [end]
    assert all(0 < after.until - before.until <= 10 for before, after in pairwise(messages))


def test_rounded_up_length_does_not_affect_next_recording(write_file):
    write_file({"duration": 301, "words": [WORD]}, name="a.json")
    rows = ("a.json,5FM,2026-11-02T08:00Z", "a.json,5FM,2026-11-02T08:05Z")
    messages = InputReader([write_file("path,station,started_at", *rows, name="r.csv")]).iter_messages()
    batches = list(process_messages(Monitor(Matcher(["acme"]), load_model("none")), messages))
    spans = sorted(span for batch in batches for span in batch.spans)
    assert sum(len(batch.verdicts) for batch in batches) == 2
    assert max(span.ended_at for span in spans) - spans[0].started_at >= 600_000
    assert all(after.started_at - before.ended_at < 1000 for before, after in pairwise(spans))


@pytest.mark.parametrize(("minutes", "heartbeats"), [(9, True), (11, False)])
def test_long_gap_in_recording_has_no_heartbeats(write_file, minutes, heartbeats):
    inputs = InputReader([write_file("a 1 1 1 before", f"a 1 {60 * minutes} 1 after")], "5FM", "2026-11-02T08:00Z")
    assert any(not message.words for message in inputs.iter_messages()) is heartbeats
