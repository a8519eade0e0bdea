"""Verdicts, their reviews, and the review queue."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from airproof.schemas.airtime import format_iso
from airproof.schemas.passages import MAX_LABEL_LENGTH
from airproof.schemas.verdicts import LIVE
from airproof.services.review_evidence import build_review_evidence
from airproof.services.verdict_search import export_verdict
from airproof.store.reviews import Review
from airproof.store.search import VerdictRow, VerdictSearch
from airproof.store.users import User
from airproof.text.urls import redact_row
from airproof.web.access import ApiReviewer, ApiUser, Context
from airproof.web.api.schemas import (
    WRITE_ERROR_STATUSES,
    Cursor,
    Limit,
    PageResponse,
    QueryTime,
    TimeString,
    describe_errors,
    to_air_time,
)
from airproof.web.api.watchlist import AliasResponse, serialise_alias
from airproof.web.parameters import Text, decode_mention, decode_verdict_cursor, encode_key

router = APIRouter(tags=["Verdicts"], responses=describe_errors(404))

VerdictValue = Literal["genuine", "false"]
VerdictId = Annotated[str, Path(description="A verdict's `id`.")]


class VerdictResponse(BaseModel):
    id: str = Field(description="Stays the same when the hit is scored again.")
    station: str
    aired_at: TimeString
    keyword: str
    advertiser: str | None
    verdict: VerdictValue = Field(description="The review if there is one, else the model's verdict.")
    probability: float = Field(description="That the hit is genuine: 1 or 0 after a review, else the model's.")
    needs_review: bool
    context: str
    scores: dict[str, float | None]
    model: str
    model_verdict: VerdictValue
    run: str
    watchlist: str
    audio_url: str | None = Field(description="For a viewer, without its user name, password and query.")
    audio_offset: float = Field(description="Seconds into the recording.")
    loose: bool
    approximate: bool
    provisional: bool
    review: VerdictValue | None
    reviewer: str | None
    reviewed_at: TimeString | None
    label: str | None = Field(description="The passage's label, as corrected.")
    model_label: str | None
    model_probability: float
    decided_by: Literal["model", "review"]
    calibration: dict[str, float] | None = Field(description="The offsets that were added to the model's log odds.")


class ReviewResponse(BaseModel):
    id: int
    verdict: VerdictValue | None = Field(description="Null withdraws the reviews before it.")
    reviewer: str
    reviewed_at: TimeString


class AddedReviewResponse(ReviewResponse):
    alias_offer: AliasResponse | None = Field(
        description="For a confirmed sound-alike, what `POST /verdicts/{id}/alias` does."
    )


class WordResponse(BaseModel):
    word: str
    at: float = Field(description="Seconds after the mention.")
    doubt: float = Field(description="The probability that it was misrecognised.")
    hit: bool


class EvidenceResponse(VerdictResponse):
    words: list[WordResponse]
    reasons: list[str]
    reviews: list[ReviewResponse] = Field(description="Oldest first.")


class QueueItemResponse(VerdictResponse):
    why: Literal["booking", "doubtful", "spot_check"]


class ReviewRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    verdict: VerdictValue | None = Field(description="Null withdraws the current review.")
    replaces: StrictInt | None = Field(None, description="The current review's id. Needed if there is one.")


class LabelRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    label: str | None = Field(
        max_length=MAX_LABEL_LENGTH,
        pattern=r"^[^\x00]*[^\x00-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000][^\x00]*$",
        description="Null restores the model's label.",
    )


def _serialise_verdict(verdict: VerdictRow, user: User) -> dict[str, Any]:
    row = {"id": encode_key(verdict.mention), **export_verdict(verdict)}
    return row if user.role == "reviewer" else redact_row(row)


def _serialise_review(review: Review) -> dict[str, Any]:
    verdict = None if review.genuine is None else "genuine" if review.genuine else "false"
    return {
        "id": review.id,
        "verdict": verdict,
        "reviewer": review.reviewer,
        "reviewed_at": format_iso(review.reviewed_at),
    }


@router.get("/verdicts", response_model=PageResponse[VerdictResponse])
def list_verdicts(
    context: Context,
    user: ApiUser,
    station: Text = "",
    keyword: Text = "",
    advertiser: Text = "",
    since: Annotated[QueryTime | None, Query(alias="from", description="The first air time.")] = None,
    until: Annotated[QueryTime | None, Query(alias="to", description="The air time to stop before.")] = None,
    verdict: VerdictValue | None = None,
    review: Literal["needed", "done"] | None = None,
    label: Text = "",
    run: Text = LIVE,
    limit: Limit = 100,
    cursor: Cursor = "",
) -> Any:
    """Newest first. A search with few matches may return a short page, or an empty one, with a cursor."""
    query = VerdictSearch(
        run=run or LIVE,
        keywords=[keyword] if keyword else None,
        since=to_air_time(since),
        until=to_air_time(until),
        advertiser=advertiser or None,
        verdict=verdict,
        review=review,
        label=label,
    )
    query = context.verdict_search.resolve_query(query, station)
    page = context.verdict_search.read_page(query, decode_verdict_cursor(cursor), limit, include_windows=False)
    items = [_serialise_verdict(item, user) for item in page.rows]
    return {"items": items, "next": page.after and encode_key(page.after)}


@router.get("/verdicts/{id}", response_model=EvidenceResponse)
def get_verdict(context: Context, user: ApiUser, id: VerdictId) -> Any:
    """A verdict of the live run, with its words, the model's reasons and every review."""
    verdict = context.reviews.get_verdict(decode_mention(id))
    evidence = build_review_evidence(context.model.current, verdict)
    sections = ((evidence.words_before, False), (evidence.hit_words, True), (evidence.words_after, False))
    words = [
        {"word": word.text, "at": word.offset_seconds, "doubt": word.error_probability, "hit": is_hit}
        for section, is_hit in sections
        for word in section
    ]
    reviews = list(map(_serialise_review, context.reviews.list_reviews(verdict.mention)))
    return _serialise_verdict(verdict, user) | {"words": words, "reasons": evidence.reasons, "reviews": reviews}


@router.post(
    "/verdicts/{id}/reviews",
    status_code=201,
    response_model=AddedReviewResponse,
    responses=describe_errors(*WRITE_ERROR_STATUSES, 409),
)
def add_review(context: Context, user: ApiReviewer, id: VerdictId, review: ReviewRequest) -> Any:
    """Add a review under the token's user. It overrides the model everywhere."""
    mention, genuine = decode_mention(id), None if review.verdict is None else review.verdict == "genuine"
    stored_review = context.reviews.add_review(mention, genuine, user.name, review.replaces)
    offer = context.aliases.get_offer(mention)
    return _serialise_review(stored_review) | {"alias_offer": offer and serialise_alias(offer)}


@router.put("/verdicts/{id}/label", response_model=VerdictResponse, responses=describe_errors(*WRITE_ERROR_STATUSES))
def set_label(context: Context, user: ApiReviewer, id: VerdictId, correction: LabelRequest) -> Any:
    """Correct the label of the verdict's passage."""
    mention = decode_mention(id)
    context.reviews.set_passage_label(mention, correction.label, user.name)
    return _serialise_verdict(context.reviews.get_verdict(mention), user)


@router.get("/queue", response_model=list[QueueItemResponse])
def list_queue(context: Context, user: ApiUser, station: Text = "", limit: Limit = 20) -> Any:
    """The head of the review queue, in its order. Reading it claims nothing, and a hit leaves it once reviewed."""
    items = context.reviews.list_queue(station, limit)
    return [_serialise_verdict(verdict, user) | {"why": reason} for verdict, reason in items]
