from datetime import date
from zoneinfo import ZoneInfo

import pytest

from airproof.ingest.schedules import parse_times
from airproof.reconciliation.local_time import build_slots
from airproof.schemas.airtime import HOUR, format_iso
from airproof.schemas.bookings import Booking


def build_slot(day, times, zone="Europe/London"):
    day = date.fromisoformat(day)
    (only,) = build_slots(Booking("b", "s", "k", day, day, *parse_times(times), 1), ZoneInfo(zone), 5 * HOUR)
    return only


@pytest.mark.parametrize(
    ("day", "times", "zone", "starts", "ends"),
    [
        ("2026-07-01", "06:00-10:00", "Europe/London", "07-01T05:00", "07-01T09:00"),
        ("2026-03-28", "22:00-04:00", "Europe/London", "03-28T22:00", "03-29T03:00"),
        ("2026-03-29", "01:30-03:00", "Europe/London", "03-29T01:00", "03-29T02:00"),
        ("2026-10-25", "00:00-06:00", "Europe/London", "10-24T23:00", "10-25T06:00"),
        ("2026-10-25", "01:15-01:45", "Europe/London", "10-25T00:15", "10-25T01:45"),
        ("2026-10-25", "00:00-01:00", "Europe/London", "10-24T23:00", "10-25T00:00"),
        ("2026-10-04", "01:00-03:00", "Australia/Lord_Howe", "10-03T14:30", "10-03T16:00"),
        ("2026-09-06", "00:00-24:00", "America/Santiago", "09-06T04:00", "09-07T03:00"),
    ],
)
def test_booked_times_follow_the_stations_clock(day, times, zone, starts, ends):
    actual = build_slot(day, times, zone)
    assert (format_iso(actual.starts_at)[5:16], format_iso(actual.ends_at)[5:16]) == (starts, ends)


@pytest.mark.parametrize(
    ("times", "starts", "ends"),
    [
        ("06:00-10:00", "01-10T05", "01-11T05"),
        ("01:00-03:00", "01-09T05", "01-10T05"),
        ("22:00-05:00", "01-10T05", "01-11T05"),
        ("00:00-06:00", "01-09T05", "01-11T05"),
    ],
)
def test_the_broadcast_day_holds_the_booked_times(times, starts, ends):
    actual = build_slot("2026-01-10", times)
    assert (format_iso(actual.day_starts_at)[5:13], format_iso(actual.day_ends_at)[5:13]) == (starts, ends)
