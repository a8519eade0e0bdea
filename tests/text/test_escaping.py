"""CSV rows round-trip through a CSV reader."""

import csv
from io import StringIO

from hypothesis import given
from hypothesis import strategies as st

from airproof.text.escaping import escape_csv_cell, format_csv_rows

values = (
    st.none()
    | st.booleans()
    | st.integers(-9, 9)
    | st.floats(-1e9, 1e9)
    | st.text(' ,"\t\r\n=-aé')
    | st.just({"a": 0.5, "b": None})
)


@given(st.lists(st.fixed_dictionaries({"x": values, "y": values})))
def test_a_reader_gets_each_cell_back(rows):
    reader = csv.reader(StringIO(format_csv_rows(rows, ["y", "x"]).decode(), newline=""), strict=True)
    assert list(reader) == [[escape_csv_cell(row["y"]), escape_csv_cell(row["x"])] for row in rows]
