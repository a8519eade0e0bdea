"""The findings of the uploaded bookings, cached per station and keyword.

Reconciling every booking can take seconds, but bookings affect each other only within one (station, keyword) pair.
Each pair's findings are cached with the `FindingDependencies` that reconciliation returned for them. Before a read, the
changed inputs and the clock are compared with each basis, and the stale pairs are reconciled again.
"""

import heapq
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Engine

from airproof.errors import AirproofError, NotFoundError
from airproof.reconciliation.coverage import ALWAYS
from airproof.reports.proof import group_by_advertiser
from airproof.reports.totals import FindingTotals
from airproof.schemas.airtime import AirTime
from airproof.schemas.bookings import Booking, Finding, FindingDependencies, Reconciliation
from airproof.schemas.windows import Mention
from airproof.services.candidate_search import SearchCache
from airproof.services.input_changes import InputChangeReader, InputChanges
from airproof.store.bookings import StationKeyword, read_pair_bookings
from airproof.text.names import fold_name

_REFRESH_PAIR_COUNT = 8
"""The number of pairs that can be reconciled without a noticeable delay."""
_LOCK_TIMEOUT_SECONDS = 0.1


@dataclass
class Campaign:
    """An advertiser's findings, or a keyword's where no advertiser is known."""

    name: str
    total: FindingTotals = field(default_factory=FindingTotals)
    findings_by_pair: dict[StationKeyword, list[Finding]] = field(default_factory=dict)

    def iter_findings(self) -> Iterator[Finding]:
        return (finding for findings in self.findings_by_pair.values() for finding in findings)


class CampaignOverview(NamedTuple):
    campaigns: dict[str, Campaign]
    """Keyed and sorted by folded name."""
    warnings: list[str]


@dataclass
class _PairResult:
    """The cached result for one station and keyword."""

    bases: list[FindingDependencies] = field(default_factory=list)
    expires_at: AirTime = ALWAYS[1]
    campaigns: dict[str, Campaign] = field(default_factory=dict)
    pending_spots: dict[Mention, Finding] = field(default_factory=dict)
    """Each unreviewed hit that could fill a spot, in air-time order, and that spot."""

    def is_affected_by(self, changes: InputChanges, pair: StationKeyword) -> bool:
        """Return whether `changes` touch the coverage, words or watchlist entries that this result depends on."""
        station, keyword = pair
        since = changes.changed_since.get(station)
        has_new_names = changes.has_new_station or bool(changes.edited_keywords)
        return keyword in changes.edited_keywords or any(
            # A warning's text is opaque here, so it is assumed to depend on every station and keyword name.
            (since is not None and since <= basis.relevant_until) or (has_new_names and basis.warnings)
            for basis in self.bases
        )


class FindingsCache:
    """A thread-safe cache of the results of `reconcile_bookings` for the uploaded bookings."""

    def __init__(
        self,
        engine: Engine,
        reconcile_bookings: Callable[[Sequence[Booking], SearchCache], Reconciliation],
        clock: Callable[[], AirTime],
    ) -> None:
        self._engine, self._reconcile_bookings, self._clock = engine, reconcile_bookings, clock
        self._lock = threading.Lock()
        self._change_reader = InputChangeReader()
        self._search_cache = SearchCache()
        self._results: dict[StationKeyword, _PairResult] = {}
        """Replaced and never mutated, so that it can be read without the lock."""
        self._stale_pairs: set[StationKeyword] = set()
        self._unassigned_pairs: set[StationKeyword] = set()
        """The stale pairs whose findings may belong to different campaigns than before."""
        self._overview: CampaignOverview | None = None

    def get_overview(self) -> CampaignOverview:
        with self._lock:
            self._mark_stale_pairs()
            self._reconcile_pairs({*self._stale_pairs})
            self._overview = self._overview or _build_overview(self._results)
            return self._overview

    def get_campaign(self, name: str) -> Campaign:
        key = fold_name(name)
        with self._lock:
            self._mark_stale_pairs()
            assigned_pairs = self._stale_pairs - self._unassigned_pairs
            own_pairs = {pair for pair in assigned_pairs if key in self._results[pair].campaigns}
            self._reconcile_pairs(own_pairs | self._unassigned_pairs)
            parts = [result.campaigns[key] for result in self._results.values() if key in result.campaigns]
        if not parts:
            raise NotFoundError(f"there is no campaign named {name!r}")
        return _merge_campaigns(parts)

    def get_warnings(self, pairs: Iterable[StationKeyword]) -> list[str]:
        results = self._results
        return _collect_warnings(results[pair] for pair in pairs if pair in results)

    def refresh_batch(self, only_pair: StationKeyword | None = None) -> bool:
        """Reconcile a few stale pairs, or `only_pair`, unless the lock is busy. Return whether stale pairs remain."""
        if not self._lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS):
            return False
        try:
            self._mark_stale_pairs()
            stale = self._stale_pairs
            self._reconcile_pairs({*islice(stale, _REFRESH_PAIR_COUNT)} if only_pair is None else stale & {only_pair})
            return bool(self._stale_pairs)
        except AirproofError:
            return False  # `get_overview` reports an error in the bookings. It must not block reviewing.
        finally:
            self._lock.release()

    def iter_pending_mentions(self) -> Iterator[Mention]:
        """Return the hits that could fill a spot, earliest first, because the earliest make-good deadline is theirs."""
        self.refresh_batch()
        per_pair = (result.pending_spots for result in self._results.values() if result.pending_spots)
        return heapq.merge(*per_pair, key=_get_sort_key)

    def find_pending_spot(self, mention: Mention) -> Finding | None:
        """Return the spot that a review of `mention` could fill, if any."""
        pair = fold_name(mention.station), fold_name(mention.keyword)
        self.refresh_batch(pair)
        return self._results.get(pair, _PairResult()).pending_spots.get(mention)

    def invalidate_stations(self, stations: Iterable[str]) -> None:
        keys = set(map(fold_name, stations))
        with self._lock:
            self._stale_pairs.update(pair for pair in self._results if pair[0] in keys)

    def _mark_stale_pairs(self) -> None:
        with self._engine.connect() as connection:
            changes = self._change_reader.read_changes(connection)
        results, now = self._results, self._clock()
        self._unassigned_pairs |= changes.booking_pairs
        if changes.is_reset:
            self._search_cache = SearchCache()
            self._unassigned_pairs.update(results)
        elif changes.changed_since:
            self._unassigned_pairs.update(pair for pair in results if results[pair].is_affected_by(changes, pair))
        for station, started_at in changes.passages:
            self._search_cache.invalidate_station(station, started_at)
        expired_pairs = (pair for pair, result in results.items() if result.expires_at <= now)
        self._stale_pairs.update(self._unassigned_pairs, changes.verdict_pairs & results.keys(), expired_pairs)

    def _reconcile_pairs(self, pairs: set[StationKeyword]) -> None:
        if not pairs:
            return
        with self._engine.connect() as connection:
            bookings = [*read_pair_bookings(connection, pairs).values()]
        new_results = _split_by_pair(self._reconcile_bookings(bookings, self._search_cache)) if bookings else {}
        results = {pair: result for pair, result in self._results.items() if pair not in pairs} | new_results
        self._results, self._overview = dict(sorted(results.items())), None
        self._stale_pairs -= pairs
        self._unassigned_pairs -= pairs


def _split_by_pair(reconciliation: Reconciliation) -> dict[StationKeyword, _PairResult]:
    results: dict[StationKeyword, _PairResult] = {}
    for (station, keyword), basis in reconciliation.dependencies.items():
        result = results.setdefault((fold_name(station), fold_name(keyword)), _PairResult())
        result.bases.append(basis)
        result.expires_at = min(result.expires_at, basis.valid_until)
    groups: dict[tuple[str, str, str], list[Finding]] = {}
    for name, findings in group_by_advertiser(reconciliation.findings).items():
        for finding in findings:
            groups.setdefault((finding.station, finding.keyword, name), []).append(finding)
    for (station, keyword, name), findings in groups.items():
        pair = fold_name(station), fold_name(keyword)
        result = results[pair]
        campaign = result.campaigns.setdefault(fold_name(name), Campaign(name))
        campaign.findings_by_pair.setdefault(pair, []).extend(findings)
        for finding in findings:
            campaign.total.add_finding(finding)
            for hit in finding.candidates:
                if hit.doubtful:
                    result.pending_spots[hit.mention] = finding
        result.pending_spots = dict(sorted(result.pending_spots.items(), key=lambda item: _get_sort_key(item[0])))
    return results


def _build_overview(results: dict[StationKeyword, _PairResult]) -> CampaignOverview:
    parts: dict[str, list[Campaign]] = {}
    for result in results.values():
        for key, part in result.campaigns.items():
            parts.setdefault(key, []).append(part)
    campaigns = {key: _merge_campaigns(parts[key]) for key in sorted(parts)}
    return CampaignOverview(campaigns, _collect_warnings(results.values()))


def _merge_campaigns(parts: list[Campaign]) -> Campaign:
    campaign = Campaign(parts[0].name)
    for part in parts:
        campaign.findings_by_pair |= part.findings_by_pair
        campaign.total.add_totals(part.total)
    return campaign


def _collect_warnings(results: Iterable[_PairResult]) -> list[str]:
    return list(dict.fromkeys(warning for result in results for basis in result.bases for warning in basis.warnings))


def _get_sort_key(mention: Mention) -> tuple[AirTime, str, str]:
    return mention.aired_at, mention.station, mention.keyword
