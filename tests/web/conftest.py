"""Fixtures: the web application on a real database, with methods that store hits and create signed-in clients."""

import html
import re
import shutil
import socket
import threading
from array import array
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import uvicorn
from fastapi.testclient import TestClient
from sqlalchemy import update

from airproof.ingest.reloading import Reloadable
from airproof.ingest.watchlists import read_watchlist
from airproof.reconciliation.zones import StationZones
from airproof.schemas import airtime
from airproof.schemas.coverage import Passage, Span
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import Verdict
from airproof.schemas.windows import Window
from airproof.services.campaigns import Contract
from airproof.store import credentials, users
from airproof.store.database import connect_database, disable_jit
from airproof.store.output_batches import write_output_batch, write_watchlist
from airproof.store.reviews import match_mention
from airproof.store.tables import judgements
from airproof.web.access import SESSION_COOKIE, derive_csrf_token
from airproof.web.app import create_app
from airproof.web.context import AppContext, AppOptions
from airproof.web.parameters import encode_key

WATCHLIST = "keyword,query,advertiser,note\nAcme,,Acme Ltd,keep me\nZest,Zest OR Zesty,Zest Drinks,\n"
ZONES = {"5FM": ZoneInfo("Africa/Johannesburg"), "Gull FM": ZoneInfo("Europe/London")}
BOOKINGS_HEADER = "booking,advertiser,station,keyword,date,from,to,spots\n"


class StubExplainer:
    """A model stub with fixed explanations."""

    name = "test"

    def explain_window(self, window):
        return [f"It followed “{window.words[window.first - 1]}”."]

    def estimate_word_errors(self, window):
        return [0.9 if word == "mumble" else 0.1 for word in window.words]


class DeskClient(TestClient):
    def submit_form(self, path, files=None, **fields):
        return self.post(path, data={"csrf": derive_csrf_token(self.cookies[SESSION_COOKIE]), **fields}, files=files)

    def call_api(self, path, method="GET", **request):
        return self.request(method, f"/api/v1/{path}", headers={"authorization": f"Bearer {self.token}"}, **request)

    def upload_bookings(self, *lines):
        return self.submit_form("/campaigns", files={"file": ("orders.csv", BOOKINGS_HEADER + "\n".join(lines))})

    def get_next_hit(self, **query):
        return self.get_field(self.get("/review", params=query), "hit")

    @staticmethod
    def get_field(page, name):
        match = re.search(f'name="{name}" value="([^"]*)"', page.text)
        return match and html.unescape(match[1])


class DeskFixture:
    def __init__(self, url, directory):
        self.directory, self.watchlist = directory, directory / "watchlist.csv"
        self.watchlist.write_text(WATCHLIST)
        (directory / "audio").mkdir()
        self.now = self.parse_time("2026-06-02T12:00Z")
        self.engine = disable_jit(connect_database(url))
        options = AppOptions(
            contract=Contract(StationZones(ZONES)),
            watchlist_path=self.watchlist,
            audio_directories=[directory / "audio"],
        )
        model = Reloadable("model", lambda: None, StubExplainer)
        self.context = AppContext(self.engine, model, options, lambda: self.now)
        self.app = APP
        APP.state.context = self.context
        self.matcher = read_watchlist(self.watchlist)
        with self.engine.begin() as connection:
            write_watchlist(connection, self.matcher)

    @staticmethod
    def parse_time(time):
        """Parse an ISO 8601 time, or a time of day in UTC on 1 June 2026."""
        return airtime.from_datetime(datetime.fromisoformat(time if "T" in time else f"2026-06-01T{time}Z"))

    def build_verdict(self, time, keyword="acme", station="5FM", probability=0.5, words=None, label=None, **window):
        at, words = (
            self.parse_time(time) if isinstance(time, str) else time,
            words or ["come", "to", keyword, "mumble", "now"],
        )
        starts = array("q", [at + 400 * (index - 2) for index in range(len(words))])
        timing = starts, array("f", [0.3] * len(words)), array("f", [0.9] * len(words))
        advertiser = {entry.keyword: entry.advertiser for entry in self.matcher.entries}.get(keyword)
        window = Window(station, at, keyword, words, *timing, 2, 3, advertiser=advertiser, **window)
        scores = {"flag": None, "tfidf": 0.4}
        return Verdict(window, probability >= 0.5, probability, 0.2 < probability < 0.8, scores, "test", label=label)

    def store_verdicts(self, verdicts, sample_bucket=9999, heard_at=None):
        last_words = {verdict.window.station: verdict.window.aired_at for verdict in verdicts}
        with self.engine.begin() as connection:
            write_output_batch(connection, OutputBatch(verdicts, last_words=last_words), heard_at=heard_at)
            conditions = [match_mention(judgements, verdicts[0].window)] if len(verdicts) == 1 else []
            connection.execute(update(judgements).where(*conditions).values(lot=sample_bucket))

    def store_hit(self, *args, sample_bucket=9999, heard_at=None, **kwargs):
        """Store a hit, doubtful by default, and return its id."""
        verdict = self.build_verdict(*args, **kwargs)
        self.store_verdicts([verdict], sample_bucket, heard_at)
        return encode_key(verdict.window.mention)

    def store_coverage(self, since, until, station="5FM"):
        span = Span(station, self.parse_time(since), self.parse_time(until), True, self.matcher.fingerprint)
        with self.engine.begin() as connection:
            write_output_batch(connection, OutputBatch(spans=[span]))

    def store_words(self, time, sentence, station="5FM"):
        words = sentence.split()
        starts = array("q", [self.parse_time(time) + 400 * index for index in range(len(words))])
        with self.engine.begin() as connection:
            write_output_batch(connection, OutputBatch(passages=[Passage(station, starts[0], words, starts)]))

    def create_anonymous_client(self, **settings):
        return DeskClient(self.app, **settings)

    def create_user_client(self, name="ann", role="reviewer", password_hash=None):
        client = self.create_anonymous_client()
        with self.engine.begin() as connection:
            users.add_user(connection, name, role, password_hash)
            client.cookies.set(SESSION_COOKIE, credentials.issue_credential(connection, "session", name, self.now))
            client.token = credentials.issue_credential(connection, "token", name, self.now)
        return client


APP = create_app(None)  # Building the routes takes longer than most tests.


def _open_desk(url, directory):
    desk = DeskFixture(url, directory)
    yield desk
    desk.engine.dispose()


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("desk") / "empty.db"
    connect_database(str(path)).dispose()
    return path


@pytest.fixture
def desk(empty_database, tmp_path):
    yield from _open_desk(str(shutil.copy(empty_database, tmp_path / "desk.db")), tmp_path)


@pytest.fixture
def desk_per_backend(db_url, tmp_path):
    """On SQLite, and then on Postgres."""
    yield from _open_desk(db_url, tmp_path)


@pytest.fixture
def postgres_desk(postgres_url, tmp_path):
    yield from _open_desk(postgres_url, tmp_path)


@pytest.fixture(scope="session")
def base_url():
    """The URL at which the current test's application is served over HTTP."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(APP, log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True
    thread.join()
