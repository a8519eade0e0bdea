"""Upload and remove bookings, and read the findings of each campaign."""

from collections.abc import Callable, Sequence
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Engine

from airproof.errors import InputError, NotFoundError
from airproof.ingest.bookings import read_bookings
from airproof.ingest.files import FileSource
from airproof.ingest.schedules import DAYPARTS, Dayparts
from airproof.reconciliation.zones import StationZones
from airproof.reports.proof import group_by_advertiser
from airproof.schemas.airtime import AirTime, get_current_time, to_datetime
from airproof.schemas.bookings import Booking, Reconciliation, Terms
from airproof.services.candidate_search import SearchCache
from airproof.services.findings_cache import FindingsCache
from airproof.services.reconciliation import reconcile_bookings
from airproof.store.bookings import BookingKey, read_pair_bookings, remove_bookings, save_bookings
from airproof.text.names import fold_name


class Contract(NamedTuple):
    """The settings with which bookings are read and reconciled."""

    zones: StationZones
    terms: Terms = Terms()
    dayparts: Dayparts = DAYPARTS
    timezone: str | None = None
    """The time zone of times that belong to no station."""


class UploadSummary(NamedTuple):
    line_count: int
    spot_count: int
    replaced_line_count: int
    campaigns: list[str]
    warnings: list[str]

    def format_summary(self) -> str:
        """Return the counts as one sentence."""
        lines = f"{self.line_count:,} line{'s' * (self.line_count != 1)}"
        spots = f"{self.spot_count:,} spot{'s' * (self.spot_count != 1)}"
        replaced = f", in place of {self.replaced_line_count:,} with the same booking names"
        return f"Saved {lines} booking {spots}{replaced if self.replaced_line_count else ''}."


def get_booking_key(booking: Booking) -> BookingKey:
    """Return the folded names under which `booking` is stored."""
    return BookingKey(
        *map(fold_name, (booking.advertiser or booking.keyword, booking.name, booking.station, booking.keyword))
    )


class CampaignService:
    """The uploaded bookings. `findings` holds their current findings."""

    def __init__(self, engine: Engine, contract: Contract, clock: Callable[[], AirTime] = get_current_time) -> None:
        self._engine, self._contract, self._clock = engine, contract, clock
        self.findings = FindingsCache(engine, self._reconcile_bookings, clock)

    def get_report(self, campaign_name: str) -> tuple[str, Reconciliation]:
        """Return a campaign's stored name and its findings: the spots by booking name, and then the extras."""
        as_of, campaign = self._clock(), self.findings.get_campaign(campaign_name)
        findings = sorted(
            campaign.iter_findings(), key=lambda finding: (0, finding.slot.booking.name) if finding.slot else (1, "")
        )
        warnings = self.findings.get_warnings(campaign.findings_by_pair)
        return campaign.name, Reconciliation(findings, warnings, as_of, self._contract.terms)

    def upload_bookings(self, source: FileSource, uploader: str) -> UploadSummary:
        """Store the bookings in `source`, replacing those with the same names. Store nothing if any line is invalid."""
        bookings = read_bookings(source, self._contract.dayparts)
        if not bookings:
            raise InputError(f"{source}: books no spots")
        # Reconciled first, so that bookings that cannot be reconciled are never stored.
        trial = reconcile_bookings(self._engine, bookings, self._contract.zones, self._contract.terms)
        with self._engine.begin() as connection:
            replaced = save_bookings(connection, bookings, get_booking_key, uploader, self._clock())
            _require_past_days(replaced, bookings, to_datetime(self._clock()).date())
        spots = [finding for finding in trial.findings if finding.slot]
        campaigns = sorted(group_by_advertiser(spots))
        return UploadSummary(len(bookings), len(spots), len(replaced), campaigns, trial.warnings)

    def remove_bookings(self, campaign_name: str, booking_name: str | None) -> int:
        """Remove one booking of a campaign, or all of them if `booking_name` is None. Return the number of lines."""
        campaign = self.findings.get_campaign(campaign_name)
        campaign_bookings = {
            (pair, finding.slot.booking.name)
            for pair, findings in campaign.findings_by_pair.items()
            for finding in findings
            if finding.slot
        }
        with self._engine.begin() as connection:
            line_ids = [
                line_id
                for line_id, booking in read_pair_bookings(connection, campaign.findings_by_pair.keys()).items()
                if (get_booking_key(booking).pair, booking.name) in campaign_bookings
                and fold_name(booking.advertiser or campaign.name) == fold_name(campaign.name)
                and (booking_name is None or fold_name(booking.name) == fold_name(booking_name))
            ]
            remove_bookings(connection, line_ids)
        if not line_ids:
            raise NotFoundError(f"{campaign.name} has no booking named {booking_name!r}")
        return len(line_ids)

    def _reconcile_bookings(self, bookings: Sequence[Booking], search_cache: SearchCache) -> Reconciliation:
        zones, terms = self._contract.zones, self._contract.terms
        return reconcile_bookings(self._engine, bookings, zones, terms, as_of=self._clock(), search_cache=search_cache)


def _require_past_days(replaced: list[Booking], bookings: list[Booking], today: date) -> None:
    """Refuse `bookings` if they omit past days of `replaced`. The intent could be to extend a booking or to move it."""
    latest_first = sorted(bookings, key=attrgetter("first_day"), reverse=True)
    first_days = {fold_name(booking.name): booking.first_day for booking in latest_first}
    for booking in replaced:
        if booking.first_day < min(first_days[fold_name(booking.name)], today):
            raise InputError(
                f"booking {booking.name!r} is stored from {booking.first_day}, and this sheet would drop those days; "
                "to extend it, include its earlier lines; to move it, remove it first"
            )
