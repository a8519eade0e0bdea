"""How long the desk's pages and API calls take with 5 million verdicts and 100,000 booked spots.

One client calls a real `airproof serve` over HTTP, with other stations, keywords and times in each request. The
reviews that it makes are undone, and its verdicts, coverage and bookings are removed.
"""

import argparse
import random
import re
import secrets
import statistics
import subprocess
import sys
import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from sqlalchemy import Engine, delete, update

from airproof.models.storage import load_model
from airproof.schemas.airtime import HOUR, AirTime, from_datetime, get_current_time
from airproof.schemas.coverage import Span
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import LIVE, Verdict
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import Window
from airproof.store import credentials, users
from airproof.store.database import connect_database
from airproof.store.output_batches import write_output_batch, write_watchlist
from airproof.store.reviews import match_mention
from airproof.store.tables import judgements, spans
from airproof.text.matcher import Matcher
from airproof.web.access import SESSION_COOKIE, derive_csrf_token
from airproof.web.parameters import decode_mention
from benchmarks.large_store import ADVERTISERS, BOOKED, DAYS, KEYWORDS, STATIONS, prepare_large_store

API = "/api/v1"
SMALL_CAMPAIGN = "Small campaign"


class RequestTimer:
    def __init__(self, client: httpx2.Client) -> None:
        self._client = client
        self.times: dict[str, list[float]] = defaultdict(list)

    def __call__(self, name: str, path: str, method: str = "GET", **request: Any) -> httpx2.Response:
        started_at = time.perf_counter()
        response = self._client.request(method, path, **request)
        self.times[name].append(1000 * (time.perf_counter() - started_at))
        return response.raise_for_status()

    def time_first_lines(self, name: str, path: str, **request: Any) -> None:
        """Time a streamed reply up to its second line, and drop the rest."""
        started_at = time.perf_counter()
        with self._client.stream("GET", path, **request) as response:
            _, _ = islice(response.raise_for_status().iter_lines(), 2)
            self.times[name].append(1000 * (time.perf_counter() - started_at))


@contextmanager
def start_desk(url: str, directory: Path) -> Iterator[httpx2.Client]:
    watchlist = directory / "watchlist.csv"
    watchlist.write_text("keyword,advertiser\n" + "".join(f"{key},{name}\n" for key, name in ADVERTISERS.items()))
    engine = connect_database(url)
    with engine.begin() as connection:
        user = users.add_user(connection, f"bench-{secrets.token_hex(4)}", "reviewer")
        session, token = (
            credentials.issue_credential(connection, kind, user.name, get_current_time())
            for kind in ("session", "token")
        )
    options = ["--db", url, "--watchlist", str(watchlist), "--timezone", "UTC", "--port", "0"]
    command = [sys.executable, "-m", "airproof", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=directory) as server:
        try:
            assert server.stderr
            first_line = server.stderr.readline()
            if not (base_url := first_line.rpartition(" ")[2].strip()).startswith("http"):
                sys.exit(first_line + server.stderr.read())
            threading.Thread(target=sys.stderr.writelines, args=[server.stderr], daemon=True).start()
            access = {"cookies": {SESSION_COOKIE: session}, "headers": {"authorization": f"Bearer {token}"}}
            with httpx2.Client(base_url=base_url, follow_redirects=True, timeout=300, **access) as client:
                yield client
        finally:
            server.terminate()
            with engine.begin() as connection:
                users.remove_user(connection, user)


@cache
def _open_store() -> tuple[Engine, str]:
    return connect_database(prepare_large_store()), load_model(None).name


def assign_starter_model(hit: str) -> None:
    """Attribute `hit` to the starter model, so that the time to compute its reasons is measured."""
    engine, model = _open_store()
    with engine.begin() as connection:
        conditions = judgements.c.run == LIVE, match_mention(judgements, decode_mention(hit))
        connection.execute(update(judgements).where(*conditions).values(model=model))


@contextmanager
def insert_temporary_verdict(station: str, keyword: str, at: AirTime) -> Iterator[None]:
    """Store a verdict directly in the database, as a monitor does, and withdraw it on exit."""
    engine, model = _open_store()
    timing = array("q", [at]), array("f", [0.3]), array("f", [0.9])
    window = Window(station, at, keyword, [keyword], *timing, 0, 1)
    with engine.begin() as connection:
        write_output_batch(connection, OutputBatch(provisional=[Verdict(window, True, 0.99, False, {}, model)]))
    try:
        yield
    finally:
        with engine.begin() as connection:
            write_output_batch(connection, OutputBatch(withdrawn=[window.mention]))


@contextmanager
def create_watchlist_editor() -> Iterator[Callable[[str], None]]:
    """Yield a function that switches every station to a watchlist with a new keyword and an alias for `keyword`."""
    (engine, _), fingerprints = _open_store(), []

    def edit_watchlist(keyword: str) -> None:
        entries, at = [WatchlistEntry(key, key, name) for key, name in ADVERTISERS.items()], get_current_time()
        new_keyword = f"new{len(fingerprints)}"
        matcher = Matcher(
            [
                *entries,
                WatchlistEntry(new_keyword, new_keyword),
                WatchlistEntry(keyword, f"{new_keyword} alias", ADVERTISERS[keyword]),
            ]
        )
        fingerprints.append(matcher.fingerprint)
        with engine.begin() as connection:
            write_watchlist(connection, matcher)
            write_output_batch(
                connection, OutputBatch(spans=[Span(name, at, at, True, fingerprints[-1]) for name in STATIONS])
            )

    try:
        yield edit_watchlist
    finally:
        with engine.begin() as connection:
            connection.execute(delete(spans).where(spans.c.watchlist.in_(fingerprints)))


@contextmanager
def upload_small_campaign(client: httpx2.Client, latest: datetime) -> Iterator[None]:
    """Upload a campaign like the stored ones on a fifth of the stations, and remove it on exit."""
    flight = f"{latest.date() - timedelta(25)},{latest.date() - timedelta(1)},06:00,22:00,4"
    lines = (f"S,{SMALL_CAMPAIGN},{station},{KEYWORDS[9]},{flight}\n" for station in STATIONS[:10])
    sheet = "booking,advertiser,station,keyword,date,end_date,from,to,spots\n" + "".join(lines)
    client.post(f"{API}/bookings", files={"file": ("small.csv", sheet)}).raise_for_status()
    try:
        yield
    finally:
        client.delete(f"{API}/bookings", params={"campaign": SMALL_CAMPAIGN})


def generate_searches(rng: random.Random, latest: datetime) -> Iterator[tuple[str, dict[str, str]]]:
    before = {"to": (latest - timedelta(rng.uniform(0, DAYS))).isoformat()}
    station, keyword = (
        {"station": rng.choice(STATIONS)},
        {"keyword": rng.choice(["never heard", *KEYWORDS[:3], *KEYWORDS[3::30]])},
    )
    advertiser = {"advertiser": ADVERTISERS[rng.choice(KEYWORDS)]}
    yield "by station or time", rng.choice([{}, station, before, station | before])
    yield "by keyword or advertiser", rng.choice([keyword, advertiser]) | rng.choice([{}, before, station])
    conditions = [{"verdict": "false"}, {"review": "needed"}, {"review": "done"}, {"label": "news"}]
    yield "by verdict, review or label", rng.choice(conditions) | rng.choice([{}, before, station, keyword])
    yield "for what is rare", {"label": "sport", "verdict": "false"} | rng.choice([before, station, advertiser])


def time_reads(time_request: RequestTimer, rng: random.Random, latest: datetime) -> None:
    for kind, query in generate_searches(rng, latest):
        time_request(f"Verdicts {kind}", "/verdicts", params=query)
    for _, query in generate_searches(rng, latest):
        page = time_request("API: verdicts, 100 a page", f"{API}/verdicts", params=query).json()
        if page["next"]:
            time_request("API: verdicts, 100 a page", f"{API}/verdicts", params=query | {"cursor": page["next"]})
        for verdict in page["items"][:1]:
            assign_starter_model(verdict["id"])
            time_request("One verdict", f"/verdicts/{verdict['id']}")
            time_request("API: one verdict", f"{API}/verdicts/{verdict['id']}")
    time_request("Stations", "/")
    time_request("Stations, on another day", "/", params={"day": str(latest.date() - timedelta(rng.randrange(DAYS)))})
    time_request("Campaigns", "/campaigns")
    campaign = ADVERTISERS[rng.choice(BOOKED)]
    time_request("A campaign of 5,000 spots", "/campaign", params={"name": campaign})
    time_request.time_first_lines(
        "Its proof report, until it starts to show", "/campaign/proof", params={"name": campaign}
    )
    time_request("Its proof report, whole", "/campaign/proof", params={"name": campaign})
    for file_format, name in (("xlsx", "Excel"), ("csv", "CSV")):
        time_request(f"Its export as {name}", "/campaign/export", params={"name": campaign, "format": file_format})
    for path, extra_query in (("proof", {}), ("export", {"format": "xlsx"}), ("export", {"format": "csv"})):
        time_request(
            "The same three, for a campaign of 1,000 spots",
            f"/campaign/{path}",
            params={"name": SMALL_CAMPAIGN, **extra_query},
        )
    time_request("API: findings", f"{API}/findings", params=rng.choice([{"campaign": campaign}, {"status": "missed"}]))
    for path in ("watchlist", "alerts", "accuracy"):
        time_request("Watchlist, alerts, accuracy", f"/{path}")
    for path in ("stations", "queue", "campaigns", "watchlist", "alerts", "accuracy"):
        time_request("API: other reads", f"{API}/{path}")


def time_writes(time_request: RequestTimer, rng: random.Random, csrf: str, latest: datetime) -> None:
    def extract_form_data(name: str, page: httpx2.Response) -> dict[str, str]:
        return {"csrf": csrf, name: re.findall(f'name="{name}" value="([^"]+)"', page.text)[0]}

    station = rng.choice(["", rng.choice(STATIONS)])
    hit = extract_form_data("hit", time_request("Review: the queue", "/review", params={"station": station}))
    assign_starter_model(hit["hit"])
    decision_label = "Review: a decision or undo, and the next hit"
    page = time_request(decision_label, "/review", "POST", data=hit | {"decision": "genuine", "station": station})
    time_request(decision_label, "/review/undo", "POST", data=extract_form_data("turn", page))
    path = f"{API}/verdicts/{hit['hit']}/reviews"
    review = time_request("API: a review", path, "POST", json={"verdict": "false"}).json()
    time_request("API: a review", path, "POST", json={"verdict": None, "replaces": review["id"]})
    for path in ("/campaign", "/campaigns", "/"):
        keyword = rng.choice(BOOKED)
        with insert_temporary_verdict(rng.choice(STATIONS), keyword, from_datetime(latest) - rng.randrange(HOUR)):
            time_request(
                "A campaign, Campaigns or Stations, after a new verdict", path, params={"name": ADVERTISERS[keyword]}
            )
    line = f"B,Bench,{rng.choice(STATIONS)},{KEYWORDS[40]},{latest.date()},06:00,10:00,2"
    sheet = f"booking,advertiser,station,keyword,date,from,to,spots\n{line}\n"
    time_request("API: add or remove a booking", f"{API}/bookings", "POST", files={"file": ("bench.csv", sheet)})
    time_request("API: add or remove a booking", f"{API}/bookings", "DELETE", params={"campaign": "Bench"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds, rng = parser.parse_args().rounds, random.Random()
    url, started_at = prepare_large_store(), time.perf_counter()
    with (
        TemporaryDirectory() as directory,
        start_desk(url, Path(directory)) as client,
        create_watchlist_editor() as edit_watchlist,
    ):
        time_request, time_once = RequestTimer(client), RequestTimer(client)
        time_once.times["Starting the desk"].append(1000 * (time.perf_counter() - started_at))
        time_once("The first Campaigns page after starting", "/campaigns")
        latest = datetime.fromisoformat(client.get(f"{API}/verdicts").json()["items"][0]["aired_at"])
        with upload_small_campaign(client, latest):
            for round_index in range(rounds + 1):
                timer = time_request if round_index else RequestTimer(client)
                time_reads(timer, rng, latest)
                time_writes(timer, rng, derive_csrf_token(client.cookies[SESSION_COOKIE]), latest)
                edit_watchlist(rng.choice(BOOKED))
                timer("Campaigns, after every monitor takes up an edited watchlist", "/campaigns")
                timer.time_first_lines(
                    "An export of a station's 100,000 verdicts, to its first rows",
                    "/verdicts/export",
                    params={"station": rng.choice(STATIONS)},
                )
        day = {"from": (latest - timedelta(1)).isoformat()}
        exported = time_once("export", "/verdicts/export", params=day).text.count("\n") - 1
        time_once.times[f"Exporting {exported:,} verdicts"] = time_once.times.pop("export")
    print("| Request | Times asked | Median, ms | p95, ms |\n|---|--:|--:|--:|")
    for name, times in sorted(time_request.times.items(), key=lambda item: item[0].startswith("API")):
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"| {name} | {len(times)} | {statistics.median(times):.0f} | {p95:.0f} |")
    print("\n| Once | Seconds |\n|---|--:|")
    for name, (milliseconds,) in time_once.times.items():
        print(f"| {name} | {milliseconds / 1000:.2f} |")


if __name__ == "__main__":
    main()
