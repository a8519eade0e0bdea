"""The rules of reconciliation, from words through the monitor and a database to findings."""

import base64
import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import insert, update

from airproof.errors import AirproofError
from airproof.ingest.bookings import read_bookings
from airproof.ingest.files import Upload
from airproof.models.storage import load_model
from airproof.reconciliation.zones import StationZones
from airproof.reports.finding_rows import build_finding_row
from airproof.schemas.airtime import MINUTE, from_datetime
from airproof.schemas.bookings import Terms
from airproof.schemas.messages import Message, Word
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import Mention
from airproof.services.reconciliation import reconcile_bookings
from airproof.services.run_storage import store_run
from airproof.store.database import connect_database
from airproof.store.labels import correct_label
from airproof.store.tables import judgements, reviews
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher

ZONE = ZoneInfo("Africa/Johannesburg")


def parse_local_time(local_time, day="2026-03-02"):
    return datetime.fromisoformat(local_time if "T" in local_time else f"{day}T{local_time}").replace(tzinfo=ZONE)


def parse_air_time(local_time):
    return from_datetime(parse_local_time(local_time))


class StoredStation:
    def __init__(self, url):
        self.engine = connect_database(url)

    def store_recording(self, since, until, sentences=None, watchlist=("acme",), heartbeats=True, name="5FM"):
        """Store a recording with a word every 10 s, and each of `sentences` at its time."""
        started_at = parse_local_time(since)
        length = int((parse_local_time(until) - started_at).total_seconds())
        words = [Word("la", second + 0.0) for second in range(0, length + 1, 10)]
        for local_time, sentence in (sentences or {}).items():
            start = (parse_local_time(local_time) - started_at).total_seconds()
            words = [word for word in words if word.word != "la" or not start - 1 <= word.start <= start + 3]
            words += [Word(word, start + index / 4) for index, word in enumerate(sentence.split())]
        words.sort(key=lambda word: word.start)
        message = Message(name, started_at, words, until=length if heartbeats else None, end=True)
        monitor = Monitor(Matcher(watchlist), load_model("none"))
        store_run(self.engine, process_messages(monitor, [message]), monitor.matcher)

    def update_verdict(self, local_time, **values):
        with self.engine.begin() as connection:
            assert connection.execute(
                update(judgements).where(judgements.c.aired_at == parse_air_time(local_time)), values
            ).rowcount

    def add_review(self, local_time, genuine):
        mention = {"station": "5FM", "aired_at": parse_air_time(local_time), "keyword": "acme"}
        with self.engine.begin() as connection:
            connection.execute(insert(reviews), {**mention, "genuine": genuine, "reviewer": "r", "reviewed_at": 1500})

    def reconcile_lines(self, *lines, extra="", as_of=None, names="5FM,Acme", **terms):
        rows = [f"B{number},{names},2026-03-02,{line}" for number, line in enumerate(lines, 1)]
        table = "\n".join([f"booking,station,keyword,date,from,to,spots,{extra}", *rows])
        bookings = read_bookings(Upload("bookings.csv", table.encode()))
        result = reconcile_bookings(
            self.engine, bookings, StationZones({}, ZONE), Terms(**terms), as_of=as_of and parse_air_time(as_of)
        )
        self.rows, self.warnings = [build_finding_row(finding) for finding in result.findings], result.warnings
        return [f"{cells['status']} {(cells['aired_at'] or '')[11:19]}".strip() for cells in self.rows]

    def get_column(self, name):
        return [cells[name] for cells in self.rows]


@pytest.fixture
def station(tmp_path):
    return StoredStation(str(tmp_path / "test.db"))


def test_every_status_in_each_database(db_url):
    station = StoredStation(db_url)
    sentences = {"06:10": "acme", "06:10:40": "acme half price", "07:10": "acme", "08:40": "acme", "09:50": "acme"}
    station.store_recording("06:00", "10:00", sentences)
    station.store_recording("2026-03-04T06:00", "2026-03-04T06:10", {"2026-03-04T06:05": "acme"})
    station.update_verdict("07:10", needs_review=True, genuine=False)
    station.update_verdict("09:50", genuine=False)
    station.add_review("06:10:40", True)
    booked = ["06:00,07:00,1,half price", "07:00,07:30,1", "08:00,08:30,2", "09:30,11:00,1"]
    assert station.reconcile_lines(*booked, extra="must_say") == [
        *("aired 06:10:00", "pending_review 07:10:00", "wrong_time 08:40:00", "missed", "unmonitored"),
        "extra 06:05:00",
    ]
    aired, _, late, _, unmonitored, extra = station.rows
    assert aired["aired_at"] == "2026-03-02T06:10:00.000+02:00"
    assert (aired["mentions"], aired["decided_by"], aired["missing_phrases"]) == (2, "reviewer r", None)
    assert aired["reviewed_at"] == "1970-01-01T02:00:01.500+02:00"
    assert (late["remarks"], unmonitored["coverage"], extra["make_good_for"]) == ("10 min late", 0.333, "B3")
    assert station.warnings == []
    assert station.reconcile_lines(*booked[2:], as_of="08:20") == ["upcoming"] * 3 + ["extra 06:10:00"]


def test_overlapping_bookings_are_not_assigned_greedily(station):
    station.store_recording("06:00", "08:00", {"06:10": "acme", "07:30": "acme"})
    assert station.reconcile_lines("06:00,08:00,1", "06:00,06:30,1") == ["aired 07:30:00", "aired 06:10:00"]


def test_an_airing_lasts_a_spots_length_from_its_first_mention(station):
    station.store_recording("06:00", "07:00", {"06:10": "acme", "06:10:45": "acme", "06:11:30": "acme"})
    assert station.reconcile_lines("06:00,07:00,3") == ["aired 06:10:00", "aired 06:11:30", "missed"]
    assert station.reconcile_lines("06:00,07:00,3,30", extra="length") == [
        "aired 06:10:00",
        "aired 06:10:45",
        "aired 06:11:30",
    ]


def test_the_tolerance_is_a_setting(station):
    station.store_recording("06:00", "08:00", {"07:02": "acme"})
    assert station.reconcile_lines("06:00,07:00,1") == ["aired 07:02:00"]
    assert station.reconcile_lines("06:00,07:00,1", tolerance=MINUTE) == ["wrong_time 07:02:00"]


def test_the_broadcast_day_bounds_the_wrong_time(station):
    station.store_recording("04:00", "07:00", {"04:30": "acme"})
    assert station.reconcile_lines("06:00,07:00,1") == ["missed", "extra 04:30:00"]
    assert station.get_column("make_good_for") == [None, None]
    assert station.reconcile_lines("06:00,07:00,1", day_starts=0) == ["wrong_time 04:30:00"]


def test_the_latest_review_overrides_the_model(station):
    station.store_recording("06:00", "07:00", {"06:10": "acme"})
    station.update_verdict("06:10", needs_review=True)
    for genuine, status in [(False, "missed"), (True, "aired 06:10:00"), (None, "pending_review 06:10:00")]:
        station.add_review("06:10", genuine)
        assert station.reconcile_lines("06:00,07:00,1") == [status]


def test_a_doubtful_hit_inside_an_airing_cannot_fill_a_second_spot(station):
    station.store_recording("06:00", "07:00", {"06:10": "acme", "06:10:20": "acme", "06:10:40": "acme"})
    station.update_verdict("06:10", needs_review=True)
    station.update_verdict("06:10:40", needs_review=True)
    assert station.reconcile_lines("06:00,07:00,2") == ["aired 06:10:20", "missed"]


@pytest.mark.parametrize(
    ("heartbeats", "resumes", "status"),
    [
        (True, "06:30:10", "missed"),
        (True, "06:30:55", "unmonitored"),
        (False, "06:31:50", "missed"),
        (False, "06:32:10", "unmonitored"),
    ],
)
def test_what_counts_as_an_outage(station, heartbeats, resumes, status):
    station.store_recording("06:00", "06:30", heartbeats=heartbeats)
    station.store_recording(resumes, "07:10", heartbeats=heartbeats)
    assert station.reconcile_lines("06:00,07:00,1") == [status]


def test_a_keyword_that_was_not_watched_is_never_missed(station):
    station.store_recording("06:00", "07:00", {"06:10": "acme"}, watchlist=["acne"])
    assert station.reconcile_lines("06:00,07:00,2") == ["unmonitored"] * 2
    assert station.rows[0]["remarks"].startswith("the keyword was not being watched")
    (warning,) = station.warnings
    assert "'Acme' is not on the watchlist of 5FM for the times of 2 booked spots (did you mean 'acne'?)" in warning
    assert station.reconcile_lines("20:00,21:00,1", as_of="07:00") == ["upcoming"]
    assert len(station.warnings) == 1


@pytest.mark.parametrize(
    "limit", [{"stations": ("other",)}, {"since": parse_air_time("06:30")}, {"until": parse_air_time("06:59")}]
)
def test_a_watchlist_that_leaves_out_the_station_or_some_of_the_time(station, limit):
    station.store_recording("06:00", "07:00", watchlist=[WatchlistEntry("acme", "acme", **limit)])
    assert station.reconcile_lines("06:00,07:00,1") == ["unmonitored"]
    assert len(station.warnings) == 1


def test_names_ignore_case_accents_and_punctuation(station):
    station.store_recording(
        "06:00", "07:00", {"06:10": "cafe noir"}, watchlist=[WatchlistEntry("café noir", '"café noir"', "Beans Ltd")]
    )
    assert station.reconcile_lines("06:00,07:00,1", names="5 fm,CAFE-NOIR") == ["aired 06:10:00"]
    assert [station.rows[0][name] for name in ("station", "keyword", "advertiser")] == ["5FM", "café noir", "Beans Ltd"]
    assert station.reconcile_lines("06:00,07:00,1", names="5FN2,acme") == ["unmonitored"]
    assert station.warnings == ["nothing has been heard from the station '5FN2'"]


def test_a_station_with_no_zone_is_refused(station):
    table = b"booking,station,keyword,date,from,to,spots\nB,5FM,acme,2026-03-02,06:00,07:00,1"
    with pytest.raises(AirproofError, match="'5FM' has no time zone"):
        reconcile_bookings(station.engine, read_bookings(Upload("b.csv", table)), StationZones({"Other": ZONE}))


@pytest.mark.parametrize(
    ("local_time", "missing"),
    [("06:09:05", None), ("06:10:59.700", None), ("06:08:50", "half price"), ("06:11:10", "half price")],
)
def test_a_required_phrase_may_be_anywhere_in_the_spot(station, local_time, missing):
    station.store_recording("06:00", "07:00", {"06:10": "acme", local_time: "only Half-price today"})
    assert station.reconcile_lines("06:00,07:00,1,half price", extra="must_say") == ["aired 06:10:00"]
    assert station.get_column("missing_phrases") == [missing]


def test_a_phrase_may_straddle_two_stored_passages(station):
    station.store_recording("06:00", "07:00", {"06:00:30": "acme", "06:00:59.800": "half price"})
    station.reconcile_lines("06:00,07:00,1,half price", extra="must_say")
    assert station.get_column("missing_phrases") == [None]


def test_an_airing_goes_to_the_booking_whose_phrase_it_says(station):
    station.store_recording("06:00", "07:00", {"06:10": "acme new beds", "06:20": "acme old sofas", "06:30": "acme"})
    booked = ["06:00,07:00,1,old sofas", "06:00,07:00,2,new beds"]
    assert station.reconcile_lines(*booked, extra="must_say") == ["aired 06:20:00", "aired 06:10:00", "aired 06:30:00"]
    assert station.get_column("missing_phrases") == [None, None, "new beds"]
    assert station.reconcile_lines(*booked, extra="must_say", strict_phrases=True)[2:] == ["missed", "extra 06:30:00"]


def test_separation_is_breached_by_the_later_airing(station):
    station.store_recording("06:00", "07:00", {"06:10": "acme", "06:15": "acme", "06:45": "acme"})
    station.reconcile_lines("06:00,07:00,3,30", extra="separation")
    assert station.get_column("separation_breach") == [False, True, False]
    assert station.rows[1]["remarks"] == "separation breached: 5 min after the airing before"


def test_a_make_good_follows_within_seven_days(station):
    station.store_recording("06:00", "07:00")
    for day in ("08", "10"):
        station.store_recording(f"2026-03-{day}T06:00", f"2026-03-{day}T06:10", {f"2026-03-{day}T06:05": "acme"})
    station.reconcile_lines("06:00,07:00,2")
    assert station.get_column("make_good_for") == [None, None, "B1", None]


def test_a_flight_books_its_spots_on_each_of_its_weekdays(station):
    station.store_recording("2026-03-04T06:00", "2026-03-04T07:00", {"2026-03-04T06:05": "acme"})
    statuses = station.reconcile_lines("06:00,07:00,2,2026-03-08,Mon/Wed", extra="end_date,weekdays")
    assert statuses == ["unmonitored", "unmonitored", "aired 06:05:00", "missed"]
    assert station.get_column("date") == ["2026-03-02"] * 2 + ["2026-03-04"] * 2


def test_a_news_mention_does_not_fill_a_paid_spot(station):
    station.store_recording("06:00", "07:30", {"06:10": "acme", "07:20": "acme"})
    booked = "06:00,07:00,1,Advert"
    assert station.reconcile_lines(booked, extra="label") == ["pending_review 06:10:00", "extra 07:20:00"]
    assert "have no label" in station.warnings[0]
    station.update_verdict("06:10", label="news")
    station.update_verdict("07:20", label="news")
    assert station.reconcile_lines(booked, extra="label") == ["missed", "extra 06:10:00", "extra 07:20:00"]
    assert station.get_column("make_good_for") == [None] * 3
    with station.engine.begin() as connection:
        correct_label(connection, Mention("5FM", parse_air_time("06:10"), "acme"), "advert", "r", 0)
    assert station.reconcile_lines(booked, extra="label") == ["aired 06:10:00", "extra 07:20:00"]


def test_each_of_many_keywords_gets_its_own_evidence(postgres_url):
    station, brands = (
        StoredStation(postgres_url),
        [f"brand{first}{second}" for first in "abcdefghij" for second in "abcdefg"],
    )
    sentences = {f"06:{number // 6:02}:{number % 6}5": brand for number, brand in enumerate(brands)}
    station.store_recording("06:00", "07:00", sentences, watchlist=brands)
    lines = [f"B,5FM,{brand},2026-03-02,06:00,07:00,1" for brand in brands]
    table = "\n".join(["booking,station,keyword,date,from,to,spots", *lines]).encode()
    findings = reconcile_bookings(
        station.engine, read_bookings(Upload("bookings.csv", table)), StationZones({}, ZONE)
    ).findings
    assert {finding.aired_at: finding.keyword for finding in findings} == {
        parse_air_time(local_time): sentences[local_time] for local_time in sentences
    }


@pytest.mark.parametrize("spelling", ["5FM", "5fm", "5-Fm"])
def test_spellings_that_fold_alike_are_one_station(station, spelling):
    station.store_recording("06:00", "06:30", {"06:10": "acme half price"}, name="5fm")
    station.store_recording("06:30", "07:00", {"06:40": "acme half price"})
    statuses = station.reconcile_lines("06:00,07:00,3,half price", extra="must_say", names=f"{spelling},Acme")
    assert statuses == ["aired 06:10:00", "aired 06:40:00", "missed"]
    assert (station.get_column("missing_phrases"), station.get_column("station")) == ([None] * 3, ["5FM"] * 3)
    (warning,) = station.warnings
    assert "'5FM' and '5fm' are taken as one" in warning


def test_watchlist_station_names_are_folded_like_booking_station_names(station):
    watchlist = [WatchlistEntry("acme", "acme", stations=("5fm",))]
    station.store_recording("06:00", "06:30", watchlist=watchlist)
    station.store_recording("06:30", "07:00", {"06:40": "acme"}, watchlist, name="5 FM")
    assert station.reconcile_lines("06:00,06:20,1", "06:35,06:50,1") == ["missed", "aired 06:40:00"]


def test_a_verdict_too_long_for_an_index_is_stored_and_counts(postgres_url):
    station, rng = StoredStation(postgres_url), random.Random(0)
    station.store_recording("06:00", "07:00", {"06:10": "acme", "06:20": "acme", "06:30": "acme", "06:40": "acme"})
    sizes = {"06:10": 2300, "06:20": 2400, "06:30": 80_000}
    for local_time, size in sizes.items():
        station.update_verdict(local_time, context=base64.b85encode(rng.randbytes(size)).decode()[:size])
    assert station.reconcile_lines("06:00,07:00,4") == [f"aired 06:{minute}0:00" for minute in "1234"]
    assert [len(context) for context in station.get_column("context")[:3]] == list(sizes.values())
