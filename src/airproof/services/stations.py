"""Each station's state, review backlog, and coverage and hit counts for one day."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, tzinfo
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Engine

from airproof.errors import AirproofError
from airproof.reconciliation.coverage import Coverage, Period
from airproof.reconciliation.local_time import get_day_bounds, to_local_datetime
from airproof.reconciliation.zones import StationZones
from airproof.schemas.airtime import DAY, HOUR, AirTime
from airproof.schemas.bookings import Terms
from airproof.schemas.coverage import StationStatus, get_station_status
from airproof.services.station_cache import StationCache
from airproof.store import review_queue
from airproof.store.activity import StationActivity, count_hits, read_spans_by_station, read_station_activity
from airproof.store.review_queue import ReviewBacklog
from airproof.text.names import fold_name

_CACHED_DAY_COUNT = 128
_CACHED_ZONE_COUNT = 10_000


class StationDay(NamedTuple):
    """One calendar day in a station's time zone. Durations are in milliseconds."""

    date: date
    since: AirTime
    until: AirTime
    covered_periods: list[Period]
    mention_count: int
    hit_count: int
    as_of: AirTime
    no_signal_duration: int
    """The time for which the feed was up but its receiver gave no sound."""

    @property
    def covered_duration(self) -> int:
        return sum(end - start for start, end in self.covered_periods)

    @property
    def elapsed_duration(self) -> int:
        """The part of the day before `as_of`."""
        return max(min(self.as_of, self.until) - self.since, 0)


class StationOverview(NamedTuple):
    station: str
    zone: tzinfo
    state: StationStatus
    last_message_at: AirTime | None
    last_word_at: AirTime | None
    day: StationDay
    doubtful_count: int
    """With `spot_check_count`, the queued hits of all days."""
    spot_check_count: int


class StationService:
    """Names that differ only in case, accents or spacing are one station, as they are in reconciliation."""

    def __init__(self, engine: Engine, zones: StationZones, terms: Terms, spot_check_buckets: int) -> None:
        self._engine, self._zones, self._terms = engine, zones, terms
        self._backlog = StationCache(
            engine, lambda connection, stations: review_queue.count_backlog(connection, spot_check_buckets, stations)
        )
        self._get_hit_counter = lru_cache(maxsize=_CACHED_DAY_COUNT)(self._create_hit_counter)
        self.get_zone = lru_cache(maxsize=_CACHED_ZONE_COUNT)(self._resolve_zone)

    def list_names(self) -> list[str]:
        return list(self._read_activity())

    def resolve_spellings(self, name: str) -> list[str] | None:
        """Return the stored spellings of the station `name`, the canonical one first, or None if `name` is empty."""
        if not name:
            return None
        matches = [
            [activity.station for activity in group]
            for station, group in self._read_activity().items()
            if fold_name(station) == fold_name(name)
        ]
        return next((spellings for spellings in matches if name in spellings), matches[0] if matches else [name])

    def get_backlog(self) -> dict[str, ReviewBacklog]:
        return _merge_backlogs(self._backlog.get_values(), self._read_activity())

    def list_overviews(self, day: date | None, now: AirTime) -> list[StationOverview]:
        """Return each station's overview for `day` or, if that is None, for the station's current day."""
        groups = self._read_activity()
        backlog = _merge_backlogs(self._backlog.get_values(), groups)
        by_period: dict[tuple[date, Period], list[StationActivity]] = {}
        for activity in map(_merge_activity, groups.values()):
            zone = self.get_zone(activity.station)
            local_day = day or to_local_datetime(_get_current_air_time(activity, now), zone).date()
            by_period.setdefault((local_day, get_day_bounds(local_day, zone)), []).append(activity)
        overviews = {}
        for (local_day, (since, until)), activities in by_period.items():
            names = tuple(spelling.station for activity in activities for spelling in groups[activity.station])
            hit_counts = self._get_hit_counter(names, since, until).get_values()
            with self._engine.connect() as connection:
                spans = read_spans_by_station(connection, names, since - HOUR, until + HOUR)
            for station, last_word_at, last_message_at in activities:
                spellings = [spelling.station for spelling in groups[station]]
                coverage = Coverage([span for name in spellings for span in spans[name]], self._terms)
                mention_count, hit_count = _sum_columns(hit_counts.get(name, (0, 0)) for name in spellings)
                covered, no_signal = (
                    coverage.find_covered_periods(since, until),
                    coverage.measure_no_signal(since, until),
                )
                station_day = StationDay(local_day, since, until, covered, mention_count, hit_count, now, no_signal)
                zone, state = self.get_zone(station), get_station_status(last_message_at, now)
                overviews[station] = StationOverview(
                    station, zone, state, last_message_at, last_word_at, station_day, *backlog[station]
                )
        return [overviews[station] for station in groups]

    def _read_activity(self) -> dict[str, list[StationActivity]]:
        """Group the stored spellings under each station's first. Spellings with different zones stay separate."""
        groups: dict[tuple[str, tzinfo], list[StationActivity]] = {}
        with self._engine.connect() as connection:
            for activity in sorted(read_station_activity(connection), key=attrgetter("station")):
                groups.setdefault((fold_name(activity.station), self.get_zone(activity.station)), []).append(activity)
        ordered = sorted(groups.values(), key=lambda group: group[0].station.casefold())
        return {group[0].station: group for group in ordered}

    def _create_hit_counter(
        self, stations: Collection[str], since: AirTime, until: AirTime
    ) -> StationCache[tuple[int, int]]:
        return StationCache(
            self._engine, lambda connection, stale: count_hits(connection, stale or stations, since, until)
        )

    def _resolve_zone(self, station: str) -> tzinfo:
        """Return the zone for displaying times. Reconciliation never defaults to UTC, which could change findings."""
        try:
            return self._zones.get_zone(station)
        except AirproofError:
            return UTC


def _merge_activity(group: list[StationActivity]) -> StationActivity:
    last_word_at = max((item.last_word_at for item in group if item.last_word_at is not None), default=None)
    last_message_at = max((item.heard_at for item in group if item.heard_at is not None), default=None)
    return StationActivity(group[0].station, last_word_at, last_message_at)


def _get_current_air_time(activity: StationActivity, now: AirTime) -> AirTime:
    """Return `now` for a live station, and the time of the last word for one that is fed with old recordings."""
    if activity.last_word_at is None:
        return now
    is_live = activity.heard_at is not None and abs(activity.heard_at - activity.last_word_at) < DAY
    return now if is_live else activity.last_word_at


def _merge_backlogs(
    backlog: Mapping[str, ReviewBacklog], groups: Mapping[str, list[StationActivity]]
) -> dict[str, ReviewBacklog]:
    return {
        station: ReviewBacklog(*_sum_columns(backlog.get(activity.station, ReviewBacklog()) for activity in group))
        for station, group in groups.items()
    }


def _sum_columns(rows: Iterable[tuple[int, int]]) -> list[int]:
    return [sum(column) for column in zip(*rows, strict=True)]
