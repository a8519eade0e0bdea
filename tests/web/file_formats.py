"""The file formats that the API's document names, so that Schemathesis sends files that must be accepted."""

import csv
import io
from datetime import date

import schemathesis
from hypothesis import strategies as st

from airproof.reports.workbooks import WORKBOOK_MEDIA_TYPE, build_workbook

HEADER = ("booking", "advertiser", "station", "keyword", "date", "from", "to", "spots")

words = st.from_regex(r"[a-zé]{3,9}( [a-z]{3,9})?", fullmatch=True)
names = st.text(st.characters(categories=("L", "N", "P", "S")), max_size=12).map("Name {}".format)
clocks = st.times().map("{:%H:%M}".format)
days = st.dates(date(2026, 1, 1), date(2026, 12, 31)).map(str)
stations = st.sampled_from(["5FM", "5 fm", "Gull FM"])
lines = st.tuples(names, names, stations, words, days, clocks, clocks, st.integers(1, 9))
bookings = st.lists(
    lines.filter(lambda line: line[5] != line[6]), min_size=1, max_size=4, unique_by=lambda line: line[0]
)
keywords = st.lists(words, min_size=1, max_size=4, unique=True)


def encode_csv(rows):
    csv.writer(text := io.StringIO()).writerows([HEADER, *rows])
    return text.getvalue().encode()


def encode_workbook(rows):
    return build_workbook({"Orders": [dict(zip(HEADER, row, strict=True)) for row in rows]})


schemathesis.openapi.media_type("text/csv", bookings.map(encode_csv))
schemathesis.openapi.media_type(WORKBOOK_MEDIA_TYPE, bookings.map(encode_workbook))
schemathesis.openapi.format("watchlist", keywords.map("\n".join).map("keyword\n{}".format))
