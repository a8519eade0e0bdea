"""A Postgres store of 5 million verdicts to measure on: `python -m benchmarks.large_store`.

It is the database `airproof_large` on the server at AIRPROOF_BENCH_POSTGRES, takes some minutes and 17 GB to fill,
and is filled once. It holds 180 days of 50 stations, up to the time of filling, with:

- 300 keywords, of which the most frequent has 15% of the hits, and three keywords an advertiser;
- rows of real size, though all the hits of a keyword share one window, whose station and times are not theirs;
- reviews of the doubtful hits and spot checks, except for a backlog of the last week;
- spans with an outage every few days, and a short passage around the booked keywords' hits of the last 45 days;
- bookings of 100,000 spots.
"""

import os
import random
import sys
import time
from array import array
from datetime import date, timedelta
from urllib.parse import urlsplit

import psycopg
from sqlalchemy import Connection, text

from airproof.schemas.airtime import HOUR, SECOND, get_current_time, to_datetime
from airproof.schemas.bookings import Booking
from airproof.schemas.packing import pack_struct
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import Window
from airproof.services.campaigns import get_booking_key
from airproof.store.bookings import save_bookings
from airproof.store.database import connect_database
from airproof.store.output_batches import write_watchlist
from airproof.text.matcher import Matcher

SERVER = os.environ.get("AIRPROOF_BENCH_POSTGRES", "postgresql://airproof@127.0.0.1:15432/airproof")
NAME = "airproof_large"
VERDICTS = 5_000_000
DAYS = 180
STATIONS = [f"Station {index:02}" for index in range(50)]
KEYWORDS = [f"brand{index:03}" for index in range(300)]
ADVERTISERS = {keyword: f"Advertiser {index % 100:02}" for index, keyword in enumerate(KEYWORDS)}
BOOKED = KEYWORDS[10:30]
PHRASE = "terms and conditions apply"

_FILLED = "filled"
_BATCH_SIZE = 100_000
_SPEECH = "the offer ends this weekend so visit your nearest store today and ask about our low prices for everyone"

_JUDGEMENTS = """
WITH drawn AS MATERIALIZED (
  SELECT n, floor(:keywords * random() ^ 3)::int AS k, floor(:stations * random())::int AS s, random() AS p,
         floor(10000 * random()) AS lot, random() AS l,
         date_trunc('milliseconds', :start + n * :step) AS at
  FROM generate_series(CAST(:first AS int), CAST(:last AS int)) n)
INSERT INTO judgements (run, station, aired_at, keyword, genuine, probability, needs_review, provisional, loose,
  approximate, advertiser, model, watchlist, audio_url, audio_offset, scores, context, packed_window, features, label,
  lot, reviewed)
SELECT 'live', 'Station ' || to_char(s, 'FM00'), at, t.keyword, p > 0.25,
       CASE WHEN p < 0.2 THEN p / 2 WHEN p < 0.3 THEN 5 * p - 0.75 ELSE 0.85 + p * 0.15 END,
       p BETWEEN 0.2 AND 0.3, false, false, false, t.advertiser, 'large', :watchlist,
       'https://audio.example.org/' || s || '.mp3', 600, '{"flag": 0.61, "tfidf": 0.72}', t.context, t.packed,
       :features, CASE WHEN l < 0.6 THEN 'advert' WHEN l < 0.85 THEN 'talk' WHEN l < 0.999 THEN 'news' ELSE 'sport' END,
       lot, (p BETWEEN 0.2 AND 0.3 OR lot < 200) AND at < :reviewed_until
FROM drawn JOIN templates t USING (k)
"""
_REVIEWS = """
INSERT INTO reviews (station, aired_at, keyword, genuine, reviewer, reviewed_at, checked_model, checked_genuine)
SELECT station, aired_at, keyword, genuine <> (random() < CASE WHEN needs_review THEN 0.35 ELSE 0.03 END),
       'reviewer' || lot % 8, aired_at + interval '3 hours',
       CASE WHEN NOT needs_review THEN model END, CASE WHEN NOT needs_review THEN genuine END
FROM judgements WHERE run = 'live' AND reviewed AND aired_at >= :start + :first * :step - interval '1 millisecond'
"""
_SPANS = """
INSERT INTO spans (run, station, started_at, ended_at, heartbeats, watchlist)
SELECT 'live', station, at, least(:end, at + interval '1 hour' * CASE WHEN random() < 0.01 THEN 0.6 ELSE 1 END),
       true, :watchlist
FROM generate_series(:start, :end - interval '1 second', interval '1 hour') at, stations
"""
_PASSAGES = """
INSERT INTO passages (run, station, started_at, packed_words)
SELECT run, station, aired_at, t.passage || {starts}
FROM judgements JOIN templates t USING (keyword), CAST(date_part('epoch', aired_at) * 1000 AS bigint) ms
WHERE run = 'live' AND keyword = ANY(:booked) AND aired_at > :end - interval '45 days'
"""


def prepare_large_store() -> str:
    """Return the database's URL, after filling it if it is not filled."""
    url = urlsplit(SERVER)._replace(path=f"/{NAME}").geturl()
    with psycopg.connect(SERVER, autocommit=True) as server:
        server.execute("SELECT pg_advisory_lock(hashtext(%s))", [NAME])
        query = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = %s"
        if server.execute(query, [NAME]).fetchone() != (_FILLED,):
            server.execute(f"DROP DATABASE IF EXISTS {NAME} WITH (FORCE)")
            server.execute(f"CREATE DATABASE {NAME}")
            with connect_database(url).connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                _fill_database(connection)
            with connect_database(url).begin() as connection:
                save_bookings(
                    connection,
                    build_bookings(to_datetime(get_current_time()).date()),
                    get_booking_key,
                    "bench",
                    get_current_time(),
                )
            server.execute(f"COMMENT ON DATABASE {NAME} IS '{_FILLED}'")
    return url


def build_bookings(today: date) -> list[Booking]:
    """Return bookings of 100,000 spots in UTC: 4 a day for 25 days, for each station and booked keyword."""
    flight = today - timedelta(25), today - timedelta(1)
    return [
        Booking(
            f"{keyword}-{index}",
            *(station, keyword, *flight, 6 * HOUR, 22 * HOUR, 4),
            advertiser=ADVERTISERS[keyword],
            must_say=(PHRASE,) if index % 5 == 0 else (),
            rate=40.0,
        )
        for keyword in BOOKED
        for index, station in enumerate(STATIONS)
    ]


def _fill_database(connection: Connection) -> None:
    matcher = Matcher(WatchlistEntry(keyword, keyword, ADVERTISERS[keyword]) for keyword in KEYWORDS)
    write_watchlist(connection, matcher)
    end = to_datetime(get_current_time())
    values = {
        **{"start": end - timedelta(DAYS), "end": end, "reviewed_until": end - timedelta(7)},
        **{"step": timedelta(DAYS) / VERDICTS, "watchlist": matcher.fingerprint, "features": bytes(160)},
        **{"keywords": len(KEYWORDS), "stations": len(STATIONS), "names": STATIONS, "booked": BOOKED},
    }
    connection.execute(text("SELECT setseed(0), set_config('jit', 'off', false)"))
    connection.execute(text("INSERT INTO stations SELECT unnest(CAST(:names AS text[])), :end, :end"), values)
    connection.execute(text(_SPANS), values)
    passage_words = _write_templates(connection)
    for first in range(0, VERDICTS, _BATCH_SIZE):
        batch = values | {"first": first, "last": first + _BATCH_SIZE - 1}
        connection.execute(text(_JUDGEMENTS), batch)
        connection.execute(text(_REVIEWS), batch)
        print(f"\r{first + _BATCH_SIZE:,} verdicts", end="", file=sys.stderr)
    print(file=sys.stderr)
    # A packed passage ends with its times, least significant byte first.
    byte_offsets = [(400 * index, byte) for index in range(passage_words) for byte in range(8, 0, -1)]
    starts = " || ".join(f"substr(int8send(ms + {offset}), {byte}, 1)" for offset, byte in byte_offsets)
    connection.execute(text(_PASSAGES.format(starts=starts)), values)
    connection.execute(text("VACUUM ANALYZE judgements, reviews, spans, passages, stations"))


def _write_templates(connection: Connection) -> int:
    """Store each keyword's window and packed passage prefix. Return the word count of a passage."""
    columns = "k int PRIMARY KEY, keyword text, advertiser text, context text, packed bytea, passage bytea"
    connection.execute(text(f"CREATE TEMPORARY TABLE templates ({columns}) WITH (toast_tuple_target = 8000)"))
    rng, speech = random.Random(0), _SPEECH.split()
    for index, keyword in enumerate(KEYWORDS):
        words = [*rng.choices(speech, k=30), keyword, *rng.choices(speech, k=30)]
        starts = array("q", range(588 * SECOND, 612 * SECOND + 1, 400))
        durations, confidences = (array("f", [rng.uniform(low, 2 * low) for _ in words]) for low in (0.2, 0.5))
        window = Window(STATIONS[0], starts[30], keyword, words, starts, durations, confidences, 30, 31)
        passage_words = [keyword, *speech, *PHRASE.split()]
        passage = pack_struct((passage_words, array("q", [0] * len(passage_words))))[: -8 * len(passage_words)]
        row = (index, keyword, ADVERTISERS[keyword], window.context, pack_struct(window), passage)
        connection.exec_driver_sql("INSERT INTO templates VALUES (%s, %s, %s, %s, %s, %s)", row)
    connection.execute(text("ANALYZE templates"))
    return len(passage_words)


if __name__ == "__main__":
    start_time = time.monotonic()
    prepare_large_store()
    print(f"{NAME} is ready after {time.monotonic() - start_time:.0f} s", file=sys.stderr)
