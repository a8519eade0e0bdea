"""The Jinja environment of the pages, and its filters."""

from datetime import UTC, tzinfo
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from airproof.reconciliation.local_time import format_booked_times, format_date, to_local_datetime
from airproof.reports.finding_rows import format_duration, format_remarks, select_best_evidence
from airproof.reports.recording_urls import LEAD_SECONDS
from airproof.reports.totals import format_status
from airproof.schemas.airtime import DAY, HOUR, MINUTE, AirTime, format_iso
from airproof.schemas.bookings import Status
from airproof.web.access import SESSION_COOKIE, derive_csrf_token
from airproof.web.audio import WAVEFORM_RADIUS_SECONDS
from airproof.web.context import AppContext
from airproof.web.parameters import encode_key

_CAPITALISED_FIRST_WORDS = ("a", "an", "the", "there", "that", "this", "nothing", "some")


def render_page(request: Request, template: str, status: int = 200, cookie: str = "", **values: Any) -> HTMLResponse:
    """Render `template` with `values`. The CSRF token is derived from `cookie`, or else from the request's cookie."""
    context: AppContext = request.app.state.context
    token = derive_csrf_token(cookie or request.cookies.get(SESSION_COOKIE, ""))
    html = _templates.get_template(template).render(
        request=request,
        now=context.clock(),
        default_zone=context.default_zone,
        get_zone=context.stations.get_zone,
        user=getattr(request.state, "user", None),
        csrf_field=_call_macro("render_csrf_field", token),
        **values,
    )
    return HTMLResponse(html, status)


def redirect_to(path: str, **query: Any) -> RedirectResponse:
    return RedirectResponse(build_url(path, **query), 303)


def build_url(path: str, **query: Any) -> str:
    """Return `path` with a query string of the non-empty values in `query`."""
    query_string = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{query_string}" if query_string else path


def format_sentence(error: Exception | str) -> str:
    """Capitalise and punctuate an error message. A message that begins with a name keeps its case."""
    text = str(error)
    if text.partition(" ")[0] in _CAPITALISED_FIRST_WORDS:
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "?", ")")) else f"{text}."


def _call_macro(name: str, *arguments: Any) -> Any:
    return getattr(_templates.get_template("macros.html").module, name)(*arguments)


def _render_time(at: AirTime, zone: tzinfo = UTC) -> Any:
    return _call_macro("render_time", format_iso(at), to_local_datetime(at, zone))


def _format_age(milliseconds: int) -> str:
    if milliseconds >= 2 * DAY:
        return f"{milliseconds // DAY:,} days ago"
    if milliseconds >= 2 * HOUR:
        return f"{milliseconds // HOUR} h ago"
    return f"{milliseconds // MINUTE} min ago" if milliseconds >= MINUTE else "just now"


def _format_percent(share: float, digits: int = 0) -> str:
    """Format `share` as a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    resolution = 10.0**-digits
    percent = 100 * share if share in (0, 1) else min(max(100 * share, resolution), 100 - resolution)
    return f"{percent:.{digits}f}%"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    build_url=build_url, Status=Status, LEAD_SECONDS=LEAD_SECONDS, WAVEFORM_RADIUS_SECONDS=WAVEFORM_RADIUS_SECONDS
)
_templates.filters.update(
    describe_status=format_status,
    encode_key=encode_key,
    format_age=_format_age,
    format_booked_times=lambda booking, separator: separator.join(format_booked_times(booking)),
    format_clock=lambda at, zone: f"{to_local_datetime(at, zone):%H:%M}",
    format_count=lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    format_day=format_date,
    format_duration=format_duration,
    format_number="{:,}".format,
    format_percent=_format_percent,
    format_remarks=format_remarks,
    format_sentence=format_sentence,
    get_strongest_evidence=select_best_evidence,
    render_time=_render_time,
)
