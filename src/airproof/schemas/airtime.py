"""Air time: whole milliseconds since 1970 UTC, so that a mention's time is exact and can be a key."""

import time
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

AirTime: TypeAlias = int

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def from_datetime(moment: datetime) -> AirTime:
    """Return the air time nearest to the timezone-aware `moment`."""
    return round((moment - _EPOCH) / _MILLISECOND)


def to_datetime(at: AirTime) -> datetime:
    """Return `at` as a UTC datetime."""
    return _EPOCH + at * _MILLISECOND


def format_iso(at: AirTime) -> str:
    """Format `at` as ISO 8601 in UTC, with milliseconds."""
    return to_datetime(at).isoformat(timespec="milliseconds")


def get_current_time() -> AirTime:
    """Return the wall-clock time."""
    return time.time_ns() // 1_000_000
