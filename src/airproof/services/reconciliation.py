"""Read a run's evidence and coverage from the database, and reconcile bookings against them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from heapq import merge
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, Engine

from airproof.errors import ConfigurationError, InputError
from airproof.reconciliation.coverage import ALWAYS, Coverage, Period
from airproof.reconciliation.keyword_slots import (
    describe_watchlist_problems,
    group_by_folded_keyword,
    group_by_stored_keyword,
)
from airproof.reconciliation.local_time import build_slots, format_utc_offset
from airproof.reconciliation.reconcile import reconcile_keyword
from airproof.reconciliation.shortfalls import count_short_spots
from airproof.reconciliation.watchlist_history import WatchlistHistory
from airproof.reconciliation.zones import StationZones
from airproof.schemas.airtime import DAY, HOUR, MINUTE, AirTime, get_current_time
from airproof.schemas.bookings import Booking, Evidence, Finding, FindingDependencies, Reconciliation, Slot, Terms
from airproof.schemas.coverage import Passage
from airproof.schemas.verdicts import LIVE
from airproof.schemas.watchlists import WatchlistEntry
from airproof.services.candidate_search import CandidateFinder, SearchCache, Shortfall
from airproof.store import evidence
from airproof.store.database import DatabaseUnavailableError
from airproof.store.evidence import StationPeriod
from airproof.text.names import NameIndex, fold_name

_DEFAULT_TERMS = Terms()
_get_air_time = attrgetter("aired_at")


class _BookedPair(NamedTuple):
    """A station, a keyword, and the slots that compete for its airings there."""

    station: str
    keyword: str
    slots: list[Slot]
    warnings: list[str]
    entries: tuple[tuple[str, WatchlistEntry], ...]


class _BookedPairResult(NamedTuple):
    spots: list[list[Finding]]
    """One list for each slot of the pair."""
    extras: list[Finding]
    basis: FindingDependencies


def reconcile_bookings(
    engine: Engine,
    bookings: Sequence[Booking],
    zones: StationZones,
    terms: Terms = _DEFAULT_TERMS,
    *,
    run: str = LIVE,
    as_of: AirTime | None = None,
    search_cache: SearchCache | None = None,
) -> Reconciliation:
    """Reconcile `bookings` against the verdicts and reviews of `run`. Nothing that aired after `as_of` counts.

    The live run's new candidates are added to the review queue, if the database user may write.
    """
    as_of = get_current_time() if as_of is None else as_of
    with engine.connect() as connection:
        reconciler = _Reconciler(connection, zones, terms, run, as_of, search_cache)
        findings = reconciler.compute_findings(bookings)
    warnings = dict.fromkeys(warning for basis in reconciler.bases.values() for warning in basis.warnings)
    return Reconciliation(findings, list(warnings), as_of, terms, reconciler.bases)


class _Reconciler:
    """The state of one reconciliation."""

    def __init__(
        self,
        connection: Connection,
        zones: StationZones,
        terms: Terms,
        run: str,
        as_of: AirTime,
        cache: SearchCache | None,
    ) -> None:
        self._finder = CandidateFinder(connection, run, terms, cache)
        self._proposals: dict[tuple[str, str], list[Evidence]] = {}
        self._connection, self._zones, self._terms, self._run, self._as_of = connection, zones, terms, run, as_of
        self._spots: dict[Slot, list[Finding]] = {}
        self._extras: list[Finding] = []
        self._spellings: dict[str, list[str]] = {}
        """The names that each booked station is stored under. The first is used in findings."""
        self._stored_stations = evidence.read_known_stations(connection, run)
        self._station_warnings: dict[str, str] = {}
        self.bases: dict[tuple[str, str], FindingDependencies] = {}

    def compute_findings(self, bookings: Sequence[Booking]) -> list[Finding]:
        slots, by_station = self._build_slots(bookings)
        # Coverage is read before mentions, so a monitor that is writing cannot make a spot look missed.
        pairs = list(self._measure_pairs(by_station))
        pairs_with_mentions = zip(pairs, self._read_mentions(pairs), strict=True)
        for _, station_pairs in groupby(pairs_with_mentions, key=lambda each: each[0].station):
            self._reconcile_station(list(station_pairs))
        self._save_proposals()
        self._extras.sort(key=lambda extra: (extra.station, extra.aired_at, extra.keyword))
        return [*chain.from_iterable(map(self._spots.__getitem__, slots)), *self._extras]

    def _build_slots(self, bookings: Sequence[Booking]) -> tuple[list[Slot], dict[str, list[Slot]]]:
        """Return a slot for each booked day: in the order of `bookings`, and grouped by stored station name."""
        names = NameIndex("station", self._stored_stations)
        stations, booked_names = {}, NameIndex("station", {booking.station for booking in bookings})
        for as_booked in dict.fromkeys(booking.station for booking in bookings):
            station = self._register_station(
                names.find_equivalents(as_booked) or booked_names.find_equivalents(as_booked)[:1]
            )
            stations[as_booked] = station, self._zones.get_zone(station)
            if station not in self._stored_stations:
                warning = f"nothing has been heard from the station {station!r}{names.format_suggestion(station)}"
                self._station_warnings[station] = warning
        slots: list[Slot] = []
        by_station: dict[str, list[Slot]] = {}
        for booking in bookings:
            station, zone = stations[booking.station]
            day_slots = build_slots(booking, zone, self._terms.day_starts)
            if booking.timezone and not _have_equal_offsets(day_slots, zone, ZoneInfo(booking.timezone)):
                raise InputError(
                    f"booking {booking.name!r} is timed in {booking.timezone}, but {station} is in {zone.key}; "
                    "give its times on the station's clock"
                )
            for slot in day_slots:
                slot.over = slot.ends_at + self._terms.tolerance <= self._as_of
            slots += day_slots
            if day_slots:
                by_station.setdefault(station, []).extend(day_slots)
        return slots, by_station

    def _register_station(self, spellings: list[str]) -> str:
        """Record `spellings` as one station, and return the name that represents it."""
        station = spellings[0]
        if len(spellings) > 1:
            quoted_names = " and ".join(map(repr, spellings))
            if len(set(map(self._zones.get_zone, spellings))) > 1:
                raise ConfigurationError(f"{quoted_names} are one station to a booking, but have different time zones")
            warning = f"the stations {quoted_names} are taken as one; spell it one way in recordings and feeds"
            self._station_warnings[station] = warning
        self._spellings[station] = spellings
        return station

    def _measure_pairs(self, by_station: dict[str, list[Slot]]) -> Iterator[_BookedPair]:
        """Yield the slots of each station and keyword, with their coverage measured.

        A keyword is looked up in the current watchlists, and in those that its station used during its bookings.
        The result therefore does not depend on the other bookings.
        """
        coverage = self._read_coverage(by_station)
        latest_spans = sorted(
            evidence.read_latest_spans(self._connection, self._stored_stations, self._run), key=attrgetter("ended_at")
        )
        latest = {fold_name(span.station): span for span in latest_spans}
        current_watchlists = frozenset(span.watchlist for span in latest.values())
        load_watchlists = cache(lambda used: WatchlistHistory(evidence.read_watchlists(self._connection, used)))
        for station, station_slots in by_station.items():
            station_coverage, latest_span = coverage[station], latest.get(fold_name(station))
            for folded_slots in group_by_folded_keyword(station_slots):
                earlier_watchlists = (
                    ()
                    if station_coverage.watchlists <= current_watchlists
                    else station_coverage.find_watchlists(*self._get_padded_period(folded_slots))
                )
                watching = load_watchlists(current_watchlists.union(earlier_watchlists))
                for keyword, keyword_slots in group_by_stored_keyword(folded_slots, station, watching).items():
                    station_coverage.measure_slots(keyword_slots, watching.get_periods(station, keyword))
                    warnings = [self._station_warnings[station]] if station in self._station_warnings else []
                    warnings += describe_watchlist_problems(keyword_slots, station, keyword, watching, latest_span)
                    yield _BookedPair(station, keyword, keyword_slots, warnings, watching.get_entries(station, keyword))

    def _get_padded_period(self, slots: Sequence[Slot]) -> Period:
        """Return the period of `slots`, with enough margin to measure a gap that only partly overlaps them."""
        margin = HOUR + self._terms.wordless_gap + self._terms.tolerance
        return min(slot.starts_at for slot in slots) - margin, max(slot.ends_at for slot in slots) + margin

    def _read_coverage(self, by_station: dict[str, list[Slot]]) -> dict[str, Coverage]:
        ranges = [
            StationPeriod(name, *self._get_padded_period(slots))
            for station, slots in by_station.items()
            for name in self._spellings[station]
        ]
        spans = iter(evidence.read_overlapping_spans(self._connection, ranges, self._run))
        return {
            name: Coverage([*chain(*islice(spans, len(self._spellings[name])))], self._terms) for name in by_station
        }

    def _read_mentions(self, pairs: Sequence[_BookedPair]) -> list[list[Evidence]]:
        """Return each pair's genuine and doubtful mentions, in order of air time."""
        margin, ranges = max(self._terms.extra_days * DAY, self._terms.tolerance), []
        for station, keyword, slots, *_ in pairs:
            since, until = min(slot.day_starts_at for slot in slots), max(slot.day_ends_at for slot in slots)
            ranges += [
                StationPeriod(name, since - margin, until + margin, keyword) for name in self._spellings[station]
            ]
        mention_lists = iter(evidence.read_evidence(self._connection, ranges, self._run))
        remaining_ranges = iter(ranges)
        return [
            self._merge_spellings(
                [*islice(zip(remaining_ranges, mention_lists, strict=True), len(self._spellings[pair.station]))]
            )
            for pair in pairs
        ]

    def _merge_spellings(self, matches: list[tuple[StationPeriod, list[Evidence]]]) -> list[Evidence]:
        """Merge the mentions stored under each spelling of a station. The latest review applies to all of them."""
        if len(matches) == 1:
            return sorted(matches[0][1], key=_get_air_time)
        rejected = evidence.read_rejection_times(self._connection, [key_range for key_range, _ in matches], self._run)
        mentions = sorted(chain(*(each for _, each in matches)), key=lambda each: each.reviewed_at or 0)
        by_air_time = {
            each.aired_at: each for each in mentions if (each.reviewed_at or 0) > rejected.get(each.aired_at, -1)
        }
        return sorted(by_air_time.values(), key=_get_air_time)

    def _reconcile_station(self, pairs: Sequence[tuple[_BookedPair, list[Evidence]]]) -> None:
        """Reconcile one station's pairs, and then again each pair whose unfilled spots have candidates."""
        results = [self._reconcile_pair(pair, mentions) for pair, mentions in pairs]
        shortfalls = {
            index: Shortfall(self._spellings[pair.station], pair.keyword, pair.entries, short_counts, mentions)
            for index, (pair, mentions) in enumerate(pairs)
            if (short_counts := count_short_spots(results[index].spots, self._terms))
        }
        candidate_lists = self._finder.find_candidates(list(shortfalls.values())) if shortfalls else []
        for index, candidates in zip(shortfalls, candidate_lists, strict=True):
            if candidates:
                pair, mentions = pairs[index]
                results[index] = self._reconcile_pair(pair, sorted([*mentions, *candidates], key=_get_air_time))
                self._keep_used_proposals(pair, results[index])
        for (pair, _), (spots, extras, basis) in zip(pairs, results, strict=True):
            self._spots.update(zip(pair.slots, spots, strict=True))
            self._extras += extras
            self.bases[pair.station, pair.keyword] = basis

    def _keep_used_proposals(self, pair: _BookedPair, result: _BookedPairResult) -> None:
        """Keep only the proposals that a spot needs. If a reviewer rejects one, the next is proposed."""
        findings = [*chain.from_iterable(result.spots), *result.extras]
        used = {hit: self._finder.add_audio(hit) for finding in findings for hit in finding.evidence if hit.proposed}
        for finding in findings:
            if finding.candidates or (finding.evidence and finding.evidence[0].proposed):
                finding.evidence = tuple(used.get(hit, hit) for hit in finding.evidence)
                kept = (hit for hit in finding.candidates if not hit.proposed or hit in used)
                finding.candidates = tuple(used.get(hit, hit) for hit in kept)
        if used:
            self._proposals[pair.station, pair.keyword] = list(used.values())

    def _save_proposals(self) -> None:
        if not self._proposals or self._run != LIVE:
            return
        try:
            self._finder.save_candidates(chain.from_iterable(self._proposals.values()))
        except DatabaseUnavailableError:
            for key in self._proposals:
                basis = self.bases[key]
                basis.warnings.append(
                    "the database refused to store new candidates, so they are not in the review queue; "
                    "upload the bookings to the desk, or reconcile as a user who may write"
                )
                self.bases[key] = basis._replace(valid_until=min(basis.valid_until, self._as_of + MINUTE))

    def _reconcile_pair(self, pair: _BookedPair, stored: Sequence[Evidence]) -> _BookedPairResult:
        station, keyword, slots, warnings = pair.station, pair.keyword, pair.slots, list(pair.warnings)
        terms, names = self._terms, self._spellings[station]
        aired_count = bisect_right(stored, self._as_of, key=_get_air_time)
        mentions = stored[:aired_count]
        dependency_times = [slot.ends_at + terms.tolerance for slot in slots if slot.over]

        def read_passages(periods: Sequence[Period]) -> Iterable[Passage]:
            dependency_times.append(max(until for _, until in periods))
            passages = (evidence.read_passages(self._connection, name, periods, self._run) for name in names)
            return merge(*passages, key=attrgetter("started_at"))

        spots, extras = reconcile_keyword(
            station, keyword, self._zones.get_zone(station), slots, mentions, read_passages, terms
        )
        unlabelled = (hit for hit in mentions if hit.label is None and not (hit.heard and hit.doubtful))
        if any(slot.booking.label for slot in slots) and any(unlabelled):
            warnings.append(
                f"some mentions of {keyword!r} on {station} have no label, and a booking requires one; "
                "label them at the desk, or scan or replay with --passage-model"
            )
        upcoming_times = [slot.ends_at + terms.tolerance for slot in slots if not slot.over]
        upcoming_times += map(_get_air_time, stored[aired_count : aired_count + 1])
        basis = FindingDependencies(
            max(dependency_times, default=ALWAYS[0]), min(upcoming_times, default=ALWAYS[1]), warnings
        )
        return _BookedPairResult(spots, extras, basis)


def _have_equal_offsets(slots: Sequence[Slot], zone: ZoneInfo, other: ZoneInfo) -> bool:
    return all(format_utc_offset(slot.starts_at, zone) == format_utc_offset(slot.starts_at, other) for slot in slots)
