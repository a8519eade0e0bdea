"""A message on the verdict topic: a committed verdict, or a station's heartbeat. Both are keyed by station."""

from datetime import datetime
from hashlib import sha256
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from airproof.schemas.airtime import to_datetime
from airproof.schemas.verdicts import Verdict


class VerdictAnnouncement(Struct, tag_field="type", tag="verdict", gc=False):
    """A verdict of the live run, sent at least once after it is committed.

    `id` names the mention: it is the same when a verdict is sent again, and when a final verdict follows a
    `provisional` one, which was given while its feed was stalled.
    """

    id: str
    station: str
    aired_at: datetime
    keyword: str
    verdict: Literal["genuine", "false"]
    probability: float
    needs_review: bool
    provisional: bool
    context: str
    excerpt: str
    scores: dict[str, float | None]
    model: str
    advertiser: str | None = None
    audio_url: str | None = None
    audio_offset: float = 0.0
    label: str | None = None


class Heartbeat(Struct, tag_field="type", tag="heartbeat", gc=False):
    """What the monitor knows of a station. It is sent at intervals, even for a feed that has gone silent.

    `quiet_seconds` is how long the monitor has had no message from the station. It counts only time when the monitor
    was running and `caught_up`, so neither downtime nor a backlog looks like silence, and it starts again from zero
    when the station moves to another worker. `listened_until` is an air time; the verdicts of mentions more than 30 s
    before it have been sent. `ended` says that the station's recordings were closed with `end`. `no_signal_since` is
    the air time at which the station's receiver stopped giving sound, and null while there is a signal.
    """

    station: str
    sent_at: datetime
    listened_until: datetime | None
    last_word_at: datetime | None
    quiet_seconds: float
    caught_up: bool
    ended: bool = False
    no_signal_since: datetime | None = None


Announcement: TypeAlias = VerdictAnnouncement | Heartbeat

decode_announcement = msgspec.json.Decoder(Announcement).decode


def announce(verdict: Verdict, provisional: bool = False) -> VerdictAnnouncement:
    window = verdict.window
    return VerdictAnnouncement(
        id=sha256(msgspec.json.encode(window.mention)).hexdigest()[:32],
        station=window.station,
        aired_at=to_datetime(window.aired_at),
        keyword=window.keyword,
        verdict="genuine" if verdict.genuine else "false",
        probability=verdict.probability,
        needs_review=verdict.needs_review,
        provisional=provisional,
        context=window.context,
        excerpt=window.format_excerpt(8),
        scores=verdict.scores,
        model=verdict.model,
        advertiser=window.advertiser,
        audio_url=window.audio_url,
        audio_offset=window.audio_offset,
        label=verdict.label,
    )
