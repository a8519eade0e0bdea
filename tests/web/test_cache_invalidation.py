"""Cached results equal freshly computed ones after any write to the database."""

import random
from array import array
from collections import Counter
from contextlib import suppress

import pytest

from airproof.errors import NotFoundError
from airproof.ingest.files import Upload
from airproof.reports.finding_rows import build_finding_row
from airproof.schemas.airtime import MINUTE, SECOND
from airproof.schemas.coverage import Passage, Span
from airproof.schemas.output import OutputBatch
from airproof.schemas.watchlists import WatchlistEntry
from airproof.services import campaigns as campaign_service
from airproof.store import labels, removal, reviews
from airproof.store.output_batches import write_output_batch, write_watchlist
from airproof.text.matcher import Matcher
from airproof.web.context import AppContext

HEADER = "booking,station,keyword,date,from,to,spots,must_say,label\n"
STATIONS, KEYWORDS = ("5FM", "5fm", "Gull FM", "Gull FM 2"), ("acme", "zest")
ACME, ZEST = WatchlistEntry("acme", "acme", "Acme Ltd"), WatchlistEntry("zest", "zest", "Zest Drinks")
EDITED_WATCHLISTS = [
    Matcher(entries)
    for entries in (
        [WatchlistEntry("acme", "acme", "Other Ltd")],
        [ACME, ZEST],
        [ACME, WatchlistEntry("zesty", "zesty")],
    )
]


def create_fresh_context(desk):
    """Return a context on the same database with empty caches, as another process would have."""
    return AppContext(desk.engine, desk.context.model, desk.context.options, desk.context.clock)


def read_cached_results(context):
    campaigns, warnings = context.findings.get_overview()
    findings = {
        name: [build_finding_row(finding) for finding in campaign.iter_findings()]
        for name, campaign in campaigns.items()
    }
    return findings, warnings, context.stations.list_overviews(None, context.clock()), context.reviews.get_accuracy()


def read_campaign_rows(context, name):
    with suppress(NotFoundError):
        return [build_finding_row(finding) for finding in context.findings.get_campaign(name).iter_findings()]


class UniversalSet:
    def __contains__(self, _):
        return True


class RandomChangeGenerator:
    """Random writes by monitors, whose feeds lag the clock, and by users."""

    def __init__(self, desk, rng):
        self.desk, self.rng, self.spans, self.mentions = desk, rng, {}, []
        desk.now = self.started_at = desk.parse_time("07:00")
        with desk.engine.begin() as connection:
            for matcher in EDITED_WATCHLISTS:
                write_watchlist(connection, matcher)

    def run_write(self, write_function, *args, **kwargs):
        with self.desk.engine.begin() as connection, suppress(reviews.ReviewConflictError):
            write_function(connection, *args, **kwargs)

    def advance_clock(self):
        self.desk.now += self.rng.randrange(4 * MINUTE)

    def extend_coverage(self):
        station = self.rng.choice(STATIONS)
        watchlist = self.rng.choice([*EDITED_WATCHLISTS, *[self.desk.matcher] * 3]).fingerprint
        span = self.spans.get(station) or Span(station, self.started_at, self.started_at, True, watchlist)
        if self.rng.random() < 0.35:
            resumed = span.ended_at + self.rng.choice([0, 50 * SECOND, 3 * MINUTE])
            span = Span(station, resumed, resumed, True, watchlist)
        self.spans[station] = span = span._replace(ended_at=span.ended_at + self.rng.randrange(12 * MINUTE))
        self.run_write(write_output_batch, OutputBatch(spans=[span], last_words={station: span.ended_at}))

    def rescan_span(self):
        if span := self.spans.get(self.rng.choice(STATIONS)):
            self.run_write(
                write_output_batch,
                OutputBatch(spans=[span._replace(watchlist=self.rng.choice(EDITED_WATCHLISTS).fingerprint)]),
            )

    def drop_verdict(self):
        station, at, _ = self.rng.choice(self.mentions)
        self.run_write(
            removal.delete_superseded_verdicts, [Span(station, at, at, True, "")], UniversalSet(), (), [ACME, ZEST]
        )

    def add_hit(self):
        at = self.rng.randrange(self.started_at, self.desk.now + 3 * MINUTE)
        pair = self.rng.choice(KEYWORDS), self.rng.choice(STATIONS)
        verdict = self.desk.build_verdict(at, *pair, self.rng.choice([0.5, 0.99, 0.99]), label="advert")
        self.mentions.append(verdict.window.mention)
        self.desk.store_verdicts([verdict], self.rng.choice([0, 9999]))

    def add_passage(self):
        station, at, _ = self.rng.choice(self.mentions)
        self.run_write(
            write_output_batch, OutputBatch(passages=[Passage(station, at + 9000, ["hurry"], array("q", [at + 9000]))])
        )

    def add_review(self):
        mention, genuine = self.rng.choice(self.mentions), self.rng.random() < 0.5
        self.run_write(reviews.add_review, mention, genuine, "ann", self.desk.now, checked_buckets=200)

    def correct_label(self):
        self.run_write(labels.correct_label, self.rng.choice(self.mentions), "news", "ann", self.desk.now)

    def delete_period(self):
        since = self.rng.randrange(self.started_at, self.desk.now + 1)
        self.run_write(removal.delete_period, "live", self.rng.choice(STATIONS), since, since + 2 * MINUTE)

    def add_booking(self):
        pick, opens = self.rng.choice, self.rng.randrange(45)
        station, hour = pick([("5FM", "09"), ("Gull FM", "08")])
        times = f"{hour}:{opens:02},{hour}:{opens + pick([0, 5, 14]):02}"
        line = f"B{pick('1234567')},{station},{pick(KEYWORDS)},2026-06-01,{times},1,{pick(['hurry,', ',advert', ','])}"
        create_fresh_context(self.desk).campaigns.upload_bookings(Upload("b.csv", (HEADER + line).encode()), "ann")


@pytest.mark.parametrize("seed", [1, 2])
def test_nothing_is_stale_after_any_change(desk, seed):
    rng = random.Random(seed)
    generator, statuses = RandomChangeGenerator(desk, rng), Counter()
    steps = {
        generator.advance_clock: 8,
        generator.extend_coverage: 8,
        generator.add_hit: 5,
        generator.add_passage: 3,
        generator.add_review: 2,
        generator.add_booking: 2,
    }
    steps |= {
        generator.correct_label: 1,
        generator.delete_period: 0.5,
        generator.rescan_span: 2,
        generator.drop_verdict: 1,
    }
    for step in [
        generator.add_hit,
        *[generator.add_booking] * 6,
        *rng.choices(list(steps), list(steps.values()), k=70),
    ]:
        step()
        fresh, name = create_fresh_context(desk), rng.choice(["Acme Ltd", "Other Ltd", "Zest Drinks"])
        assert read_campaign_rows(desk.context, name) == read_campaign_rows(fresh, name), step
        findings, *_ = cached = read_cached_results(desk.context)
        assert cached == read_cached_results(fresh), step
        statuses.update(cells["status"] for rows in findings.values() for cells in rows)
    assert len(statuses) >= 5


@pytest.fixture
def reconciliation_spy(desk, monkeypatch):
    """A client that has booked two keywords, and the names of the bookings that are reconciled afterwards."""
    ann, reconciled, reconcile = desk.create_user_client(), [], campaign_service.reconcile_bookings
    desk.now = desk.parse_time("09:00")
    desk.store_coverage("00:00", "09:00")
    ann.upload_bookings(
        "A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,09:00,1", "Z1,Zest Drinks,5FM,Zest,2026-06-01,11:00,12:00,1"
    )

    def record_and_reconcile(engine, lines, *args, **kwargs):
        reconciled.extend(line.name for line in lines)
        return reconcile(engine, lines, *args, **kwargs)

    monkeypatch.setattr(campaign_service, "reconcile_bookings", record_and_reconcile)
    return ann, reconciled


def test_an_edited_watchlist_or_a_new_station_invalidates_only_the_affected_bookings(desk, reconciliation_spy):
    (ann, reconciled), at = reconciliation_spy, desk.now
    edited = Matcher([entry for entry in desk.matcher.entries if entry.keyword != "zest"])
    with desk.engine.begin() as connection:
        write_output_batch(
            connection, OutputBatch(spans=[Span("New FM", at, at + MINUTE, True, desk.matcher.fingerprint)])
        )
    assert "not on the watchlist" not in ann.get("/campaigns").text and reconciled == []
    with desk.engine.begin() as connection:
        write_watchlist(connection, edited)
        write_output_batch(connection, OutputBatch(spans=[Span("5FM", at, at + MINUTE, True, edited.fingerprint)]))
    assert "not on the watchlist" in ann.get("/campaigns").text and reconciled == ["Z1"]


def test_a_live_feed_invalidates_nothing_until_it_can_change_a_finding(desk, reconciliation_spy):
    ann, reconciled = reconciliation_spy
    for time in ("09:20", "09:40", "10:01"):
        desk.now = desk.parse_time(time)
        desk.store_coverage("00:00", time)
        desk.store_hit(time, "unbooked")
        assert "1 upcoming" in ann.get("/campaigns").text
    assert reconciled == []
    desk.store_hit("06:30", probability=0.99)
    assert "1 of 1 spot aired" in ann.get("/campaign?name=Acme Ltd").text
    desk.now = desk.parse_time("10:02")
    assert "1 unmonitored" not in ann.get("/campaigns").text
    assert reconciled == ["A1", "Z1"]
