"""A user's own password and API tokens, and the API reference page."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from airproof.errors import AirproofError
from airproof.store.users import User
from airproof.web.access import Context, PageUser
from airproof.web.context import AppContext
from airproof.web.pages.sign_in import get_client_address, redirect_with_session
from airproof.web.parameters import Text
from airproof.web.rendering import format_sentence, redirect_to, render_page

router = APIRouter()


def _render_account(request: Request, context: AppContext, user: User, status: int = 200, **values: Any) -> Response:
    return render_page(request, "account.html", status, tokens=context.users.list_tokens(user), **values)


@router.get("/account")
def show_account(request: Request, context: Context, user: PageUser, changed: bool = False) -> Response:
    notice = "Your password is changed, and you are signed out everywhere else." if changed else None
    return _render_account(request, context, user, notice=notice)


@router.post("/account/password")
def change_password(
    request: Request,
    context: Context,
    user: PageUser,
    current: Annotated[str, Form()] = "",
    password: Annotated[str, Form()] = "",
) -> Response:
    if not context.users.verify_password(user.name, current, get_client_address(request)):
        return _render_account(request, context, user, 403, error="That is not your current password.")
    try:
        session_secret = context.users.change_password(user, password)
    except AirproofError as error:
        return _render_account(request, context, user, 422, error=format_sentence(error))
    return redirect_with_session(request, session_secret, "/account?changed=1")


@router.post("/account/tokens")
def create_token(request: Request, context: Context, user: PageUser, label: Annotated[Text, Form()] = "") -> Response:
    try:
        secret = context.users.create_token(user.name, label)
    except AirproofError as error:
        return _render_account(request, context, user, 422, error=format_sentence(error))
    return _render_account(request, context, user, secret=secret)


@router.post("/account/tokens/revoke")
def revoke_token(context: Context, user: PageUser, label: Annotated[Text, Form()]) -> Response:
    context.users.revoke_token(user.name, label)
    return redirect_to("/account")


@router.get("/docs")
def show_api_reference(request: Request, _: PageUser) -> Response:
    return render_page(request, "api_reference.html", openapi=request.app.openapi())
