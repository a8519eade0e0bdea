import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.text.matcher import Matcher
from airproof.text.queries import QueryError, WatchlistQuery, parse_query


@pytest.mark.parametrize(
    "line",
    ["Coca-Cola", "AT&T", "Canal+", "Jay-Z", 'Toys "R" Us', '"Weird Al" Yankovic', "Pick n Pay", "Yahoo!", "ORANGE",
     "Dolce + Gabbana", "Rolls - Royce", "Trick or Treat", "Nando's (Pty) Ltd", "C++", "7-Eleven", '12" Records',
     "JOHNSON AND JOHNSON"],
)  # fmt: skip
def test_a_bare_line_is_one_phrase(line):
    assert parse_query(f"  {line} ") == WatchlistQuery((line,), name=line.casefold())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('+"Disney" +"Thursday"', WatchlistQuery(("Disney",), (("Thursday",),), (), "disney")),
        ('+"Disney"+"Thursday"', WatchlistQuery(("Disney",), (("Thursday",),), (), "disney")),
        ("+Disney +Thursday", WatchlistQuery(("Disney",), (("Thursday",),), (), "disney")),
        ("+“Disney” –“Walt Disney”", WatchlistQuery(("Disney",), (), ("Walt Disney",), "disney")),
        ('Coke OR "Coca-Cola"', WatchlistQuery(("Coke", "Coca-Cola"), (), (), "coke")),
        ('apple -"apple pie"', WatchlistQuery(("apple",), (), ("apple pie",), "apple")),
        ('-tart +"Big Apple"', WatchlistQuery(("Big Apple",), (), ("tart",), "big apple")),
        (
            "Shell +(petrol OR diesel) -(sea OR egg)",
            WatchlistQuery(("Shell",), (("petrol", "diesel"),), ("sea", "egg"), "shell"),
        ),
        ('"OR Tambo"', WatchlistQuery(("OR Tambo",), (), (), "or tambo")),
    ],
)
def test_operators(line, expected):
    assert parse_query(line) == expected


@pytest.mark.parametrize(
    ("line", "position", "problem"),
    [
        ('+"Disney" +"Thursday', 12, "never closed"),
        ('"Disney', 1, "never closed"),
        ("Nedbank AND loan", 9, "AND is not an operator"),
        ("apple NOT pie", 7, "write - before"),
        ("Coke OR", 8, "end of the query"),
        ("OR Tambo", 1, "not OR"),
        ('-"apple pie"', 1, "only exclusions"),
        ('"Disney" "Thursday"', 10, "before this term"),
        ('Disney +""', 9, "no letter or digit"),
        ("  ???", 3, "no letter or digit"),
        ("Shell +(petrol OR diesel", 8, "bracket"),
        ("word " * 13, 1, "may have 12 words"),
        ("x" * 4001, 4001, "4,000 characters"),
    ],
)
def test_a_bad_query_names_its_position(line, position, problem):
    with pytest.raises(QueryError, match=problem) as caught:
        parse_query(line)
    assert caught.value.position == position


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"+-\"() &.'’#5٣²éİو東aB", "OR", " OR ", "1st", "10", "'s"]), max_size=10).map("".join)
)
def test_any_line_compiles_or_is_refused_with_a_position(line):
    try:
        matcher = Matcher([line])
    except QueryError as error:
        assert 1 <= error.position <= len(line) + 1
    else:
        assert matcher.entries[0].keyword
