"""Paged searches of verdicts, with names matched regardless of case, accents and spacing."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Engine

from airproof.schemas.passages import get_label_key
from airproof.schemas.windows import Mention
from airproof.services.stations import StationService
from airproof.store import search
from airproof.store.activity import read_watchlist_fingerprints
from airproof.store.evidence import read_watchlists
from airproof.store.search import VerdictPage, VerdictRow, VerdictSearch
from airproof.store.verdicts import COLUMNS, require_run, to_export_row
from airproof.text.names import NameIndex
from airproof.text.urls import redact_row


class KeywordCatalogue(NamedTuple):
    """The keywords and advertisers of the watchlists with `fingerprints`."""

    fingerprints: frozenset[str]
    keywords: list[str]
    keywords_by_advertiser: dict[str, set[str]]
    keyword_index: NameIndex
    advertiser_index: NameIndex


def export_verdict(verdict: VerdictRow) -> dict[str, Any]:
    """Return the documented columns of `verdict`. Its `audio_url` is not redacted."""
    return to_export_row(verdict.row[: len(COLUMNS)])


class VerdictSearchService:
    def __init__(self, engine: Engine, stations: StationService) -> None:
        self._engine, self._stations = engine, stations
        self._catalogue = KeywordCatalogue(frozenset(), [], {}, NameIndex("keyword", ()), NameIndex("advertiser", ()))
        self._lock = threading.Lock()

    def get_catalogue(self) -> KeywordCatalogue:
        """Return the catalogue of every stored watchlist. Each watchlist is read once."""
        with self._lock, self._engine.connect() as connection:
            previous = self._catalogue
            if new_fingerprints := read_watchlist_fingerprints(connection) - previous.fingerprints:
                keywords = set(previous.keywords)
                by_advertiser = {name: {*group} for name, group in previous.keywords_by_advertiser.items()}
                for fingerprint in new_fingerprints:
                    for entry in read_watchlists(connection, [fingerprint])[fingerprint]:
                        keywords.add(entry.keyword)
                        if entry.advertiser:
                            by_advertiser.setdefault(entry.advertiser, set()).add(entry.keyword)
                indexes = NameIndex("keyword", keywords), NameIndex("advertiser", by_advertiser)
                fingerprints = previous.fingerprints | new_fingerprints
                self._catalogue = KeywordCatalogue(fingerprints, sorted(keywords), by_advertiser, *indexes)
            return self._catalogue

    def list_passage_labels(self) -> list[str]:
        with self._engine.connect() as connection:
            return search.read_recent_labels(connection)

    def resolve_passage_label(self, name: str) -> str:
        """Return the stored spelling of the passage label `name`, or `name` if it is new."""
        return next(
            (label for label in self.list_passage_labels() if get_label_key(label) == get_label_key(name)), name
        )

    def resolve_query(self, query: VerdictSearch, station: str) -> VerdictSearch:
        """Return `query` with its names as they are stored, limited to `station` unless that is empty."""
        catalogue, keywords, advertiser = self.get_catalogue(), query.keywords, query.advertiser
        if keywords is not None:
            keywords = [catalogue.keyword_index.resolve_name(keyword) or keyword.casefold() for keyword in keywords]
        if advertiser is not None:
            advertiser = catalogue.advertiser_index.resolve_name(advertiser) or advertiser
            if keywords is None:  # The database has an index on keywords, and none on advertisers.
                keywords = sorted(catalogue.keywords_by_advertiser.get(advertiser, ()))
        return query._replace(
            stations=self._stations.resolve_spellings(station),
            keywords=keywords,
            advertiser=advertiser,
            label=self.resolve_passage_label(query.label) if query.label else None,
        )

    def read_page(
        self, query: VerdictSearch, after: Mention | None, limit: int, *, include_windows: bool
    ) -> VerdictPage:
        """Return up to `limit` verdicts of a resolved `query` that follow `after`, newest first."""
        require_run(self._engine, query.run)
        with self._engine.connect() as connection:
            return search.read_page(connection, query, after, limit, windows=include_windows)

    def export_rows(self, query: VerdictSearch) -> Iterator[dict[str, Any]]:
        """Return every verdict of a resolved `query` lazily, with URLs redacted."""
        return (redact_row(export_verdict(verdict)) for verdict in search.iterate_verdicts(self._engine, query))
