"""Open the transcripts that a user names, and search them for a query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from airproof.errors import AirproofError, InputError
from airproof.ingest.inputs import InputReader
from airproof.ingest.manifests import ZoneLookup
from airproof.ingest.stations import read_stations
from airproof.reconciliation.zones import StationZones
from airproof.schemas.airtime import to_datetime
from airproof.schemas.windows import Window
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher
from airproof.text.queries import MAX_PHRASE_WORDS, QueryError


@dataclass(frozen=True)
class InputOptions:
    """Input files, and the defaults for transcripts that do not state their station or start time."""

    paths: Sequence[Path]
    """Transcripts, directories or recordings tables."""
    station: str | None = None
    started_at: str | None = None
    timezone: str | None = None
    """The zone of times that have no offset, unless `stations` lists their station."""
    stations: Path | None = None
    """A table of `station` and `timezone`."""


def open_inputs(options: InputOptions) -> InputReader:
    """List the files that `options` names. They are read when the result is iterated."""
    zone_lookup = load_zone_lookup(options.stations)
    return InputReader(options.paths, options.station, options.started_at, options.timezone, zone_lookup)


def load_zone_lookup(stations: Path | None) -> ZoneLookup | None:
    """Return a function from a station, in any spelling, to the name of its zone in the table `stations`."""
    if stations is None:
        return None
    zones = StationZones(read_stations(stations))
    return lambda station: zone.key if (zone := zones.find_listed_zone(station)) else None


class QueryPreview:
    """Finds the hits of one watchlist query in transcripts, with no scoring and no database."""

    def __init__(self, query: str, options: InputOptions) -> None:
        try:
            self._matcher = Matcher([query])
        except QueryError as error:
            raise InputError(f"query, {error}") from None
        self.inputs: InputReader = open_inputs(options)
        self.word_count = 0
        self.loose_hit_count = 0
        # Nothing is stored, so a transcript needs neither a station nor a start time.
        for index, entry in enumerate(self.inputs.entries):
            try:
                start = entry.get_start()
            except AirproofError:
                start = to_datetime(0)
            self.inputs.entries[index] = entry._replace(station=entry.station or entry.path.name, started_at=start)

    def iter_windows(self, context_word_count: int) -> Iterator[Window]:
        """Yield each hit's window, with at least `context_word_count` words on each side, and update the counts."""
        for recording in self.inputs:
            self.word_count += len(recording.words)
            for window in extract_windows([recording], self._matcher, context_word_count + MAX_PHRASE_WORDS):
                self.loose_hit_count += window.loose
                yield window
