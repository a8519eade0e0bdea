"""Read and edit the watchlist."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile

from airproof.errors import AirproofError, ConflictError
from airproof.ingest.files import read_bytes
from airproof.ingest.watchlists import WatchlistError
from airproof.services.watchlist import WatchlistService
from airproof.web.access import Context, PageReviewer, PageUser
from airproof.web.context import AppContext
from airproof.web.downloads import build_attachment_headers
from airproof.web.parameters import Text, read_upload
from airproof.web.rendering import format_sentence, redirect_to, render_page

router = APIRouter()

MAX_DISPLAYED_ROWS = 200
MAX_TEXT_EDITOR_CHARACTERS = 200_000
Version = Annotated[Text, Form()]


def _render_watchlist(
    request: Request, context: AppContext, status: int = 200, search_text: str = "", **values: Any
) -> Response:
    document = context.watchlist.read_document() if context.watchlist else None
    rows = document.rows if document else ()
    matches = [row for row in rows if search_text.casefold() in "\t".join(row.cells).casefold()]
    defaults: dict[str, Any] = {"errors": [], "line_number": None, "cells": None, "text": None}
    return render_page(
        request,
        "watchlist.html",
        status,
        section="/watchlist",
        document=document,
        file_name=context.watchlist and context.watchlist.path.name,
        search_text=search_text,
        match_count=len(matches),
        rows=matches[:MAX_DISPLAYED_ROWS],
        has_text_editor=document and len(document.text) <= MAX_TEXT_EDITOR_CHARACTERS,
        **defaults | values,
    )


@router.get("/watchlist")
def show_watchlist(
    request: Request, context: Context, _: PageUser, find: Text = "", line: int | None = None, saved: bool = False
) -> Response:
    notice = "Saved. Running monitors that read this file will pick it up." if saved else None
    return _render_watchlist(request, context, search_text=find.strip(), line_number=line, notice=notice)


@router.get("/watchlist/file")
def download_watchlist(context: Context, _: PageUser) -> Response:
    path = context.require_watchlist().path
    headers = build_attachment_headers(path.name)
    return Response(read_bytes(path), headers=headers, media_type="application/octet-stream")


def _apply_edit(
    request: Request, context: AppContext, save_edit: Callable[[WatchlistService], None], **submitted: Any
) -> Response:
    """Call `save_edit`. If it fails, render the page again with the `submitted` values."""
    watchlist = context.require_watchlist()
    try:
        save_edit(watchlist)
    except ConflictError as error:
        submitted["line_number"] = None  # Line numbers may have changed, so an edited row is offered as a new one.
        message = f"{format_sentence(error)} Check your change against the list below, and save it again."
        return _render_watchlist(request, context, 409, error=message, **submitted)
    except AirproofError as error:
        errors = error.problems if isinstance(error, WatchlistError) else [str(error)]
        return _render_watchlist(request, context, 422, errors=errors, **submitted)
    return redirect_to("/watchlist?saved=1")


@router.post("/watchlist/row")
def save_row(
    request: Request,
    context: Context,
    _: PageReviewer,
    version: Version,
    cell: Annotated[list[Text], Form()],
    line: Annotated[int | None, Form()] = None,
) -> Response:
    return _apply_edit(
        request, context, lambda watchlist: watchlist.save_row(line, cell, version), line_number=line, cells=cell
    )


@router.post("/watchlist/remove")
def remove_row(
    request: Request, context: Context, _: PageReviewer, version: Version, line: Annotated[int, Form()]
) -> Response:
    return _apply_edit(request, context, lambda watchlist: watchlist.save_row(line, None, version))


@router.post("/watchlist/text")
def save_text(
    request: Request, context: Context, _: PageReviewer, version: Version, text: Annotated[str, Form()] = ""
) -> Response:
    return _apply_edit(request, context, lambda watchlist: watchlist.save_content(text, version), text=text)


@router.post("/watchlist/file")
def save_file(request: Request, context: Context, _: PageReviewer, version: Version, file: UploadFile) -> Response:
    return _apply_edit(request, context, lambda watchlist: watchlist.save_content(read_upload(file), version))
