"""The watchlist file, and the aliases that confirmed sound-alikes offer for it."""

from typing import Annotated, Any

from fastapi import APIRouter, Path
from pydantic import BaseModel, ConfigDict, Field

from airproof.errors import NotFoundError
from airproof.services.aliases import AliasOffer
from airproof.services.watchlist import WatchlistDocument
from airproof.web.access import ApiReviewer, ApiUser, Context
from airproof.web.api.schemas import WRITE_ERROR_STATUSES, TimeString, describe_errors, format_time
from airproof.web.parameters import decode_mention, encode_key

router = APIRouter(tags=["Watchlist"], responses=describe_errors(404))

_TEXT_DESCRIPTION = "The whole file; of a workbook, its sheet as CSV."
SoundAlikeId = Annotated[str, Path(description="The `id` of a sound-alike that a review has confirmed.")]


class WatchlistEntryResponse(BaseModel):
    keyword: str
    query: str
    advertiser: str | None
    stations: list[str] = Field(description="None listed means every station.")
    since: TimeString | None
    until: TimeString | None


class WatchlistRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    version: str = Field(description="Changes with the file. An edit gives the version that it was made from.")
    text: str = Field(description=_TEXT_DESCRIPTION, json_schema_extra={"format": "watchlist"})


class WatchlistResponse(WatchlistRequest):
    text: str = Field(description=_TEXT_DESCRIPTION)
    entries: list[WatchlistEntryResponse]
    problem: str | None = Field(description="Why monitors would refuse the file as it stands.")


class AliasResponse(BaseModel):
    keyword: str
    alias: str = Field(description="The sound-alike's spelling.")
    edits_watchlist: bool = Field(description="Whether accepting adds the alias to the keyword's queries.")
    confirms: list[str] = Field(description="The ids of the other sound-alikes that accepting confirms.")


def serialise_alias(offer: AliasOffer) -> dict[str, Any]:
    return offer._asdict() | {"confirms": list(map(encode_key, offer.mentions))}


def _serialise_watchlist(document: WatchlistDocument) -> dict[str, Any]:
    entries = [
        {"keyword": entry.keyword, "query": entry.query, "advertiser": entry.advertiser, "stations": entry.stations}
        | {"since": format_time(entry.since), "until": format_time(entry.until)}
        for entry in document.entries
    ]
    return {"version": document.version, "text": document.text, "entries": entries, "problem": document.error}


@router.get("/watchlist", response_model=WatchlistResponse)
def get_watchlist(context: Context, _: ApiUser) -> Any:
    """The file's text, and its entries as monitors read them."""
    return _serialise_watchlist(context.require_watchlist().read_document())


@router.put("/watchlist", response_model=WatchlistResponse, responses=describe_errors(*WRITE_ERROR_STATUSES, 409))
def put_watchlist(context: Context, _: ApiReviewer, edit: WatchlistRequest) -> Any:
    """Check the text, and replace the file in one step. Running monitors pick it up."""
    watchlist = context.require_watchlist()
    watchlist.save_content(edit.text.encode(errors="replace").decode(), edit.version)
    return _serialise_watchlist(watchlist.read_document())


@router.get("/verdicts/{id}/alias", response_model=AliasResponse)
def get_alias_offer(context: Context, _: ApiUser, id: SoundAlikeId) -> Any:
    """The alias that a confirmed sound-alike offers. It is not found if accepting it would change nothing."""
    if offer := context.aliases.get_offer(decode_mention(id)):
        return serialise_alias(offer)
    raise NotFoundError("that verdict offers no alias")


@router.post(
    "/verdicts/{id}/alias", response_model=AliasResponse, responses=describe_errors(*WRITE_ERROR_STATUSES, 409)
)
def accept_alias(context: Context, user: ApiReviewer, id: SoundAlikeId) -> Any:
    """Add the alias to the watchlist, and confirm the unreviewed sound-alikes with the same spelling."""
    return serialise_alias(context.aliases.accept_offer(decode_mention(id), user.name))
