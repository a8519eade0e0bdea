"""Corrections made while the desk runs: sheets, stations, spellings and advertisers."""

import pytest

from airproof.reconciliation.zones import StationZones
from airproof.schemas.coverage import Span
from airproof.schemas.output import OutputBatch
from airproof.schemas.watchlists import WatchlistEntry
from airproof.services.campaigns import Contract
from airproof.services.contracts import watch_stations_table
from airproof.store import removal
from airproof.store.output_batches import write_output_batch, write_watchlist
from airproof.text.matcher import Matcher
from airproof.web.context import AppContext, AppOptions

LINE = "A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,09:00,1"


def list_spots(ann):
    findings = ann.call_api("findings").json()["items"]
    return [(item["campaign"], item["date"], item["status"]) for item in findings if item["booking"]]


@pytest.mark.parametrize("first", ["", "Acme Limited"])
def test_a_sheet_that_corrects_its_advertiser_does_not_book_twice(desk, first):
    ann = desk.create_user_client()
    ann.upload_bookings(LINE.replace("Acme Ltd", first), "A1,Zest Drinks,5FM,Zest,2026-06-01,08:00,09:00,1")
    assert "in place of 1 " in ann.upload_bookings(LINE).text
    assert [campaign for campaign, *_ in list_spots(ann)] == ["Acme Ltd", "Zest Drinks"]


def test_later_dates_do_not_silently_replace_past_ones(desk):
    ann, july = desk.create_user_client(), LINE.replace("06-01", "07-01")
    ann.upload_bookings(LINE)
    refused = ann.upload_bookings(july)
    assert refused.status_code == 422 and "stored from 2026-06-01" in refused.text
    assert [day for _, day, _ in list_spots(ann)] == ["2026-06-01"]
    ann.upload_bookings(LINE, july), ann.upload_bookings(LINE.replace("A1", "A2").replace("06-01", "08-01"))
    ann.upload_bookings(LINE.replace("A1", "A2").replace("06-01", "09-01"))
    assert ann.upload_bookings(july).status_code == 422
    assert [day for _, day, _ in list_spots(ann)] == ["2026-06-01", "2026-07-01", "2026-09-01"]


@pytest.mark.parametrize(("zone", "status"), [("Africa/Maputo", 200), ("UTC", 422)])
def test_a_sheet_s_own_time_zone_must_agree_with_the_station_s(desk, zone, status):
    sheet = f"booking,advertiser,station,keyword,date,from,to,spots,timezone\n{LINE},{zone}"
    assert (
        desk.create_user_client().submit_form("/campaigns", files={"file": ("orders.csv", sheet)}).status_code == status
    )


def test_the_desk_reloads_its_station_table(desk):
    table = desk.directory / "stations.csv"
    table.write_text("station,timezone\n5FM,UTC\n")
    zones = StationZones({})
    options = AppOptions(contract=Contract(zones), station_table=watch_stations_table(zones, table))
    context = AppContext(desk.engine, desk.context.model, options, desk.context.clock)
    desk.app.state.context, ann = context, desk.create_user_client()
    desk.store_coverage("00:00", "23:00"), desk.store_hit("06:30", probability=0.99), ann.upload_bookings(LINE)
    assert list_spots(ann)[0][2] == "wrong_time" and str(context.stations.get_zone("5FM")) == "UTC"
    assert ann.upload_bookings(LINE.replace("A1", "K1").replace("5FM", "Kiwi FM")).status_code == 422
    table.write_text("station,timezone\n5FM,Africa/Johannesburg\nKiwi FM,Pacific/Auckland\n")
    context.reload_files(), context.reload_files()
    assert list_spots(ann)[0][2] == "aired" and str(context.stations.get_zone("5FM")) == "Africa/Johannesburg"
    assert ann.upload_bookings(LINE.replace("A1", "K1").replace("5FM", "Kiwi FM")).status_code == 200


@pytest.mark.parametrize(("review", "status"), [("false", "missed"), ("genuine", "aired")])
def test_a_review_applies_when_the_recording_is_scanned_under_another_spelling(desk, review, status):
    ann = desk.create_user_client()
    desk.store_coverage("00:00", "23:00"), ann.upload_bookings(LINE)
    ann.call_api(f"verdicts/{desk.store_hit('06:30')}/reviews", "POST", json={"verdict": review})
    desk.store_hit("06:30", station="5fm", probability=0.99)
    (spot,) = ann.call_api("findings").json()["items"]
    assert spot["status"] == status
    assert (len(spot["verdicts"]), spot["decided_by"]) == ((1, "reviewer ann") if review == "genuine" else (0, None))


def test_a_spelling_that_is_deleted_gives_no_warning(desk):
    ann = desk.create_user_client()
    (
        desk.store_hit("06:30"),
        desk.store_hit("06:30", station="5 FM"),
        desk.store_hit("07:30", station="5 FM"),
        ann.upload_bookings(LINE),
    )
    for until, warned in (("07:00", True), ("08:00", False)):
        with desk.engine.begin() as connection:
            removal.delete_period(connection, "live", "5 FM", desk.parse_time("00:00"), desk.parse_time(until))
        assert ("are taken as one" in ann.get("/campaigns").text) is warned


def test_a_keyword_with_two_advertisers_gets_a_warning(desk):
    ann, renamed = desk.create_user_client(), Matcher([WatchlistEntry("acme", "acme", "Acme Group")])
    desk.store_coverage("00:00", "12:00"), ann.upload_bookings(LINE.replace("Acme Ltd", ""))
    with desk.engine.begin() as connection:
        write_watchlist(connection, renamed)
        span = Span("5FM", desk.parse_time("12:00"), desk.parse_time("13:00"), True, renamed.fingerprint)
        write_output_batch(connection, OutputBatch(spans=[span]))
    (warning,) = ann.call_api("campaigns").json()["warnings"]
    assert "'Acme Group' and 'Acme Ltd'" in warning


def test_a_proof_links_to_the_desk_only_for_a_local_recording(desk):
    ann = desk.create_user_client()
    (desk.directory / "audio" / "held.wav").touch()
    (
        desk.store_hit("06:10", probability=0.99, audio_url="held.wav"),
        desk.store_hit("06:40", probability=0.99, audio_url="lost.wav"),
    )
    ann.upload_bookings(LINE)
    page = ann.get("/campaign/proof?name=Acme Ltd").text
    assert "(sign-in needed): held.wav" in page and "<br>Recording lost.wav" in page
