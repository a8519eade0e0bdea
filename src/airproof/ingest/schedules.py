"""Parse weekdays, dayparts and durations in the formats of traffic departments."""

import re
from collections.abc import Mapping
from datetime import timedelta
from functools import lru_cache
from typing import TypeAlias

from airproof.errors import InputError
from airproof.ingest.times import parse_clock
from airproof.schemas.airtime import DAY, HOUR, MINUTE, SECOND
from airproof.schemas.bookings import EVERY_DAY

Dayparts: TypeAlias = Mapping[str, tuple[int, int]]
"""The start and end of each daypart, in milliseconds after midnight."""

DAYPARTS: Dayparts = {
    "morning": (6 * HOUR, 10 * HOUR),
    "midday": (10 * HOUR, 15 * HOUR),
    "afternoon": (15 * HOUR, 19 * HOUR),
    "evening": (19 * HOUR, DAY),
    "overnight": (0, 6 * HOUR),
    "all day": (0, DAY),
}
_DAYPART_ALIASES = {
    **dict.fromkeys(("breakfast", "morningdrive", "amdrive", "amd"), "morning"),
    "daytime": "midday",
    **dict.fromkeys(("drive", "drivetime", "afternoondrive", "pmdrive", "pmd"), "afternoon"),
    "latenight": "overnight",
    **dict.fromkeys(("ros", "runofschedule", "runofstation"), "allday"),
}
_RANGE = re.compile(r"\s*(?:[-–—]|\b(?:to|through|thru)\b)\s*")
_TWELVE_HOUR = re.compile(r"(?:[1-9]|1[0-2])(?:[:.]\d\d)?")
_TWENTY_FOUR_HOUR = re.compile(r"(?:0\d|1[3-9]|2\d)[:.h]\d\d(?::\d\d)?$")
_MERIDIEM = re.compile(r"\d\s*[ap]|noon", re.IGNORECASE)
_CHAIN = re.compile(r"\w+(?:-\w+){2,}")
"""`Mon-Wed-Fri` is a list, where `Mon-Fri` is a range."""

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_SETS = {
    **dict.fromkeys(("daily", "all", "everyday", "alldays", "allweek"), EVERY_DAY),
    **dict.fromkeys(("weekday", "weekdays"), EVERY_DAY[:5]),
    **dict.fromkeys(("weekend", "weekends"), EVERY_DAY[5:]),
}
_DAY_WORDS = {
    **{name[:size]: day for day, name in enumerate(_DAY_NAMES) for size in (2, 3, len(name))},
    **{f"{name}s": day for day, name in enumerate(_DAY_NAMES)},
    **{str(day + 1): day for day in EVERY_DAY},
    **{"m": 0, "tues": 1, "w": 2, "weds": 2, "thur": 3, "thurs": 3, "r": 3, "f": 4},
}
_DAY_WORD = re.compile("|".join([*sorted(_DAY_WORDS, key=len, reverse=True), "t", "."]))
_LETTER_MASK = re.compile("".join(f"[{letter}{day}_.-]" for day, letter in enumerate("mtwtfss", 1)))
_BOOLEAN_MASK = re.compile(r"[01]{7}|[yn]{7}|[x_.-]{7}")

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", '"', "″", "”"), SECOND),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes", "'", "′", "’"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
}
_AMOUNT = re.compile(r":?(\d{1,6}(?:[.,]\d{1,2}0*)?)[\s-]*(\D*?)\.?")
_CLOCK_DURATION = re.compile(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d))?")


def to_milliseconds(length: timedelta) -> int:
    return round(length.total_seconds() * SECOND)


def normalise_time_range(opens: int, closes: int) -> tuple[int, int]:
    """Return the range with `closes` on the next day if it precedes `opens`. Midnight to midnight is a whole day."""
    while closes < opens or closes == 0:
        closes += DAY
    if closes - opens > DAY:
        raise InputError("the times are more than a day apart")
    return opens, closes


def is_24_hour_time(text: str) -> bool:
    """Return True if `text` is a time that can only be in 24-hour format."""
    return _TWENTY_FOUR_HOUR.match(text) is not None


def check_meridiem(opens: str, closes: str, times: tuple[int, int], is_24_hour: bool) -> None:
    """Raise `InputError` for a range over 12 hours in which a time lacks am or pm: `3` to `7pm`, `10:00` to `3:00`."""
    ambiguous_count = sum(_TWELVE_HOUR.fullmatch(end) is not None for end in (opens, closes))
    if _MERIDIEM.search(f"{opens} {closes}"):
        is_12_hour = bool(
            ambiguous_count or ("p" in closes.lower() and _TWELVE_HOUR.fullmatch(opens.removeprefix("0")))
        )
    else:
        is_12_hour = not is_24_hour and ambiguous_count + (closes.lower() == "midnight") == 2
    if is_12_hour and times[1] - times[0] > 12 * HOUR:
        raise InputError(f"{opens!r} to {closes!r} could be in the morning or the afternoon; write am or pm on both")


def parse_times(text: str) -> tuple[int, int]:
    """Parse a time range such as 06-10, 06:00-09:30 or 10pm to 2am."""
    ends = _RANGE.split(text.strip().casefold())
    if len(ends) != 2:
        raise InputError(f"{text[:40]!r} is not a range of times; write it as in 06:00-10:00")
    times = normalise_time_range(*(to_milliseconds(parse_clock("0" if end == "midnight" else end)) for end in ends))
    check_meridiem(ends[0], ends[1], times, is_24_hour=False)
    return times


def parse_daypart(text: str, dayparts: Dayparts) -> tuple[int, int]:
    """Return the times of the daypart that `text` names, or parse `text` as a time range."""
    times_by_name = {_normalise_name(name): times for name, times in dayparts.items()}
    name = _normalise_name(text)
    for form in (name, name.removesuffix("s")):
        if times := times_by_name.get(form) or times_by_name.get(_DAYPART_ALIASES.get(form, "")):
            return times
    if text[0].isdigit():
        return parse_times(text)
    raise InputError(
        f"{text[:40]!r} is not one of {', '.join(dayparts)}; give its times, or define it with --daypart NAME=FROM-TO"
    )


@lru_cache(maxsize=1000)
def parse_weekdays(text: str) -> tuple[int, ...]:
    """Parse Mon-Fri, Sat/Sun, MWF, weekdays, 1-5 (Monday is 1), or a 7-day mask such as MTWTF-- or YYYYYNN."""
    folded = text.casefold()
    if days := _DAY_SETS.get(_normalise_name(text)):
        return days
    mask = folded.replace(" ", "")
    if _LETTER_MASK.fullmatch(mask) or _BOOLEAN_MASK.fullmatch(mask):
        days = tuple(day for day, mark in enumerate(mask) if mark not in "0n_.-")
    else:
        day_list = _CHAIN.sub(lambda chain: chain[0].replace("-", " "), _RANGE.sub("-", folded))
        days = _parse_day_list(re.sub(r"\band\b|[\s,;/&+|.]", " ", day_list))
    if not days:
        raise InputError(f"{text[:40]!r} is not a set of weekdays; write it as in Mon-Fri or Mon, Wed, Sat")
    return days


def _parse_day_list(text: str) -> tuple[int, ...]:
    days: list[int] = []
    words = [word for word in _DAY_WORD.findall(text) if word != " "]
    for index, word in enumerate(words):
        before, after = "".join(words[index - 1 : index]), "".join(words[index + 1 : index + 2])
        day = _DAY_WORDS.get(word)
        if word == "t":  # Tuesday or Thursday; an adjacent day may disambiguate it.
            day = 1 if after in ("w", "th", "r") else 3 if before == "w" else None
        if word == "-" and days and after and before != "-":
            continue
        if day is None:
            return ()
        days += [(days[-1] + step) % 7 for step in range((day - days[-1]) % 7 + 1)] if before == "-" else [day]
    return tuple(sorted(set(days)))


def parse_duration(text: str, unit: int) -> int:
    """Parse 30, :30, 30 s, 2 min or 0:30 to milliseconds. A bare number and the last field of 0:30 are in `unit`."""
    folded = text.strip().casefold()
    if clock_match := _CLOCK_DURATION.fullmatch(folded):
        first, second = int(clock_match[1]), int(clock_match[2])
        if clock_match[3] is None:
            return (first * 60 + second) * unit
        duration = first * HOUR + second * MINUTE + int(clock_match[3]) * SECOND
        if unit == SECOND and clock_match[3] == "00" and duration >= 5 * MINUTE:
            raise InputError(f"{text!r} may be what a spreadsheet made of {first}:{second:02}; give it in seconds")
        return duration
    amount = _AMOUNT.fullmatch(folded)
    if not amount or (amount[2] and amount[2] not in _UNITS):
        raise InputError(f"{text[:40]!r} is not a duration; write it as in 30 s or 15 min")
    return round(float(amount[1].replace(",", ".")) * _UNITS.get(amount[2], unit))


def _normalise_name(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
