"""Authentication, authorisation and CSRF protection, as FastAPI dependencies.

Pages use a session cookie, and every form carries a token derived from that cookie. The API uses bearer tokens. It
accepts the cookie only for GET requests, so that another site cannot make a browser write through it.
"""

import hmac
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from airproof.store.users import User
from airproof.web.context import AppContext

SESSION_COOKIE = "airproof_session"
"""Before sign-in it holds a random value that is not a session, and protects the sign-in form."""

_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="Made with `airproof users token NAME`.")


async def _get_context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


Context = Annotated[AppContext, Depends(_get_context)]


def set_session_cookie(request: Request, response: Response, secret: str) -> None:
    response.set_cookie(SESSION_COOKIE, secret, httponly=True, samesite="lax", secure=request.url.scheme == "https")


def derive_csrf_token(cookie: str) -> str:
    return hmac.new(cookie.encode(), b"form", "sha256").hexdigest()


async def check_csrf_token(request: Request) -> None:
    """Refuse a form that did not come from one of the desk's pages. Every page route depends on this."""
    if request.method in ("GET", "HEAD"):
        return
    cookie = request.cookies.get(SESSION_COOKIE)
    token = str((await request.form()).get("csrf", "")).encode(errors="replace")
    # Another port of the same host shares the cookies and could set one. Sec-Fetch-Site identifies its requests.
    is_cross_origin = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    if is_cross_origin or not cookie or not hmac.compare_digest(derive_csrf_token(cookie).encode(), token):
        raise HTTPException(403, "That form is out of date, so nothing was changed. Reload the page and try again.")


def _require_session(request: Request, context: Context) -> User:
    user = context.users.authenticate_secret("session", request.cookies.get(SESSION_COOKIE))
    if user is None:
        next_url = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        raise HTTPException(303, headers={"location": "/sign-in?" + urlencode({"next": next_url})})
    request.state.user = user
    return user


def _require_api_user(
    request: Request, context: Context, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> User:
    user = None
    if bearer:
        user = context.users.authenticate_secret("token", bearer.credentials)
    elif request.method == "GET":
        user = context.users.authenticate_secret("session", request.cookies.get(SESSION_COOKIE))
    if user is None:
        raise HTTPException(401, "Send a valid token: Authorization: Bearer TOKEN.", {"www-authenticate": "Bearer"})
    return user


PageUser = Annotated[User, Depends(_require_session)]
ApiUser = Annotated[User, Depends(_require_api_user)]


async def _require_reviewer(user: PageUser) -> User:
    if user.role != "reviewer":
        raise HTTPException(403, f"That needs the reviewer role, and {user.name} is a {user.role}.")
    return user


async def _require_api_reviewer(user: ApiUser) -> User:
    return await _require_reviewer(user)


PageReviewer = Annotated[User, Depends(_require_reviewer)]
ApiReviewer = Annotated[User, Depends(_require_api_reviewer)]
