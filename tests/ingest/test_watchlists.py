import datetime as dt

import pytest
from xlsxwriter import Workbook

from airproof.errors import InputError
from airproof.ingest import watchlists
from airproof.ingest.files import Upload
from airproof.ingest.tables import is_workbook
from airproof.ingest.watchlist_edits import read_editable_text, save_watchlist
from airproof.ingest.watchlists import WatchlistError, read_watchlist
from airproof.schemas.airtime import from_datetime
from airproof.schemas.watchlists import WatchlistEntry

ZONE = "Africa/Johannesburg"
SHEET = """keyword,query,advertiser,stations,from,to
Disney,"+""Disney"" +""Thursday""\",Disney Africa,"5FM, Metro FM",2026-11-02,2026-11-30
Nestlé Crème,,,all,,
702,,,,,
"""


def parse_air_time(text):
    return from_datetime(dt.datetime.fromisoformat(text))


ENTRIES = (
    WatchlistEntry(
        "disney",
        '+"Disney" +"Thursday"',
        "Disney Africa",
        ("5fm", "metro fm"),
        parse_air_time("2026-11-02T00:00+02:00"),
        parse_air_time("2026-12-01T00:00+02:00"),
    ),
    WatchlistEntry("nestlé crème", "Nestlé Crème"),
    WatchlistEntry("702", "702"),
)


def read_entries(text, name="list.txt", encoding="utf-8", zone=ZONE):
    return read_watchlist(Upload(name, text.encode(encoding)), zone).entries


@pytest.fixture
def workbook(tmp_path):
    with Workbook(path := tmp_path / "list.xlsx", {"default_date_format": "dd/mm/yyyy"}) as writer:
        writer.add_worksheet("Notes").write(0, 0, "Ask the desk before editing")
        sheet = writer.add_worksheet("November")
        sheet.write(0, 0, "Our clients")
        sheet.write_row(2, 0, ["Keyword", "Query", "Advertiser", "Stations", "From", "To", "Note"])
        sheet.write_row(3, 0, ["Disney", ENTRIES[0].query, "Disney Africa", "5FM\nMetro FM"])
        sheet.write_row(3, 4, [dt.date(2026, 11, 2), dt.date(2026, 11, 30), "paid"])
        sheet.write_column(5, 0, ["Nestlé Crème", 702])
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_plain_list(encoding, newline):
    lines = [
        "# November",
        "Keywords",
        "Nestlé Crème ",
        "",
        '"Coke" OR Coca-Cola',
        "Brand, Russell",
        "#MeToo",
        "keyword",
    ]
    assert [entry.keyword for entry in read_entries(newline.join(lines), encoding=encoding)] == [
        "nestlé crème",
        "coke",
        "brand, russell",
        "#metoo",
        "keyword",
    ]


@pytest.mark.parametrize("name", ["list.csv", "list.txt"])
def test_csv_table_is_read(name):
    assert read_entries(SHEET, name) == ENTRIES


def test_semicolon_table_in_windows_1252():
    text = (
        "Watchlist;;;;;\r\n;;;;;\r\nKEYWORD;Query;Client;Station;Start date;End date\r\n"
        'Disney;"+""Disney"" +""Thursday""";Disney Africa;"5FM; Metro FM";02.11.2026;30.11.2026\r\n'
        "Nestlé Crème;;;;;\r\n702;;;;;\r\n;;;;;\r\n"
    )
    assert read_entries(text, "list.csv", "cp1252") == ENTRIES


def test_a_workbook(workbook):
    assert read_watchlist(workbook, ZONE).entries == ENTRIES


@pytest.mark.parametrize("text", ["query\nCoke OR Pepsi", "keyword\nCoke OR Pepsi", "keyword,query\n,Coke OR Pepsi"])
def test_a_query_alone_is_named_by_its_first_term(text):
    assert read_entries(text, "list.csv") == (WatchlistEntry("coke", "Coke OR Pepsi"),)


def test_a_day_is_whole_where_the_clocks_skip_midnight():
    (entry,) = read_entries(
        "keyword,from,to,timezone\nNike,2026-09-06,2026-09-06,America/Santiago", "list.csv", zone=None
    )
    assert (entry.since, entry.until) == (
        parse_air_time("2026-09-06T01:00-03:00"),
        parse_air_time("2026-09-07T00:00-03:00"),
    )


def test_end_time_is_an_exact_bound():
    (entry,) = read_entries("keyword,to\nNike,2026-11-02T08:00Z", "list.csv", zone=None)
    assert (entry.since, entry.until) == (None, parse_air_time("2026-11-02T08:00Z"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("list.txt", 'Nike\n\n  +"Disney" +"Thursday\n', "list.txt, line 3, position 14: this quote is never closed"),
        ("list.txt", "Nike\tNike Inc\n", "line 1, position 5: a tab separates columns"),
        ("list.txt", "x" * 201, "line 1, position 1: a keyword may have 200"),
        ("list.txt", "", "has no keywords"),
        ("list.txt", "# none yet\n\n", "has no keywords"),
        ("list.csv", "keyword,query\n,\n", "has no keywords"),
        ("list.csv", "Nike,Nike Inc\n", "has no keyword column"),
        ("list.csv", "keyword,query\nCoke,Coke OR\n", "list.csv, line 2, query: position 8: expected a word"),
        ("list.csv", "keyword,advertiser\n,Nike Inc\n", "line 2, keyword: is empty"),
        ("list.csv", "keyword,from\nNike,03/04/2027\n", "line 2, from: .* day/month or month/day"),
        ("list.csv", "keyword,from\nNike,2027-04-03\n", "line 2, from: .* needs a time zone"),
        ("list.csv", "keyword,from,to\nNike,2027-04-03T08:00Z,2027-04-02T08:00Z\n", "line 2, to: .* is not after"),
    ],
)
def test_error_names_its_location(name, text, message):
    with pytest.raises(WatchlistError, match=message):
        read_entries(text, name, zone=None)


def test_every_bad_line_is_listed():
    with pytest.raises(WatchlistError, match=r"line 1, .*other bad lines: 1\)") as caught:
        read_entries('"Nike\nPuma\nCoke OR\n')
    assert [problem.split(",")[1] for problem in caught.value.problems] == [" line 1", " line 3"]


def test_too_many_queries_are_refused(monkeypatch):
    monkeypatch.setattr(watchlists, "MAX_QUERIES", 2)
    with pytest.raises(WatchlistError, match="has 3 queries; the limit is 2"):
        read_entries("a\nb\nc")


def test_missing_file_is_reported(tmp_path):
    with pytest.raises(InputError, match=r"absent\.txt: cannot be read"):
        read_watchlist(tmp_path / "absent.txt")


@pytest.mark.parametrize("name", ["saved.txt", "saved.csv", "saved.xlsx"])
def test_any_upload_can_replace_any_kind_of_file(tmp_path, workbook, name):
    plain = Upload("new.txt", '+"Şok" +market\n"Coke" OR Pepsi\n'.encode("utf-16"))
    for upload in (Upload("new.csv", SHEET.encode()), Upload("new.xlsx", workbook.read_bytes()), plain):
        expected = read_watchlist(upload, ZONE).entries
        assert save_watchlist(tmp_path / name, upload, ZONE).entries == expected
        assert read_watchlist(tmp_path / name, ZONE).entries == expected
        assert is_workbook(tmp_path / name) == name.endswith("xlsx")


def test_editing_a_workbook_keeps_its_other_columns_and_the_original(workbook):
    original = workbook.read_bytes()
    save_watchlist(workbook, read_editable_text(workbook) + "Puma\n", ZONE)
    assert read_watchlist(workbook, ZONE).entries == (*ENTRIES, WatchlistEntry("puma", "Puma"))
    assert "paid" in read_editable_text(workbook)
    assert workbook.with_name("list.xlsx.bak").read_bytes() == original


def test_workbook_keeps_ragged_rows_repeated_cells_and_formula_text(workbook):
    save_watchlist(workbook, "Draft,Draft\n\nkeyword,note,note\n007\nAcme,=1+1,paid\n", ZONE)
    assert read_watchlist(workbook, ZONE).entries == (WatchlistEntry("007", "007"), WatchlistEntry("acme", "Acme"))
    assert read_editable_text(workbook).endswith("keyword,note,note\n007,,\nAcme,'=1+1,paid\n")


def test_cell_over_excel_limit_leaves_workbook_unchanged(workbook):
    original = workbook.read_bytes()
    with pytest.raises(InputError, match="32,767 characters"):
        save_watchlist(workbook, f"keyword,note\nAcme,{'x' * 40_000}\n", ZONE)
    assert workbook.read_bytes() == original


def test_invalid_edit_leaves_file_unchanged(tmp_path):
    (path := tmp_path / "list.txt").write_text("Nike\n")
    with pytest.raises(WatchlistError, match="line 2, position 1"):
        save_watchlist(path, 'Nike\n"Puma\n')
    assert [file.read_text() for file in tmp_path.iterdir()] == ["Nike\n"]


@pytest.mark.parametrize(
    ("row", "problem"), [('"Nedbank\nGreenbacks",', "keyword: has several lines"), ("Nedbank,-loan", "only exclusions")]
)
def test_ambiguous_cell_is_rejected(row, problem):
    with pytest.raises(InputError, match=problem):
        read_watchlist(Upload("list.csv", f"keyword,query\n{row}".encode()))


def test_advertiser_whitespace_is_normalised():
    (entry,) = read_watchlist(Upload("list.csv", "keyword,advertiser\nAcme,Acme\xa0 Ltd".encode())).entries
    assert entry.advertiser == "Acme Ltd"
