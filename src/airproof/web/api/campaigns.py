"""Bookings and their findings."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Query, UploadFile
from pydantic import BaseModel, Field

from airproof.reports import finding_rows
from airproof.reports.workbooks import WORKBOOK_MEDIA_TYPE
from airproof.schemas.bookings import Finding, Status
from airproof.services.findings_cache import Campaign
from airproof.text.names import fold_name
from airproof.web.access import ApiReviewer, ApiUser, Context
from airproof.web.api.schemas import (
    WRITE_ERROR_STATUSES,
    Cursor,
    DateString,
    Limit,
    PageResponse,
    TimeString,
    describe_errors,
    format_time,
)
from airproof.web.parameters import Text, decode_key, encode_key, read_upload

router = APIRouter(tags=["Campaigns"])

_FindingKey: TypeAlias = tuple[str, tuple[str, str], int]
"""A campaign, a station and keyword, and an index into their findings."""
_UPLOAD_ENCODING = {"encoding": {"file": {"contentType": f"text/csv, {WORKBOOK_MEDIA_TYPE}"}}}
_UPLOAD_SCHEMA = {"requestBody": {"content": {"multipart/form-data": _UPLOAD_ENCODING}}}


class CampaignResponse(BaseModel):
    name: str = Field(description="The advertiser, or the keyword where none is known.")
    booked: int
    statuses: dict[Status, int]
    breaches: int
    to_make_good: float | None = Field(description="The rates of the spots that were missed or at the wrong time.")


class CampaignListResponse(BaseModel):
    items: list[CampaignResponse]
    as_of: TimeString
    warnings: list[str]


class FindingResponse(BaseModel):
    campaign: str
    booking: str | None
    station: str
    keyword: str
    status: Status
    aired_at: TimeString | None
    advertiser: str | None
    date: DateString
    opens: str | None = Field(alias="from")
    closes: str | None = Field(alias="to")
    spot: int | None
    remarks: str | None
    context: str | None
    decided_by: str | None
    probability: float | None
    audio_url: str | None = Field(description="Without its user name, password and query.")
    audio_offset: float | None
    coverage: float | None
    missing_phrases: str | None
    separation_breach: bool | None
    make_good_for: str | None
    rate: float | None
    verdicts: list[str] = Field(description="The ids of the airing's mentions.")


class UploadResponse(BaseModel):
    lines: int
    spots: int
    replaced: int = Field(description="Stored lines that had the same advertiser and booking.")
    campaigns: list[str]
    warnings: list[str]


class RemovalResponse(BaseModel):
    lines: int


@router.get("/campaigns", response_model=CampaignListResponse)
def list_campaigns(context: Context, _: ApiUser) -> Any:
    """Booked against aired, for each advertiser."""
    as_of, (campaigns, warnings) = context.clock(), context.findings.get_overview()
    items = [
        {
            "name": campaign.name,
            "booked": campaign.total.booked,
            "statuses": {status: campaign.total.counts[status] for status in Status},
            "breaches": campaign.total.breaches,
            "to_make_good": campaign.total.owed,
        }
        for campaign in campaigns.values()
    ]
    return {"items": items, "as_of": format_time(as_of), "warnings": warnings}


@router.get("/findings", response_model=PageResponse[FindingResponse], responses=describe_errors(404))
def list_findings(
    context: Context,
    _: ApiUser,
    campaign: Text = "",
    station: Text = "",
    status: Status | None = None,
    limit: Limit = 100,
    cursor: Cursor = "",
) -> Any:
    """One item a booked spot, and one for each airing left over; by campaign, station and keyword."""
    campaigns = (
        {fold_name(campaign): context.findings.get_campaign(campaign)}
        if campaign
        else context.findings.get_overview().campaigns
    )
    after = decode_key(cursor, tuple[str, tuple[str, str], int], "page") if cursor else ("", ("", ""), -1)
    matches = list(islice(_iter_findings(campaigns, after, fold_name(station), status), limit + 1))
    items = [
        finding_rows.build_finding_row(finding)
        | {"campaign": campaigns[key].name, "verdicts": [encode_key(hit.mention) for hit in finding.evidence]}
        for (key, *_), finding in matches[:limit]
    ]
    return {"items": items, "next": encode_key(matches[limit - 1][0]) if matches[limit:] else None}


def _iter_findings(
    campaigns: Mapping[str, Campaign], after: _FindingKey, station: str, status: Status | None
) -> Iterator[tuple[_FindingKey, Finding]]:
    for key, campaign in campaigns.items():
        for pair, findings in campaign.findings_by_pair.items():
            if station in ("", pair[0]) and (key, pair) >= after[:2]:
                for index, finding in enumerate(findings):
                    if status in (None, finding.status) and (key, pair, index) > after:
                        yield (key, pair, index), finding


@router.post(
    "/bookings",
    status_code=201,
    response_model=UploadResponse,
    responses=describe_errors(*WRITE_ERROR_STATUSES),
    openapi_extra=_UPLOAD_SCHEMA,
)
def upload_bookings(context: Context, user: ApiReviewer, file: UploadFile) -> Any:
    """Store a CSV file or workbook of bookings, replacing earlier versions with the same names."""
    summary = context.campaigns.upload_bookings(read_upload(file), user.name)
    counts = {"lines": summary.line_count, "spots": summary.spot_count, "replaced": summary.replaced_line_count}
    return counts | {"campaigns": summary.campaigns, "warnings": summary.warnings}


@router.delete("/bookings", response_model=RemovalResponse, responses=describe_errors(403, 404))
def remove_bookings(
    context: Context,
    _: ApiReviewer,
    campaign: Text,
    booking: Annotated[Text | None, Query(description="Default: all of the campaign's.")] = None,
) -> Any:
    """Remove a campaign's bookings. Verdicts and reviews stay."""
    return {"lines": context.campaigns.remove_bookings(campaign, booking)}
