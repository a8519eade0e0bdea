"""Records for operators: rejected messages, and faults from which the monitor recovered."""

from enum import StrEnum
from typing import NamedTuple


class NoticeType(StrEnum):
    RESTARTED = "restarted"
    CLOCK_JUMPED = "clock_jumped"
    SECOND_FEED = "second_feed"
    WRONG_KEY = "wrong_key"
    OFFSETS_LOST = "offsets_lost"
    TOPIC_REPLACED = "topic_replaced"
    PARTITIONS_ADDED = "partitions_added"
    STATION_SPLIT = "station_split"
    DATABASE_RESTORED = "database_restored"
    NO_SIGNAL = "no_signal"
    RELOAD_REFUSED = "reload_refused"


class Notice(NamedTuple):
    """`subject` is a station, a partition or a file."""

    notice_type: NoticeType
    subject: str
    detail: str


class RejectedRecord(NamedTuple):
    """A Kafka record that could not be decoded, with its whole payload."""

    partition: int
    offset: int
    reason: str
    payload: bytes
