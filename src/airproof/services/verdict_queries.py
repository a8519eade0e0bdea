"""Turn a user's query into a filter on stored verdicts, and export the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Engine

from airproof.schemas.verdicts import LIVE
from airproof.services.option_values import parse_time_range
from airproof.store.evidence import has_keyword, read_known_keywords, read_known_stations
from airproof.store.verdicts import VerdictFilter, read_verdicts
from airproof.text.names import NameIndex
from airproof.text.urls import redact_row


@dataclass(frozen=True, kw_only=True)
class VerdictQueryOptions:
    """A selection of verdicts, as a user writes it."""

    run: str = LIVE
    station: str | None = None
    keyword: str | None = None
    label: str | None = None
    """A passage label."""
    since: str | None = None
    until: str | None = None
    timezone: str | None = None
    """The zone of `since` and `until`, if they have no offset."""

    def parse_filter(self) -> VerdictFilter:
        """Return the selection with its times parsed. `resolve_names` corrects the spelling of its names."""
        since, until = parse_time_range(self.since, self.until, self.timezone)
        return VerdictFilter(self.run, self.station, self.keyword, since, until, self.label)


class ResolvedFilter(NamedTuple):
    verdict_filter: VerdictFilter
    hint: str
    """Suggestions for a station or keyword that is not stored, to append to a message; otherwise empty."""


def resolve_names(engine: Engine, verdict_filter: VerdictFilter, warn: Callable[[str], None]) -> ResolvedFilter:
    """Replace the station and keyword of `verdict_filter` with their stored spellings."""
    station, keyword, hints = verdict_filter.station, verdict_filter.keyword, []

    def find_stored_name(kind: str, name: str, stored_names: set[str]) -> str:
        names = NameIndex(kind, stored_names)
        hints.append("" if names.find_equivalents(name) else names.format_suggestion(name))
        return names.resolve_name(name) or name

    with engine.connect() as connection:
        if station is not None:
            stations = read_known_stations(connection, verdict_filter.run)
            station = station if station in stations else find_stored_name("station", station, stations)
            if others := sorted(name for name in stations - {station} if name.casefold() == station.casefold()):
                warn(f"These are the verdicts of {station!r}. Any of {' or '.join(map(repr, others))} are left out.")
        if keyword is not None and not has_keyword(connection, keyword.casefold(), verdict_filter.run):
            keyword = find_stored_name("keyword", keyword, set(read_known_keywords(connection, verdict_filter.run)))
    return ResolvedFilter(verdict_filter._replace(station=station, keyword=keyword), "".join(hints))


def export_verdicts(engine: Engine, verdict_filter: VerdictFilter) -> Iterator[dict[str, Any]]:
    """Yield the export columns of each verdict, by station and air time, with no credentials in `audio_url`."""
    return map(redact_row, read_verdicts(engine, verdict_filter))


def format_verdict(genuine: bool) -> str:
    """Return the value of a `verdict` column."""
    return "genuine" if genuine else "false"
