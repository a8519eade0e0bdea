"""Upload bookings, and read their findings."""

import io

import pytest
from python_calamine import CalamineWorkbook

ACME = "A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,09:00,2"


def list_statuses(client, **query):
    return [(item["booking"], item["status"]) for item in client.call_api("findings", params=query).json()["items"]]


def test_each_upload_review_label_and_removal_shows_at_once(desk):
    ann = desk.create_user_client()
    desk.store_coverage("00:00", "23:00")
    desk.store_hit("06:10", probability=0.99)
    doubtful = desk.store_hit("06:40")
    assert "Saved 1 line booking 2 spots." in ann.upload_bookings(ACME).text
    assert list_statuses(ann) == [("A1", "aired"), ("A1", "pending_review")]
    assert "1 waiting" in ann.get("/review").text
    page = ann.submit_form("/review", hit=doubtful, decision="false")
    assert "0 waiting" in page.text
    assert "1 of 2 spots aired; 1 missed" in ann.get("/campaign?name=acme+ltd").text
    ann.submit_form("/review/undo", turn=ann.get_field(page, "turn"))
    assert list_statuses(ann)[1] == ("A1", "pending_review")

    news = desk.store_hit("06:20", "zest", probability=0.99, label="news")
    sheet = "booking,station,keyword,date,from,to,spots,label\nZ1,5fm,ZEST,2026-06-01,08:00,09:00,1,advert"
    assert ann.call_api("bookings", "POST", files={"file": ("z.csv", sheet)}).json()["campaigns"] == ["Zest Drinks"]
    assert list_statuses(ann, campaign="Zest Drinks") == [("Z1", "missed"), (None, "extra")]
    ann.call_api(f"verdicts/{news}/label", "PUT", json={"label": "advert"})
    assert list_statuses(ann, campaign="Zest Drinks") == [("Z1", "aired")]
    ann.submit_form("/campaign/remove", name="Zest Drinks")
    assert [campaign["name"] for campaign in ann.call_api("campaigns").json()["items"]] == ["Acme Ltd"]


def test_a_booking_uploaded_again_replaces_itself_and_nobody_elses(desk_per_backend):
    ann = desk_per_backend.create_user_client()
    ann.upload_bookings(
        ACME, "A1,Zest Drinks,5FM,Zest,2026-06-01,08:00,09:00,1", "A2,Acme Ltd,5FM,Acme,2026-06-01,10:00,11:00,1"
    )
    assert "in place of 1" in ann.upload_bookings("a1,ACME LTD,Gull FM,Acme,2026-06-01,08:00,09:00,3").text
    assert [campaign["booked"] for campaign in ann.call_api("campaigns").json()["items"]] == [4, 1]
    assert ann.call_api("bookings?campaign=Acme Ltd&booking=A1", "DELETE").json() == {"lines": 1}
    assert [booking for booking, _ in list_statuses(ann)] == ["A2", "A1"]
    assert ann.call_api("bookings?campaign=Acme Ltd&booking=", "DELETE").status_code == 404


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("A2,Acme Ltd,5FM,Acme,soon,08:00,09:00,1", "orders.csv, line 3, date"),
        ("A2,Acme Ltd,Nowhere FM,Acme,2026-06-01,08:00,09:00,1", "has no time zone"),
    ],
)
def test_a_sheet_with_a_bad_line_is_refused_whole(desk, line, message):
    ann = desk.create_user_client()
    refused = ann.upload_bookings(ACME, line)
    assert refused.status_code == 422 and message in refused.text
    assert list_statuses(ann) == []


def test_one_airing_serves_one_campaign_on_pages_and_in_reports(desk):
    ann = desk.create_user_client()
    desk.store_coverage("00:00", "23:00")
    (desk.directory / "audio" / "show.wav").touch()
    hit = desk.store_hit("06:10", probability=0.99, audio_url="show.wav")
    ann.upload_bookings(
        "A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,09:00,1", "R1,Rival / Co,5FM,Acme,2026-06-01,08:12,09:00,1"
    )
    assert list_statuses(ann) == [("A1", "aired"), ("R1", "missed")]
    rival = {"name": "Rival / Co"}
    export = ann.get("/campaign/export", params=rival | {"format": "csv"})
    assert [line.split(",")[:4] for line in export.text.splitlines()[1:]] == [["R1", "5FM", "acme", "missed"]]
    assert export.headers["content-disposition"].endswith("Rival-Co.csv")
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(ann.get("/campaign/export", params=rival).content))
    assert "missed" in str(workbook.get_sheet_by_index(1, load_merged_cells=False).to_python())
    proof = ann.get("/campaign/proof?name=Acme Ltd").text
    assert f"/verdicts/{hit}" in proof and "Rival" not in proof


def test_a_long_flight_is_paged_on_the_page_and_in_the_api(desk):
    ann = desk.create_user_client()
    sheet = "booking,station,keyword,date,end_date,advertiser,from,to,spots\n"
    sheet += "".join(f"A1,{name},Acme,2026-04-01,2026-04-30,Acme Ltd,08:00,09:00,1\n" for name in ("5FM", "Gull FM"))
    ann.submit_form("/campaigns", files={"file": ("flight.csv", sheet)})
    page = ann.get("/campaign?name=Acme Ltd").text
    assert page.count(">0/1<") == 2 * 21 and "1 to 50 of 60" in page and "around=2026-04-03" in page
    assert "1 to 1 of 1" in ann.get("/campaign?name=Acme Ltd&station=5FM&day=2026-04-03").text
    actual, cursor = [], ""
    while cursor is not None:
        response = ann.call_api("findings", params={"limit": 25, "cursor": cursor}).json()
        actual, cursor = actual + [(item["station"], item["date"]) for item in response["items"]], response["next"]
    assert len(actual) == len(set(actual)) == 60
