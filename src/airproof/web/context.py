"""The services and settings that all requests share, and the background refresh of their caches."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path
from typing import NoReturn

from sqlalchemy import Engine

from airproof.errors import AirproofError, NotFoundError
from airproof.ingest import times
from airproof.ingest.reloading import Reloadable
from airproof.schemas.airtime import AirTime, get_current_time
from airproof.schemas.notices import Notice
from airproof.services.aliases import AliasService
from airproof.services.campaigns import CampaignService, Contract
from airproof.services.review import ReviewService
from airproof.services.review_evidence import Explainer
from airproof.services.stations import StationService
from airproof.services.users import UserService
from airproof.services.verdict_search import VerdictSearchService
from airproof.services.watchlist import WatchlistService
from airproof.store.tables import SAMPLE_BUCKET_COUNT

_REFRESH_INTERVAL_SECONDS = 2
_BATCH_PAUSE_SECONDS = 0.02
_ERROR_PAUSE_SECONDS = 30

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AppOptions:
    contract: Contract
    station_table: Reloadable[set[str]] | None = None
    """Reloads `contract.zones`. Its value is the stations whose time zones changed."""
    watchlist_path: Path | None = None
    audio_directories: Sequence[Path] = ()
    spot_check_share: float = 0.02


class AppContext:
    def __init__(
        self,
        engine: Engine,
        model: Reloadable[Explainer],
        options: AppOptions,
        clock: Callable[[], AirTime] = get_current_time,
    ) -> None:
        self.engine, self.model, self.options, self.clock = engine, model, options, clock
        contract, watchlist_path = options.contract, options.watchlist_path
        buckets = round(options.spot_check_share * SAMPLE_BUCKET_COUNT)
        self.spot_check_share = buckets / SAMPLE_BUCKET_COUNT
        """The option's value, rounded to whole sample buckets."""
        self.default_zone: tzinfo = times.get_zone(contract.timezone) if contract.timezone else UTC
        self.users = UserService(engine, clock)
        self.campaigns = CampaignService(engine, contract, clock)
        self.findings = self.campaigns.findings
        self.stations = StationService(engine, contract.zones, contract.terms, buckets)
        self.verdict_search = VerdictSearchService(engine, self.stations)
        self.reviews = ReviewService(engine, self.findings, self.stations, self.verdict_search, buckets, clock)
        self.watchlist = WatchlistService(watchlist_path, contract.timezone) if watchlist_path else None
        self.aliases = AliasService(engine, self.watchlist, self.findings, clock)

    def require_watchlist(self) -> WatchlistService:
        if self.watchlist is None:
            raise NotFoundError("the desk has no watchlist: start it with --watchlist FILE")
        return self.watchlist

    def fill_caches(self) -> None:
        """Compute every cached result. An error is suppressed here, because the page that needs it reports it."""
        for fill_cache in (self.findings.get_overview, self._refresh_counts):
            with suppress(AirproofError):
                fill_cache()

    def run_refresh_loop(self) -> NoReturn:
        """Refresh stale cache entries periodically, so that a request seldom has to."""
        while True:
            time.sleep(_REFRESH_INTERVAL_SECONDS)
            try:
                self.reload_files()
                while self.findings.refresh_batch():
                    time.sleep(_BATCH_PAUSE_SECONDS)
                self._refresh_counts()
            except Exception as error:
                _logger.warning("could not refresh the desk's caches: %s", error)
                time.sleep(_ERROR_PAUSE_SECONDS)

    def reload_files(self) -> None:
        """Reload the model and the station table if they have changed."""
        notices: list[Notice] = []
        self.model.reload_if_changed(notices)
        station_table = self.options.station_table
        if station_table and station_table.reload_if_changed(notices):
            self.stations.get_zone.cache_clear()
            self.findings.invalidate_stations(station_table.current)
        for notice in notices:
            _logger.warning("%s: %s", notice.subject, notice.detail)

    def _refresh_counts(self) -> None:
        self.stations.list_overviews(None, self.clock())
        self.reviews.get_accuracy()
