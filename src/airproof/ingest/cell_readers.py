"""Read the cells of a delimited text file or a workbook as strings."""

import csv
import re
import zlib
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from io import BytesIO, StringIO
from typing import Any, TypeAlias
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from airproof.errors import InputError
from airproof.ingest.workbook_limits import check_workbook_size

NumberedRows: TypeAlias = Iterator[tuple[int, list[str]]]
"""Each row's cells, with the line or row number that an editor shows."""

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_QUOTED = re.compile(r'^\s*"([^"]*)"\s*$')


class ExactNumber(str):
    """A numeric cell of a workbook. Its decimal separator is always a point."""


def read_delimited(text: str, delimiter: str, name: str) -> NumberedRows:
    lines = StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while (number := reader.line_num + 1) <= len(lines):
        try:
            yield number, next(reader)
        except csv.Error as error:
            if reader.line_num > number or "expected after" not in str(error):
                raise InputError(
                    f"{name}, line {number}: a quotation mark is not closed, or a cell is too large"
                ) from None
            # In a hand-typed row such as `"apple pie" OR tart`, the quotation marks are part of the text.
            yield number, [_QUOTED.sub(r"\1", cell) for cell in lines[number - 1].split(delimiter)]


def read_sheets(data: bytes, name: str) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet, by name. A cell merged across rows is repeated in each of them."""
    rows_by_sheet = {}
    loads_merges = b"opendocument" not in data[:100]  # Calamine has no merged ranges for OpenDocument.
    try:
        check_workbook_size(data, name)
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        for metadata in workbook.sheets_metadata:
            if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=loads_merges)
                rows = rows_by_sheet[metadata.name] = list(map(_convert_row, sheet.to_python(skip_empty_area=False)))
                for (top, left), (bottom, _) in (loads_merges and sheet.merged_cell_ranges) or ():
                    for row in rows[top + 1 : bottom + 1]:
                        row += [""] * (left - len(row))
                        row[left : left + 1] = rows[top][left : left + 1] or [""]
    except (CalamineError, BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{name}: is not a workbook that can be read ({error})") from None
    return rows_by_sheet


def _convert_row(cells: list[Any]) -> list[str]:
    """Return the cells as text. The library pads every row to the sheet's width, so a blank row becomes empty."""
    return [] if cells.count("") == len(cells) else list(map(_format_cell, cells))


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return ExactNumber(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, date) and cell.year <= 1900:
        # A time of 24:00 or later is stored as a day or more after the start of the calendar.
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        cell = moment - datetime.combine(date(1899, 12, 31), time())
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
