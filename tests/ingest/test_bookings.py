from datetime import date, time
from io import BytesIO

import pytest
from xlsxwriter import Workbook

from airproof.errors import InputError
from airproof.ingest.bookings import read_bookings
from airproof.ingest.files import Upload
from airproof.schemas.airtime import HOUR, MINUTE, SECOND
from airproof.schemas.bookings import Booking

DEFAULT_CELLS = {
    "booking": "B1",
    "station": "5FM",
    "keyword": "Acme",
    "date": "2026-03-02",
    "from": "06:00",
    "to": "10:00",
}
EXPECTED = Booking("B1", "5FM", "Acme", date(2026, 3, 2), date(2026, 3, 2), 6 * HOUR, 10 * HOUR, 2)


def read_booking_row(**changes):
    cells = {**DEFAULT_CELLS, "spots": "2", **changes}
    text = ",".join(cells) + "\n" + ",".join(f'"{cell}"' for cell in cells.values())
    return read_bookings(Upload("bookings.csv", text.encode()))


def test_csv_with_title_aliases_and_totals_row():
    text = (
        "March orders;;;;;;\r\n\r\nOrder No;Channel;Keyword;Air Date;Start Time;End Time;Spots\r\n"
        "B1; 5FM ;Acme;2 Mar 2026;6am;10:00:00;2\r\nB2;5FM;Acme;3 Mar 2026;6am;10am;0\r\nTotal;;;;;;2\r\n"
    )
    assert read_bookings(Upload("orders.csv", text.encode("utf-16"))) == [EXPECTED]


def test_flight_columns_have_aliases():
    (listed,), (counted,) = (
        read_booking_row(**{"To Date": "2026-03-04", "Days": "MWF"}),
        read_booking_row(End="2026-03-04", Days="3 days"),
    )
    assert read_booking_row(End="10:00", timezone="SAST") == [EXPECTED]
    assert (len(listed.list_days()), len(counted.list_days())) == (2, 3)


def test_24_hour_format_is_inferred_from_another_row():
    text = "booking,station,keyword,date,spots,from,to\nB,S,K,2026-03-02,1,6:00,1:00\nB,S,K,2026-03-02,1,15:00,19:00"
    assert read_bookings(Upload("orders.csv", text.encode()))[0].closes == 25 * HOUR


def test_a_workbook_with_typed_dates_and_times():
    file = BytesIO()
    with Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, [*DEFAULT_CELLS, "spots"])
        sheet.write_row(1, 0, ["B1", "5FM", "Acme", None, None, None, 2])
        sheet.write(1, 3, date(2026, 3, 2), workbook.add_format({"num_format": "dd/mm/yyyy"}))
        sheet.write_row(1, 4, [time(6), time(10)], workbook.add_format({"num_format": "hh:mm"}))
    assert read_bookings(Upload("orders.xlsx", file.getvalue())) == [EXPECTED]


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        ({"from": "22:00", "to": "02:00"}, (22, 26)),
        ({"from": "19:00", "to": "24:00"}, (19, 24)),
        ({"from": "19:00", "to": "midnight"}, (19, 24)),
        ({"from": "00:00", "to": "00:00"}, (0, 24)),
        ({"from": "25:00", "to": "26:00"}, (25, 26)),
        ({"from": "", "to": "", "daypart": "Breakfast"}, (6, 10)),
        ({"from": "", "to": "", "daypart": "19-24"}, (19, 24)),
        ({"from": "", "to": "", "daypart": "10pm to 2am"}, (22, 26)),
        ({"from": "11", "to": "1pm"}, (11, 13)),
        ({"from": "10pm", "to": "2"}, (22, 26)),
        ({"daypart": "evening"}, (6, 10)),
    ],
)
def test_booked_times_are_parsed(cells, hours):
    (booking,) = read_booking_row(**cells)
    assert (booking.opens / HOUR, booking.closes / HOUR) == hours


@pytest.mark.parametrize(
    ("column", "text", "value"),
    [
        *[("weekdays", text, (0, 1, 2, 3, 4)) for text in ("Mon-Fri", "M-F", "weekdays", "MTWTF--", "1-5", "YYYYYNN")],
        *[("weekdays", text, (0, 2, 4)) for text in ("MWF", "Mon, Wed and Fri", "mo/we/fr", "Mon-Wed-Fri", "M-W-F")],
        ("weekdays", "Fri–Mon", (0, 4, 5, 6)),
        *[("length", text, 30 * SECOND) for text in ("30", ":30", "30s", "0:30", "00:00:30", "30 secs")],
        *[("separation", text, 90 * MINUTE) for text in ("90", "1:30", "1,5 h", "90 min")],
        ("must_say", "half price; “terms apply”", ("half price", "terms apply")),
        ("must_say", "n/a", ()),
        ("rate", "1,200.50", 1200.5),
        ("label", " Live  read ", "Live read"),
    ],
)
def test_optional_columns(column, text, value):
    (booking,) = read_booking_row(end_date="2026-03-09", **{column: text})
    assert getattr(booking, column) == value


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"date": "03/04/2026"}, "line 2, date: "),
        ({"spots": "1.5"}, "line 2, spots: '1.5' is not a whole number"),
        ({"spots": "1001"}, "line 2, spots: 1,001 is not between"),
        ({"to": "06:00"}, "line 2, to: is the same as from"),
        ({"to": ""}, "line 2, to: is empty"),
        ({"end_date": "2026-03-01"}, "line 2, end_date: 2026-03-01 is before"),
        ({"end_date": "2206-03-02"}, "line 2, end_date: the flight lasts more than"),
        ({"end_date": "2028-12-31", "spots": "1000"}, "books more than 1,000,000 spots"),
        ({"date": "9999-12-31"}, "line 2, date: "),
        ({"weekdays": "Sat"}, "line 2, weekdays: none falls between"),
        ({"weekdays": "T"}, "line 2, weekdays: 'T' is not a set of weekdays"),
        ({"from": "", "to": "", "daypart": "tea"}, "line 2, daypart: 'tea' is not one of morning"),
        ({"from": "", "to": "", "daypart": "3-7pm"}, "could be in the morning or the afternoon"),
        ({"from": "", "to": "", "daypart": "10-3"}, "could be in the morning or the afternoon"),
        ({"from": "3", "to": "7 PM"}, "could be in the morning or the afternoon"),
        *(
            ({"from": opens, "to": closes}, "could be in the morning or the afternoon")
            for opens, closes in (("9", "5"), ("10:00", "3:00"), ("12", "6am"), ("7", "midnight"), ("7pm", "11:30"))
        ),
        ({"from": "", "to": "", "daypart": "05:00-07:00 PM"}, "could be in the morning or the afternoon"),
        ({"Sat": "x", "Sun": "", "Days": "1"}, "has a column for each weekday"),
        ({"separation": "15:00"}, "could be hours or minutes"),
        ({"days": "3"}, "line 2, days: '3' is not the number of days booked"),
        (dict.fromkeys(("M", "Tu", "W", "Th", "F"), "1"), "has a column for each weekday"),
        ({"length": "00:30:00"}, "may be what a spreadsheet made of 0:30"),
        ({"must_say": "!!"}, "line 2, must_say: '!!' has no words"),
    ],
)
def test_error_names_line_and_column(cells, message):
    with pytest.raises(InputError) as raised:
        read_booking_row(**cells)
    assert message in str(raised.value)
