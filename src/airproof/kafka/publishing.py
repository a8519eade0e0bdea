"""Send messages to the words topic, at once or paced by their air time."""

import time
from collections.abc import Iterable, Iterator
from operator import itemgetter

from airproof.kafka.producer import TopicProducer
from airproof.schemas.coverage import SPAN_GAP
from airproof.schemas.messages import Message, encode_json, get_air_span

_POLL_INTERVAL_SECONDS = 0.5


def publish_messages(producer: TopicProducer, messages: Iterable[Message]) -> tuple[int, int]:
    """Send `messages` keyed by station, wait for delivery, and return the message and word counts."""
    message_count = word_count = 0
    polled_at = time.monotonic()
    try:
        for message in messages:
            producer.send_message(message.station, encode_json(message))
            message_count += 1
            word_count += len(message.words)
            if time.monotonic() - polled_at > _POLL_INTERVAL_SECONDS:
                producer.poll_deliveries()
                polled_at = time.monotonic()
    finally:
        producer.flush_messages()  # What was read before a bad line, or Ctrl-C, is still delivered.
    return message_count, word_count


def pace_messages(messages: Iterable[Message], speed: float) -> Iterator[Message]:
    """Yield the messages of all stations in order of air time, at `speed` times real time.

    A recording's messages keep their order. A period with no message from any station is skipped.
    """
    latest_times: dict[object, int] = {}
    timed_messages = []
    for message in messages:
        recording, at = (message.station, message.started_at), get_air_span(message)[1]
        latest_times[recording] = max(at, latest_times.get(recording, at))
        timed_messages.append((latest_times[recording], message))
    timed_messages.sort(key=itemgetter(0))
    due_at, previous_at = time.monotonic(), None
    for at, message in timed_messages:
        due_at += 0 if previous_at is None else min(at - previous_at, SPAN_GAP) / 1000 / speed
        previous_at = at
        time.sleep(max(0.0, due_at - time.monotonic()))
        yield message
