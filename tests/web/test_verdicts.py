"""Finding, paging and exporting verdicts; stations; audio."""

import csv
import io
import json
import random

import numpy as np
import pytest
import soundfile
from sqlalchemy import insert

from airproof.schemas.airtime import MINUTE, format_iso
from airproof.store import labels, reviews, search, tables
from airproof.store.search import VerdictSearch
from airproof.store.verdicts import COLUMNS, VerdictFilter, read_verdicts


def test_paging_any_search_gives_what_the_view_holds(desk_per_backend, monkeypatch):
    desk, rng = desk_per_backend, random.Random(1)
    for name, value in (("_FIRST_SLICE_ROWS", 4), ("MAX_SCANNED_ROWS", 30), ("MAX_SCATTERED_ROWS", 15)):
        monkeypatch.setattr(search, name, value)
    stations, keywords = ["5FM", "Gull FM", "éire"], ["acme", "zest", "Ω"]
    times = [desk.parse_time("06:00") + 1000 * second for second in range(25)]  # Few, so that many hits share one.
    hits = rng.sample([(at, keyword, name) for at in times for keyword in keywords for name in stations], 120)
    verdicts = [desk.build_verdict(*hit, rng.random(), label=rng.choice(["advert", "news", None])) for hit in hits]
    desk.store_verdicts(verdicts)
    with desk.engine.begin() as connection:
        for verdict in rng.sample(verdicts, 30):
            mention = verdict.window.mention
            review = reviews.add_review(connection, mention, rng.random() < 0.5, "ann", desk.now)
            if rng.random() < 0.3:
                reviews.add_review(connection, mention, None, "ann", desk.now, replaces=review.id)
            labels.correct_label(connection, mention, rng.choice(["news", None]), "ann", desk.now)
    rows, short_pages = list(read_verdicts(desk.engine, VerdictFilter())), 0
    options = {
        "stations": [*([name] for name in stations), stations[:2]],
        **{"keywords": [["acme"], ["zest", "Ω"], []], "since": times[:12], "until": times[12:]},
        **{
            "advertiser": ["Acme Ltd"],
            "verdict": ["genuine", "false"],
            "review": ["needed", "done"],
            "label": ["news"],
        },
    }
    for _ in range(40):
        query = VerdictSearch(**{name: rng.choice(options[name]) for name in rng.sample(sorted(options), _ % 4)})
        expected = [
            (row["aired_at"], row["station"], row["keyword"])
            for row in rows
            if all(getattr(query, name) in (None, row[name]) for name in ("advertiser", "verdict", "label"))
            and (query.stations is None or row["station"] in query.stations)
            and (query.keywords is None or row["keyword"] in query.keywords)
            and format_iso(query.since or 0) <= row["aired_at"] < format_iso(query.until or desk.now)
            and {None: True, "needed": row["needs_review"], "done": row["review"]}[query.review]
        ]
        actual, after, limit = [], None, rng.choice([7, 20])
        with desk.engine.connect() as connection:
            while True:
                matches, after = search.read_page(connection, query, after, limit)
                actual += [(format_iso(item.row.aired_at), item.row.station, item.row.keyword) for item in matches]
                assert len(matches) <= limit
                if after is None:
                    break
                short_pages += len(matches) < limit
        assert sorted(actual) == sorted(expected), query
        assert [at for at, *_ in actual] == sorted((at for at, *_ in actual), reverse=True)
    assert short_pages


def test_the_filter_is_in_the_url_and_reads_names_loosely_and_times_locally(desk):
    ann = desk.create_user_client(role="viewer")
    early, late, other = desk.store_hit("05:30"), desk.store_hit("06:30"), desk.store_hit("06:30", "zest", "Gull FM")

    def list_hits(query):
        page = ann.get(f"/verdicts?{query}").text
        return [hit for hit in (early, late, other) if hit in page]

    assert list_hits("station=5+fm&from=2026-06-01+08:00") == [late]
    assert list_hits("keyword=ZEST") == list_hits("advertiser=zest+drinks") == [other]
    assert list_hits("to=2026-06-01+06:00&verdict=&review=needed") == [early]
    assert list_hits("advertiser=nobody") == []
    assert "08:30:00 <small>SAST" in ann.get("/verdicts").text
    refused = ann.get("/verdicts?from=01/02/2026")
    assert refused.status_code == 422 and "could be day/month or month/day" in refused.text


def test_api_pages_hold_each_verdict_once_while_new_ones_arrive(desk):
    ann = desk.create_user_client()
    hits = [desk.store_hit(f"06:0{minute}") for minute in range(5)]
    actual, cursor = [], ""
    while cursor is not None:
        page = ann.call_api("verdicts", params={"limit": 2, "cursor": cursor}).json()
        actual, cursor = actual + [verdict["id"] for verdict in page["items"]], page["next"]
        desk.store_hit(f"07:0{len(actual)}")
    assert actual == hits[::-1]
    assert set(page["items"][0]) == {"id", *COLUMNS}
    assert ann.call_api("verdicts?cursor=nonsense").status_code == ann.call_api("verdicts?run=typo").status_code == 404


def test_an_export_is_whole_filtered_and_holds_no_formula(desk, monkeypatch):
    monkeypatch.setattr(search, "_EXPORT_BATCH_ROWS", 2)
    monkeypatch.setattr(search, "_FIRST_EXPORT_ROWS", 1)
    ann = desk.create_user_client()
    for minute in range(5):
        desk.store_hit(f"06:0{minute}", station="@Café", words=["=1+1", "to", "acme"])
    desk.store_hit("07:00", "zest")
    export = ann.get("/verdicts/export?keyword=acme")
    rows = list(csv.DictReader(io.StringIO(export.content.decode("utf-8-sig"))))
    assert [(row["station"], row["context"]) for row in rows] == [("'@Café", "'=1+1 to acme")] * 5
    lines = ann.get("/verdicts/export?keyword=acme&format=jsonl").text.splitlines()
    assert list(map(json.loads, lines))[::-1] == list(read_verdicts(desk.engine, VerdictFilter(keyword="acme")))


def test_stations_show_their_state_and_their_own_today(desk_per_backend):
    desk, ann = desk_per_backend, desk_per_backend.create_user_client()
    desk.store_hit("21:59:59", probability=0.9, heard_at=desk.now)  # Yesterday in Johannesburg, just.
    desk.store_hit("22:00", probability=0.9, heard_at=desk.now)
    overruled = desk.store_hit("23:00", probability=0.1, heard_at=desk.now)
    desk.store_hit("2026-06-02T11:00Z", probability=0.3, heard_at=desk.now - MINUTE)
    desk.store_hit("2026-06-02T09:00Z", station="Gull FM", heard_at=desk.now - 180 * MINUTE)
    desk.store_hit("2026-01-05T09:00Z", station="Tape")
    desk.store_coverage("20:00", "2026-06-02T04:00Z")
    desk.store_coverage("2026-06-02T04:00:10Z", "2026-06-02T05:00Z")  # Under 15 s, so no outage.
    desk.store_coverage("2026-06-02T08:30Z", "2026-06-02T12:00Z")
    ann.submit_form(f"/verdicts/{overruled}/review", decision="genuine")
    stations = ann.call_api("stations").json()
    assert [[s[name] for name in ("station", "state", "day", "mentions", "hits", "backlog")] for s in stations] == [
        ["5FM", "live", "2026-06-02", 2, 3, 1],
        ["Gull FM", "silent", "2026-06-02", 1, 1, 1],
        ["Tape", "scanned", "2026-01-05", 1, 1, 1],
    ]
    assert [[at[11:16] for at in span] for span in stations[0]["listened"]] == [["22:00", "05:00"], ["08:30", "12:00"]]
    page = ann.get("/").text
    assert "75%" in page and "heard 3 h ago" in page and page.index("Gull FM") < page.index("5FM")
    assert ann.call_api("stations?day=2026-06-01").json()[0]["hits"] == 1


def test_alerts_are_listed_newest_first(desk):
    shared_fields = {"station": "5FM", "happened_at": desk.now, "details": {}, "delivery": "stored", "attempts": 0}
    kinds = ["silent", "mention", "returned"]
    rows = [
        shared_fields | {"id": k, "kind": k, "text": f"It is {k}.", "raised_at": n // 2} for n, k in enumerate(kinds)
    ]
    with desk.engine.begin() as connection:
        connection.execute(insert(tables.alerts), rows)
    ann = desk.create_user_client()
    first = ann.call_api("alerts?limit=2").json()
    last = ann.call_api("alerts", params={"cursor": first["next"]}).json()
    assert [alert["id"] for alert in first["items"] + last["items"]] == ["returned", "silent", "mention"]
    page = ann.get("/alerts?mentions=no").text
    assert "It is silent." in page and "It is mention." not in page


def test_local_audio_is_served_in_ranges_with_a_waveform_centred_on_the_mention(desk):
    samples = np.zeros(20 * 8000)
    samples[5 * 8000 : 6 * 8000] = 0.5
    soundfile.write(desk.directory / "audio" / "show one.wav", samples, 8000)
    ann, hit = desk.create_user_client(), desk.store_hit("06:00", audio_url="show one.wav", audio_offset=5.0)
    part = ann.get(f"/verdicts/{hit}/audio", headers={"range": "bytes=0-3"})
    assert (part.status_code, part.content) == (206, b"RIFF")
    levels = ann.get(f"/verdicts/{hit}/waveform").json()
    assert [index for index, level in enumerate(levels) if level > 0.5] == list(range(120, 135))


@pytest.mark.parametrize(
    "name", ["../private.wav", "{directory}/private.wav", "file://{directory}/private.wav", "link.wav"]
)
def test_audio_outside_the_audio_directories_is_not_served(desk, name):
    (desk.directory / "private.wav").write_bytes(b"RIFF")
    (desk.directory / "audio" / "link.wav").symlink_to(desk.directory / "private.wav")
    ann, hit = desk.create_user_client(), desk.store_hit("06:00", audio_url=name.format(directory=desk.directory))
    assert ann.get(f"/verdicts/{hit}/audio").status_code == 404
    assert "<audio" not in ann.get(f"/verdicts/{hit}").text


def test_an_http_url_is_left_to_the_browser_and_no_other_kind_is_shown(desk, base_url):
    ann = desk.create_user_client()
    remote = desk.store_hit("06:00", audio_url=f"{base_url}/static/show.mp3", audio_offset=10.0)
    assert f'src="{base_url}/static/show.mp3#t=7.0"' in ann.get(f"/verdicts/{remote}").text
    assert ann.get(f"/verdicts/{remote}/audio").status_code == 404
    assert "javascript:" not in ann.get(f"/verdicts/{desk.store_hit('07:00', audio_url='javascript:void(0)')}").text


def test_the_api_takes_a_time_without_seconds_but_not_without_a_zone(desk):
    ann, hit = desk.create_user_client(), desk.store_hit("06:10")
    for to, expected in (("2026-06-02T00:00Z", [hit]), ("2026-06-01T00:00%2B02:00", [])):
        assert [item["id"] for item in ann.call_api(f"verdicts?to={to}").json()["items"]] == expected
    assert ann.call_api("verdicts?to=2026-06-02T00:00").status_code == 422


def test_spellings_of_one_station_are_one_everywhere(desk_per_backend):
    desk, ann = desk_per_backend, desk_per_backend.create_user_client()
    desk.store_coverage("06:00", "07:00", "5fm")
    desk.store_coverage("07:00", "08:00", "5FM")
    older, newer = desk.store_hit("06:10", station="5fm"), desk.store_hit("07:10", station="5FM", probability=0.4)
    desk.store_hit("07:20", station="Gull FM")
    merged, _ = ann.call_api("stations").json()
    assert [merged[name] for name in ("station", "mentions", "hits", "backlog")] == ["5FM", 1, 2, 2]
    assert merged["listened"] == [[format_iso(desk.parse_time("06:00")), format_iso(desk.parse_time("08:00"))]]
    for spelling in ("5FM", "5fm", "5 fm"):
        assert [item["id"] for item in ann.call_api("verdicts", params={"station": spelling}).json()["items"]] == [
            newer,
            older,
        ]
        assert [item["id"] for item in ann.call_api("queue", params={"station": spelling}).json()] == [newer, older]
        page = ann.get("/verdicts", params={"station": spelling}).text
        assert older in page and newer in page and '<option value="5fm"' not in page
    assert ann.get_field(ann.submit_form("/review", hit=newer, decision="false", station="5FM"), "hit") == older
