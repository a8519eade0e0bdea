import csv
import json
from datetime import date, datetime
from zipfile import ZipFile

import pytest
from python_calamine import CalamineWorkbook

MARKUP = "<img src=x>"


@pytest.fixture
def run_with_bookings(airproof, tmp_path):
    """Run a command on an hour of one station, in which the clocks go back."""
    sentences = {600: f"=1+1 {MARKUP} acme sells beds", 4200: "acme again", 4800: "zenith sofas"}
    words = [(second, "la") for second in range(5, 9000, 10) if second > 700 or second < 500]
    words += [(start + index / 4, word) for start, text in sentences.items() for index, word in enumerate(text.split())]
    (tmp_path / "night.ctm").write_text("".join(f"n 1 {start} 0.2 {word} 0.9\n" for start, word in sorted(words)))
    (tmp_path / "recordings.csv").write_text(
        "path,station,started_at,audio_url\nnight.ctm,5FM,2026-10-25T00:00:00Z,https://example.org/night.mp3\n"
    )
    (tmp_path / "watchlist.txt").write_text("acme\nzenith\n")
    (tmp_path / "stations.csv").write_text("station,timezone\n5FM,Europe/London\n")
    (tmp_path / "bookings.csv").write_text(
        "booking,advertiser,station,keyword,date,daypart,spots,rate\n"
        f"=B1,../Acme {MARKUP},5FM,Acme,2026-10-25,small hours,3,100\n"
        "<r>Z1</r>,Zenith,5FM,Zenith,2026-10-25,small hours,1,50\n"
    )
    airproof("scan", "recordings.csv", "--watchlist", "watchlist.txt", "--model", "none")
    options = ("bookings.csv", "--stations", "stations.csv", "--daypart", "small hours=01:00-02:00")
    return lambda command, *arguments, **kwargs: airproof(command, *options, *arguments, **kwargs)


def test_each_format_holds_the_findings_and_text_stays_text(run_with_bookings, tmp_path):
    result = run_with_bookings("reconcile", "--format", "jsonl", "--excel", "findings.xlsx")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [list(row.values())[:5] for row in rows] == [
        ["=B1", "5FM", "acme", "aired", "2026-10-25T01:10:00.750+01:00"],
        ["=B1", "5FM", "acme", "aired", "2026-10-25T01:10:00.000+00:00"],
        ["=B1", "5FM", "acme", "missed", None],
        ["<r>Z1</r>", "5FM", "zenith", "aired", "2026-10-25T01:20:00.000+00:00"],
    ]
    assert result.stderr == "3 of 4 spots aired; 1 missed\n"

    first = next(csv.DictReader(run_with_bookings("reconcile", "--format", "csv").stdout.splitlines()))
    assert list(first)[:5] == ["booking", "station", "keyword", "status", "aired_at"]
    assert (first["booking"], first["context"][:5]) == ("'=B1", "'=1+1")
    assert "aired   2026-10-25 01:10:00+01:00  2026-10-25 01:00-02:00" in run_with_bookings("reconcile").stdout

    workbook = CalamineWorkbook.from_path(tmp_path / "findings.xlsx")
    header, *lines = workbook.get_sheet_by_name("Spots", load_merged_cells=False).to_python()
    cells = dict(zip(header, lines[1], strict=True))
    assert (cells["aired_at"], cells["utc_offset"]) == (datetime.fromisoformat("2026-10-25T01:10"), "+00:00")
    assert (cells["booking"], cells["date"], lines[3][0].strip()) == ("=B1", date(2026, 10, 25), "<r>Z1</r>")
    header, acme, _ = workbook.get_sheet_by_name("Summary", load_merged_cells=False).to_python()
    assert [acme[header.index(name)] for name in ("booked", "aired", "missed", "to_make_good")] == [3, 2, 1, 100]
    assert b"<f>" not in ZipFile(tmp_path / "findings.xlsx").read("xl/worksheets/sheet2.xml")


def test_a_report_holds_one_advertisers_evidence(run_with_bookings, tmp_path):
    run_with_bookings("proof", "--out", "reports")
    acme, zenith = sorted((tmp_path / "reports").iterdir())
    assert (acme.name, zenith.name) == ("acme-img-src-x.html", "zenith.html")
    page = acme.read_text()
    for expected in (
        *("2 of 3 spots aired", "<mark>acme</mark> sells beds", "Decided by the model none", "BST", "GMT"),
        *('href="https://example.org/night.mp3#t=4197.0"', "1 spot, worth 100.00", "&lt;img src=x&gt;"),
    ):
        assert expected in page
    assert "<img" not in page
    assert "Z1" not in page


def test_errors_are_one_line(run_with_bookings):
    for arguments, message in [
        (("reconcile", "--tolerance", "120"), "--tolerance: '120' is not between 0 s and 1 h; a bare number is in min"),
        (("reconcile", "--excel", "bookings.csv"), "--excel would overwrite the bookings"),
        (("proof", "--advertiser", "Zenit"), "books nothing for 'Zenit' (did you mean 'Zenith'?)"),
    ]:
        result = run_with_bookings(*arguments, check=False)
        assert result.returncode == 1
        assert message in result.stderr
        assert result.stderr.count("\n") == 1


def test_with_no_file_the_uploaded_bookings_are_used(run_with_bookings, airproof, tmp_path):
    stations = ("--stations", "stations.csv")
    assert "has no uploaded bookings" in airproof("reconcile", *stations, check=False).stderr
    airproof("campaigns", "upload", "bookings.csv", *stations, "--daypart", "small hours=01:00-02:00")
    assert airproof("reconcile", *stations, "--excel", "a.xlsx").stderr == "3 of 4 spots aired; 1 missed\n"
    airproof("proof", *stations)
    assert "2 of 3 spots aired" in (tmp_path / "proof/acme-img-src-x.html").read_text()
