"""Summarise the store's change log as the reconciliation inputs that changed. No rule of reconciliation is here."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlalchemy import Connection

from airproof.reconciliation.coverage import ALWAYS
from airproof.schemas.airtime import AirTime
from airproof.schemas.coverage import Span
from airproof.schemas.verdicts import LIVE
from airproof.store.bookings import StationKeyword, read_booked_pairs
from airproof.store.changes import Change, ChangeLogReader
from airproof.store.evidence import read_known_stations, read_latest_spans, read_watchlists
from airproof.text.names import fold_name

_RECENT_SPAN_COUNT = 16
"""Per station. A span that is no longer among these counts as new, which only invalidates more."""
_NO_WATCHLIST = ""


@dataclass
class InputChanges:
    """What changed since the previous read of the log. Names are folded, except in `passages`."""

    is_reset: bool = False
    """Anything may have changed. `booking_pairs` then holds every booked pair."""
    booking_pairs: set[StationKeyword] = field(default_factory=set)
    verdict_pairs: set[StationKeyword] = field(default_factory=set)
    """Pairs with a changed verdict, label or review."""
    passages: list[tuple[str, AirTime]] = field(default_factory=list)
    changed_since: dict[str, AirTime] = field(default_factory=dict)
    """Per station, the earliest air time at which its coverage or words changed."""
    edited_keywords: set[str] = field(default_factory=set)
    """Keywords whose watchlist entries changed."""
    has_new_station: bool = False

    def add_station_change(self, station: str, since: AirTime) -> None:
        key = fold_name(station)
        self.changed_since[key] = min(since, self.changed_since.get(key, since))


class InputChangeReader:
    """A position in the change log. It is not thread-safe."""

    def __init__(self) -> None:
        self._change_log = ChangeLogReader()
        self._stations: set[str] = set()
        self._spans = _SpanHistory()

    def read_changes(self, connection: Connection) -> InputChanges:
        """Return what changed since the previous call. The first call reports a reset."""
        try:
            entries = self._change_log.read_changes(connection)
            if any(entry.everything for entry in entries):
                self._stations = read_known_stations(connection, LIVE)
                self._spans = _SpanHistory(read_latest_spans(connection, self._stations, LIVE))
                return InputChanges(is_reset=True, booking_pairs=set(read_booked_pairs(connection)))
            return self._summarise_entries(connection, entries)
        except BaseException:
            self._change_log = ChangeLogReader()  # The entries are lost, so the next call must report a reset.
            raise

    def _summarise_entries(self, connection: Connection, entries: list[Change]) -> InputChanges:
        changes, stations, watchlist_groups = InputChanges(), set[str](), set[frozenset[str]]()
        for entry in entries:
            changes.booking_pairs.update(entry.booked)
            changes.verdict_pairs.update(
                (fold_name(station), fold_name(keyword)) for station, keyword in (*entry.judged, *entry.reviewed)
            )
            changes.passages += entry.passages
            stations.update((station for station, _ in entry.judged), (span.station for span in entry.spans))
            for span in entry.spans:
                watchlist_groups.add(frozenset({span.watchlist, *self._spans.get_last_watchlists(span.station)}))
                changes.add_station_change(span.station, self._spans.add_span(span))
        for station, started_at in changes.passages:
            changes.add_station_change(station, started_at)
        if not stations <= self._stations:
            previous, self._stations = self._stations, read_known_stations(connection, LIVE)
            changes.has_new_station = True
            for station in self._stations - previous:
                changes.add_station_change(station, ALWAYS[0])
        for fingerprints in watchlist_groups:
            if len(fingerprints) > 1:
                changes.edited_keywords |= _find_differing_keywords(connection, fingerprints)
        return changes


class _SpanHistory:
    """Each station's recent spans. A live feed logs its whole span repeatedly, and only the extension is a change."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._recent: dict[str, deque[Span]] = defaultdict(lambda: deque(maxlen=_RECENT_SPAN_COUNT))
        self._last_watchlists: dict[str, tuple[AirTime, frozenset[str]]] = {}
        """Per folded station name, the latest end of a span and the watchlists of the spans that end then."""
        for span in spans:
            self.add_span(span)

    def get_last_watchlists(self, station: str) -> frozenset[str]:
        """Return the watchlists of the last spans of `station`, or those of every station if it has no span."""
        if last := self._last_watchlists.get(fold_name(station)):
            return last[1]
        every_watchlist = frozenset(name for _, names in self._last_watchlists.values() for name in names)
        return every_watchlist or frozenset({_NO_WATCHLIST})

    def add_span(self, span: Span) -> AirTime:
        """Record `span`. Return its previous end or, for a new span, the start of the gap before it."""
        recent, identity = self._recent[span.station], (span.started_at, span.watchlist)
        previous = next((known for known in recent if (known.started_at, known.watchlist) == identity), None)
        if previous:
            recent.remove(previous)
            since = previous.ended_at
        else:
            since = max((known.ended_at for known in recent if known.ended_at <= span.started_at), default=ALWAYS[0])
        recent.append(max(span, previous or span))
        last_end, watchlists = self._last_watchlists.get(fold_name(span.station), (span.ended_at, frozenset[str]()))
        if span.ended_at >= last_end:
            tied = watchlists if span.ended_at == last_end else frozenset[str]()
            self._last_watchlists[fold_name(span.station)] = span.ended_at, tied | {span.watchlist}
        return since


def _find_differing_keywords(connection: Connection, fingerprints: frozenset[str]) -> set[str]:
    """Return the folded keywords whose entries are not identical in all the watchlists with `fingerprints`."""
    watchlists = read_watchlists(connection, fingerprints)
    entry_sets = [set(watchlists.get(fingerprint, ())) for fingerprint in fingerprints]
    return {fold_name(entry.keyword) for entry in set.union(*entry_sets) - set.intersection(*entry_sets)}
