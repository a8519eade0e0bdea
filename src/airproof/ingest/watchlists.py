"""Read a watchlist file: text with one query per line, or a table with a keyword column."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

from airproof.errors import AirproofError, InputError
from airproof.ingest import times
from airproof.ingest.files import FileSource, Upload, decode_text, read_bytes
from airproof.ingest.tables import HEADER_ROWS, InputRow, InputTable, MissingColumnsError, is_workbook, read_table
from airproof.schemas.airtime import AirTime, from_datetime
from airproof.schemas.watchlists import WatchlistEntry
from airproof.text.matcher import Matcher
from airproof.text.queries import QueryError, WatchlistQuery, normalise_keyword, parse_query

T = TypeVar("T")
_ParsedEntry: TypeAlias = tuple[WatchlistEntry, WatchlistQuery]

MAX_WATCHLIST_BYTES = 20_000_000
MAX_QUERIES = 200_000
MAX_KEYWORD_LENGTH = 200
MAX_PROBLEMS = 100
"""Reading stops after this many errors."""

COLUMNS = ("keyword", "query", "advertiser", "stations", "from", "to", "timezone")
_ALIASES = {
    "keyword": ("keywords", "term", "terms", "search term", "brand"),
    "query": ("queries", "search query"),
    "advertiser": ("advertisers", "client"),
    "stations": ("station", "channel", "channels"),
    "from": ("start", "start date", "from date", "date from", "valid from"),
    "to": ("end", "end date", "to date", "date to", "valid to", "until"),
    "timezone": ("zone",),
}
_HEADINGS = ("keyword", "keywords", "query", "queries")
_TABLE_SUFFIXES = (".csv", ".tsv")
_DELIMITERS = tuple(",;\t|")
_STATION_SEPARATOR = re.compile(r"[,;|\n]")
_ALL_STATIONS = ("all", "*", "any", "all stations")
_LONE_EXCLUSION = re.compile(r"-[^\W\d]")
_COMMENT = re.compile(r"\s*#+(\s|$)")


class WatchlistError(InputError):
    """Errors in a watchlist's lines. The message contains the first of `problems`."""

    def __init__(self, problems: list[str]) -> None:
        others = f"{len(problems) - 1}{' or more' * (len(problems) >= MAX_PROBLEMS)}"
        super().__init__(problems[0] + (f" (other bad lines: {others})" if problems[1:] else ""))
        self.problems = problems


def read_watchlist(source: FileSource, timezone: str | None = None) -> Matcher:
    """Compile the watchlist in `source`. `timezone` applies to `from` and `to` in rows without a time zone."""
    upload = Upload(str(source), read_bytes(source, MAX_WATCHLIST_BYTES))
    if (table := read_watchlist_table(upload)) is not None:
        parsed = _parse_items(table.rows, lambda row: _parse_row(row, timezone), upload.name)
    elif _is_table(upload):
        raise WatchlistError(
            [f"{source}: has no keyword column; add a header row that names one, or save a plain list as .txt"]
        )
    else:
        parsed = _parse_items(
            list(_iter_query_lines(upload)), lambda line: _parse_line(upload.name, *line), upload.name
        )
    return Matcher(parsed)


def _parse_items(
    items: list[T], parse_item: Callable[[T], _ParsedEntry], name: str
) -> dict[WatchlistEntry, WatchlistQuery]:
    if not items:
        raise WatchlistError([f"{name}: has no keywords, so nothing would be found"])
    if len(items) > MAX_QUERIES:
        raise WatchlistError([f"{name}: has {len(items):,} queries; the limit is {MAX_QUERIES:,}"])
    parsed, problems = [], []
    for item in items:
        try:
            parsed.append(parse_item(item))
        except AirproofError as error:
            problems.append(str(error))
            if len(problems) == MAX_PROBLEMS:
                break
    if problems:
        raise WatchlistError(problems)
    return dict(parsed)


def read_watchlist_table(upload: Upload) -> InputTable | None:
    """Return the table in `upload`, or None if it has no watchlist header."""
    is_table = _is_table(upload)
    if not is_table:
        top = "".join(decode_text(upload.data, upload.name).split("\n", HEADER_ROWS)[:HEADER_ROWS])
        if not any(delimiter in top for delimiter in _DELIMITERS):
            return None
    aliases = {alias: column for column, names in _ALIASES.items() for alias in names}
    if not is_table:  # In a plain list, `Brand, Russell` is a name and not a header.
        aliases = {alias: column for alias, column in aliases.items() if column != "keyword" or alias in _HEADINGS}
    for required in ("keyword", "query"):
        try:
            table = read_table(upload, [required], [column for column in COLUMNS if column != required], aliases)
        except MissingColumnsError:
            continue
        # A plain list may contain the word "keyword"; only a header has it beside other cells.
        if is_table or table.delimiter in _DELIMITERS:
            return table
    return None


def _is_table(upload: Upload) -> bool:
    return upload.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES) or is_workbook(upload)


def _iter_query_lines(upload: Upload) -> Iterator[tuple[int, str]]:
    text = decode_text(upload.data, upload.name)
    if "\0" in text:
        raise WatchlistError([f"{upload.name}: is not text: it holds NUL characters"])
    is_first = True
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip(" \t\xa0\u3000\u200b\x1a") and not ("#" in line and _COMMENT.match(line)):
            if not (is_first and normalise_keyword(line) in _HEADINGS):
                yield number, line
            is_first = False


def _parse_line(name: str, number: int, line: str) -> _ParsedEntry:
    try:
        if "\t" in line.strip():
            tab = line.index("\t", len(line) - len(line.lstrip())) + 1
            raise QueryError("a tab separates columns, and columns need a header row that names keyword", tab)
        query = parse_query(line)
        if len(query.name) > MAX_KEYWORD_LENGTH:
            raise QueryError(f"a keyword may have {MAX_KEYWORD_LENGTH} characters", 1)
    except QueryError as error:
        raise InputError(f"{name}, line {number}, {error}") from None
    return WatchlistEntry(query.name, line.strip()), query


def _parse_row(row: InputRow, timezone: str | None) -> _ParsedEntry:
    column = "query" if row.get_text("query") or "keyword" not in row.table.columns else "keyword"
    if column == "keyword" and "\n" in row.get_text(column):
        raise row.build_error(column, "has several lines; give each keyword a row, or join aliases with OR")
    if column == "query" and _LONE_EXCLUSION.match(row.get_text(column)) and row.get_text("keyword")[:1].isalnum():
        raise row.build_error(column, "there are only exclusions: put the keyword before them")
    query = row.require_cell(lambda column: row.parse_cell(column, parse_query), column)
    keyword = (
        normalise_keyword(row.get_text("keyword")) if column == "query" and row.get_text("keyword") else query.name
    )
    if len(keyword) > MAX_KEYWORD_LENGTH:
        raise row.build_error("keyword", f"a keyword may have {MAX_KEYWORD_LENGTH} characters")
    since = until = None
    if row.get_text("from") or row.get_text("to"):
        zone = row.get_zone("timezone") or (times.get_zone(timezone) if timezone else None)
        since, until = _parse_bound(row, "from", zone, 0), _parse_bound(row, "to", zone, 1)
        if since is not None and until is not None and until <= since:
            raise row.build_error("to", f"{row.get_text('to')!r} is not after {row.get_text('from')!r}")
    entry = WatchlistEntry(
        keyword,
        str(row.get_text(column)),
        " ".join(row.get_text("advertiser").split()) or None,
        _parse_stations(row),
        since,
        until,
    )
    return entry, query


def _parse_stations(row: InputRow) -> tuple[str, ...]:
    if not (cell := row.get_text("stations")):
        return ()
    names = dict.fromkeys(filter(None, map(normalise_keyword, _STATION_SEPARATOR.split(cell))))
    return () if normalise_keyword(cell) in _ALL_STATIONS else tuple(names)


def _parse_bound(row: InputRow, column: str, zone: dt.tzinfo | None, day_offset: int) -> AirTime | None:
    """Return the cell as an air time.

    A date alone is the start of that day plus `day_offset`, even if DST skips midnight.
    """
    if not row.is_date_only(column):
        moment = row.get_datetime(column, zone)
        return None if moment is None else from_datetime(moment)
    if zone is None:
        raise row.build_error(
            column, f"the day {row.get_text(column)!r} needs a time zone; give --timezone, or add a timezone column"
        )
    return from_datetime(
        dt.datetime.combine(row.require_cell(row.get_date, column) + dt.timedelta(day_offset), dt.time(), zone)
    )
