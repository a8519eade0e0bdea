"""Security headers and body size limits for every request."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 10_000_000
MAX_FORM_BYTES = 64_000
_UPLOAD_PATHS = ("/campaigns", "/watchlist/text", "/watchlist/file", "/api/v1/bookings", "/api/v1/watchlist")

_DENY_ALL_POLICY = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
REPORT_POLICY = f"{_DENY_ALL_POLICY}; form-action 'none'; style-src 'unsafe-inline'; img-src data:"
"""The Content-Security-Policy of a report, whose styles are inline so that it can be saved as one file."""

_SECURITY_HEADERS = {
    # A recording with an http(s) URL is fetched by the browser, never by the server.
    "content-security-policy": (
        f"{_DENY_ALL_POLICY}; form-action 'self'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; media-src 'self' https: http:"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class SecurityMiddleware:
    """Set the security headers, and stop reading a body as soon as it exceeds its limit."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = MAX_UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else MAX_FORM_BYTES
        content_length = Headers(scope=scope).get("content-length", "")
        received_bytes = 0

        def check_size(size: int) -> None:
            if size > limit:
                raise HTTPException(413, f"That is too large: the limit is {limit:,} bytes.")

        async def receive_with_limit() -> Message:
            nonlocal received_bytes
            check_size(int(content_length) if content_length.isdecimal() else 0)
            message = await receive()
            received_bytes += len(message.get("body", b""))
            check_size(received_bytes)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):
                    headers["cache-control"] = "no-cache"
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        return await self._app(scope, receive_with_limit, send_with_headers)
