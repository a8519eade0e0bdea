"""Monitored air time, and the words recognised in it."""

from typing import Literal, NamedTuple, TypeAlias

from airproof.schemas.airtime import MINUTE, SECOND, AirTime
from airproof.schemas.packing import Times

SPAN_GAP = 15 * SECOND
"""A longer time with no word and no heartbeat ends a span. Readers join spans across the gaps that they tolerate."""

SILENT_AFTER = 2 * MINUTE
StationStatus: TypeAlias = Literal["live", "silent", "scanned"]


def get_station_status(last_message_at: AirTime | None, current_time: AirTime) -> StationStatus:
    """Return a station's status. `last_message_at` is None if no monitor has had a message from it."""
    if last_message_at is None:
        return "scanned"
    return "live" if current_time - last_message_at <= SILENT_AFTER else "silent"


class Span(NamedTuple):
    """Air time that a feed's words and heartbeats show to have been monitored. Spans may overlap."""

    station: str
    started_at: AirTime
    ended_at: AirTime
    heartbeats: bool
    """The feed sends heartbeats, so a silence in it is an outage and not music."""
    watchlist: str = ""
    """The fingerprint of the watchlist in force."""
    after_loss: bool = False
    """Messages are known to be missing just before it, so the gap there is an outage however short."""
    no_signal: bool = False
    """The feed was up but the receiver gave no sound. Such a span is not coverage; it records the cause of a gap."""


def subtract_period(span: Span, since: AirTime, until: AirTime) -> list[Span]:
    """Return the parts of `span` outside the time from `since` up to `until`."""
    if span.ended_at <= since or span.started_at >= until or since >= until:
        return [span]
    parts = [span._replace(ended_at=since), span._replace(started_at=until, after_loss=True)]
    return [part for part in parts if part.started_at < part.ended_at]


class AudioSource(NamedTuple):
    """The recording that a passage's words come from, starting at the word at `first_index`."""

    first_index: int
    started_at: AirTime
    audio_url: str | None


class Passage(NamedTuple):
    """Up to a minute of a feed's words, kept so that a required phrase can be found anywhere in a spot."""

    station: str
    started_at: AirTime
    words: list[str]
    starts: Times
    sources: tuple[AudioSource, ...] = ()
    """Empty if no recording has a URL."""
