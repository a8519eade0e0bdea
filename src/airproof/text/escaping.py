"""Escape values for CSV files and terminals."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace

import msgspec

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


def escape_csv_cell(value: object) -> str:
    """Return `value` as a CSV cell. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        return "'" + value if value.startswith(_FORMULA_STARTS) else value
    return "" if value is None else msgspec.json.encode(value).decode()


def format_csv_rows(rows: Iterable[Mapping[str, object]], columns: Sequence[str]) -> bytes:
    """Return the `columns` of `rows` as escaped UTF-8 CSV, with a line feed after each row."""
    lines: list[str] = []
    # Early releases of Python 3.11 and 3.12 quote a carriage return only if it is in the line terminator.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows([escape_csv_cell(row[name]) for name in columns] for row in rows)
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines).encode()


def escape_controls(text: str) -> str:
    """Replace each control character, except tab and line feed, with its JSON escape. JSON keeps its value."""
    return _TERMINAL_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def format_printable(value: object) -> str:
    """Return `value` as one line without control characters, so that it cannot inject terminal escape sequences."""
    if isinstance(value, float):
        return f"{value:.3f}"
    return _CONTROLS.sub(" ", value) if isinstance(value, str) else escape_csv_cell(value)
