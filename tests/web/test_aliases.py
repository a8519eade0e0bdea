"""Confirming a sound-alike, and accepting its spelling as an alias."""

import pytest

from airproof.errors import AirproofError
from airproof.services.watchlist import WatchlistService

BOOKING = "A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,10:00,3"


def get_statuses(client):
    return [finding["status"] for finding in client.call_api("findings?campaign=Acme Ltd").json()["items"]]


def test_an_accepted_alias_confirms_the_other_spots(desk_per_backend):
    desk, ann = desk_per_backend, desk_per_backend.create_user_client()
    desk.store_coverage("05:00", "09:00")
    for time, spelling in (("06:10", "Akmee,"), ("06:40", "Akmee's"), ("07:10", "Acmy")):
        desk.store_words(time, f"come to {spelling} for all that you need")
    ann.upload_bookings(BOOKING)
    first, second, third = ann.call_api("queue").json()
    assert (first["why"], first["model"], first["verdict"]) == ("booking", "sound-alike", "false")
    path = f"verdicts/{first['id']}"
    assert ann.call_api(path).json()["reasons"] == ["The recogniser heard “Akmee”, sounds like acme."]
    assert ann.call_api(f"{path}/alias", "POST").status_code == 404

    review = ann.call_api(f"{path}/reviews", "POST", json={"verdict": "genuine"})
    expected = {"keyword": "acme", "alias": "Akmee", "edits_watchlist": True, "confirms": [second["id"]]}
    assert ann.call_api(f"{path}/alias").json() == review.json()["alias_offer"] == expected
    assert "Accept the alias" in ann.get(f"/{path}").text
    assert desk.create_user_client("vic", "viewer").call_api(f"{path}/alias", "POST").status_code == 403
    assert ann.call_api(f"{path}/alias", "POST").json() == expected
    assert get_statuses(ann) == ["aired", "aired", "pending_review"]
    assert [hit["id"] for hit in ann.call_api("queue").json()] == [third["id"]]
    assert ann.call_api(f"verdicts/{second['id']}").json()["reviewer"] == "ann (by alias)"
    assert ann.call_api("watchlist").json()["entries"][0]["query"] == '"Acme" OR "Akmee"'
    assert ann.call_api(f"{path}/alias").status_code == 404


def test_words_that_arrive_after_a_search_are_searched(desk):
    ann = desk.create_user_client()
    desk.store_coverage("05:00", "09:00")
    ann.upload_bookings(BOOKING)
    assert get_statuses(ann) == ["missed"] * 3
    desk.store_words("06:10", "come to Akmee for all that you need")
    assert get_statuses(ann) == ["pending_review", "missed", "missed"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("list.txt", "# brands\nAcme\nZest\n", '# brands\n"Acme" OR "Akmee"\nZest\n'),
        ("list.txt", 'Acme +sale OR offer -"acme of"\n', '"Acme" OR "Akmee" +"sale" OR "offer" -"acme of"\n'),
        ("list.csv", "note,brand\nAcme,Acme\n", 'note,brand\nAcme,"""Acme"" OR ""Akmee"""\n'),
        ("list.csv", "keyword,query\nAcme OR Acne,\n", 'keyword,query\n"""Acme"" OR ""Acne"" OR ""Akmee""",\n'),
        (
            "list.csv",
            "stations;query;keyword\nA;;Acme\nB;Acme Ltd;ACME\nC;Akmee;Acme\nD;Acme;Zest\n",
            'stations;query;keyword\nA;"""Acme"" OR ""Akmee""";Acme\nB;"""Acme Ltd"" OR ""Akmee""";ACME\n'
            "C;Akmee;Acme\nD;Acme;Zest\n",
        ),
    ],
)
def test_an_alias_is_added_to_every_row_of_its_keyword(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    watchlist = WatchlistService(tmp_path / name, None)
    document = watchlist.read_document()
    watchlist.save_content(document.add_alias("acme", "Akmee"), document.version)
    assert (tmp_path / name).read_text() == expected
    assert [entry.keyword for entry in watchlist.read_document().entries] == [
        entry.keyword for entry in document.entries
    ]
    assert not watchlist.read_document().lacks_alias("acme", "Akmee")


def test_an_alias_that_would_rename_the_keyword_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text('Toys "R" Us\n')
    with pytest.raises(AirproofError, match="cannot take the alias"):
        WatchlistService(tmp_path / "list.txt", None).read_document().add_alias('toys "r" us', "Toys Arus")
