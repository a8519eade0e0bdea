from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from airproof.alerts.shortfalls import ShortfallDetector
from airproof.models.storage import load_model
from airproof.reconciliation.zones import StationZones
from airproof.schemas.airtime import HOUR, from_datetime
from airproof.schemas.bookings import Booking, Terms
from airproof.schemas.messages import Message, Word
from airproof.services.run_storage import store_run
from airproof.store.database import connect_database
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher

SIX = datetime(2026, 3, 2, 6, tzinfo=UTC)
NOON = from_datetime(SIX) + 6 * HOUR
ZONES = StationZones({"5FM": ZoneInfo("UTC")})


def build_booking(name, opens, closes, spots, station="5FM"):
    return Booking(name, station, "Acme", date(2026, 3, 2), date(2026, 3, 9), opens * HOUR, closes * HOUR, spots)


@pytest.fixture
def engine(tmp_path):
    """5FM has coverage from 06:00 to 08:10, with one airing in each hour."""
    engine, monitor = connect_database(str(tmp_path / "test.db")), Monitor(Matcher(["acme"]), load_model("none"))
    words = [Word("acme" if second in (600, 4200) else "la", second) for second in range(0, 7800, 10)]
    store_run(engine, process_messages(monitor, [Message("5FM", SIX, words)]), monitor.matcher)
    return engine


def test_a_booking_is_checked_once_and_only_after_its_slot_is_monitored(engine):
    booked = [build_booking("full", 6, 7, 1), build_booking("short", 7, 8, 3), build_booking("in the backlog", 8, 9, 1)]
    silent_until = {}
    shortfalls = ShortfallDetector(engine, ZONES, Terms(), silent_until.get)
    (short,) = shortfalls.check_bookings(booked, NOON)
    assert short.text == "Booking short (acme) on 5FM, 2026-03-02 07:00-08:00: 1 of 3 spots aired; 2 missed"
    assert shortfalls.check_bookings(booked, NOON) == []

    silent_until["5FM"] = NOON
    (unmonitored,) = shortfalls.check_bookings(booked, NOON)
    assert (unmonitored.details["booking"], unmonitored.details["unmonitored"]) == ("in the backlog", 1)


def test_a_station_with_no_zone_is_a_fault_and_hides_no_other(engine):
    booked = [build_booking("lost", 6, 7, 1, "Elsewhere"), build_booking("short", 6, 7, 2)]
    fault, short = ShortfallDetector(engine, ZONES, Terms(), {}.get).check_bookings(booked, NOON)
    assert (fault.kind, short.kind) == ("fault", "spots_short")
    assert "'Elsewhere' has no time zone" in fault.text
