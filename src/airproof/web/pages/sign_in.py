"""Signing in and out, and the one-time links that set a password."""

import re
import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from airproof.errors import AirproofError
from airproof.web.access import SESSION_COOKIE, Context, set_session_cookie
from airproof.web.parameters import Text
from airproof.web.rendering import format_sentence, redirect_to, render_page

router = APIRouter()

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def get_client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def redirect_with_session(request: Request, session_secret: str, path: str) -> Response:
    """Set the session cookie, and redirect to `path` if it is on this site, else to the home page."""
    response = redirect_to(path if _LOCAL_PATH.fullmatch(path) else "/")
    set_session_cookie(request, response, session_secret)
    return response


def _render_anonymous_form(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    cookie = request.cookies.get(SESSION_COOKIE) or secrets.token_urlsafe(32)
    response = render_page(request, template, status, cookie=cookie, **values)
    if cookie != request.cookies.get(SESSION_COOKIE):
        set_session_cookie(request, response, cookie)
    return response


@router.get("/sign-in")
def show_sign_in(request: Request, context: Context, next: str = "/") -> Response:
    return _render_anonymous_form(request, "sign_in.html", next=next, has_users=context.users.list_users(), name="")


@router.post("/sign-in")
def sign_in(
    request: Request,
    context: Context,
    name: Annotated[Text, Form()] = "",
    password: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    user = context.users.verify_password(name, password, get_client_address(request))
    if user is None:
        error = "That name and password do not match."
        return _render_anonymous_form(request, "sign_in.html", 403, next=next, has_users=True, name=name, error=error)
    return redirect_with_session(request, context.users.start_session(user), next)


@router.post("/sign-out")
def sign_out(request: Request, context: Context) -> Response:
    context.users.end_session(request.cookies[SESSION_COOKIE])
    response = redirect_to("/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response


@router.get("/welcome/{secret}")
def show_welcome(request: Request, context: Context, secret: str) -> Response:
    # Only a POST redeems the link, so a chat program's link preview does not.
    return _render_anonymous_form(request, "welcome.html", holder=context.users.get_link_holder(secret), name="")


@router.post("/welcome/{secret}")
def redeem_link(
    request: Request,
    context: Context,
    secret: str,
    name: Annotated[Text, Form()] = "",
    password: Annotated[str, Form()] = "",
) -> Response:
    try:
        session_secret = context.users.redeem_link(secret, name, password)
    except AirproofError as error:
        holder = context.users.get_link_holder(secret)  # Raises again if the link is the cause.
        message = format_sentence(error)
        return _render_anonymous_form(request, "welcome.html", 422, holder=holder, name=name, error=message)
    return redirect_with_session(request, session_secret, "/")
