from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from airproof.errors import InputError
from airproof.ingest.files import Upload, read_bytes
from airproof.ingest.ground_truth import read_ground_truth
from airproof.ingest.numbers import parse_number
from airproof.ingest.stations import read_stations
from airproof.ingest.tables import read_table
from airproof.ingest.times import parse_clock, parse_time
from airproof.schemas.airtime import from_datetime
from airproof.schemas.windows import Mention

TRUTH_CSV = (
    "station,aired_at,keyword,label\n5FM,2026-11-22 08:00:01.5,Nestlé Crème,true\n702,2026-11-02 08:00,España,false\n"
)
AIRED_AT = datetime(2026, 11, 2, 8, tzinfo=UTC)
TRUTHS = {
    Mention("5FM", from_datetime(AIRED_AT + timedelta(days=20, seconds=1.5)), "nestlé crème"): True,
    Mention("702", from_datetime(AIRED_AT), "españa"): False,
}


def parse_table(text, *columns):
    return read_table(Upload("t.csv", text.encode()), columns)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        TRUTH_CSV,
        TRUTH_CSV.replace(",", ";").replace("01.5", "01,5").replace("\n", "\r\n"),
        TRUTH_CSV.replace(",", "\t").replace("true", "Yes").replace("false", "0"),
        TRUTH_CSV.replace(",", " , ").replace("station , aired_at", "STATION , Aired At"),
        "sep=,\nLabels, November\n\n" + TRUTH_CSV.replace("\n", ",\n,,,,\n"),
        TRUTH_CSV.replace("2026-11-22", "22/11/2026").replace("2026-11-02", "02/11/2026"),
        TRUTH_CSV + TRUTH_CSV + "5FM,2026-11-02 09:00,unjudged,\n",
    ],
    ids=range(7),
)
def test_ground_truth_in_any_csv_dialect(text, encoding):
    assert read_ground_truth(Upload("labels.csv", text.encode(encoding)), "UTC") == TRUTHS


def test_ground_truth_in_windows_1252():
    assert read_ground_truth(Upload("labels.csv", TRUTH_CSV.encode("cp1252")), "UTC") == TRUTHS


@pytest.mark.parametrize(
    ("name", "encoding"), [("Türk Telekom İş Bankası", "cp1254"), ("قناة الجزيرة", "cp1256"), ("Газпром", "cp1251")]
)
def test_other_windows_encodings(name, encoding):
    assert list(read_stations(Upload("s.csv", f"station,timezone\n{name},UTC".encode(encoding)))) == [name]


def test_a_workbook_with_a_title_dates_and_a_merged_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "l.xlsx", {"default_date_format": "dd/mm/yyyy hh:mm"}) as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "Nothing here")
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "November")
        sheet.write_row(2, 1, ["Station", "Aired at", "Keyword", "Label"])
        sheet.merge_range(3, 1, 4, 1, "5FM")
        sheet.write_row(3, 2, [AIRED_AT.replace(tzinfo=None), "Acme", True])
        sheet.write_row(4, 2, [46328.5, 1984, 0])
    assert read_ground_truth(tmp_path / "l.xlsx", "UTC") == {
        Mention("5FM", from_datetime(AIRED_AT), "acme"): True,
        Mention("5FM", from_datetime(AIRED_AT.replace(hour=12)), "1984"): False,
    }


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("5FM,03/04/2027 08:00,a,true", "line 2, aired_at: .* day/month or month/day"),
        ("5FM,2026-10-25 01:30,a,true", "happens twice"),
        ("5FM,2026-03-29 01:30,a,true", "never happens"),
        ("5FM,2026-11-02 08:00,a,perhaps", "line 2, label: 'perhaps' is not true or false"),
        (",2026-11-02 08:00,a,true", "station: is empty"),
        ("5FM,2026-11-02 08:00,a,b,true", "has 5 cells"),
        ('5FM,2026-11-02 08:00,"a,true', "quotation mark"),
        ("5FM,2026-11-02 08:00,a,true\n5FM,2026-11-02 08:00,A,no", "line 3, label: .* opposite"),
    ],
)
def test_invalid_ground_truth_row_raises(row, problem):
    with pytest.raises(InputError, match=problem):
        read_ground_truth(Upload("l.csv", f"station,aired_at,keyword,label\n{row}\n".encode()), "Europe/London")


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "no station or timezone column"),
        (b"station\n5FM", "no timezone column"),
        (b"PK\x03\x04x", "not a workbook"),
    ],
)
def test_file_without_required_table_raises(data, problem):
    with pytest.raises(InputError, match=f"s.csv: .*{problem}"):
        read_stations(Upload("s.csv", data))


@pytest.mark.parametrize("text", ["id,text\n1,a\n2,\n\n3,b\n,\n", 'text\na\n\nb\n""\n'])
def test_empty_cells_are_kept_on_request(text):
    rows = read_table(Upload("t.csv", text.encode()), ["text"], keep_empty=True)
    assert [row.get_text("text") for row in rows] == ["a", "", "b"]


def test_station_zones_are_read():
    assert read_stations(Upload("s", b"Station;TZ\n5FM;africa/johannesburg")) == {
        "5FM": ZoneInfo("Africa/Johannesburg")
    }


def test_a_stray_far_cell_and_a_large_file_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as workbook:
        workbook.add_worksheet().write("XFD1048576", "x")
    with pytest.raises(InputError, match="reaches to XFD1048576"):
        read_stations(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_bytes(Upload("big", bytes(1_000_001)), 1_000_000)


def test_decimal_mark_is_inferred_per_column():
    assert [row.get_number("n") for row in parse_table("n;x\n1.234;\n2,5;", "n")] == [1234, 2.5]
    with pytest.raises(InputError, match="thousands or decimals"):
        parse_table("n;x\n1.234;", "n").rows[0].get_number("n")


@given(st.integers(-(10**9), 10**9), st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", ".")]))
def test_numbers_with_two_decimals_are_unambiguous(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", "".join(marks)))
    assert parse_number(written) == cents / 100


@given(
    st.dates(date(2000, 1, 1), date(2060, 1, 1)),
    st.times().map(lambda time: time.replace(microsecond=0, fold=0)),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S",
            "%d %b %Y %H:%M:%S",
            "%a, %B %d, %Y %I:%M:%S %p",
            "%d/%m/%Y %H:%M:%S",
            "%m/%d/%y %H:%M:%S",
        ]
    ),
)
def test_a_time_is_read_right_or_refused_as_ambiguous(day, time, layout):
    moment = datetime.combine(day, time, UTC)
    if "/" in layout and day.month != day.day <= 12:
        with pytest.raises(InputError, match="day/month"):
            parse_time(moment.strftime(layout), "UTC")
    else:
        assert parse_time(moment.strftime(layout), "UTC") == moment


@pytest.mark.parametrize(("text", "minutes"), [("6pm", 1080), ("12:30 AM", 30), ("06h15", 375), ("25:30", 1530)])
def test_clock_times(text, minutes):
    assert parse_clock(text) == timedelta(minutes=minutes)


@pytest.mark.parametrize("written", ["02.11.2026", "2.11.26", "2. 11. 2026", "02.11.2026.", "Mon 02.11.2026"])
def test_dotted_date_is_day_first(written):
    assert parse_table(f"d;x\n{written};", "d").rows[0].get_date("d").isoformat() == "2026-11-02"
    assert parse_table(f"d;x\n{written} 08.00;", "d").rows[0].get_datetime("d", "UTC") == AIRED_AT


def test_dotted_date_follows_a_table_that_shows_month_first():
    assert parse_table("d;x\n02.11.2026;\n02.25.2026;", "d").rows[0].get_date("d").isoformat() == "2026-02-11"
