"""Values survive a round trip through a workbook."""

import re
from datetime import date, datetime
from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from airproof.reports import workbooks
from airproof.reports.workbooks import build_workbook


def read_sheet(data, name):
    return CalamineWorkbook.from_filelike(BytesIO(data)).get_sheet_by_name(name, load_merged_cells=False).to_python()


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(max_codepoint=0xFF) | st.sampled_from("語🎙"), min_size=1), min_size=1))
@example(["=1+1", " <r>&amp;</r> ", "_x0041_", "a\r\nb\x00\x1b", "007"])
def test_text_stays_text(texts):
    data = build_workbook({"A & B": [{"text": text} for text in texts]})
    assert read_sheet(data, "A & B") == [["text"], *([text] for text in texts)]


def test_each_kind_of_value_keeps_its_column():
    row = [None, 1, True, 0.25, date(2026, 10, 25), datetime.fromisoformat("2026-10-25T01:10:07"), "x" * 40_000]
    rows = [dict.fromkeys("abcdefg"), dict(zip("abcdefg", row, strict=True))]
    *values, long_text = read_sheet(build_workbook({"First": [], "Second": rows}), "Second")[-1]
    assert values == ["", *row[1:-1]] and values[2] is True
    assert long_text == "x" * 32_767


@pytest.mark.parametrize(
    ("extra_urls", "linked"),
    [([], True), (["file:///a.wav"], False), (["http://b.example/", "http://c.example/"], False)],
)
def test_only_http_urls_are_links_and_no_more_than_a_sheet_may_have(monkeypatch, extra_urls, linked):
    monkeypatch.setattr(workbooks, "_MAX_LINKS", 2)
    urls = [None, 'https://a.example/"x y"?a&b', *extra_urls]
    data = build_workbook({"S": [{"audio_url": url} for url in urls]})
    assert [cell for (cell,) in read_sheet(data, "S")[1:]] == [url or "" for url in urls]
    sheet = ZipFile(BytesIO(data)).read("xl/worksheets/sheet1.xml").decode()
    assert re.findall(r'hyperlink ref="(\w+)"', sheet) == ["A3"] * linked


def test_a_status_is_coloured_by_comparing_it_with_text():
    sheet = ZipFile(BytesIO(build_workbook({"S": [{"status": "aired"}]}))).read("xl/worksheets/sheet1.xml").decode()
    assert 'text="aired"' in sheet
