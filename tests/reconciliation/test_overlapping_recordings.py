"""One airing fills one spot, however many recordings of its station hold it."""

import json
import random
from collections import Counter
from datetime import date
from zoneinfo import ZoneInfo

import pytest

from airproof.reconciliation.reconcile import reconcile_keyword
from airproof.schemas.airtime import DAY, HOUR, SECOND
from airproof.schemas.bookings import Booking, Evidence, Slot, Terms

ADVERT = "drive away this weekend in a used car from acme with nothing to pay until march"
NEWS = "police closed the road after a lorry owned by acme shed its load near the harbour"


def make_evidence(second, recording_start=0, doubtful=False, context=ADVERT):
    return Evidence(
        "s", round(second * SECOND), "acme", doubtful, 0.9, context, "m", audio_offset=second - recording_start
    )


def count_statuses(evidence, spots=3):
    booking = Booking("b", "s", "acme", date.min, date.min, 0, 2 * HOUR, spots, length=30 * SECOND)
    slot = Slot(booking, date.min, 0, 2 * HOUR, 0, DAY, True, True)
    ordered = sorted(evidence, key=lambda mention: mention.aired_at)
    (findings,), extras = reconcile_keyword("s", "acme", ZoneInfo("UTC"), [slot], ordered, lambda _: [], Terms())
    counts = Counter(finding.status for finding in (*findings, *extras))
    return counts["aired"] + counts["extra"], counts["pending_review"]


@pytest.mark.parametrize("seed", range(100))
def test_further_recordings_add_no_airing_and_lose_none(seed):
    draw = random.Random(seed)
    starts = [600]
    for _ in range(draw.randrange(6)):
        starts.append(starts[-1] + draw.choice([31, 45, 60, 100, 400]))
    offsets = draw.choice([[0], [0, 12], [0, 9, 25]])
    evidence = [make_evidence(start + offset) for start in starts for offset in offsets]
    for recording_start in draw.sample(range(1, 400), draw.randint(1, 2)):
        lag, doubtful_share = draw.choice([0.25, 8, 20, 40, 75, 120]), draw.choice([0, 0, 1])
        garbled = " ".join(word if draw.random() < 0.85 else "er" for word in ADVERT.upper().split())
        evidence += [
            make_evidence(start + offset + lag, recording_start, bool(doubtful_share), garbled)
            for start in starts
            for offset in offsets
            if draw.random() < 0.8
        ]
    assert count_statuses(evidence, spots=8) == (len(starts), 0)


@pytest.mark.parametrize(
    ("mentions", "expected"),
    [
        pytest.param([(3590, 0), (3625, 3600)], (2, 0), id="consecutive recordings"),
        pytest.param([(3590, 0), (3610, 3600)], (1, 0), id="one airing across consecutive recordings"),
        pytest.param([(600, 0), (640, 60, False, NEWS)], (2, 0), id="different speech"),
        pytest.param([(600, 0), (900, 60)], (2, 0), id="beyond the largest lag"),
        pytest.param([(600, 0), (640, 60), (680, 60)], (2, 0), id="one recording missed the second airing"),
        pytest.param([(600, 0, True), (640, 60)], (1, 0), id="doubtful duplicate first"),
        pytest.param([(600, 0, True), (640, 60, True)], (0, 1), id="both doubtful"),
        pytest.param([(600, 0), (601, 60, True), (641, 60, True)], (1, 1), id="doubtful second airing"),
        pytest.param([(600, 0, True), (610, 0), (640, 60, True), (650, 60)], (1, 0), id="doubtful first mentions"),
        pytest.param([(600, 0), (640, 640, True), (3000, 0)], (2, 1), id="unknown recording"),
    ],
)
def test_aired_and_pending_counts(mentions, expected):
    assert count_statuses([make_evidence(*mention) for mention in mentions]) == expected


def test_two_scanned_recordings_fill_one_spot_for_each_airing(airproof, tmp_path):
    for name, first_second in (("aerial", 100), ("stream", 200)):
        times = [first_second + gap + index / 2 for gap in (0, 35) for index in range(len(ADVERT.split()))]
        lines = [f"{name} 1 {at} 0.3 {word}\n" for at, word in zip(times, ADVERT.split() * 2, strict=True)]
        (tmp_path / f"{name}.ctm").write_text("".join(lines))
    (tmp_path / "files.csv").write_text(
        "path,station,started_at\naerial.ctm,KAAA,2026-11-02T08:00Z\nstream.ctm,KAAA,2026-11-02T07:59Z\n"
    )
    (tmp_path / "watchlist.txt").write_text("Acme\n")
    (tmp_path / "bookings.csv").write_text(
        "booking,station,keyword,date,from,to,spots,length\nA,KAAA,Acme,2026-11-02,08:00,08:02,3,30\n"
    )
    airproof("scan", "files.csv", "--watchlist", "watchlist.txt", "--model", "none")
    lines = airproof("reconcile", "bookings.csv", "--timezone", "UTC", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["aired", "aired", "missed"]
