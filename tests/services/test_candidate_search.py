"""No spot is missed while a plausible candidate exists: from words, through a scan and a database, to findings."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import event, update

from airproof.ingest.bookings import read_bookings
from airproof.ingest.files import Upload
from airproof.models.storage import load_model
from airproof.reconciliation.zones import StationZones
from airproof.reports.finding_rows import build_finding_row
from airproof.schemas.airtime import MINUTE, from_datetime
from airproof.schemas.messages import Word
from airproof.schemas.recordings import Recording
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import Mention
from airproof.services.reconciliation import reconcile_bookings
from airproof.services.run_storage import store_scan
from airproof.store import review_queue
from airproof.store.database import connect_database
from airproof.store.reviews import add_review, read_spot_checks
from airproof.store.tables import judgements
from airproof.store.verdicts import VerdictFilter, read_model_verdicts, read_reviewed_windows, read_verdicts
from airproof.stream.monitor import Monitor
from airproof.text.matcher import Matcher

STARTED_AT = datetime(2026, 3, 2, 8, tzinfo=UTC)
FILLER = ["and", "that", "is", "what", "we", "have"]


def get_mention(minute):
    return Mention("5FM", from_datetime(STARTED_AT) + round(minute * MINUTE), "veltrix")


class Broadcast:
    """Two hours of one station, from 08:00."""

    def __init__(self, url):
        self.engine = connect_database(url)

    def scan_sentences(self, sentences, query="Veltrix"):
        """`sentences` are keyed by the minute of their first word."""
        words = [Word(FILLER[index % len(FILLER)], 5.0 * index + 3) for index in range(2 * 720)]
        for minute, sentence in sentences.items():
            words += [Word(word, 60 * minute + index / 4) for index, word in enumerate(sentence.split())]
        recording = Recording("5FM", STARTED_AT, sorted(words, key=lambda word: word.start), audio_url="show.wav")
        matcher = Matcher([WatchlistEntry("veltrix", query), WatchlistEntry("weather", "weather")])
        store_scan(self.engine, Monitor(matcher, load_model("none")), recording.iter_messages())

    def set_verdicts(self, **values):
        with self.engine.begin() as connection:
            connection.execute(update(judgements).values(**values))

    def add_review(self, minute, genuine):
        with self.engine.begin() as connection:
            add_review(connection, get_mention(minute), genuine, "ann", 1000, checked_buckets=10_000)

    def reconcile_lines(self, *lines):
        rows = [f"B{index},5FM,Veltrix,2026-03-02,{line}" for index, line in enumerate(lines or ["08:00,09:00,1"])]
        table = "\n".join(["booking,station,keyword,date,from,to,spots", *rows])
        result = reconcile_bookings(
            self.engine, read_bookings(Upload("bookings.csv", table.encode())), StationZones({}, ZoneInfo("UTC"))
        )
        self.rows, self.warnings = list(map(build_finding_row, result.findings)), result.warnings
        return [cells["status"] for cells in self.rows]

    def read_queue(self):
        with self.engine.connect() as connection:
            return sorted(review_queue.read_newest_waiting(connection, 0, None, 100))


@pytest.fixture
def broadcast(tmp_path):
    return Broadcast(str(tmp_path / "test.db"))


def test_a_sound_alike_is_queued_and_its_review_decides_the_spot(db_url):
    broadcast = Broadcast(db_url)
    broadcast.scan_sentences(
        {10: "Beltrex, yes Beltrex", 10.5: "Beltrex", 30: "Veltricks", 50: "weather", 90: "Beltrex"}
    )
    assert broadcast.reconcile_lines("08:00,09:00,3") == ["pending_review", "pending_review", "missed"]
    first_rows = broadcast.rows
    assert first_rows[0]["remarks"] == "2 hits to review; heard “Beltrex”, sounds like Veltrix"
    assert (first_rows[0]["audio_url"], first_rows[0]["audio_offset"]) == ("show.wav", 600)
    broadcast.reconcile_lines("08:00,09:00,3")
    assert broadcast.rows == first_rows
    assert broadcast.read_queue() == [get_mention(10), get_mention(30)]
    verdicts = list(read_verdicts(broadcast.engine, VerdictFilter(keyword="veltrix")))
    assert [(verdict["verdict"], verdict["probability"] < 0.5) for verdict in verdicts] == [("false", True)] * 2

    broadcast.add_review(10, False)
    broadcast.add_review(30, True)
    assert broadcast.reconcile_lines("08:00,09:00,3") == ["aired", "missed", "missed"]
    assert broadcast.rows[0]["decided_by"] == "reviewer ann"
    assert broadcast.read_queue() == []
    assert list(read_reviewed_windows(broadcast.engine)) == []
    assert [verdict.window.keyword for verdict in read_model_verdicts(broadcast.engine, VerdictFilter())] == ["weather"]
    with broadcast.engine.connect() as connection:
        assert read_spot_checks(connection, None) == {}


def test_only_the_likeliest_candidate_that_a_spot_needs_is_queued(broadcast):
    broadcast.scan_sentences({10: "Beltrex", 30: "Veltricks"})
    assert broadcast.reconcile_lines() == ["pending_review"]
    assert broadcast.read_queue() == [get_mention(30)]
    assert (broadcast.rows[0]["audio_url"], broadcast.rows[0]["audio_offset"]) == ("show.wav", 1800)
    broadcast.add_review(30, False)
    assert broadcast.reconcile_lines() == ["pending_review"]
    assert broadcast.read_queue() == [get_mention(10)]


def test_a_slot_that_is_full_is_not_searched(broadcast):
    broadcast.scan_sentences({10: "Beltrex", 30: "Veltrix"})
    assert broadcast.reconcile_lines() == ["aired"]
    assert broadcast.read_queue() == []


def test_a_candidate_in_the_booked_times_outranks_an_airing_at_the_wrong_time(broadcast):
    broadcast.scan_sentences({10: "Beltrex", 90: "Veltrix"})
    assert broadcast.reconcile_lines() == ["pending_review", "extra"]
    broadcast.add_review(10, False)
    assert broadcast.reconcile_lines() == ["wrong_time"]


@pytest.mark.parametrize("lines", [("08:00,09:50,1", "08:00,08:30,1"), ("08:00,08:30,1", "08:00,09:50,1")])
def test_a_candidate_frees_an_airing_for_an_overlapping_booking(broadcast, lines):
    broadcast.scan_sentences({10: "Veltrix", 90: "Beltrex"})
    assert sorted(broadcast.reconcile_lines(*lines)) == ["aired", "pending_review"]


def test_candidates_and_their_reviews_survive_a_rescan(broadcast):
    sentences = {10: "Beltrex", 20: "Beltrex", 30: "Beltrex", 50: "weather"}
    broadcast.scan_sentences(sentences)
    broadcast.reconcile_lines("08:00,09:00,3")
    broadcast.add_review(10, True)
    broadcast.add_review(20, False)
    broadcast.scan_sentences(sentences)
    assert broadcast.reconcile_lines("08:00,09:00,3") == ["aired", "pending_review", "missed"]
    assert broadcast.read_queue() == [get_mention(30)]


@pytest.mark.parametrize(
    ("query", "sentence", "expected"),
    [
        ('Veltrix OR "Kazoola"', "Casula", "pending_review"),
        ('Veltrix +"insurance"', "insurance from Beltrex", "pending_review"),
        ('Veltrix +"insurance"', "Beltrex", "missed"),
        ('Veltrix +"insurance"', "Veltrix", "missed"),
        ('Veltrix +"Kazoola"', "car zoola from Veltrix", "pending_review"),
        ('Veltrix -"lawsuit"', "Beltrex faces a lawsuit", "missed"),
        ('Veltrix -"lawsuit"', "Veltrix faces a lawsuit", "missed"),
        ('Veltrix -"Veltrix Arena"', "Beltrex Arena", "missed"),
        ('Veltrix -"Veltrix Arena"', "Beltrex insurance", "pending_review"),
    ],
)
def test_a_candidate_must_satisfy_its_query(broadcast, query, sentence, expected):
    broadcast.scan_sentences({10: sentence}, query)
    assert broadcast.reconcile_lines() == [expected]


def test_a_hit_that_only_the_model_rejected_is_queued(db_url):
    broadcast = Broadcast(db_url)
    broadcast.scan_sentences({10: "Veltrix", 65: "Veltrix"})
    broadcast.set_verdicts(genuine=False, probability=0.01)
    assert broadcast.reconcile_lines() == ["pending_review"]
    assert broadcast.read_queue() == [get_mention(10)]
    broadcast.add_review(10, False)
    assert broadcast.reconcile_lines() == ["missed"]


@pytest.mark.parametrize(("genuine", "expected"), [(True, "wrong_time"), (False, "missed")])
def test_a_doubtful_hit_just_outside_the_booked_times_holds_the_spot(broadcast, genuine, expected):
    broadcast.scan_sentences({65: "Veltrix", 100: "Veltrix"})
    broadcast.set_verdicts(needs_review=True)
    assert broadcast.reconcile_lines("08:00,09:00,2") == ["pending_review", "missed"]
    assert broadcast.rows[0]["remarks"] == "1 hit to review; 5 min late"
    broadcast.add_review(65, genuine)
    assert broadcast.reconcile_lines() == [expected]


def test_a_read_only_user_gets_the_same_statuses(db_url):
    broadcast = Broadcast(db_url)
    broadcast.scan_sentences({10: "Beltrex"})
    is_sqlite = broadcast.engine.dialect.name == "sqlite"

    @event.listens_for(broadcast.engine, "connect")
    def forbid_writes(connection, _):
        connection.execute("PRAGMA query_only = ON" if is_sqlite else "SET default_transaction_read_only = on")
        connection.commit()

    broadcast.engine.dispose()
    assert broadcast.reconcile_lines() == ["pending_review"]
    assert "not in the review queue" in broadcast.warnings[0]
    assert broadcast.read_queue() == []
