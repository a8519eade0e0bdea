"""What the search for candidates finds, and what it costs in spots that are wrongly held for review.

`python -m benchmarks.candidates [aired] [absent] [recall] [speed]` runs the named parts, or all of them.
"""

import csv
import shutil
import sys
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from airproof.ingest.bookings import read_bookings
from airproof.ingest.inputs import InputReader
from airproof.ingest.watchlists import read_watchlist
from airproof.models.storage import load_model
from airproof.reconciliation.sound_alikes import is_near
from airproof.reconciliation.zones import StationZones
from airproof.reports.totals import sum_findings
from airproof.schemas.airtime import DAY, HOUR, MINUTE, from_datetime
from airproof.schemas.bookings import Booking, Status
from airproof.schemas.recordings import Recording
from airproof.services.reconciliation import reconcile_bookings
from airproof.services.run_storage import store_scan
from airproof.store.database import connect_database
from airproof.store.verdicts import VerdictFilter, read_model_verdicts
from airproof.stream.monitor import Monitor
from airproof.text.matcher import Matcher
from airproof.text.sound_alikes import get_min_score
from benchmarks.rig import CORPUS
from benchmarks.sound_alikes import collect_matches, compare_encodings, read_transcripts

SHARED = CORPUS.parent
ZONES = StationZones({}, ZoneInfo("UTC"))
STARTED_AT = datetime(2026, 1, 5, tzinfo=UTC)
DURATIONS = {"15 min": 15 * MINUTE, "1 h": HOUR, "5 h": 5 * HOUR}
BRANDS = {
    "Short": "Aldi,Audi,Avis,Citi,CVS,eBay,Etsy,Geico,Hulu,IKEA,KFC,Kia,Lidl,Lyft,Nike,Roku,Uber,UPS,Visa,Wix",
    "Ordinary words": "Apple,Boots,Chase,Discover,Dodge,Dove,Ford,Gap,Indeed,Jeep,Lowe's,Next,Progressive,Shell,Sky,"
    "Sprint,Staples,Subway,Target,Tide",
    "Longer": "Allstate,AutoZone,Babbel,Carvana,Chevrolet,Comcast,Costco,Expedia,Honda,Hyundai,Macy's,Netflix,Ozempic,"
    "Pepsi,Shopify,Tesco,Verizon,Vicks,Walgreens,Wendy's",
    "Several words": "Ace Hardware,Best Buy,Blue Apron,Burger King,Capital One,Dollar General,Home Depot,Jiffy Lube,"
    "Liberty Mutual,Little Caesars,Mint Mobile,My Pillow,Old Navy,Papa John's,Pizza Hut,Red Bull,Rocket Mortgage,"
    "Sleep Number,State Farm,Taco Bell",
}


def scan_messages(path, messages, matcher):
    engine = connect_database(str(path))
    store_scan(engine, Monitor(matcher, load_model(None)), messages)
    return engine


def build_booking(station, keyword, since, duration):
    day = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=since)).date()
    return Booking(f"{keyword} {since}", station, keyword, day, day, since % DAY, since % DAY + duration, 1)


def measure_aired_spots(directory):
    case = SHARED / "cases" / "day-one"
    messages = InputReader([case / "gull.jsonl"]).iter_messages()
    engine = scan_messages(directory / "day-one.db", messages, read_watchlist(case / "watch.csv"))
    findings = reconcile_bookings(engine, read_bookings(case / "book.csv"), ZONES).findings
    missed = Counter(finding.keyword for finding in findings if finding.status is Status.MISSED)
    print(f"Synthetic adverts: {sum_findings(findings).format_summary()}. Missed: {dict(missed)}")

    corpus = SHARED / "talk-radio"
    messages = InputReader([corpus / "recordings.csv"]).iter_messages()
    engine = scan_messages(directory / "talk-radio.db", messages, read_watchlist(corpus / "watchlist.txt"))
    with (corpus / "creatives.csv").open() as creatives, (corpus / "airings.csv").open() as airings:
        keywords = {row["creative"]: row["keyword"] for row in csv.DictReader(creatives)}
        bookings = [
            build_booking(row["station"], keywords[row["creative"]], since - since % MINUTE, MINUTE)
            for row in csv.DictReader(airings)
            if row["label"] == "true" and (since := from_datetime(datetime.fromisoformat(row["aired_at"])))
        ]
    findings = reconcile_bookings(engine, bookings, ZONES).findings
    sound_alike_counts = Counter(hit.heard for finding in findings for hit in finding.evidence if hit.heard)
    print(f"Talk radio: {sum_findings(findings).format_summary()}. Sound-alikes: {dict(sound_alike_counts)}")


def join_recordings(station, recordings):
    """Return one continuous recording, with no silence longer than 10 s."""
    words, position = [], 0.0
    for recording in recordings:
        previous = 0.0
        for word in recording.words:
            position, previous = position + min(max(word.start - previous, 0), 10), max(word.start, previous)
            words.append(replace(word, start=position))
    return Recording(station, STARTED_AT, words)


def read_broadcasts():
    """Return all the talk radio as one station, and each recogniser's television news as another."""
    by_station = defaultdict(list, {"Talk radio": list(InputReader([SHARED / "talk-radio" / "recordings.csv"]))})
    for recording in InputReader([SHARED / "newshour" / "recordings.csv"]):
        by_station[f"Television news, {recording.station}"].append(recording)
    return [join_recordings(*each) for each in by_station.items()]


def measure_absent_spots(directory):
    """Book every brand in every period. A spot did not air if its times hold no hit of its keyword."""
    groups = {brand.casefold(): group for group, brands in BRANDS.items() for brand in brands.split(",")}
    broadcasts, matcher = read_broadcasts(), Matcher(",".join(BRANDS.values()).split(","))
    engine = scan_messages(
        directory / "absent.db", (message for each in broadcasts for message in each.iter_messages()), matcher
    )
    hit_times = defaultdict(list)
    for verdict in read_model_verdicts(engine, VerdictFilter()):
        hit_times[verdict.window.station, verdict.window.keyword].append(verdict.window.aired_at)
    engine.dispose()
    counts, start = defaultdict(Counter), from_datetime(STARTED_AT)
    for name, duration in DURATIONS.items():
        bookings = [
            build_booking(broadcast.station, keyword, since, duration)
            for broadcast in broadcasts
            for keyword in groups
            for since in range(start, start + int(broadcast.words[-1].start * 1000) - duration, duration)
            if not is_near(hit_times[broadcast.station, keyword], since + duration // 2, duration // 2 + 2 * MINUTE)
        ]
        copy = shutil.copy(directory / "absent.db", directory / f"{name}.db")
        for finding in reconcile_bookings(connect_database(str(copy)), bookings, ZONES).findings:
            if finding.slot and finding.status is not Status.UNMONITORED:
                for row in (finding.station.partition(",")[0], groups[finding.keyword], "All"):
                    counts[row, name][finding.status is not Status.PENDING_REVIEW] += 1
    print(f"| | {' | '.join(DURATIONS)} |")
    for row in ("Talk radio", "Television news", *BRANDS, "All"):
        cells = (counts[row, name] for name in DURATIONS)
        print(f"| {row} | {' | '.join(f'{each[True] / each.total():.1%} of {each.total():,}' for each in cells)} |")


def measure_recall(_):
    transcripts = list(read_transcripts(1))
    present, absent = collect_matches(transcripts)
    stations = [transcript.station for transcript in transcripts for _ in transcript.misrecognitions]
    for name, duration in DURATIONS.items():
        min_score, counts = get_min_score(duration / HOUR), defaultdict(list)
        for station, matches in zip(stations, present, strict=True):
            for row in (station, "all"):
                counts[row].append(any(match.is_plausible(min_score) for match in matches))
        print(
            name,
            {
                row: f"{sum(detections) / len(detections):.0%} of {len(detections):,}"
                for row, detections in counts.items()
            },
        )
    for approach, recall in compare_encodings(transcripts, present, absent).items():
        print(f"| {approach} | {recall:.0%} |")


def measure_speed(directory):
    broadcast = join_recordings("Talk radio", InputReader([SHARED / "talk-radio" / "recordings.csv"]))
    brands = BRANDS["Longer"].split(",")
    engine = scan_messages(directory / "speed.db", broadcast.iter_messages(), Matcher(brands))
    for brand_count in (1, 1, len(brands)):  # The first run also loads the pronunciations.
        starts = range(from_datetime(STARTED_AT), from_datetime(STARTED_AT) + 20 * HOUR, 4 * HOUR)
        bookings = [
            build_booking("Talk radio", brand, at, 4 * HOUR) for brand in brands[-brand_count:] for at in starts
        ]
        started_at = time.process_time()
        reconcile_bookings(engine, bookings, ZONES)
        print(f"{len(bookings)} spots in dayparts of 4 h: {time.process_time() - started_at:.2f} s of CPU time")


PARTS = {"aired": measure_aired_spots, "absent": measure_absent_spots, "recall": measure_recall, "speed": measure_speed}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as temporary_directory:
            PARTS[part](Path(temporary_directory))
