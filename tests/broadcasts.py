"""Synthetic speech for the monitor's tests."""

import random
from datetime import UTC, datetime

from airproof.schemas.airtime import from_datetime
from airproof.schemas.messages import Message, Word
from airproof.schemas.recordings import Recording

STARTED_AT = datetime(2026, 11, 2, 8, tzinfo=UTC)
T0 = from_datetime(STARTED_AT)
WATCHLIST = ["Disney", "Great Day", '+"sale" +"thursday"', 'apple -"apple pie"']
_SPEECH = "the and a to of on we you it is news now radio time city people today rain road music".split()  # noqa: SIM905
_KEYWORDS = ["Disney", "great day", "great", "sale", "Thursday", "apple", "apple pie"]


def build_recording(station, count=400, seed=0, started_at=STARTED_AT):
    """Build a recording with a recogniser's defects: pauses, repeated or decreasing starts, and missing values."""
    rng, words, at = random.Random(f"{station}{seed}"), [], 0.0
    while len(words) < count:
        for word in (rng.choice(_KEYWORDS) if rng.random() < 0.08 else rng.choice(_SPEECH)).split():
            at = round(max(0.0, at + rng.choices([0.37, 0.0, -1.3, 9.0, 40.0], [92, 3, 2, 2, 1])[0]), 2)
            words.append(Word(word, at, rng.choice([0.3, 0.2, None, -0.1]), rng.choice([0.9, 0.4, None])))
    return Recording(station, started_at, words, "en")


def interleave_messages(recordings, size):
    """Return the messages of all `recordings` in round-robin order."""
    queues = [list(recording.iter_messages(size)) for recording in recordings]
    return [queue[index] for index in range(max(map(len, queues))) for queue in queues if index < len(queue)]


def build_message(text, at=0.0, station="5FM", started_at=STARTED_AT, **fields):
    """Build a message of the words of `text`, half a second apart."""
    return Message(station, started_at, [Word(word, at + i / 2) for i, word in enumerate(text.split())], **fields)
