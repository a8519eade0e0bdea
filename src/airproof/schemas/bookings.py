"""Bookings, contract terms, and the findings of reconciliation."""

from collections.abc import Mapping
from datetime import date
from enum import StrEnum
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct

from airproof.schemas.airtime import HOUR, MINUTE, SECOND, AirTime
from airproof.schemas.windows import Mention, Window

EVERY_DAY = (0, 1, 2, 3, 4, 5, 6)

SOUND_ALIKE_MODEL = "sound-alike"
"""The `model` of a verdict that a search by pronunciation proposed. No model has scored it."""
ALIAS_REVIEWER_SUFFIX = " (by alias)"
"""Follows the reviewer's name on the reviews that accepting an alias adds. Nobody listened to those mentions."""

_SURROUNDING_PUNCTUATION = '.,;:!?…"“”„«»()[]-–—¿¡。，、'


def get_heard_text(window: Window) -> str:
    """Return the words of a window's hit, without the punctuation around them."""
    return " ".join(window.words[window.first : window.last]).strip(_SURROUNDING_PUNCTUATION)


class Booking(Struct, frozen=True, omit_defaults=True):
    """One line of an order. Its dates and times are the station's own; durations are in milliseconds."""

    name: str
    station: str
    keyword: str
    first_day: date
    last_day: date
    opens: int
    """The start of the booked times, after midnight on the station's clock."""
    closes: int
    """The end of the booked times. It is at least `opens`, and exceeds `DAY` if the booking runs past midnight."""
    spots: int
    """The number of spots on each day."""
    weekdays: tuple[int, ...] = EVERY_DAY
    """Monday is 0."""
    advertiser: str | None = None
    length: int | None = None
    must_say: tuple[str, ...] = ()
    separation: int | None = None
    rate: float | None = None
    """The price of one spot."""
    label: str | None = None
    """The label that an airing's passage must have, such as `advert`."""
    timezone: str | None = None
    """The time zone that the booking sheet states. It must agree with the station's."""

    def list_days(self) -> list[date]:
        all_days = map(date.fromordinal, range(self.first_day.toordinal(), self.last_day.toordinal() + 1))
        return [day for day in all_days if day.weekday() in self.weekdays]


class Terms(Struct, frozen=True):
    """The contract's parameters. Durations are in milliseconds."""

    day_starts: int = 5 * HOUR
    """When the broadcast day begins, on the station's clock."""
    tolerance: int = 2 * MINUTE
    """How far outside its times a spot may air."""
    length: int = 60 * SECOND
    """The default spot length, for a booking with no `length`."""
    wordless_gap: int = 2 * MINUTE
    """On a feed without heartbeats, a longer time with no word is an outage."""
    make_good_days: int = 7
    extra_days: int = 14
    """Unused airings are listed this long before and after the days for which their keyword is booked."""
    strict_phrases: bool = False
    """An airing that lacks a required phrase fills no spot. Otherwise it does, and is flagged."""


class Status(StrEnum):
    """A spot has the first that applies. `EXTRA` is for an airing that no spot needed."""

    AIRED = "aired"
    PENDING_REVIEW = "pending_review"
    UPCOMING = "upcoming"
    UNMONITORED = "unmonitored"
    WRONG_TIME = "wrong_time"
    MISSED = "missed"
    EXTRA = "extra"


class Evidence(Struct, frozen=True, gc=False):
    """A mention that is genuine or doubtful. A rejected hit is not evidence."""

    station: str
    aired_at: AirTime
    keyword: str
    doubtful: bool
    """True if the mention needs review and has none."""
    probability: float
    context: str
    model: str
    reviewer: str | None = None
    reviewed_at: AirTime | None = None
    audio_url: str | None = None
    audio_offset: float = 0.0
    label: str | None = None
    heard: str | None = None
    """For a sound-alike, the words that the recogniser wrote."""
    proposed: bool = False
    """This reconciliation found it as a candidate, and it is not yet in the review queue."""

    @property
    def mention(self) -> Mention:
        return Mention(self.station, self.aired_at, self.keyword)


class Slot(Struct, eq=False, gc=False):
    """One day of a booking, in air time."""

    booking: Booking
    day: date
    starts_at: AirTime
    ends_at: AirTime
    day_starts_at: AirTime
    """With `day_ends_at`, the broadcast day that holds the booked times, or the two that they straddle."""
    day_ends_at: AirTime
    over: bool = False
    """The booked times and their tolerance have passed."""
    listened: bool = False
    """The feed was up, and the keyword watched, throughout the booked times."""
    covered: float = 0.0
    """The fraction of the booked times during which the feed was up and the keyword was watched."""
    unwatched: bool = False
    """The feed was up for some of the booked times while the keyword was not being watched."""
    no_signal: bool = False
    """The receiver gave no sound for part of the booked times."""


class Finding(Struct, gc=False):
    """The outcome of one booked spot, or an airing that no spot needed. Station and keyword are spelled as stored."""

    status: Status
    station: str
    keyword: str
    advertiser: str | None
    zone: ZoneInfo
    day: date
    """The booked date; for an extra, the date on the station's clock."""
    slot: Slot | None = None
    """None for an extra."""
    spot: int | None = None
    """Counts from 1 within the slot."""
    evidence: tuple[Evidence, ...] = ()
    """The mentions of the airing, earliest first."""
    candidates: tuple[Evidence, ...] = ()
    """For a spot that is pending review, every hit that a review or a label could make fill it."""
    missing_phrases: tuple[str, ...] = ()
    too_close: int | None = None
    """The time since the airing before, where that breaches a separation."""
    make_good_for: Slot | None = None
    """The slot of a missed spot that this extra could make good."""

    @property
    def aired_at(self) -> AirTime | None:
        return self.evidence[0].aired_at if self.evidence else None


class FindingDependencies(NamedTuple):
    """The dependencies of one station and keyword's findings, besides their bookings, verdicts and reviews."""

    relevant_until: AirTime
    """Coverage and words after this air time cannot change the findings."""
    valid_until: AirTime
    """The wall time at which the findings change even if no data does."""
    warnings: list[str]


class Reconciliation(NamedTuple):
    findings: list[Finding]
    """The spots in the order of their bookings, and then the extras."""
    warnings: list[str]
    as_of: AirTime
    terms: Terms
    dependencies: Mapping[tuple[str, str], FindingDependencies] = {}
