"""The watchlist file, edited a row at a time or whole. Other rows, comments and unknown columns are preserved."""

import csv
import hashlib
import threading
from collections.abc import Sequence
from functools import lru_cache
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from airproof.errors import AirproofError, ConflictError, InputError
from airproof.ingest import cell_readers
from airproof.ingest.files import Upload, read_bytes
from airproof.ingest.tables import is_workbook
from airproof.ingest.watchlist_edits import add_query_alias, has_alias, read_editable_text, save_watchlist
from airproof.ingest.watchlists import MAX_WATCHLIST_BYTES, read_watchlist, read_watchlist_table
from airproof.schemas.watchlists import WatchlistEntry
from airproof.text.escaping import escape_csv_cell
from airproof.text.queries import normalise_keyword, parse_query


class WatchlistRow(NamedTuple):
    line_number: int
    next_line_number: int
    """It can exceed `line_number + 1`, because a quoted cell may contain line breaks."""
    cells: list[str]
    name: str = ""
    query: str = ""
    """With `name`, the keyword and query cells as monitors read them."""


class WatchlistDocument(NamedTuple):
    """A snapshot of the watchlist file."""

    version: str
    text: str
    entries: Sequence[WatchlistEntry] = ()
    error: str | None = None
    """Why monitors would refuse the file. If set, `rows` is empty and only `text` can be edited."""
    header: Sequence[str] = ()
    rows: Sequence[WatchlistRow] = ()
    delimiter: str | None = None
    """None for a plain list of queries."""

    def replace_row(self, line_number: int | None, cells: Sequence[str] | None) -> str:
        """Return the text with a row replaced. Append it if `line_number` is None; remove it if `cells` is None."""
        lines = self.text.removesuffix("\n").split("\n")
        end = len(lines) + 1
        row = (
            WatchlistRow(end, end, [])
            if line_number is None
            else next((row for row in self.rows if row.line_number == line_number), None)
        )
        if row is None:
            raise InputError(f"there is no row at line {line_number}")
        lines[row.line_number - 1 : row.next_line_number - 1] = [] if cells is None else [self._format_row(cells)]
        return "\n".join(lines) + "\n"

    def lacks_alias(self, keyword: str, alias: str) -> bool:
        """Return whether `keyword` has an entry that does not find `alias`."""
        return any(entry.keyword == keyword and not has_alias(entry.query, alias) for entry in self.entries)

    def add_alias(self, keyword: str, alias: str) -> str:
        """Return the text with `alias` in the query of every row of `keyword`."""
        document = self
        keyword_index, query_index = self._find_query_columns()
        for row in reversed(self.rows):  # From the end, because an edit may change the numbers of later lines.
            query = row.query or row.name
            row_keyword = normalise_keyword(row.name) if row.name and row.query else parse_query(query).name
            if row_keyword == keyword and not has_alias(query, alias):
                # A keyword cell that holds a query would be read as a name if the query cell were filled.
                index = query_index if row.query or normalise_keyword(row.name) == keyword else keyword_index
                cells = [*row.cells[:index], add_query_alias(query, alias), *row.cells[index + 1 :]]
                document = document._replace(text=document.replace_row(row.line_number, cells))
        return document.text

    def _find_query_columns(self) -> tuple[int, int]:
        """Return the indices of the keyword and query columns. They are equal if the file has only one of them."""
        probe = StringIO()
        csv.writer(probe).writerows([self.header, range(len(self.header))])
        (row,) = read_watchlist_table(Upload("header.csv", probe.getvalue().encode())) or []
        keyword, query = row.get_text("keyword"), row.get_text("query")
        return int(keyword or query), int(query or keyword)

    def _format_row(self, cells: Sequence[str]) -> str:
        if not any(cell.strip() for cell in cells):
            raise InputError("the row is empty")
        if self.delimiter is None:
            return " ".join(cells[0].split())
        text = StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator="\n").writerow(map(escape_csv_cell, cells))
        return text.getvalue().removesuffix("\n")


class WatchlistService:
    def __init__(self, path: Path, timezone: str | None) -> None:
        self.path, self._timezone = path, timezone
        self._lock = threading.Lock()

    def read_document(self) -> WatchlistDocument:
        return _parse_document(self._read_content(), self._timezone)

    def save_content(self, content: Upload | str, version: str) -> None:
        """Replace the file with `content`, if that is valid and the file still has `version`."""
        with self._lock:
            self._require_version(version)
            save_watchlist(self.path, content, self._timezone)

    def save_row(self, line_number: int | None, cells: Sequence[str] | None, version: str) -> None:
        """Save the result of `WatchlistDocument.replace_row`, if the file still has `version`."""
        self._require_version(version)  # Checked first, because `line_number` may not exist in a newer version.
        self.save_content(self.read_document().replace_row(line_number, cells), version)

    def _require_version(self, version: str) -> None:
        if version != _compute_version(self._read_content()):
            raise ConflictError("the watchlist has changed since you read it, so nothing was saved")

    def _read_content(self) -> Upload:
        return Upload(self.path.name, read_bytes(self.path, MAX_WATCHLIST_BYTES))


def _compute_version(content: Upload) -> str:
    return hashlib.sha256(content.data).hexdigest()[:16]


@lru_cache(maxsize=1)
def _parse_document(content: Upload, timezone: str | None) -> WatchlistDocument:
    document = WatchlistDocument(_compute_version(content), "")
    try:
        document = document._replace(text=read_editable_text(content))
        document = document._replace(entries=read_watchlist(content, timezone).entries)
    except AirproofError as error:
        return document._replace(error=str(error))
    table = read_watchlist_table(Upload(content.name + ".csv" * is_workbook(content), document.text.encode()))
    lines = document.text.removesuffix("\n").split("\n")
    if table is None or table.delimiter is None:
        queries = {entry.query for entry in document.entries}
        stripped_lines = enumerate(map(str.strip, lines), 1)
        rows = [
            WatchlistRow(line_number, line_number + 1, [line], query=line)
            for line_number, line in stripped_lines
            if line in queries
        ]
        return document._replace(header=["query"], rows=rows)
    records = [*cell_readers.read_delimited(document.text, table.delimiter, content.name), (len(lines) + 1, [])]
    queries_by_line = {row.line: (row.get_text("keyword"), row.get_text("query")) for row in table}
    header = [
        cells for line_number, cells in records if line_number < table.rows[0].line and any(map(str.strip, cells))
    ][-1]
    rows = [
        WatchlistRow(
            line_number, next_line_number, (cells + [""] * len(header))[: len(header)], *queries_by_line[line_number]
        )
        for (line_number, cells), (next_line_number, _) in pairwise(records)
        if line_number in queries_by_line
    ]
    return document._replace(header=header, rows=rows, delimiter=table.delimiter)
