"""A phrase matches across a garbled timestamp, however its words are split into messages."""

import msgspec
import pytest

from airproof.models.storage import load_model
from airproof.schemas.messages import Word
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher
from tests.broadcasts import build_message


@pytest.mark.parametrize("message_size", [1, 2, 6])
@pytest.mark.parametrize(("query", "name"), [("Standard Bank", "standard bank"), ("Nedbank", "ned bank")])
@pytest.mark.parametrize(
    ("starts", "hit_count"),
    [
        ([100, 100.4, 0, 101.2, 101.6, 102], 1),
        ([100, 100.4, 3700, 101.2, 101.6, 102], 1),
        ([100, 0, 100.8, 101.2, 101.6, 102], 1),
        ([100, 3700, 100.8, 101.2, 101.6, 102], 1),
        ([100, 100.4, 160, 160.4, 160.8, 161.2], 0),
    ],
)
def test_a_phrase_spans_a_garbled_time_but_not_a_pause(query, name, starts, hit_count, message_size):
    words = [Word(*pair) for pair in zip(f"try {name} for your loan".split(), starts, strict=True)]
    messages = [
        msgspec.structs.replace(build_message(""), words=words[index : index + message_size])
        for index in range(0, len(words), message_size)
    ]
    batches = process_messages(Monitor(Matcher([query]), load_model("none")), messages)
    windows = [verdict.window for batch in batches for verdict in batch.verdicts]
    assert [window.words[window.first : window.last] for window in windows] == [name.split()] * hit_count
