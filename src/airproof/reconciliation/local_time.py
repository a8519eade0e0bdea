"""Convert between a station's local time and air time, across clock changes, and format local times."""

from bisect import bisect_left
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import TypeAlias
from zoneinfo import ZoneInfo

from airproof.schemas.airtime import DAY, SECOND, AirTime, from_datetime
from airproof.schemas.bookings import Booking, Slot

_Times: TypeAlias = tuple[AirTime, AirTime, AirTime, AirTime]


def build_slots(booking: Booking, zone: ZoneInfo, day_starts: int) -> list[Slot]:
    """Return one slot for each day of `booking`, in order."""
    return [
        Slot(booking, day, *_compute_slot_times(day, booking.opens, booking.closes, zone, day_starts))
        for day in booking.list_days()
    ]


def get_day_bounds(day: date, zone: tzinfo) -> tuple[AirTime, AirTime]:
    """Return the air times at which `day` starts and ends in `zone`."""
    return _to_air_time(day, 0, zone), _to_air_time(day, DAY, zone)


def to_local_datetime(at: AirTime, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(at / SECOND, zone)


def format_local_iso(at: AirTime, zone: tzinfo, separator: str = "T", precision: str = "milliseconds") -> str:
    return to_local_datetime(at, zone).isoformat(separator, precision)


def to_wall_time(at: AirTime, zone: tzinfo) -> datetime:
    """Return the local time of `at` in `zone`, as a naive `datetime`."""
    local_time = to_local_datetime(at, zone)
    return datetime.combine(local_time, local_time.time())


def format_utc_offset(at: AirTime, zone: tzinfo) -> str:
    """Return the UTC offset of `zone` at `at`, such as `+02:00`."""
    return _format_offset(to_local_datetime(at, zone).utcoffset())


@lru_cache(maxsize=256)
def _format_offset(utc_offset: timedelta) -> str:
    return time(tzinfo=timezone(utc_offset)).isoformat().removeprefix("00:00:00")


@lru_cache(maxsize=4096)
def format_date(day: date) -> str:
    """Return `day` in the form `Mon 2 Nov 2026`."""
    return f"{day:%a} {day.day} {day:%b %Y}"


@lru_cache(maxsize=4096)
def format_clock_time(since_midnight: int) -> str:
    minutes, seconds = divmod(since_midnight // SECOND, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")


def format_booked_times(booking: Booking) -> tuple[str, str]:
    """Return the booked times in a booking sheet's form: 22:00 to 02:00, 19:00 to 24:00, 25:00 to 26:00."""
    wraps = booking.closes > DAY > booking.opens > booking.closes - DAY
    return format_clock_time(booking.opens), format_clock_time(booking.closes - DAY * wraps)


@lru_cache(maxsize=50_000)
def _compute_slot_times(day: date, opens: int, closes: int, zone: ZoneInfo, day_starts: int) -> _Times:
    first_day = (opens - day_starts) // DAY
    last_day = (max(opens, closes - 1) - day_starts) // DAY
    starts_at = _to_air_time(day, opens, zone)
    # Times that close inside a repeated hour include both passes of it; those that close as it begins, neither.
    ends_at = max(_to_air_time(day, closes, zone), _to_air_time_folds(day, closes - 1, zone)[1] + 1)
    return (
        starts_at,
        ends_at,
        _to_air_time(day, day_starts + first_day * DAY, zone),
        _to_air_time(day, day_starts + (last_day + 1) * DAY, zone),
    )


def _to_air_time(day: date, since_midnight: int, zone: tzinfo) -> AirTime:
    """Return the first air time at which the local clock reaches or passes `since_midnight` on `day`."""
    old, new = _to_air_time_folds(day, since_midnight, zone)
    if old <= new:
        return old
    before = to_local_datetime(new, zone).utcoffset()
    return new + bisect_left(range(new, old), True, key=lambda at: to_local_datetime(at, zone).utcoffset() != before)


def _to_air_time_folds(day: date, since_midnight: int, zone: tzinfo) -> tuple[AirTime, AirTime]:
    """Return the air times for `fold=0` and `fold=1`. They differ only for a repeated or skipped local time."""
    wall_datetime = datetime.combine(day, time(), zone) + timedelta(milliseconds=since_midnight)
    return from_datetime(wall_datetime), from_datetime(wall_datetime.replace(fold=1))
