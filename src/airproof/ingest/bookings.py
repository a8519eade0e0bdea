"""Read a table of bookings from a CSV file or a workbook."""

import re
from datetime import date

from airproof.errors import AirproofError, InputError
from airproof.ingest.files import FileSource
from airproof.ingest.schedules import (
    DAYPARTS,
    Dayparts,
    check_meridiem,
    is_24_hour_time,
    normalise_time_range,
    parse_daypart,
    parse_duration,
    parse_weekdays,
    to_milliseconds,
)
from airproof.ingest.tables import InputRow, read_table
from airproof.schemas.airtime import DAY, HOUR, MINUTE, SECOND
from airproof.schemas.bookings import EVERY_DAY, Booking
from airproof.schemas.passages import clean_label
from airproof.text.tokens import split_tokens

MAX_SPOTS = 1_000_000
MAX_SPOTS_A_DAY = 1000
MAX_FLIGHT_DAYS = 1100
MAX_LENGTH = HOUR
MAX_PHRASE_CHARACTERS = 500

_REQUIRED_COLUMNS = ("booking", "station", "keyword", "date", "spots")
_WEEKDAY_COLUMNS = ("monday", "wednesday", "friday", "saturday", "sunday")
_OPTIONAL_COLUMNS = (
    *("from", "to", "daypart", "end_date", "weekdays", "advertiser"),
    *("length", "must_say", "separation", "rate", "label", "days", "end", "timezone", *_WEEKDAY_COLUMNS),
)
_ALIASES_BY_COLUMN = {
    "booking": ("booking id", "booking no", "booking number", "booking ref", "order", "order id", "order no"),
    "station": ("channel",),
    "date": ("start date", "air date", "from date", "date from"),
    "end_date": ("to date", "date to", "stop date"),
    **{day: (day[0].replace("s", day), day[:2], day[:3]) for day in _WEEKDAY_COLUMNS},
    "spots": ("spots per day", "spots a day"),
    "from": ("start time", "from time", "time from"),
    "to": ("end time", "to time", "time to"),
    "weekdays": ("weekday", "days of week"),
    "advertiser": ("client",),
    "length": ("spot length", "duration", "length s", "length sec", "length secs", "length seconds"),
    "separation": ("separation min", "separation mins", "separation minutes"),
    "rate": ("spot rate", "rate per spot"),
}
_ALIASES = {alias: column for column, aliases in _ALIASES_BY_COLUMN.items() for alias in aliases}
_AMBIGUOUS_SEPARATION = 10 * HOUR
_DAY_COUNT = re.compile(r"(\d{1,5})(?: ?days?)?", re.IGNORECASE)
_DATE_LIKE = re.compile(r"\d{5}|[-/]|[a-z]{3}.*\d|\d\.\d+\.\d{4}", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub-? ?)?totals?\b", re.IGNORECASE)
_BLANK_VALUES = ("-", "–", "—", "n/a", "none")


def read_bookings(source: FileSource, dayparts: Dayparts = DAYPARTS) -> list[Booking]:
    """Return the bookings in table order. Rows with zero spots and rows of totals are skipped."""
    table = read_table(source, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS, _ALIASES)
    if "daypart" not in table.columns and not {"from", "to"} <= set(table.columns):
        raise InputError(f"{table.name}: has no booked times; its header row must name from and to, or daypart")
    is_24_hour = any(is_24_hour_time(row.get_text(column)) for row in table for column in ("from", "to"))
    bookings, spot_count = [], 0
    for row in table:
        if not row.get_text("date") and any(map(_TOTAL.match, row.cells.values())):
            continue
        for column, cell in row.cells.items():
            if column in _OPTIONAL_COLUMNS and cell.casefold() in _BLANK_VALUES:
                row.cells[column] = ""
        booking = _parse_booking(row, dayparts, is_24_hour)
        if not (day_count := len(booking.list_days())):
            raise row.build_error("weekdays", f"none falls between {booking.first_day} and {booking.last_day}")
        if (spot_count := spot_count + day_count * booking.spots) > MAX_SPOTS:
            raise InputError(f"{row.location}: the table books more than {MAX_SPOTS:,} spots; split it")
        if booking.spots:
            bookings.append(booking)
    return bookings


def _parse_booking(row: InputRow, dayparts: Dayparts, is_24_hour: bool) -> Booking:
    spots = row.require_cell(row.get_integer, "spots")
    if not 0 <= spots <= MAX_SPOTS_A_DAY:
        raise row.build_error("spots", f"{spots:,} is not between 0 and {MAX_SPOTS_A_DAY:,}, the most for one day")
    length = row.parse_cell("length", lambda text: parse_duration(text, SECOND))
    if length is not None and not SECOND <= length <= MAX_LENGTH:
        raise row.build_error("length", f"{row.get_text('length')!r} is not between a second and an hour")
    separation = row.parse_cell("separation", lambda text: parse_duration(text, MINUTE))
    if separation and separation > DAY:
        raise row.build_error(
            "separation", f"{row.get_text('separation')!r} is more than a day; a bare number is in minutes"
        )
    if separation and separation >= _AMBIGUOUS_SEPARATION and row.get_text("separation").count(":"):
        raise row.build_error(
            "separation", f"{row.get_text('separation')!r} could be hours or minutes; write it as in 15 min"
        )
    return Booking(
        _collapse_spaces(row.require_text("booking")),
        _collapse_spaces(row.require_text("station")),
        _collapse_spaces(row.require_text("keyword")),
        *(flight := _parse_flight(row)),
        *_parse_booked_times(row, dayparts, spots, is_24_hour),
        spots=spots,
        weekdays=_parse_booked_weekdays(row, *flight),
        advertiser=_collapse_spaces(row.get_text("advertiser")) or None,
        length=length,
        must_say=row.parse_cell("must_say", _parse_phrases) or (),
        separation=separation or None,
        rate=row.get_number("rate") if row.get_text("rate") else None,
        label=row.parse_cell("label", clean_label),
        timezone=_parse_zone_name(row),
    )


def _parse_flight(row: InputRow) -> tuple[date, date]:
    first = row.require_cell(row.get_date, "date")
    # A column named `end` may contain the last date, or repeat the closing time.
    last = (
        row.get_date("end_date") or (row.get_date("end") if _DATE_LIKE.search(row.get_text("end")) else None) or first
    )
    if last < first:
        raise row.build_error("end_date", f"{last} is before the date, {first}")
    if (last - first).days >= MAX_FLIGHT_DAYS:
        raise row.build_error(
            "end_date", f"the flight lasts more than {MAX_FLIGHT_DAYS:,} days; correct it or split it"
        )
    return first, last


def _parse_booked_weekdays(row: InputRow, first: date, last: date) -> tuple[int, ...]:
    """Return the booked weekdays. A column named `days` may contain either a list or a count."""
    count = _DAY_COUNT.fullmatch(row.get_text("days"))
    if weekdays := row.parse_cell("weekdays", parse_weekdays) or (not count and row.parse_cell("days", parse_weekdays)):
        return weekdays
    if len(set(_WEEKDAY_COLUMNS).intersection(row.table.columns)) > 1:
        raise InputError(f"{row.table.name}: has a column for each weekday; list the days in one named weekdays")
    if count and int(count[1]) != (last - first).days + 1:
        raise row.build_error("days", f"{count[0]!r} is not the number of days booked; give end_date, and weekdays")
    return EVERY_DAY


def _parse_zone_name(row: InputRow) -> str | None:
    """Return the row's IANA time zone name, or None. An abbreviation such as ET is assumed to be the station's zone."""
    try:
        return zone.key if (zone := row.get_zone("timezone")) else None
    except AirproofError:
        return None


def _parse_booked_times(row: InputRow, dayparts: Dayparts, spots: int, is_24_hour: bool) -> tuple[int, int]:
    if not row.get_text("from") and not row.get_text("to"):
        if times := row.parse_cell("daypart", lambda text: parse_daypart(text, dayparts)):
            return times
        raise row.build_error("from", "is empty; give from and to, or a daypart")
    opens, closes = (
        0
        if row.get_text(column).casefold() == "midnight"
        else to_milliseconds(row.require_cell(row.get_clock_time, column))
        for column in ("from", "to")
    )
    opens, closes = row.require_cell(
        lambda column: row.parse_cell(column, lambda _: normalise_time_range(opens, closes)), "to"
    )
    row.parse_cell("from", lambda text: check_meridiem(text, row.get_text("to"), (opens, closes), is_24_hour))
    if opens == closes and spots > 1:
        hours, minutes = divmod(opens // MINUTE, 60)
        whole_day = f"{hours + 24}:{minutes:02}"
        raise row.build_error(
            "to", f"is the same as from, which fixes the time of one spot; for 24 hours write {whole_day}"
        )
    return opens, closes


def _parse_phrases(text: str) -> tuple[str, ...]:
    """Split `text` at semicolons and line breaks into the required phrases."""
    phrases = [_collapse_spaces(part).strip('"“”') for part in re.split(r"[;\n]", text) if part.strip()]
    for phrase in phrases:
        if len(phrase) > MAX_PHRASE_CHARACTERS:
            raise InputError(f"a phrase has more than {MAX_PHRASE_CHARACTERS} characters; split it with semicolons")
        if not split_tokens(phrase):
            raise InputError(f"{phrase!r} has no words")
    return tuple(dict.fromkeys(phrases))


def _collapse_spaces(text: str) -> str:
    return " ".join(text.split())
