"""Authentication, roles, CSRF protection, tokens and HTML escaping."""

import re
import subprocess
import sys

import httpx2
import pytest
from sqlalchemy import select

from airproof.schemas.airtime import HOUR, MINUTE
from airproof.store import tables, users
from airproof.web import pages
from airproof.web.access import SESSION_COOKIE

PASSWORD = "correct horse battery"
PUBLIC_PATHS = ("/sign-in", "/welcome/x", "/sign-out")


@pytest.fixture(scope="module")
def password_hash():
    return users.hash_password(PASSWORD)


def list_page_routes():
    sections = [section for section in vars(pages).values() if hasattr(section, "router")]
    routes = [route for section in sections for route in section.router.routes]
    assert len(routes) > 25
    return [(method, re.sub(r"{\w+}", "x", route.path)) for route in routes for method in route.methods]


def list_api_routes(desk):
    return [(method.upper(), path) for path, methods in desk.app.openapi()["paths"].items() for method in methods]


def sign_in(client, name="ann", password=PASSWORD, **fields):
    client.get("/sign-in")
    return client.submit_form("/sign-in", name=name, password=password, **fields)


def test_every_private_route_requires_authentication(desk):
    anonymous_client = desk.create_anonymous_client(follow_redirects=False)
    anonymous_client.get("/sign-in")
    for method, path in list_page_routes():
        if path not in PUBLIC_PATHS:
            response = anonymous_client.get(path) if method == "GET" else anonymous_client.submit_form(path)
            assert response.headers["location"].startswith("/sign-in"), path
    assert {anonymous_client.request(*route).status_code for route in list_api_routes(desk)} == {401}
    assert anonymous_client.get("/healthz").json() == {"status": "ok"}


def test_a_viewer_changes_nothing_but_their_own_account(desk):
    viewer = desk.create_user_client(role="viewer")
    for method, path in list_page_routes():
        if method == "POST" and path not in PUBLIC_PATHS and not path.startswith("/account"):
            assert viewer.submit_form(path).status_code == 403, path
    for method, path in list_api_routes(desk):
        assert (viewer.call_api(path.removeprefix("/api/v1/"), method).status_code == 403) == (method != "GET"), path


def test_a_form_needs_its_own_sessions_token_and_the_api_takes_no_cookie_for_writing(desk):
    ann, bob = desk.create_user_client(), desk.create_user_client("bob")
    other_token, own_token = (client.get_field(client.get("/account"), "csrf") for client in (bob, ann))
    for method, path in list_page_routes():
        if method == "POST":
            assert ann.post(path, data={"csrf": other_token}).status_code == ann.post(path).status_code == 403, path
    assert (
        ann.post("/review/skipped", data={"csrf": own_token}, headers={"sec-fetch-site": "same-site"}).status_code
        == 403
    )
    assert ann.post("/review/skipped", data={"csrf": own_token}).status_code == 200
    assert {ann.request(*route).status_code for route in list_api_routes(desk) if route[0] != "GET"} == {401}


def test_signing_in_and_out(desk, password_hash):
    desk.create_user_client(password_hash=password_hash)
    client = desk.create_anonymous_client(follow_redirects=False)
    client.get("/sign-in")
    before = client.cookies[SESSION_COOKIE]
    response = sign_in(client, " Ann ", next="//elsewhere.invalid")
    assert response.headers["location"] == "/" and "HttpOnly" in response.headers["set-cookie"]
    session = client.cookies[SESSION_COOKIE]
    assert session != before and client.get("/").status_code == 200
    with desk.engine.connect() as connection:
        stored = str([connection.execute(select(table)).all() for table in (tables.users, tables.credentials)])
    assert "$argon2id$" in stored and PASSWORD not in stored and session not in stored
    client.submit_form("/sign-out")
    assert (
        desk.create_anonymous_client(follow_redirects=False, cookies={SESSION_COOKIE: session}).get("/").status_code
        == 303
    )


def test_a_session_ends_after_a_shift_and_a_token_when_revoked(desk):
    ann = desk.create_user_client()
    ann.token = re.search(r"airproof_[\w-]+", ann.submit_form("/account/tokens", label="script").text)[0]
    assert ann.call_api("stations").status_code == 200
    ann.submit_form("/account/tokens/revoke", label="script")
    assert ann.call_api("stations").status_code == 401
    desk.now += 12 * HOUR
    assert ann.get("/").url.path == "/sign-in"


def test_wrong_passwords_are_throttled_and_lock_out_no_other_address(desk, password_hash):
    desk.create_user_client(password_hash=password_hash)
    client = desk.create_anonymous_client()
    assert [sign_in(client, password="wrong").status_code for _ in range(6)] == [403] * 5 + [429]
    assert sign_in(client).status_code == 429
    assert sign_in(desk.create_anonymous_client(client=("colleague", 1))).status_code == 200
    desk.now += 15 * MINUTE
    assert sign_in(client).status_code == 200


def test_names_and_transcripts_are_escaped_on_every_page(desk):
    tag = "<i>'\"x"
    ann = desk.create_user_client(tag)
    hit = desk.store_hit("06:30", tag, tag, words=[tag] * 5, label=tag)
    ann.submit_form(f"/verdicts/{hit}/review", decision="genuine")
    desk.store_hit("06:40", tag, tag, words=[tag] * 5, label=tag)
    ann.upload_bookings("<i>,<i>,5FM,<i>,2026-06-01,08:00,09:00,1")
    desk.watchlist.write_text("keyword,<i>\n<i>,<i>\n")
    for path in (
        *("/", "/review", f"/verdicts?keyword={tag}", f"/verdicts/{hit}", "/campaigns", "/campaign?name=<i>"),
        *("/campaign/proof?name=<i>", "/campaign?name=<i>y", "/watchlist?line=2", "/account", "/docs"),
    ):
        page = ann.get(path)
        assert "&lt;i&gt;" in page.text and "<i>" not in page.text, path
        assert "default-src 'none'" in page.headers["content-security-policy"]


def test_oversized_and_unstorable_input_is_refused(desk_per_backend):
    ann = desk_per_backend.create_user_client()
    assert ann.submit_form("/review", hit="x" * 70_000).status_code == 413
    assert ann.submit_form("/campaigns", files={"file": ("big.csv", b"x" * 10_000_001)}).status_code == 413
    assert ann.get("/verdicts?station=%00").status_code == 422
    assert ann.upload_bookings("A\0,Acme Ltd,5FM,Acme,2026-06-01,08:00,09:00,1").status_code == 422


def test_first_start_prints_a_link_that_works_once_and_the_command_line_manages_users(airproof, tmp_path):
    command = [sys.executable, "-m", "airproof", "serve", "--port", "0", "--model", "none", "--db", "first.db"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            base_url, link = (server.stderr.readline().split()[-1] for _ in range(2))
            assert base_url.startswith("http://127.0.0.1:")
            with httpx2.Client(base_url=base_url, follow_redirects=True, timeout=60) as client:
                csrf = re.search('name="csrf" value="(.*?)"', client.get(link).text)[1]
                page = client.post(link, data={"csrf": csrf, "name": "Ann", "password": PASSWORD})
                assert "No station has been heard yet" in page.text
                assert client.get(link).status_code == 410
                token = airproof("users", "token", "ann", "--db", "first.db").stdout.strip()
                bearer = {"authorization": f"Bearer {token}"}
                assert client.get("/api/v1/stations", headers=bearer).json() == []
                airproof("users", "remove", "ann", "--db", "first.db")
                assert client.get("/api/v1/stations", headers=bearer).status_code == 401
        finally:
            server.terminate()


def test_a_database_that_is_down_gives_503_and_no_address(desk):
    desk.engine.dispose()
    desk.directory.rename(moved := desk.directory.with_name("moved"))
    response = desk.create_anonymous_client().get("/healthz")
    moved.rename(desk.directory)
    assert response.status_code == 503 and "desk.db" not in response.text
    assert desk.create_anonymous_client().get("/healthz").status_code == 200
