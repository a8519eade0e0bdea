"""The review queue, which shows one hit at a time."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from airproof.store.reviews import ReviewConflictError
from airproof.store.users import User
from airproof.text.names import fold_name
from airproof.web.access import Context, PageReviewer
from airproof.web.context import AppContext
from airproof.web.pages.verdicts import get_hit_values
from airproof.web.parameters import Text, decode_mention, encode_key
from airproof.web.rendering import redirect_to, render_page

router = APIRouter()

FormText = Annotated[Text, Form()]


def _render_queue(request: Request, context: AppContext, user: User, station: str, error: str = "") -> Response:
    progress = context.reviews.claim_next_hit(user.name, station)
    verdict, decision, backlog = progress.claimed_verdict, progress.last_decision, progress.backlog_by_station
    return render_page(
        request,
        "review.html",
        409 if error else 200,
        section="/review",
        error=error,
        station=progress.station,
        stations=sorted({*backlog, progress.station} - {""}),
        queued_count=sum(count for name, count in backlog.items() if progress.station in ("", name)),
        reviewed_count=progress.reviewed_count,
        skipped_count=progress.skipped_count,
        decision=decision,
        alias_offer=context.aliases.get_offer(decision.mention) if decision and decision.genuine else None,
        **get_hit_values(context, verdict) if verdict else {"verdict": None},
    )


@router.get("/review")
def show_queue(request: Request, context: Context, user: PageReviewer, station: Text = "") -> Response:
    return _render_queue(request, context, user, station)


@router.post("/review")
def decide_hit(
    request: Request,
    context: Context,
    user: PageReviewer,
    hit: FormText,
    decision: Annotated[Literal["genuine", "false", "skip"], Form()],
    station: FormText = "",
) -> Response:
    try:
        context.reviews.decide_hit(
            decode_mention(hit), None if decision == "skip" else decision == "genuine", user.name
        )
    except ReviewConflictError as error:
        return _render_queue(request, context, user, station, f"Your review was not saved: {error}.")
    return redirect_to("/review", station=station)


@router.post("/review/label")
def set_passage_label(
    context: Context, user: PageReviewer, hit: FormText, label: FormText = "", station: FormText = ""
) -> Response:
    context.reviews.set_passage_label(decode_mention(hit), label or None, user.name)
    return redirect_to("/review", station=station)


@router.post("/review/alias")
def accept_alias(
    context: Context,
    user: PageReviewer,
    sound_alike: FormText,
    station: FormText = "",
    source: Annotated[Literal["queue", "verdict"], Form()] = "queue",
    campaign: FormText = "",
) -> Response:
    mention = decode_mention(sound_alike)
    context.aliases.accept_offer(mention, user.name)
    if source == "verdict":
        return redirect_to(f"/verdicts/{encode_key(mention)}", campaign=campaign)
    return redirect_to("/review", station=station)


@router.post("/review/undo")
def undo_decision(
    request: Request, context: Context, user: PageReviewer, turn: Annotated[int, Form()], station: FormText = ""
) -> Response:
    try:
        mention = context.reviews.undo_decision(turn, user.name)
    except ReviewConflictError as error:
        return _render_queue(request, context, user, station, f"Nothing was undone: {error}.")
    return redirect_to("/review", station=station if fold_name(station) == fold_name(mention.station) else "")


@router.post("/review/skipped")
def restore_skipped_hits(context: Context, user: PageReviewer, station: FormText = "") -> Response:
    context.reviews.restore_skipped_hits(user.name)
    return redirect_to("/review", station=station)
