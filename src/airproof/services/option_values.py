"""Parse the text of time and duration options. Each error names the option."""

from collections.abc import Callable
from typing import TypeVar

from airproof.errors import AirproofError, InputError
from airproof.ingest.schedules import parse_duration
from airproof.ingest.times import parse_time
from airproof.schemas.airtime import HOUR, SECOND, AirTime, from_datetime

T = TypeVar("T")


def parse_option(option: str, text: str, parser: Callable[[str], T]) -> T:
    """Return `parser(text)`, with `option` as the prefix of any error message."""
    try:
        return parser(text)
    except AirproofError as error:
        raise InputError(f"{option}: {error}") from None


def parse_time_option(option: str, text: str | None, timezone: str | None) -> AirTime | None:
    """Return `text` as an air time, or None if it is None. `timezone` applies if `text` has no offset."""
    if text is None:
        return None
    return parse_option(option, text, lambda value: from_datetime(parse_time(value, timezone)))


def parse_time_range(
    since: str | None, until: str | None, timezone: str | None
) -> tuple[AirTime | None, AirTime | None]:
    """Return the air times of `--from` and `--to`."""
    start, end = parse_time_option("--from", since, timezone), parse_time_option("--to", until, timezone)
    if start is not None and end is not None and end <= start:
        raise InputError("--to must be after --from")
    return start, end


def parse_duration_option(option: str, text: str, unit: int, minimum: int, maximum: int) -> int:
    """Return `text` in milliseconds, from `minimum` to `maximum`. A number with no unit is a multiple of `unit`."""
    duration = parse_option(option, text, lambda value: parse_duration(value, unit))
    if not minimum <= duration <= maximum:
        unit_name = "seconds" if unit == SECOND else "minutes"
        limits = f"{minimum // SECOND} s and {maximum // HOUR} h"
        raise InputError(f"{option}: {text!r} is not between {limits}; a bare number is in {unit_name}")
    return duration
