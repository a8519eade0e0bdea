"""Parse dates, clock times and time zones. An ambiguous value raises `InputError`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from airproof.errors import InputError
from airproof.schemas.messages import YEARS

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_EXCEL_EPOCH = datetime.combine(date(1899, 12, 30), time())

_ISO = re.compile(r"\d{4}-?\d\d-?\d\d([T ]\d\d:?\d\d(:?\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")
_EXCEL_SERIAL = re.compile(r"[2-7]\d{4}([.,]\d+)?")
_UNIX_TIME = re.compile(r"(\d{10}(?:\.\d+)?)|(\d{13})")
_DATE_AND_TIME = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?
    (?P<a>\d{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (?:\sof)? [-/.,\s]+
    (?P<b>\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]+
    (?P<c>\d{4}|\d{1,2}) \.?
    (?: (?:,?\s+(?:at\s+)?|[t_]) (?P<clock>\d[\d:.,h]*(?:\s?[ap]\.?m\.?)?) )?
    \s* (?P<utc>z|utc|gmt)? \s* (?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?""",
    re.VERBOSE | re.IGNORECASE,
)
_DOTTED_DATE = re.compile(r"^\D*\d\d?\.\s?\d\d?\.")
_CLOCK = re.compile(
    r"(\d{1,2}?)(?:[:.h]?([0-5]\d)(?:[:.]?([0-5]\d(?:[.,]\d+)?))?|h)?\s?(?:([ap])\.?m?\.?)?", re.IGNORECASE
)
_CLOCK_WORDS = {"noon": "12:00", "midday": "12:00"}
_MAX_TEXT_LENGTH = 80


def get_zone(name: str) -> ZoneInfo:
    """Return the time zone with the IANA `name`, ignoring case."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    if canonical_name := _load_zone_names().get(name.strip().casefold().replace(" ", "_")):
        return ZoneInfo(canonical_name)
    raise InputError(f"{name!r} is not a time zone; name one as in Africa/Johannesburg, Europe/London or UTC")


@cache
def _load_zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def parse_time(text: str, zone: str | tzinfo | None = None, day_first: bool | None = None) -> datetime:
    """Parse `text` as an aware datetime. `zone` applies to a naive time; a date alone is its midnight."""
    value = parse_date_or_datetime(text, day_first)
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if moment.tzinfo:
        return moment
    if zone is None:
        raise InputError(f"{text!r} has no time zone; give --timezone, or add Z or an offset such as +02:00")
    return localise_time(moment, zone)


def localise_time(local: datetime, time_zone: str | tzinfo) -> datetime:
    """Return the naive `local` as an aware datetime in `time_zone`. Raise `InputError` unless it occurs exactly once.

    The result has a fixed offset, since Python adds to and compares the times of a named zone by the wall clock.
    """
    resolved_zone = get_zone(time_zone) if isinstance(time_zone, str) else time_zone
    first, second = (local.replace(tzinfo=resolved_zone, fold=fold) for fold in (0, 1))
    before, after = first.utcoffset() or timedelta(), second.utcoffset() or timedelta()
    if before > after:
        choices = f"{first.isoformat()} or {second.isoformat()}"
        raise InputError(f"{local} happens twice in {resolved_zone}, as the clocks go back; write {choices}")
    if before < after:
        raise InputError(
            f"{local} never happens in {resolved_zone}, as the clocks go forward; correct it or add an offset"
        )
    return local.replace(tzinfo=timezone(before))


def parse_date_or_datetime(text: str, day_first: bool | None = None) -> date | datetime:
    """Parse `text` as a date, a naive datetime or an aware datetime, whichever it states."""
    try:
        value = _parse_any_format(text.strip(), day_first)
    except (ValueError, OverflowError):
        raise InputError(f"{text[:_MAX_TEXT_LENGTH]!r} is not a date; write it as in 2026-11-02 08:00") from None
    if value.year not in YEARS:
        raise InputError(f"{text!r} is outside the years {YEARS[0]} to {YEARS[-1]}")
    return value


def _parse_any_format(text: str, day_first: bool | None) -> date | datetime:
    if iso := _ISO.fullmatch(text):
        return datetime.fromisoformat(text) if iso[1] else date.fromisoformat(text)
    if serial := _EXCEL_SERIAL.fullmatch(text):
        moment = _EXCEL_EPOCH + convert_days(float(text.replace(",", ".")))
        return moment if serial[1] else moment.date()
    if unix := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1 if unix[1] else 1000), UTC)
    parts = _match_date(text)
    if not parts:
        raise ValueError(text)
    if day_first is None and _DOTTED_DATE.search(text):
        day_first = True  # The locales that write dates with dots put the day first.
    day = _build_date(parts["a"], parts["b"], parts["c"], day_first, text)
    if not parts["clock"]:
        if parts["sign"] or parts["utc"]:
            raise ValueError(text)
        return day
    offset = timedelta(hours=int(parts["hours"] or 0), minutes=int(parts["minutes"] or 0))
    time_zone = timezone(-offset if parts["sign"] == "-" else offset) if parts["sign"] or parts["utc"] else None
    return datetime.combine(day, time(), time_zone) + parse_clock(parts["clock"])


def _match_date(text: str) -> re.Match[str] | None:
    return _DATE_AND_TIME.fullmatch(" ".join(text.split())) if len(text) <= _MAX_TEXT_LENGTH else None


def _build_date(first: str, second: str, third: str, day_first: bool | None, text: str) -> date:
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif len(third) == 1:
        raise ValueError(text)
    elif first.isdigit() and second.isdigit():
        order = _infer_day_first(first, second)
        if order is None and day_first is None and int(first) != int(second):
            raise InputError(
                f"{text!r} could be day/month or month/day; write the year first, as in 2027-04-03, or name the month"
            )
        year, month, day = (third, second, first) if (day_first if order is None else order) else (third, first, second)
    else:
        year, month, day = (third, second, first) if first.isdigit() else (third, first, second)
    number = int(month) if month.isdigit() else [name.startswith(month.lower()) for name in _MONTHS].index(True) + 1
    return date(int(year) + (2000 if len(year) == 2 else 0), number, int(day))


def _infer_day_first(first: str, second: str) -> bool | None:
    return True if int(first) > 12 else False if int(second) > 12 else None


def infer_date_order(text: str) -> bool | None:
    """Return True for a date such as 25/03/2027, False for 03/25/2027, and None if `text` shows no order."""
    parts = _match_date(text)
    if not parts or not (parts["a"] + parts["b"]).isdigit() or len(parts["a"]) > 2:
        return None
    return _infer_day_first(parts["a"], parts["b"])


def parse_clock(text: str) -> timedelta:
    """Parse `text` as the time since midnight. A broadcast day runs past midnight, so 24:00 and 25:30 are valid."""
    parts = _CLOCK.fullmatch(_CLOCK_WORDS.get(text.lower(), " ".join(text.split())))
    if not parts or int(parts[1]) > (12 if parts[4] else 47):
        raise InputError(f"{text[:_MAX_TEXT_LENGTH]!r} is not a clock time; write it as in 06:00 or 18:30")
    hours = int(parts[1]) % 12 + 12 * (parts[4] in "pP") if parts[4] else int(parts[1])
    return timedelta(hours=hours, minutes=int(parts[2] or 0), seconds=float((parts[3] or "0").replace(",", ".")))


def convert_days(days: float) -> timedelta:
    """Convert a spreadsheet's number of `days` to a duration, rounded to the millisecond."""
    return timedelta(milliseconds=round(days * 86_400_000))
