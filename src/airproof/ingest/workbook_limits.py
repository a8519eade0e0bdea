"""Measure a workbook's sheets before calamine loads them.

Calamine allocates each sheet as a dense rectangle and aborts the process if the allocation fails, so one value in a
far cell of a small file would exhaust memory. It has no limit, and loads `.xls` and `.ods` sheets on opening.
"""

import re
import struct
from io import BytesIO
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from olefile import OleFileIO

from airproof.errors import InputError

MAX_UNPACKED_BYTES = 500_000_000
MAX_WORKBOOK_CELLS = 20_000_000
MAX_SPARSE_CELLS = 2_000_000
"""The limit for a workbook with fewer than one value in `SPARSE_CELLS_PER_VALUE` cells."""
SPARSE_CELLS_PER_VALUE = 100

_CELL_ADDRESS = re.compile(r"([A-Z]+)(\d+)")
_BIFF_BOF, _BIFF_MULRK = 0x0809, 0x00BD
_BIFF_VALUE_RECORDS = frozenset([0x0006, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E])
"""Formula, RString, LabelSst, Number, Label, BoolErr and RK in [MS-XLS]. Each begins with its row and column."""
_XLSB_ROW_HEADER = 0
_XLSB_VALUE_RECORDS = range(2, 12)
"""BrtCellRk to BrtFmlaError in [MS-XLSB]. Each begins with its column."""


class _CellCounter:
    """Counts the cells from A1 to the last value of each sheet, over all sheets."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.value_count = 0
        self._earlier_cell_count = self._row_count = self._column_count = 0
        self._largest_sheet = (0, 0, 0)
        """Its cell, row and column counts."""

    def start_sheet(self) -> None:
        self._earlier_cell_count += self._row_count * self._column_count
        self._row_count = self._column_count = 0

    def add_value(self, row: int, column: int) -> None:
        """`row` and `column` count from 1."""
        self.value_count += 1
        if row > self._row_count or column > self._column_count:
            rows, columns = max(row, self._row_count), max(column, self._column_count)
            self._row_count, self._column_count = rows, columns
            self._largest_sheet = max(self._largest_sheet, (rows * columns, rows, columns))
            self.check_limit(MAX_WORKBOOK_CELLS, "workbook")

    def check_limit(self, limit: int, subject: str) -> None:
        if self._earlier_cell_count + self._row_count * self._column_count > limit:
            _, row, column = self._largest_sheet
            raise InputError(
                f"{self.name}: a sheet reaches to {_format_column(column)}{row}, which exceeds the limit of "
                f"{limit:,} cells for a {subject}; delete the cells far from the table"
            )


def check_workbook_size(data: bytes, name: str) -> None:
    """Raise `InputError` for a workbook past the limits, and `ValueError` for one that cannot be measured."""
    counter = _CellCounter(name)
    try:
        if data.startswith(b"PK"):
            _measure_archive(data, counter)
        else:
            _measure_xls(data, counter)
    except (expat.ExpatError, struct.error, LookupError, OSError) as error:
        raise ValueError(error) from None
    counter.check_limit(max(MAX_SPARSE_CELLS, SPARSE_CELLS_PER_VALUE * counter.value_count), "workbook this sparse")


def _measure_archive(data: bytes, counter: _CellCounter) -> None:
    with ZipFile(BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{counter.name}: unpacks to more than {MAX_UNPACKED_BYTES // 1_000_000} MB; split it")
        for member in archive.infolist():
            path = member.filename.lower()
            counter.start_sheet()
            if path == "content.xml":
                _OdsScanner(counter).scan_xml(archive.open(member))
            elif re.search(r"sheet[^/]*\.bin$|sheets/(?!binaryindex)[^/]*\.bin$", path):
                _measure_xlsb_sheet(archive.read(member), counter)
            elif path.endswith(".xml") and b"sheetData" in (content := archive.read(member)):
                _XlsxScanner(counter).scan_xml(BytesIO(content))


class _XmlScanner:
    def __init__(self, counter: _CellCounter) -> None:
        self._counter = counter
        self._row = self._column = 0

    def scan_xml(self, stream: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self.handle_element
        parser.EntityDeclHandler = self._reject_entity
        parser.ParseFile(stream)

    def handle_element(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def _reject_entity(self, *_: object) -> None:
        raise ValueError("it declares an XML entity")


class _XlsxScanner(_XmlScanner):
    def handle_element(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self._column += 1
            if address := _CELL_ADDRESS.fullmatch(attributes.get("r", "").upper()):
                self._row, self._column = int(address[2]), 0
                for letter in address[1][:8]:
                    self._column = 26 * self._column + ord(letter) - 64
        elif tag in ("v", "is"):
            self._counter.add_value(self._row, self._column)
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0


class _OdsScanner(_XmlScanner):
    """Blank rows and cells repeat to the edge of the grid in ordinary files, so only values count."""

    _row_repeats = _cell_repeats = 1
    _space_count = 0

    def handle_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table:table-cell", "table:covered-table-cell"):
            self._cell_repeats = max(1, int(attributes.get("table:number-columns-repeated", 1)))
            self._column += self._cell_repeats
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                self._counter.add_value(self._row, self._column)
        elif tag == "table:table-row":
            self._row_repeats = max(1, int(attributes.get("table:number-rows-repeated", 1)))
            self._row, self._column = self._row + self._row_repeats, 0
        elif tag == "table:table":
            self._counter.start_sheet()
            self._row = 0
        elif tag == "text:s":
            self._space_count += max(0, int(attributes.get("text:c", 1))) * self._row_repeats * self._cell_repeats
            if self._space_count > MAX_UNPACKED_BYTES:
                raise ValueError(f"its repeated spaces expand to more than {MAX_UNPACKED_BYTES // 1_000_000} MB")


def _measure_xls(data: bytes, counter: _CellCounter) -> None:
    with OleFileIO(BytesIO(data)) as container:
        streams = [container.openstream(name).read() for name in ("Workbook", "Book") if container.exists(name)]
    for records in streams:
        offset = 0
        while offset + 4 <= len(records):
            record_type, size = struct.unpack_from("<HH", records, offset)
            if record_type == _BIFF_BOF:
                counter.start_sheet()
            elif record_type in _BIFF_VALUE_RECORDS or record_type == _BIFF_MULRK:
                row, column = struct.unpack_from("<HH", records, offset + 4)
                counter.add_value(row + 1, column + (size // 6 - 1 if record_type == _BIFF_MULRK else 1))
            offset += 4 + size


def _measure_xlsb_sheet(records: bytes, counter: _CellCounter) -> None:
    offset = row = 0
    while offset < len(records):
        record_type, offset = _read_varint(records, offset, max_bytes=2)
        size, offset = _read_varint(records, offset, max_bytes=4)
        if record_type == _XLSB_ROW_HEADER:
            (row,) = struct.unpack_from("<I", records, offset)
        elif record_type in _XLSB_VALUE_RECORDS:
            counter.add_value(row + 1, struct.unpack_from("<I", records, offset)[0] + 1)
        offset += size


def _read_varint(data: bytes, offset: int, max_bytes: int) -> tuple[int, int]:
    """Return the little-endian base-128 integer at `offset`, and the offset after it."""
    value = 0
    for index in range(max_bytes):
        value |= (data[offset + index] & 0x7F) << 7 * index
        if data[offset + index] < 0x80:
            break
    return value, offset + index + 1


def _format_column(number: int) -> str:
    letters = ""
    while number:
        number, remainder = divmod(number - 1, 26)
        letters = chr(65 + remainder) + letters
    return letters
