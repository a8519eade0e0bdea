"""Calibration through the command line: with no labels on television news, and refined by reviews."""

import csv
import json
from datetime import datetime, timedelta

import pytest
from msgspec.structs import replace

from airproof.schemas.airtime import from_datetime
from airproof.schemas.messages import encode_json
from airproof.schemas.windows import Mention
from airproof.store.database import connect_database
from airproof.store.reviews import add_review
from tests.broadcasts import STARTED_AT, WATCHLIST, build_recording


@pytest.fixture
def read_verdicts(airproof):
    def read_rows(*options):
        lines = airproof("verdicts", "--format", "jsonl", *options).stdout.splitlines()
        return [json.loads(line) | {"run": None} for line in lines]

    return read_rows


def parse_mention(row):
    return Mention(row["station"], from_datetime(datetime.fromisoformat(row["aired_at"])), row["keyword"].casefold())


def encode_day(day):
    started_at = STARTED_AT + timedelta(days=day)
    recordings = (
        replace(build_recording(station, 700, started_at=started_at), language=None) for station in ("North", "South")
    )
    return "".join(f"{encode_json(message).decode()}\n" for each in recordings for message in each.iter_messages(200))


def reject_hits(db_url, rows):
    engine = connect_database(db_url)
    with engine.begin() as connection:
        for row in rows:
            add_review(connection, parse_mention(row), False, "reviewer", 0)
    engine.dispose()


def test_reviews_calibrate_later_verdicts_and_replay_reproduces_them(
    airproof, read_verdicts, kafka, topic, db_url, tmp_path
):
    (tmp_path / "watchlist.txt").write_text("\n".join(WATCHLIST))
    source, options = ("--kafka", kafka, "--topic", topic), ("--db", db_url, "--watchlist", "watchlist.txt")
    for day in range(2):
        airproof("publish", "-", *source, input=encode_day(day))
        airproof("monitor", *source, *options, "--group", topic, "--until-idle", 0.3)
        if day == 0:
            first_day = read_verdicts("--db", db_url, "--station", "North")
            queued = [row for row in first_day if row["needs_review"]]
            reject_hits(db_url, queued)
    live = read_verdicts("--db", db_url)
    calibrated = [row for row in live if row["calibration"]["review_count"]]
    assert {(row["station"], row["aired_at"][:10]) for row in calibrated} == {("North", "2026-11-03")}
    assert {row["calibration"]["review_count"] for row in calibrated} == {len(queued)}
    assert all(new["probability"] < old["probability"] for old, new in zip(first_day, calibrated, strict=True))
    assert all((row["verdict"] == "genuine") == (row["probability"] >= 0.5) for row in live)

    reject_hits(db_url, [row for row in calibrated if row["needs_review"]])
    airproof("replay", *source, *options, "--run", "again")
    assert read_verdicts("--db", db_url, "--run", "again") == read_verdicts("--db", db_url)


def test_a_rescan_applies_queue_reviews_and_ignores_corrections(airproof, read_verdicts, tmp_path):
    (tmp_path / "watchlist.txt").write_text("\n".join(WATCHLIST))
    (tmp_path / "words.jsonl").write_text(encode_day(0))
    for station, accepted_error in (("North", 0), ("South", 1)):  # Every hit is doubtful, and then none is.
        airproof("scan", "words.jsonl", "--watchlist", "watchlist.txt", "--accepted-error", accepted_error)
        reject_hits(str(tmp_path / "airproof.db"), read_verdicts("--station", station))
    airproof("scan", "words.jsonl", "--watchlist", "watchlist.txt")
    offsets = {row["station"]: row["calibration"]["review_offset"] for row in read_verdicts()}
    assert offsets["North"] < -0.5
    assert offsets["South"] == 0


def test_television_news_needs_no_labels(airproof, read_verdicts, shared, kafka, topic, postgres_url):
    corpus, source = shared / "newshour", ("--kafka", kafka, "--topic", topic)
    airproof("publish", corpus / "recordings.csv", *source)
    options = ("--db", postgres_url, "--watchlist", corpus / "watchlist.txt")
    airproof("monitor", *source, *options, "--group", topic, "--until-idle", 0.3)
    verdicts = {parse_mention(row): row for row in read_verdicts("--db", postgres_url)}
    with (corpus / "labels.csv").open() as file:
        hits = [(row["label"] == "true", verdicts[parse_mention(row)]) for row in csv.DictReader(file)]
    errors = [(row["verdict"] == "genuine") != label for label, row in hits]
    decided_errors = [error for error, (_, row) in zip(errors, hits, strict=True) if not row["needs_review"]]
    assert sum(errors) <= sum(not label for label, _ in hits)
    assert len(decided_errors) >= 0.6 * len(hits)
    assert sum(decided_errors) <= 0.03 * len(decided_errors)
