"""Print rows on standard output as a table, CSV or JSON Lines, in constant memory."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import msgspec
from rich.cells import cell_len

from airproof.cli.options import OutputFormat
from airproof.text.escaping import escape_controls, format_csv_rows, format_printable

_ROWS_PER_BATCH = 500

OutputRow: TypeAlias = Mapping[str, Any]
_Layout: TypeAlias = tuple[str, Callable[[list[OutputRow]], str]]
"""A header, and a function that renders a batch of rows."""


def write_rows(rows: Iterable[OutputRow], columns: Sequence[str], output_format: OutputFormat) -> int:
    """Print `columns` of each row, and return the row count."""
    rows, row_count = iter(rows), 0
    batch = list(islice(rows, _ROWS_PER_BATCH))
    header, render_rows = _LAYOUT_BUILDERS[output_format](batch, columns)
    sys.stdout.write(header)
    while batch:
        sys.stdout.write(render_rows(batch))
        row_count += len(batch)
        batch = list(islice(rows, _ROWS_PER_BATCH))
    sys.stdout.flush()
    return row_count


def print_note(text: str) -> None:
    """Print one line on standard error, with no control characters."""
    print(format_printable(text), file=sys.stderr)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_note(f"warning: {warning}")


def _build_jsonl_layout(_: list[OutputRow], columns: Sequence[str]) -> _Layout:
    encode_lines = msgspec.json.Encoder().encode_lines

    def render_rows(rows: list[OutputRow]) -> str:
        return escape_controls(encode_lines([{column: row[column] for column in columns} for row in rows]).decode())

    return "", render_rows


def _build_csv_layout(_: list[OutputRow], columns: Sequence[str]) -> _Layout:
    """CSV has no escape syntax, so control characters are escaped only on a terminal; files and pipes keep them."""

    def render_rows(rows: list[OutputRow]) -> str:
        text = format_csv_rows(rows, columns).decode()
        return escape_controls(text) if sys.stdout.isatty() else text

    return render_rows([dict(zip(columns, columns, strict=True))]), render_rows


def _build_table_layout(first_batch: list[OutputRow], columns: Sequence[str]) -> _Layout:
    """`first_batch` determines the column widths."""

    def format_cells(row: OutputRow) -> list[str]:
        return [format_printable(row[column]) for column in columns]

    def format_line(cells: Iterable[str]) -> str:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        return "  ".join(padded).rstrip() + "\n"

    widths = [max(map(cell_len, cells)) for cells in zip(columns, *map(format_cells, first_batch), strict=True)]
    return format_line(columns), lambda rows: "".join(format_line(format_cells(row)) for row in rows)


_LAYOUT_BUILDERS = {
    OutputFormat.JSONL: _build_jsonl_layout,
    OutputFormat.CSV: _build_csv_layout,
    OutputFormat.TABLE: _build_table_layout,
}
