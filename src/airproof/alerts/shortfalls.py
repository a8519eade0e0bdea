"""Alerts for booking slots that have closed with spots missing."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

from msgspec.structs import replace
from sqlalchemy import Engine

from airproof.errors import AirproofError
from airproof.reconciliation.local_time import build_slots, format_booked_times, to_local_datetime
from airproof.reconciliation.zones import StationZones
from airproof.reports.totals import sum_findings
from airproof.schemas.airtime import DAY, AirTime
from airproof.schemas.alerts import Alert, AlertKind, compute_alert_id
from airproof.schemas.bookings import Booking, Finding, Slot, Status, Terms
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import WINDOW_SPAN
from airproof.services.reconciliation import reconcile_bookings
from airproof.store.database import DatabaseUnavailableError
from airproof.store.evidence import read_known_stations, read_latest_span
from airproof.text.names import NameIndex, fold_name


class ShortfallDetector:
    """Checks each slot once, when all of its air time has been scored.

    That is when the station's coverage has passed the slot, or the station is known to be silent. The wall clock alone
    would mistake a monitor's backlog for missed spots. Days too old for a make-good are left to `airproof reconcile`.
    """

    def __init__(
        self, engine: Engine, zones: StationZones, terms: Terms, get_silent_until: Callable[[str], AirTime | None]
    ):
        self._engine, self._zones, self._get_silent_until = engine, zones, get_silent_until
        self._terms = replace(terms, extra_days=0)
        self._lookback = max(terms.make_good_days, 1) * DAY
        self._checked_ids: set[str] = set()

    def check_bookings(self, bookings: Sequence[Booking], at: AirTime) -> list[Alert]:
        by_station: dict[str, list[Booking]] = {}
        for booking in bookings:
            by_station.setdefault(fold_name(booking.station), []).append(booking)
        if not by_station:
            return []
        with self._engine.connect() as connection:
            names = NameIndex("station", read_known_stations(connection, LIVE))
        alerts: list[Alert] = []
        closed_ids: set[str] = set()
        for station_bookings in by_station.values():
            station = station_bookings[0].station
            try:
                slots = {
                    _compute_slot_alert_id(slot): slot
                    for slot in self._find_closed_slots(
                        names.find_equivalents(station) or [station], station_bookings, at
                    )
                }
                alerts += self._detect_shortfalls(
                    station_bookings, {slot_id: slots[slot_id] for slot_id in slots.keys() - self._checked_ids}, at
                )
                closed_ids.update(slots)
            except DatabaseUnavailableError:
                raise
            except AirproofError as error:
                text = f"The bookings of {station} cannot be checked: {error}"
                alerts.append(Alert.create_deduplicated(DAY, AlertKind.FAULT, "", text, at, text))
        self._checked_ids = closed_ids
        return alerts

    def _find_closed_slots(self, spellings: Sequence[str], bookings: Sequence[Booking], at: AirTime) -> Iterator[Slot]:
        with self._engine.connect() as connection:
            span = read_latest_span(connection, spellings, LIVE)
        station = span.station if span else spellings[0]
        zone, terms = self._zones.get_zone(station), self._terms
        for processed_until in filter(None, (span and min(span.ended_at, at), self._get_silent_until(station))):
            until = min(processed_until, at) - terms.tolerance - WINDOW_SPAN
            for booking in self._clip_bookings(bookings, station, until - self._lookback, until):
                slots = build_slots(booking, zone, terms.day_starts)
                yield from (slot for slot in slots if until - self._lookback < slot.ends_at <= until)

    def _detect_shortfalls(
        self, bookings: Sequence[Booking], due_slots: dict[str, Slot], at: AirTime
    ) -> Iterator[Alert]:
        if not due_slots:
            return
        keywords = {fold_name(slot.booking.keyword) for slot in due_slots.values()}
        competing_bookings = [booking for booking in bookings if fold_name(booking.keyword) in keywords]
        ends = [slot.ends_at for slot in due_slots.values()]
        competing_bookings = self._clip_bookings(competing_bookings, bookings[0].station, min(ends), max(ends))
        findings = reconcile_bookings(self._engine, competing_bookings, self._zones, self._terms, as_of=at).findings
        spots: dict[str, list[Finding]] = {}
        for finding in findings:
            if finding.slot:
                spots.setdefault(_compute_slot_alert_id(finding.slot), []).append(finding)
        for slot_id, slot in due_slots.items():
            if any(spot.status is not Status.AIRED for spot in spots[slot_id]):
                yield _build_alert(slot_id, slot, spots[slot_id])

    def _clip_bookings(
        self, bookings: Sequence[Booking], station: str, since: AirTime, until: AirTime
    ) -> list[Booking]:
        """Clip `bookings` to the days that can close between `since` and `until`, or compete with one that does."""
        zone, margin = self._zones.get_zone(station), timedelta(3)
        first, last = to_local_datetime(since, zone).date() - margin, to_local_datetime(until, zone).date() + margin
        return [
            replace(booking, first_day=max(booking.first_day, first), last_day=min(booking.last_day, last))
            for booking in bookings
            if booking.first_day <= last and first <= booking.last_day
        ]


def _build_alert(slot_id: str, slot: Slot, spots: Sequence[Finding]) -> Alert:
    spot, totals, (opens, closes) = spots[0], sum_findings(spots), format_booked_times(slot.booking)
    description = f"{slot.booking.name} ({spot.advertiser or spot.keyword}) on {spot.station}"
    text = f"Booking {description}, {slot.day} {opens}-{closes}: {totals.format_summary()}"
    details = {"booking": slot.booking.name, "date": slot.day.isoformat(), "from": opens, "to": closes}
    counts = {"booked": totals.booked, **{status.value: count for status, count in totals.counts.items()}}
    return Alert(
        slot_id,
        AlertKind.SPOTS_SHORT,
        spot.station,
        slot.ends_at,
        text,
        details | counts,
        spot.keyword,
        spot.advertiser,
    )


def _compute_slot_alert_id(slot: Slot) -> str:
    booking = slot.booking
    names = (booking.name, fold_name(booking.station), fold_name(booking.keyword))
    return compute_alert_id(AlertKind.SPOTS_SHORT, *names, slot.starts_at, slot.ends_at)
