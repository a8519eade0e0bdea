"""Put secrets in stored rows, then search every page, export and API route for them."""

import base64
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from io import BytesIO
from pkgutil import iter_modules
from zipfile import ZipFile

import numpy as np
import pytest
import soundfile

from airproof.schemas.alerts import Alert, AlertKind, DeliveryStatus
from airproof.store.alerts import RoutedAlert, write_alerts
from airproof.web import pages
from airproof.web.access import SESSION_COOKIE

SIGNED_URL = "https://SECRETuser:SECRETpass@cdn.example/show%2F1.mp3?token=SECRET%2Ftoken&Expires=SECRET#SECRET"
SERVER_PATH = "/srv/PRIVATE/monday.flac"
CAMPAIGN = "Acme Ltd"


@pytest.fixture
def hits(desk):
    """An aired spot, a spot pending review and an extra with a signed URL; a local file; a booking with a typo."""
    desk.store_coverage("05:00", "12:00")
    ids = [desk.store_hit(time, probability=p, audio_url=SIGNED_URL) for time, p in (("06:10", 0.9), ("07:10", 0.5))]
    ids.append(desk.store_hit("09:10", probability=0.9, audio_url=SIGNED_URL))
    ids.append(desk.store_hit("09:30", probability=0.9, audio_url=SERVER_PATH))
    desk.store_hit("09:40", "zest", probability=0.9, audio_url=SIGNED_URL)
    bookings = (("A1", "acme", "08:00,09:00"), ("A2", "acme", "09:05,09:20"), ("A3", "zesst", "08:00,09:00"))
    page = desk.create_user_client("booker").upload_bookings(
        *(f"{n},{CAMPAIGN},5FM,{word},2026-06-01,{times},1" for n, word, times in bookings)
    )
    assert "zest" in page.text.lower().replace("zesst", "")  # The warning for staff suggests another client's keyword.
    alerts = [
        Alert("a", AlertKind.MENTION, "5FM", 0, "acme was mentioned", {"audio_url": SIGNED_URL}),
        Alert("b", AlertKind.FAULT, "", 0, f"A message could not be read: UnicodeDecodeError(b'{SIGNED_URL}')"),
    ]
    with desk.engine.begin() as connection:
        write_alerts(connection, [RoutedAlert(alert, None, DeliveryStatus.STORED) for alert in alerts], 0)
    return ids


def list_get_paths(app):
    """Return the path template of every page and API route that answers GET."""
    modules = [import_module(f"{pages.__name__}.{module.name}") for module in iter_modules(pages.__path__)]
    page_paths = [route.path for module in modules for route in module.router.routes if "GET" in route.methods]
    return page_paths + [path for path, methods in app.openapi()["paths"].items() if "get" in methods]


def extract_text(content):
    if not content.startswith(b"PK"):
        return content.decode()
    archive = ZipFile(BytesIO(content))
    return "".join(archive.read(name).decode() for name in archive.namelist())


@pytest.mark.parametrize("role", ["viewer", "reviewer"])
def test_only_a_reviewers_player_and_verdict_api_reveal_credentials(desk, hits, role):
    user, leaking_paths, paths_with_recording = desk.create_user_client(role=role), set(), set()
    for template in list_get_paths(desk.app):
        for hit in hits if "{" in template else [""]:
            for form in ("csv", "jsonl", "xlsx") if template.endswith("export") else ["csv"]:
                path = re.sub(r"\{\w+\}", hit, template)
                response = user.get(path, params={"name": CAMPAIGN, "format": form}, follow_redirects=False)
                text = extract_text(response.content) + str(response.headers)
                if "SECRET" in text:
                    leaking_paths.add(template)
                if "show%2F1.mp3" in text:
                    paths_with_recording.add(template)
    for_reviewers = {"/verdicts/{hit}/audio", "/api/v1/verdicts", "/api/v1/verdicts/{id}", "/api/v1/queue"}
    assert leaking_paths == (for_reviewers if role == "reviewer" else set())
    assert paths_with_recording >= {"/campaign/proof", "/campaign/export", "/verdicts/export", "/api/v1/findings"}


def test_advertiser_reports_show_no_credential_server_path_or_other_client(desk, hits, airproof):
    user, options = desk.create_user_client(), ("--db", desk.directory / "desk.db", "--timezone", "Africa/Johannesburg")
    paths = ["/campaign/proof?", *(f"/campaign/export?format={form}&" for form in ("xlsx", "csv", "jsonl"))]
    reports = [user.get(f"{path}name={CAMPAIGN}").content for path in paths]
    airproof("proof", *options)
    assert "zest" in airproof("reconcile", "--excel", "report.xlsx", *options).stderr.lower()
    reports += [(desk.directory / name).read_bytes() for name in ("proof/acme-ltd.html", "report.xlsx")]
    for text in map(extract_text, reports):
        assert "monday.flac" in text and "show%2F1.mp3" in text
        assert re.findall("SECRET|PRIVATE|[Zz]est", text) == []
    listing = airproof("verdicts", "--format", "csv", *options[:2]).stdout
    assert "https://cdn.example/show%2F1.mp3," in listing and "SECRET" not in listing


def test_reviewer_is_redirected_to_the_unchanged_url(desk, hits):
    response = desk.create_user_client().get(f"/verdicts/{hits[0]}/audio", follow_redirects=False)
    assert response.headers["location"] == SIGNED_URL.removesuffix("#SECRET")


class ProtectedRecording(BaseHTTPRequestHandler):
    """Serves a WAV file only with the password `me:pw` or the query `token=a%2Fb`."""

    def do_GET(self):
        password = f"Basic {base64.b64encode(b'me:pw').decode()}"
        authorised = self.headers["Authorization"] == password or self.path == "/show.wav?token=a%2Fb"
        soundfile.write(body := BytesIO(), np.zeros(8000 * 20), 8000, format="WAV")
        self.send_response(200 if authorised else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="recordings"')
        self.send_header("Content-Type", "audio/wav")
        self.send_header("Content-Length", str(len(body.getvalue())))
        self.end_headers()
        self.wfile.write(body.getvalue())

    def log_message(self, *_):
        pass


def test_reviewers_browser_plays_a_protected_recording(desk, base_url):
    sync_api = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("no chromium on PATH")
    with ThreadingHTTPServer(("127.0.0.1", 0), ProtectedRecording) as server, sync_api.sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        location = f"127.0.0.1:{server.server_port}/show.wav"
        hit = desk.store_hit("06:00", audio_url=f"http://{location}?token=a%2Fb")
        hit_with_password = desk.store_hit("07:00", probability=0.9, audio_url=f"http://me:pw@{location}")
        page = playwright.chromium.launch(executable_path=chromium).new_page(base_url=base_url)
        page.context.add_cookies(
            [{"name": SESSION_COOKIE, "value": desk.create_user_client().cookies[SESSION_COOKIE], "url": base_url}]
        )
        for path in (f"/verdicts/{hit}", "/review"):
            page.goto(path)
            sync_api.expect(page.locator("audio")).to_have_js_property("duration", 20, timeout=30_000)
        # Chromium sends a URL's password only when it navigates to that URL, and never for an embedded player.
        assert page.goto(f"/verdicts/{hit_with_password}/audio").status == 200
        server.shutdown()
