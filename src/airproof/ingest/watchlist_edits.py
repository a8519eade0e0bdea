"""Validate and atomically replace a watchlist file that a monitor may be reading."""

import csv
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from rustpy_xlsxwriter import write_worksheet

from airproof.errors import InputError
from airproof.ingest import cell_readers
from airproof.ingest.files import FileSource, Upload, decode_text, read_bytes
from airproof.ingest.tables import is_workbook
from airproof.ingest.watchlists import MAX_WATCHLIST_BYTES, read_watchlist, read_watchlist_table
from airproof.text.escaping import escape_csv_cell
from airproof.text.matcher import Matcher, find_phrase
from airproof.text.queries import QueryError, WatchlistQuery, parse_query

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_editable_text(source: FileSource) -> str:
    """Return the text of `source`. For a workbook, return the watchlist's sheet as CSV."""
    data = read_bytes(source, MAX_WATCHLIST_BYTES)
    if not data.startswith(cell_readers.WORKBOOK_SIGNATURES):
        return decode_text(data, str(source))
    for rows in cell_readers.read_sheets(data, str(source)).values():
        text = _format_csv(rows)
        if read_watchlist_table(Upload(f"{source}.csv", text.encode())) is not None:
            return text
    raise InputError(f"{source}: no sheet has a keyword column")


def save_watchlist(path: Path, content: Upload | str, timezone: str | None = None) -> Matcher:
    """Validate `content` (an upload or edited text) and write it to `path`, in the format that its suffix names.

    Text cannot carry a workbook's other sheets or formatting, so a workbook that it replaces is kept as NAME.bak.
    """
    is_workbook_path = path.suffix.lower() in _WORKBOOK_SUFFIXES
    upload = Upload(path.name, content.encode()) if isinstance(content, str) else content
    matcher = read_watchlist(upload, timezone)
    if is_workbook_path and is_workbook(upload):
        _replace_file(path, upload.data)
        return matcher
    text = read_editable_text(upload)
    table = read_watchlist_table(upload)
    if table is None and (is_workbook_path or path.suffix.lower() in (".csv", ".tsv")):
        text = _format_csv([["keyword"], *([entry.query] for entry in matcher.entries)])
    # Excel reads a CSV file without a byte-order mark in a Windows encoding.
    data = text.encode("utf-8" if text.isascii() else "utf-8-sig")
    if is_workbook_path:
        data = _build_workbook(
            cells for _, cells in cell_readers.read_delimited(text, (table and table.delimiter) or ",", upload.name)
        )
    if read_watchlist(Upload(path.name, data), timezone).entries != matcher.entries:
        raise InputError(f"{upload}: would read differently as {path.name}; give a file of that kind")
    _replace_file(path, data, keep_backup=is_workbook_path)
    return matcher


def has_alias(query: str, alias: str) -> bool:
    """Return whether an anchor of `query` already finds `alias`."""
    return any(find_phrase(anchor, alias.split()) for anchor in parse_query(query).anchors)


def add_query_alias(query: str, alias: str) -> str:
    """Return `query` with `alias` as one more anchor. Its required and excluded terms apply to the alias too."""
    parsed = parse_query(query)
    anchors = (*parsed.anchors, alias)
    clauses = [
        _format_terms(anchors),
        *(f"+{_format_terms(terms)}" for terms in parsed.required),
        *(f'-"{term}"' for term in parsed.excluded),
    ]
    extended, expected = " ".join(clauses), WatchlistQuery(anchors, parsed.required, parsed.excluded, parsed.name)
    with suppress(QueryError):
        if parse_query(extended) == expected:
            return extended
    raise InputError(f"the query {query!r} cannot take the alias {alias!r}; add a row with the alias as its query")


def _format_terms(terms: Sequence[str]) -> str:
    return " OR ".join(f'"{term}"' for term in terms)


def _format_csv(rows: Iterable[Sequence[str]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(escape_csv_cell, row) for row in rows)
    return text.getvalue()


def _build_workbook(rows: Iterable[Sequence[str]]) -> bytes:
    """Return an .xlsx file whose one sheet has `rows` as text cells."""
    first_row, *other_rows = rows
    # The library takes records, and writes their keys as the first row. Trailing spaces make repeated cells distinct.
    blank_record: dict[str, str] = {}
    column_count = max(map(len, other_rows), default=0)
    for cell in [*first_row, *[""] * (column_count - len(first_row))]:
        while cell in blank_record:
            cell += " "
        blank_record[cell] = ""
    records = [blank_record | dict(zip(blank_record, row, strict=False)) for row in other_rows]
    data = BytesIO()
    try:
        write_worksheet(records, data, sheet_name="Watchlist")
    except RuntimeError as error:  # A cell or the sheet exceeds Excel's limits.
        raise InputError(f"the watchlist cannot be saved as a workbook: {error}") from None
    return data.getvalue()


def _replace_file(path: Path, data: bytes, keep_backup: bool = False) -> None:
    target = path.resolve()
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".") as directory:
            with (temporary_path := Path(directory, target.name)).open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, temporary_path)
                if keep_backup and not (backup := target.with_name(f"{target.name}.bak")).exists():
                    shutil.copy2(target, backup)
            temporary_path.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
