"""A finding as a flat row, for every export. Times are on the station's clock, with their offset."""

from collections.abc import Callable
from functools import lru_cache
from math import floor
from typing import Any
from zoneinfo import ZoneInfo

from airproof.reconciliation.local_time import format_booked_times, format_local_iso
from airproof.schemas.airtime import MINUTE, SECOND, AirTime
from airproof.schemas.bookings import Evidence, Finding, Slot, Status
from airproof.schemas.passages import get_label_key
from airproof.text.urls import redact_url

COLUMNS = (
    *("booking", "station", "keyword", "status", "aired_at", "advertiser", "date", "from", "to", "spot", "remarks"),
    *("context", "decided_by", "reviewed_at", "probability", "mentions", "audio_url", "audio_offset", "coverage"),
    *("missing_phrases", "separation_breach", "make_good_for", "rate", "label"),
)
_EMPTY_ROW = dict.fromkeys(COLUMNS)


def build_finding_row(
    finding: Finding,
    format_time: Callable[[AirTime, ZoneInfo], Any] = format_local_iso,
    template: dict[str, Any] = _EMPTY_ROW,
) -> dict[str, Any]:
    """Return a copy of `template` with the finding's `COLUMNS`. `format_time` converts its times."""
    cells = template.copy()
    cells["station"], cells["keyword"], cells["status"] = finding.station, finding.keyword, str(finding.status)
    cells["advertiser"], cells["date"] = finding.advertiser, finding.day.isoformat()
    cells["remarks"] = format_remarks(finding) or None
    if slot := finding.slot:
        cells["booking"], cells["spot"], cells["rate"] = slot.booking.name, finding.spot, slot.booking.rate
        cells["from"], cells["to"] = format_booked_times(slot.booking)
        cells["coverage"] = floor(slot.covered * 1000) / 1000 if slot.over else None
    if finding.evidence:
        best = select_best_evidence(finding)
        cells["aired_at"], cells["mentions"] = (
            format_time(finding.evidence[0].aired_at, finding.zone),
            len(finding.evidence),
        )
        cells["context"], cells["probability"] = best.context, round(best.probability, 4)
        cells["decided_by"], cells["label"] = describe_decider(best), best.label
        cells["reviewed_at"] = best.reviewed_at and format_time(best.reviewed_at, finding.zone)
        cells["audio_url"], cells["audio_offset"] = redact_url(best.audio_url), round(best.audio_offset, 3)
        cells["missing_phrases"] = "; ".join(finding.missing_phrases) or None
        cells["separation_breach"] = finding.too_close is not None
        cells["make_good_for"] = finding.make_good_for and finding.make_good_for.booking.name
    return cells


def select_best_evidence(finding: Finding) -> Evidence:
    """Return the mention to display: the first reviewed one, preferring those with the required label."""
    mentions = finding.evidence
    if finding.slot and (label := finding.slot.booking.label):
        mentions = (
            tuple(each for each in mentions if get_label_key(each.label or "") == get_label_key(label)) or mentions
        )
    for mention in mentions:
        if mention.reviewer is not None:
            return mention
    return mentions[0]


def describe_decider(mention: Evidence) -> str | None:
    if mention.reviewer is not None:
        return f"reviewer {mention.reviewer}"
    return None if mention.doubtful else f"model {mention.model}"


def format_remarks(finding: Finding) -> str:
    """Return the explanatory text of the `format_remarks` column."""
    parts = []
    slot = finding.slot
    if slot and finding.status is Status.UNMONITORED:
        cause = "the keyword was not being watched" if slot.unwatched else "the station was not being heard"
        parts.append(f"{cause}: {floor(slot.covered * 100)}% of the booked times covered")
        if slot.no_signal:
            parts.append("no signal")
    elif slot and finding.status is Status.WRONG_TIME:
        parts.append(_describe_offset(finding.evidence[0].aired_at, slot))
    elif slot and finding.candidates:
        task = "review" if any(hit.doubtful for hit in finding.candidates) else "label"
        parts.append(f"{len(finding.candidates)} hit{'s' * (len(finding.candidates) > 1)} to {task}")
        if not any(slot.starts_at <= hit.aired_at <= slot.ends_at for hit in finding.evidence):
            parts.append(_describe_offset(finding.evidence[0].aired_at, slot))
    elif not slot and (label := finding.evidence[0].label):
        parts.append(f"labelled {label}")
    if slot and finding.evidence and finding.evidence[0].heard and (heard := select_best_evidence(finding).heard):
        parts.append(describe_sound_alike(heard, slot.booking.keyword))
    if finding.missing_phrases:
        parts.append("did not hear " + " or ".join(f"“{phrase}”" for phrase in finding.missing_phrases))
    if finding.too_close is not None:
        parts.append(f"separation breached: {format_duration(finding.too_close)} after the airing before")
    if finding.make_good_for:
        parts.append(f"could make good {finding.make_good_for.booking.name} of {finding.make_good_for.day}")
    return "; ".join(parts)


def describe_sound_alike(heard: str, keyword: str) -> str:
    return f"heard “{heard}”, sounds like {keyword}"


def _describe_offset(aired_at: AirTime, slot: Slot) -> str:
    early = slot.starts_at - aired_at
    return f"{format_duration(early)} early" if early > 0 else f"{format_duration(aired_at - slot.ends_at)} late"


def format_duration(length: int) -> str:
    """Format `length` milliseconds, to the second below ten minutes and to the minute above."""
    seconds = round(length / SECOND)
    return _format_seconds(seconds if length < 10 * MINUTE else seconds - seconds % 60)


@lru_cache(maxsize=4096)
def _format_seconds(seconds: int) -> str:
    parts = ((seconds // 3600, "h"), (seconds // 60 % 60, "min"), (seconds % 60, "s"))
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount) or "0 s"
