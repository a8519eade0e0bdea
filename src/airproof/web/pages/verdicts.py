"""The list of verdicts, its export, and the page of one verdict with its audio."""

from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from pydantic import BaseModel, Field

from airproof.errors import AirproofError, InputError, NotFoundError
from airproof.ingest.times import parse_time
from airproof.reports.recording_urls import get_http_url, get_public_url
from airproof.schemas.airtime import from_datetime
from airproof.services.review_evidence import build_review_evidence
from airproof.store.reviews import ReviewConflictError, get_standing_review
from airproof.store.search import VerdictPage, VerdictRow, VerdictSearch
from airproof.store.users import User
from airproof.store.verdicts import COLUMNS
from airproof.web.access import Context, PageReviewer, PageUser
from airproof.web.audio import MEDIA_TYPES, compute_waveform, find_local_recording, get_player_urls
from airproof.web.context import AppContext
from airproof.web.downloads import stream_rows
from airproof.web.parameters import Text, decode_mention, decode_verdict_cursor
from airproof.web.rendering import format_sentence, redirect_to, render_page

router = APIRouter()

PAGE_SIZE = 50


class VerdictFilterForm(BaseModel):
    """The filter form's fields, as they are in the query string."""

    station: Text = ""
    keyword: Text = ""
    advertiser: Text = ""
    since: Text = Field("", alias="from")
    until: Text = Field("", alias="to")
    verdict: Literal["", "genuine", "false"] = ""
    review: Literal["", "needed", "done"] = ""
    label: Text = ""
    after: Text = ""
    format: Literal["csv", "jsonl"] = "csv"

    def get_active_filters(self) -> dict[str, str]:
        return self.model_dump(by_alias=True, exclude={"after", "format"}, exclude_defaults=True)

    def get_zone(self, context: AppContext) -> tzinfo:
        return context.stations.get_zone(self.station) if self.station else context.default_zone

    def build_query(self, context: AppContext) -> VerdictSearch:
        zone = self.get_zone(context)
        since, until = (from_datetime(parse_time(text, zone)) if text else None for text in (self.since, self.until))
        if since is not None and until is not None and until <= since:
            raise InputError("the time in To must be after the time in From")
        query = VerdictSearch(
            keywords=[self.keyword] if self.keyword.strip() else None,
            since=since,
            until=until,
            advertiser=self.advertiser.strip() or None,
            verdict=self.verdict or None,
            review=self.review or None,
            label=self.label,
        )
        return context.verdict_search.resolve_query(query, self.station)


@router.get("/verdicts")
def show_verdicts(
    request: Request, context: Context, _: PageUser, filters: Annotated[VerdictFilterForm, Query()]
) -> Response:
    after, page, message = decode_verdict_cursor(filters.after), VerdictPage([], None), None
    try:
        query = filters.build_query(context)
    except AirproofError as error:
        message = format_sentence(error)
    else:
        filters.station, filters.label = query.stations[0] if query.stations else "", query.label or ""
        page = context.verdict_search.read_page(query, after, PAGE_SIZE, include_windows=True)
    return render_page(
        request,
        "verdicts.html",
        422 if message else 200,
        error=message,
        verdicts=page.rows,
        next_mention=page.after,
        is_full_page=len(page.rows) == PAGE_SIZE,
        filters=filters,
        filter_zone=filters.get_zone(context),
        stations=context.stations.list_names(),
        catalogue=context.verdict_search.get_catalogue(),
        passage_labels=context.verdict_search.list_passage_labels(),
    )


@router.get("/verdicts/export")
def export_verdicts(context: Context, _: PageUser, filters: Annotated[VerdictFilterForm, Query()]) -> Response:
    rows = context.verdict_search.export_rows(filters.build_query(context))
    return stream_rows("verdicts", rows, COLUMNS, filters.format)


def get_hit_values(context: AppContext, verdict: VerdictRow) -> dict[str, Any]:
    """Return the template values that the macros of `hit.html` read."""
    return {
        "verdict": verdict,
        "evidence": build_review_evidence(context.model.current, verdict),
        "player": get_player_urls(verdict, context.options.audio_directories),
        "pending_spot": context.findings.find_pending_spot(verdict.mention),
        "passage_labels": context.verdict_search.list_passage_labels(),
    }


def _render_verdict(request: Request, context: AppContext, user: User, verdict_id: str, error: str = "") -> Response:
    mention = decode_mention(verdict_id)
    verdict, history = context.reviews.get_verdict(mention), context.reviews.list_reviews(mention)
    return render_page(
        request,
        "verdict.html",
        409 if error else 200,
        section="/verdicts",
        error=error,
        history=history,
        current_review=get_standing_review(history),
        alias_offer=context.aliases.get_offer(mention) if user.role == "reviewer" else None,
        **get_hit_values(context, verdict),
    )


def _redirect_to_verdict(request: Request, verdict_id: str) -> Response:
    return redirect_to(f"/verdicts/{verdict_id}", campaign=request.query_params.get("campaign"))


@router.get("/verdicts/{hit}")
def show_verdict(request: Request, context: Context, user: PageUser, hit: str) -> Response:
    return _render_verdict(request, context, user, hit)


@router.post("/verdicts/{hit}/review")
def add_review(
    request: Request,
    context: Context,
    user: PageReviewer,
    hit: str,
    decision: Annotated[Literal["genuine", "false", "withdraw"], Form()],
    replaces: Annotated[int | None, Form()] = None,
) -> Response:
    genuine = None if decision == "withdraw" else decision == "genuine"
    try:
        context.reviews.add_review(decode_mention(hit), genuine, user.name, replaces)
    except ReviewConflictError as error:
        return _render_verdict(request, context, user, hit, f"Your review was not saved: {error}.")
    return _redirect_to_verdict(request, hit)


@router.post("/verdicts/{hit}/label")
def set_passage_label(
    request: Request, context: Context, user: PageReviewer, hit: str, label: Annotated[Text, Form()] = ""
) -> Response:
    context.reviews.set_passage_label(decode_mention(hit), label or None, user.name)
    return _redirect_to_verdict(request, hit)


def _require_local_recording(context: AppContext, verdict: VerdictRow) -> Path:
    if path := find_local_recording(verdict.row.audio_url, context.options.audio_directories):
        return path
    raise NotFoundError("that recording is in none of the desk's audio directories")


@router.get("/verdicts/{hit}/audio")
def get_audio(context: Context, user: PageUser, hit: str) -> Response:
    """Serve a local recording, or redirect a reviewer to a remote one whose URL contains credentials."""
    verdict = context.reviews.get_verdict(decode_mention(hit))
    if (url := get_http_url(verdict.row.audio_url)) and not get_public_url(url):
        if user.role != "reviewer":
            raise HTTPException(
                403, "This recording's URL contains credentials, so playing it needs the reviewer role."
            )
        return RedirectResponse(url)
    path = _require_local_recording(context, verdict)
    return FileResponse(path, media_type=MEDIA_TYPES[path.suffix.lower()])


@router.get("/verdicts/{hit}/waveform")
def get_waveform(context: Context, _: PageUser, hit: str) -> list[float]:
    verdict = context.reviews.get_verdict(decode_mention(hit))
    return compute_waveform(_require_local_recording(context, verdict), verdict.row.audio_offset)
