"""The FastAPI application: its routes, and the mapping of errors to responses."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import select
from starlette.exceptions import HTTPException

from airproof.errors import AirproofError, ConflictError, NotFoundError
from airproof.services.sign_in_throttle import TooManyAttemptsError
from airproof.services.users import ExpiredLinkError
from airproof.store.database import DatabaseUnavailableError
from airproof.web import api
from airproof.web.access import Context, check_csrf_token
from airproof.web.context import AppContext
from airproof.web.middleware import SecurityMiddleware
from airproof.web.pages import account, campaigns, overviews, review, sign_in, verdicts, watchlist
from airproof.web.rendering import format_sentence, render_page

_ERROR_STATUSES = {NotFoundError: 404, ConflictError: 409, ExpiredLinkError: 410}
_HEADINGS = {403: "Not allowed", 404: "Nothing here", 410: "This link is spent", 422: "That could not be done"}


def create_app(context: AppContext) -> FastAPI:
    app = FastAPI(
        title="airproof",
        version=version("airproof"),
        summary="Verdicts on keyword hits, their reviews, and what became of booked spots.",
        docs_url=None,  # FastAPI's own pages load scripts from a CDN.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,  # So API function names are public operation ids.
    )
    app.state.context = context
    app.add_middleware(SecurityMiddleware)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_api_route("/healthz", check_health, include_in_schema=False)
    app.include_router(api.router)
    for section in (overviews, review, verdicts, campaigns, watchlist, account, sign_in):
        app.include_router(section.router, dependencies=[Depends(check_csrf_token)], include_in_schema=False)
    for error_type in (HTTPException, RequestValidationError, AirproofError):
        app.add_exception_handler(error_type, _handle_error)
    return app


def check_health(context: Context) -> dict[str, str]:
    with context.engine.connect() as connection:
        connection.execute(select(1))
    return {"status": "ok"}


def _handle_error(request: Request, error: Exception) -> Response:
    status, detail, headers = _describe_error(request, error)
    detail = detail.encode(errors="replace").decode()
    if request.url.path.startswith(("/api/", "/healthz")):
        return JSONResponse({"detail": detail}, status, headers)
    heading = _HEADINGS.get(status, HTTPStatus(status).phrase.capitalize())
    response = render_page(request, "error.html", status, heading=heading, detail=detail)
    response.headers.update(headers)
    return response


def _describe_error(request: Request, error: Exception) -> tuple[int, str, Mapping[str, str]]:
    """Return the status, message and headers of the response to `error`."""
    if isinstance(error, HTTPException):
        if error.status_code == 405 and (methods := request.app.openapi()["paths"].get(request.url.path)):
            return 405, error.detail, {"allow": ", ".join(methods).upper()}  # Starlette lists only the first route's.
        return error.status_code, error.detail, error.headers or {}
    if isinstance(error, RequestValidationError):
        return 422, "; ".join(f"{item['loc'][-1]}: {item['msg']}" for item in error.errors()[:5]), {}
    if isinstance(error, DatabaseUnavailableError):
        logging.getLogger(__name__).warning("%s", error)  # It names the server, and the client may be anonymous.
        return 503, "The database cannot be reached. Try again shortly.", {}
    if isinstance(error, TooManyAttemptsError):
        return 429, str(error), {"retry-after": str(error.retry_after_seconds)}
    status = next((code for error_type, code in _ERROR_STATUSES.items() if isinstance(error, error_type)), 422)
    return status, format_sentence(error), {}
