from datetime import timedelta
from itertools import count

import pytest

from airproof.kafka import publishing
from tests.broadcasts import STARTED_AT, build_message


def test_pacing_merges_stations_by_air_time_and_skips_periods_with_no_message(monkeypatch):
    waits = []
    monkeypatch.setattr(publishing.time, "monotonic", count(0, 0).__next__)
    monkeypatch.setattr(publishing.time, "sleep", waits.append)
    tomorrow = build_message("e", started_at=STARTED_AT + timedelta(days=1))
    messages = [
        build_message("a", 0),
        build_message("c", 4),
        build_message("d", 3),
        tomorrow,
        build_message("b", 2, station="702"),
    ]
    assert [message.words[0].word for message in publishing.pace_messages(messages, 2)] == list("abcde")
    assert waits == pytest.approx([0, 1, 2, 2, 9.5])
