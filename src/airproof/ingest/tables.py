"""Read any table that a user supplies: find its header, and return typed cells whose errors name their line."""

from __future__ import annotations

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from airproof.errors import AirproofError, InputError
from airproof.ingest import cell_readers, numbers, times
from airproof.ingest.files import FileSource, decode_text, open_source, read_bytes

T = TypeVar("T")

MAX_TABLE_BYTES = 200_000_000
HEADER_ROWS = 50
"""The header must be within this many rows of the top."""

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_HEADER_SEARCH_CHARACTERS = 100_000
_WHITESPACE = " \t\n\xa0\u2007\u202f\u3000\u200b\u200e\u200f\u2060"
_SPREADSHEET_ESCAPE = re.compile(r"""'([-+=@].*)|="([^"]*)\"""", re.DOTALL)
_DAY_FRACTION = re.compile(r"0[.,](\d|\d{3,})")


class MissingColumnsError(InputError):
    """A file with no header row that names the required columns."""


class InputTable:
    """The rows below a header. `columns` are the requested columns that are present."""

    def __init__(self, name: str, columns: Sequence[str], delimiter: str | None) -> None:
        self.name = name
        self.columns = tuple(columns)
        self.delimiter = delimiter
        self.rows: list[InputRow] = []
        self._decimal_marks: dict[str, str | None] = {}

    def __iter__(self) -> Iterator[InputRow]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def day_first(self) -> bool | None:
        """True if the table's dates are day-first, False if month-first, and None if they are ambiguous or conflict."""
        cells = {cell for row in self.rows for cell in row.cells.values()}
        orders = set(map(times.infer_date_order, cells)) - {None}
        return orders.pop() if len(orders) == 1 else None

    def get_decimal_mark(self, column: str) -> str | None:
        """Return the decimal separator that the numbers in `column` use. Comma delimiters imply a point by default."""
        if column not in self._decimal_marks:
            cells = {row.get_text(column) for row in self.rows if not row.is_exact(column)}
            marks = set(map(numbers.infer_decimal_mark, cells)) - {None} or {"." if self.delimiter == "," else None}
            self._decimal_marks[column] = marks.pop() if len(marks) == 1 else None
        return self._decimal_marks[column]


class InputRow(NamedTuple):
    """One row. A typed getter returns None if the cell is blank or the table lacks its column."""

    table: InputTable
    line: int
    cells: dict[str, str]

    @property
    def location(self) -> str:
        return f"{self.table.name}, {'line' if self.table.delimiter else 'row'} {self.line}"

    def build_error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.location}, {column}: {problem}")

    def get_text(self, column: str) -> str:
        return str(self.cells.get(column, ""))

    def is_exact(self, column: str) -> bool:
        """Return True if the cell is a numeric cell of a workbook."""
        return isinstance(self.cells.get(column), cell_readers.ExactNumber)

    def require_text(self, column: str) -> str:
        return self.require_cell(lambda column: self.get_text(column) or None, column)

    def require_cell(self, read: Callable[[str], T | None], column: str) -> T:
        """Return `read(column)`, or raise `InputError` if it is None: `row.require_cell(row.get_date, "from")`."""
        value = read(column)
        if value is None:
            raise self.build_error(column, "is empty")
        return value

    def parse_cell(self, column: str, parse: Callable[[str], T]) -> T | None:
        """Return the result of `parse` on the cell. An error from `parse` is raised again with the cell's location."""
        text = self.get_text(column)
        try:
            return parse(text) if text else None
        except AirproofError as error:
            raise self.build_error(column, str(error)) from None

    def get_flag(self, column: str) -> bool | None:
        return self.parse_cell(column, numbers.parse_flag)

    def get_number(self, column: str) -> float | None:
        mark = "." if self.is_exact(column) else self.table.get_decimal_mark(column)
        return self.parse_cell(column, lambda text: numbers.parse_number(text, mark))

    def get_integer(self, column: str) -> int | None:
        number = self.get_number(column)
        if number is not None and not number.is_integer():
            raise self.build_error(column, f"{self.get_text(column)!r} is not a whole number")
        return None if number is None else int(number)

    def get_zone(self, column: str) -> ZoneInfo | None:
        return self.parse_cell(column, times.get_zone)

    def get_clock_time(self, column: str) -> dt.timedelta | None:
        """Return the cell as the time since midnight, which may exceed a day."""
        text = self.get_text(column)
        if _DAY_FRACTION.fullmatch(text) or (self.is_exact(column) and "." in text):
            if not 0 < (days := float(text.replace(",", "."))) < 2:
                raise self.build_error(column, f"the number {text} is not a clock time; write it as in 06:00 or 18:30")
            return dt.timedelta(seconds=round(times.convert_days(days).total_seconds()))
        return self.parse_cell(column, times.parse_clock)

    def get_date(self, column: str) -> dt.date | None:
        value = self._parse_date_or_datetime(column)
        if not isinstance(value, dt.datetime):
            return value
        if value.time() != dt.time():
            raise self.build_error(column, f"{self.get_text(column)!r} has a time of day; give the date alone")
        return value.date()

    def get_datetime(self, column: str, zone: dt.tzinfo | str | None = None) -> dt.datetime | None:
        """Return the cell as an aware datetime. `zone` applies to a naive time; a date alone is its midnight."""
        return self.parse_cell(column, lambda text: times.parse_time(text, zone, self._get_day_first(text)))

    def is_date_only(self, column: str) -> bool:
        """Return True if the cell is a date with no time of day."""
        value = self._parse_date_or_datetime(column)
        return value is not None and not isinstance(value, dt.datetime)

    def _parse_date_or_datetime(self, column: str) -> dt.date | None:
        return self.parse_cell(column, lambda text: times.parse_date_or_datetime(text, self._get_day_first(text)))

    def _get_day_first(self, text: str) -> bool | None:
        return None if text[:4].isdigit() else self.table.day_first


def read_table(
    source: FileSource,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    keep_empty: bool = False,
) -> InputTable:
    """Read a delimited text file or a workbook. `aliases` maps other headings to columns; the rest are ignored.

    `keep_empty` keeps a row that is blank only in the requested columns, and blank rows within a single-column table.
    """
    data, name = read_bytes(source, MAX_TABLE_BYTES), str(source)
    finder = _HeaderFinder(required, optional, aliases or {})
    if data.startswith(cell_readers.WORKBOOK_SIGNATURES):
        sheets = cell_readers.read_sheets(data, name)
        headers = finder.find_headers({title: enumerate(rows, 1) for title, rows in sheets.items()}, name)
        if len(headers) > 1:
            raise InputError(f"{name}: sheets {' and '.join(map(repr, headers))} each hold such a table; keep one")
        ((title, header),) = headers.items()
        return _fill_table(InputTable(name, header.columns, None), header, enumerate(sheets[title], 1), keep_empty)
    text = decode_text(data, name)
    if "\0" in text:
        raise MissingColumnsError(f"{name}: is not a table: it holds NUL characters")
    headers = finder.find_headers(
        {mark: cell_readers.read_delimited(text[:_HEADER_SEARCH_CHARACTERS], mark, name) for mark in _DELIMITERS}, name
    )
    delimiter, header = max(headers.items(), key=lambda item: (len(item[1].columns), len(item[1].names)))
    if len(header.names) == 1:
        delimiter = _NO_DELIMITER
    return _fill_table(
        InputTable(name, header.columns, delimiter),
        header,
        cell_readers.read_delimited(text, delimiter, name),
        keep_empty,
    )


def is_workbook(source: FileSource) -> bool:
    with open_source(source) as stream:
        return stream.read(4) in cell_readers.WORKBOOK_SIGNATURES


def has_header(source: FileSource, required: Sequence[str], aliases: Mapping[str, str] | None = None) -> bool:
    """Return True if `source` is a table with the `required` columns, even if its rows are not valid."""
    try:
        read_table(source, required, aliases=aliases)
    except AirproofError as error:
        return not isinstance(error, MissingColumnsError)
    return True


class _TableHeader(NamedTuple):
    line: int
    names: list[str]
    """The requested column at each position, or an empty string."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.names if name]


class _HeaderFinder:
    def __init__(self, required: Sequence[str], optional: Sequence[str], aliases: Mapping[str, str]) -> None:
        self.required = required
        self.columns_by_heading = {_normalise_heading(column): column for column in (*required, *optional)}
        self.aliases = {_normalise_heading(alias): column for alias, column in aliases.items()}

    def find_headers(self, candidates: Mapping[str, cell_readers.NumberedRows], name: str) -> dict[str, _TableHeader]:
        """Return the header of each of `candidates` (a sheet or a delimiter) that has the required columns."""
        best = {key: self._find_best_header(lines) for key, lines in candidates.items()}
        if found := {key: header for key, header in best.items() if not self._get_missing_columns(header)}:
            return found
        missing = min(map(self._get_missing_columns, best.values()), key=len, default=self.required)
        raise MissingColumnsError(
            f"{name}: has no {' or '.join(missing)} column; its header row must name {', '.join(self.required)}"
        )

    def _find_best_header(self, lines: cell_readers.NumberedRows) -> _TableHeader:
        headers = [_TableHeader(0, [])]
        with suppress(AirproofError):  # The wrong delimiter, or an error that reading the rows will report.
            for line, cells in islice(lines, HEADER_ROWS):
                folded = list(map(_normalise_heading, cells))
                named = [self.columns_by_heading.get(cell, "") for cell in folded]
                aliased = [self.aliases.get(cell, "") for cell in folded]
                names = [name or ("" if alias in named else alias) for name, alias in zip(named, aliased, strict=True)]
                headers.append(_TableHeader(line, names))
        return max(headers, key=lambda header: (-len(self._get_missing_columns(header)), len(set(header.columns))))

    def _get_missing_columns(self, header: _TableHeader) -> Sequence[str]:
        return [column for column in self.required if column not in header.names]


def _fill_table(
    table: InputTable, header: _TableHeader, lines: cell_readers.NumberedRows, keep_empty: bool
) -> InputTable:
    if duplicates := [column for column in table.columns if table.columns.count(column) > 1]:
        raise InputRow(table, header.line, {}).build_error(
            duplicates[0], "two columns have this meaning; remove or rename one"
        )
    positions = [(name, position) for position, name in enumerate(header.names) if name]
    width, heading = len(header.names), None
    blanks: list[InputRow] = []
    for line, cells in lines:
        if line == header.line:
            heading = cells
        if line <= header.line or cells == heading:
            continue
        row = InputRow(
            table, line, {name: _clean_cell(cells[position]) for name, position in positions if position < len(cells)}
        )
        if len(cells) > width and any(map(_clean_cell, cells[width:])):
            raise InputError(
                f"{row.location}: has {len(cells)} cells but the header has {width}; "
                f"put quotation marks around a cell that holds {table.delimiter!r}"
            )
        if any(row.cells.values()) or (keep_empty and any(map(_clean_cell, cells))):
            table.rows += [*blanks, row]
            blanks.clear()
        elif keep_empty and width == 1:
            blanks.append(row)
    return table


def _normalise_heading(header: str) -> str:
    return "".join(filter(str.isalnum, header.casefold()))


def _clean_cell(cell: str) -> str:
    if isinstance(cell, cell_readers.ExactNumber):
        return cell
    cell = cell.strip(_WHITESPACE)
    if cell.startswith(("'", "=")) and (escaped := _SPREADSHEET_ESCAPE.fullmatch(cell)):
        cell = escaped[1] or escaped[2]
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)
