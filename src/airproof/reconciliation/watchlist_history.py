"""Look up a booked keyword in the stored watchlists: its spelling, its advertisers and its watched periods."""

from collections.abc import Mapping, Sequence

from airproof.reconciliation.coverage import ALWAYS, WatchedPeriods
from airproof.schemas.airtime import AirTime
from airproof.schemas.watchlists import WatchlistEntry
from airproof.text.matcher import applies_to_station
from airproof.text.names import NameIndex


class WatchlistHistory:
    def __init__(self, watchlists: Mapping[str, Sequence[WatchlistEntry]]) -> None:
        self._entries: dict[str, list[tuple[str, WatchlistEntry]]] = {}
        for fingerprint, entries in sorted(watchlists.items()):
            for entry in entries:
                self._entries.setdefault(entry.keyword, []).append((fingerprint, entry))
        self.keywords = NameIndex("keyword", self._entries)

    def get_periods(self, station: str, keyword: str) -> WatchedPeriods:
        watched: dict[str, tuple[tuple[AirTime, AirTime], ...]] = {}
        for fingerprint, entry in self._find_entries(station, keyword):
            since = ALWAYS[0] if entry.since is None else entry.since
            until = ALWAYS[1] if entry.until is None else entry.until
            watched[fingerprint] = (*watched.get(fingerprint, ()), (since, until))
        return watched

    def get_advertisers(self, station: str, keyword: str) -> set[str]:
        return {entry.advertiser for _, entry in self._find_entries(station, keyword) if entry.advertiser}

    def get_entries(self, station: str, keyword: str) -> tuple[tuple[str, WatchlistEntry], ...]:
        """Return the keyword's distinct entries for a station, each after the fingerprint of a watchlist with it."""
        return tuple(
            {entry: (fingerprint, entry) for fingerprint, entry in self._find_entries(station, keyword)}.values()
        )

    def _find_entries(self, station: str, keyword: str) -> list[tuple[str, WatchlistEntry]]:
        entries = self._entries.get(keyword, ())
        return [(fingerprint, entry) for fingerprint, entry in entries if applies_to_station(entry, station)]
