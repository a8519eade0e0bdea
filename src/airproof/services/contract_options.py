"""A contract's terms as a user writes them. This module has no dependencies, so the command line's help can use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class TermOptions:
    """The terms under which bookings are reconciled. A duration is text such as `90 s` or `2 min`."""

    day_starts: str = "05:00"
    """The start of the broadcast day, in the station's time zone."""
    tolerance: str = "2 min"
    """How far outside its booked times a spot may air."""
    spot_length: str = "60 s"
    """The length of a spot whose booking gives none."""
    wordless_gap: str = "2 min"
    """On a feed without heartbeats, a longer time with no word is an outage."""
    make_good_days: int = 7
    """How many days after a missed spot an airing can make it good."""
    extra_days: int = 14
    """Unused airings are listed for this many days before and after the bookings."""
    strict_phrases: bool = False
    """If True, an airing that lacks a `must_say` phrase fills no spot."""
    dayparts: Sequence[str] = ()
    """Dayparts to add or redefine, each as `NAME=FROM-TO`."""


@dataclass(frozen=True)
class ContractOptions:
    terms: TermOptions
    stations: Path | None = None
    """A table of `station` and `timezone`."""
    timezone: str | None = None
    """The time zone of the stations that `stations` does not list."""
