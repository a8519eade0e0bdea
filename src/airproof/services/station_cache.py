"""A cache of per-station query results, invalidated by the store's change log."""

import threading
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from sqlalchemy import Connection, Engine

from airproof.store.changes import ChangeLogReader

T = TypeVar("T")


class StationCache(Generic[T]):
    """Values that depend only on a station's own verdicts and reviews, or with `reviews_only` on its reviews.

    `query` receives the stations to compute, or None for all. It may omit stations that have no value.
    """

    def __init__(
        self,
        engine: Engine,
        query: Callable[[Connection, Collection[str] | None], Mapping[str, T]],
        *,
        reviews_only: bool = False,
    ) -> None:
        self._engine, self._query, self._reviews_only = engine, query, reviews_only
        self._change_log = ChangeLogReader()
        self._values: dict[str, T] = {}
        self._stale_stations: set[str] | None = None
        """None if every station is stale."""
        self._lock = threading.Lock()

    def get_values(self) -> Mapping[str, T]:
        """Return the value of each station, after recomputing those that changed since the last call."""
        with self._lock, self._engine.connect() as connection:
            for change in self._change_log.read_changes(connection):
                if change.everything or self._stale_stations is None:
                    self._stale_stations = None
                else:
                    scored_pairs = () if self._reviews_only else change.judged
                    self._stale_stations.update(station for station, _ in (*scored_pairs, *change.reviewed))
            if (stale := self._stale_stations) is None:
                self._values = dict(self._query(connection, None))
            elif stale:
                valid = {station: value for station, value in self._values.items() if station not in stale}
                self._values = valid | dict(self._query(connection, stale))
            self._stale_stations = set()
            return self._values
