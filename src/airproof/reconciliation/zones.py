"""Each station's time zone."""

from collections.abc import Mapping
from zoneinfo import ZoneInfo

from airproof.errors import ConfigurationError
from airproof.text.names import NameIndex


class StationZones:
    """Looks up a station's zone in the stations table, and falls back to `default`."""

    def __init__(self, by_station: Mapping[str, ZoneInfo], default: ZoneInfo | None = None) -> None:
        self._table = by_station, NameIndex("station", by_station)
        self._default = default

    def replace_table(self, by_station: Mapping[str, ZoneInfo]) -> set[str]:
        """Replace the stations table, and return the stations whose zone changed."""
        changed = by_station.items() ^ self._table[0].items()
        self._table = by_station, NameIndex("station", by_station)
        return {station for station, _ in changed}

    def find_listed_zone(self, station: str) -> ZoneInfo | None:
        """Return the table's zone for any spelling of `station`, or None if it is not listed."""
        by_station, names = self._table
        return by_station[name] if (name := names.resolve_name(station)) else None

    def get_zone(self, station: str) -> ZoneInfo:
        zone = self.find_listed_zone(station) or self._default
        if zone is None:
            raise ConfigurationError(
                f"the station {station!r} has no time zone{self._table[1].format_suggestion(station)}; "
                "list it in a --stations table, or give --timezone"
            )
        return zone
