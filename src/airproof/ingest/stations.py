"""Read a table of stations and their time zones."""

from zoneinfo import ZoneInfo

from airproof.ingest.files import FileSource
from airproof.ingest.tables import read_table


def read_stations(source: FileSource) -> dict[str, ZoneInfo]:
    zones: dict[str, ZoneInfo] = {}
    for row in read_table(source, ("station", "timezone"), aliases={"zone": "timezone", "tz": "timezone"}):
        station, zone = row.require_text("station"), row.require_cell(row.get_zone, "timezone")
        if zones.setdefault(station, zone) != zone:
            raise row.build_error("timezone", f"an earlier row puts {station} in {zones[station]}")
    return zones
