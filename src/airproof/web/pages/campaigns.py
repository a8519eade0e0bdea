"""Campaigns: uploading bookings, booked against aired spots, and the reports for an advertiser."""

from bisect import bisect_left
from collections import Counter
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from airproof.errors import AirproofError
from airproof.reports.exports import build_advertiser_rows
from airproof.reports.finding_rows import COLUMNS
from airproof.reports.proof import stream_proof
from airproof.reports.recording_urls import get_http_url
from airproof.reports.workbooks import WORKBOOK_MEDIA_TYPE, build_findings_workbook
from airproof.schemas.airtime import to_datetime
from airproof.schemas.bookings import Evidence, Finding, Status
from airproof.web.access import Context, PageReviewer, PageUser
from airproof.web.audio import find_local_recording
from airproof.web.context import AppContext
from airproof.web.downloads import build_attachment_headers, stream_rows
from airproof.web.middleware import REPORT_POLICY
from airproof.web.parameters import Text, encode_key, read_upload
from airproof.web.rendering import format_sentence, redirect_to, render_page

router = APIRouter()

PAGE_SIZE = 50
GRID_DAY_COUNT = 21
GRID_DAYS_BEFORE = 14
"""How many of the grid's days precede the selected day."""
_WORST_FIRST = (Status.MISSED, Status.WRONG_TIME, Status.UNMONITORED, Status.PENDING_REVIEW, Status.UPCOMING)


class CampaignPageQuery(BaseModel):
    name: Text
    station: Text = ""
    day: date | None = None
    status: Status | None = None
    around: date | None = None
    """The day at which the grid is positioned."""
    skip: int = Field(0, ge=0)

    def matches_finding(self, finding: Finding) -> bool:
        return (
            self.station in ("", finding.station)
            and self.day in (None, finding.day)
            and self.status in (None, finding.status)
        )


class CampaignGridCell(NamedTuple):
    aired_count: int
    booked_count: int
    worst_status: Status


def _render_campaigns(request: Request, context: AppContext, status: int = 200, **values: Any) -> Response:
    campaigns, warnings = context.findings.get_overview()
    values = {"warnings": warnings, **values}
    return render_page(request, "campaigns.html", status, campaigns=list(campaigns.values()), **values)


@router.get("/campaigns")
def show_campaigns(request: Request, context: Context, _: PageUser) -> Response:
    return _render_campaigns(request, context)


@router.post("/campaigns")
def upload_bookings(request: Request, context: Context, user: PageReviewer, file: UploadFile) -> Response:
    try:
        summary = context.campaigns.upload_bookings(read_upload(file), user.name)
    except AirproofError as error:
        return _render_campaigns(request, context, 422, error=f"Nothing was saved. {format_sentence(error)}")
    return _render_campaigns(request, context, notice=summary.format_summary(), warnings=summary.warnings)


@router.get("/campaign")
def show_campaign(
    request: Request, context: Context, _: PageUser, query: Annotated[CampaignPageQuery, Query()]
) -> Response:
    campaign = context.findings.get_campaign(query.name)
    findings = list(campaign.iter_findings())
    spots = [finding for finding in findings if finding.slot]
    days = sorted({spot.day for spot in spots})
    selected_day = query.around or query.day or to_datetime(context.clock()).date()
    first_index = max(min(bisect_left(days, selected_day) - GRID_DAYS_BEFORE, len(days) - GRID_DAY_COUNT), 0)
    grid_days, later_days = days[first_index : first_index + GRID_DAY_COUNT], days[first_index + GRID_DAY_COUNT :]
    matches = list(filter(query.matches_finding, findings))
    matches.sort(key=lambda finding: (finding.slot is None, finding.day, finding.station))
    return render_page(
        request,
        "campaign.html",
        section="/campaigns",
        campaign=campaign,
        days=grid_days,
        earlier_day=days[max(first_index - GRID_DAY_COUNT + GRID_DAYS_BEFORE, 0)] if first_index else None,
        later_day=later_days[: GRID_DAYS_BEFORE + 1][-1] if later_days else None,
        grid=_build_grid(spots, set(grid_days)),
        selection={"name": campaign.name, "station": query.station, "day": query.day, "status": query.status},
        findings=matches[query.skip : query.skip + PAGE_SIZE],
        skip=query.skip,
        page_size=PAGE_SIZE,
        match_count=len(matches),
        bookings=sorted({spot.slot.booking.name for spot in spots if spot.slot}),
    )


def _build_grid(spots: list[Finding], days: set[date]) -> dict[str, dict[date, CampaignGridCell]]:
    spot_counts = Counter((spot.station, spot.day, spot.status) for spot in spots if spot.day in days)
    counts_by_cell: dict[tuple[str, date], Counter[Status]] = {}
    for (station, day, status), count in spot_counts.items():
        counts_by_cell.setdefault((station, day), Counter())[status] = count
    grid: dict[str, dict[date, CampaignGridCell]] = {}
    for (station, day), counts in counts_by_cell.items():
        worst_status = next((status for status in _WORST_FIRST if status in counts), Status.AIRED)
        grid.setdefault(station, {})[day] = CampaignGridCell(counts[Status.AIRED], counts.total(), worst_status)
    return grid


@router.get("/campaign/proof")
def show_proof(request: Request, context: Context, _: PageUser, name: Text) -> Response:
    name, reconciliation = context.campaigns.get_report(name)
    is_playable = cache(lambda url: get_http_url(url) or find_local_recording(url, context.options.audio_directories))
    verdicts_url = f"{request.base_url}verdicts/"

    def get_desk_url(hit: Evidence) -> str | None:
        return verdicts_url + encode_key(hit.mention) if is_playable(hit.audio_url) else None

    chunks = stream_proof(reconciliation, name, get_desk_url)
    return StreamingResponse(chunks, media_type="text/html", headers={"content-security-policy": REPORT_POLICY})


@router.get("/campaign/export")
def export_campaign(
    context: Context, _: PageUser, name: Text, format: Literal["xlsx", "csv", "jsonl"] = "xlsx"
) -> Response:
    name, reconciliation = context.campaigns.get_report(name)
    if format == "xlsx":
        headers = build_attachment_headers(f"{name}.xlsx")
        return Response(build_findings_workbook(reconciliation), headers=headers, media_type=WORKBOOK_MEDIA_TYPE)
    return stream_rows(name, build_advertiser_rows(reconciliation.findings), COLUMNS, format)


@router.post("/campaign/remove")
def remove_bookings(
    context: Context, _: PageReviewer, name: Annotated[Text, Form()], booking: Annotated[Text, Form()] = ""
) -> Response:
    context.campaigns.remove_bookings(name, booking or None)
    return redirect_to("/campaigns")
