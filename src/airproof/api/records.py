"""The results of the Python API. They are named tuples, so `pandas.DataFrame(records)` has one column per field.

Every `datetime` is in UTC, because a pandas column of timestamps has one time zone.
"""

import datetime as dt
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from airproof.reports.finding_rows import build_finding_row
from airproof.schemas.airtime import to_datetime
from airproof.schemas.bookings import Finding
from airproof.schemas.verdicts import Verdict
from airproof.services.verdict_queries import format_verdict


class ScoredMention(NamedTuple):
    """A model's verdict on one hit. The fields are a subset of `VerdictRecord`'s."""

    station: str
    aired_at: dt.datetime
    keyword: str
    verdict: str
    """`genuine` or `false`."""
    probability: float
    """The probability that the mention is genuine."""
    needs_review: bool
    context: str
    scores: dict[str, float | None]
    model: str
    advertiser: str | None
    label: str | None


class VerdictRecord(NamedTuple):
    """A stored verdict, with any review applied. The fields are the columns of `airproof verdicts --format csv`."""

    station: str
    aired_at: dt.datetime
    keyword: str
    verdict: str
    probability: float
    needs_review: bool
    context: str
    scores: dict[str, float | None]
    model: str
    run: str
    audio_url: str | None
    audio_offset: float
    advertiser: str | None
    watchlist: str
    loose: bool
    approximate: bool
    provisional: bool
    model_verdict: str
    review: str | None
    reviewer: str | None
    reviewed_at: dt.datetime | None
    label: str | None
    model_label: str | None
    model_probability: float
    decided_by: str | None
    calibration: dict[str, float] | None


class FindingRecord(NamedTuple):
    """One booked spot or extra airing.

    The fields are the columns of `airproof reconcile --format csv` and `timezone`, with `from` and `to` renamed.
    """

    booking: str | None
    station: str
    keyword: str
    status: str
    aired_at: dt.datetime | None
    advertiser: str | None
    date: dt.date
    booked_from: str | None
    booked_to: str | None
    timezone: str
    """The station's time zone, in which `date`, `booked_from` and `booked_to` are given."""
    spot: int | None
    remarks: str | None
    context: str | None
    decided_by: str | None
    reviewed_at: dt.datetime | None
    probability: float | None
    mentions: int | None
    audio_url: str | None
    audio_offset: float | None
    coverage: float | None
    missing_phrases: str | None
    separation_breach: bool | None
    make_good_for: str | None
    rate: float | None
    label: str | None


class ScanSummary(NamedTuple):
    """The counts of one scan. A verdict that needs review is also counted as genuine or false."""

    word_count: int
    genuine_count: int
    false_count: int
    needs_review_count: int
    removed_count: int
    """Earlier verdicts of the same recordings that this scan did not find again."""


class TrainingSummary(NamedTuple):
    """A model that was trained and saved."""

    model_name: str
    directory: Path
    example_count: int
    metrics: list[dict[str, Any]]
    """One row of held-out metrics for the new model and, if the comparison is fair, one for the previous model."""
    conclusion: str
    """A sentence that compares the two."""


def build_scored_mention(verdict: Verdict) -> ScoredMention:
    window = verdict.window
    return ScoredMention(
        station=window.station,
        aired_at=to_datetime(window.aired_at),
        keyword=window.keyword,
        verdict=format_verdict(verdict.genuine),
        probability=verdict.probability,
        needs_review=verdict.needs_review,
        context=window.context,
        scores=verdict.scores,
        model=verdict.model,
        advertiser=window.advertiser,
        label=verdict.label,
    )


def build_verdict_record(exported_row: Mapping[str, Any]) -> VerdictRecord:
    fields = dict(exported_row)
    for name in ("aired_at", "reviewed_at"):
        fields[name] = fields[name] and dt.datetime.fromisoformat(fields[name])
    return VerdictRecord(**fields)


def build_finding_record(finding: Finding) -> FindingRecord:
    fields = build_finding_row(finding, lambda air_time, _: to_datetime(air_time))
    fields["booked_from"], fields["booked_to"] = fields.pop("from"), fields.pop("to")
    fields["date"], fields["timezone"] = finding.day, finding.zone.key
    return FindingRecord(**fields)
