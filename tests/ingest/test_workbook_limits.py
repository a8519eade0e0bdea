"""A small workbook with one far cell is refused before the library allocates its sheets."""

import struct
from io import BytesIO
from zipfile import ZipFile

import pytest

from airproof.errors import InputError
from airproof.ingest.cell_readers import read_sheets
from airproof.ingest.workbook_limits import check_workbook_size

ODS_VALUE = '<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>'


def build_archive(members):
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for path, content in members.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def build_ods(*tables):
    body = "".join(f'<table:table table:name="S{index}">{rows}</table:table>' for index, rows in enumerate(tables))
    return build_archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{body}</office:document-content>",
        }
    )


def build_ods_rows(row, column, last_cell=ODS_VALUE):
    return (
        f"<table:table-row>{ODS_VALUE}</table:table-row>"
        f'<table:table-row table:number-rows-repeated="{row - 2}"><table:table-cell/></table:table-row>'
        f'<table:table-row><table:table-cell table:number-columns-repeated="{column - 1}"/>{last_cell}'
        "</table:table-row>"
    )


def build_xls(*cells):
    """Return a compound file whose `Workbook` stream has one sheet for each (row, column), with a number there."""
    bof = struct.pack("<HH16x", 0x0809, 16)
    stream = b"".join(bof + struct.pack("<5Hd", 0x0203, 14, row - 1, column - 1, 0, 1.0) for row, column in cells)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x9i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0
    )
    allocation_table = struct.pack("<10i", -3, -2, *range(3, 10), -2)

    def build_entry(name, kind, child, sector, size):
        encoded = name.encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", encoded, len(encoded) + 2, kind, 1, -1, -1, child, sector, size)

    directory = build_entry("Root Entry", 5, 1, -2, 0) + build_entry("Workbook", 2, -1, 2, 4096)
    sectors = [(header + bytes(4)).ljust(512, b"\xff"), allocation_table.ljust(512, b"\xff")]
    return b"".join([*sectors, directory.ljust(512, b"\0"), stream.ljust(4096, b"\0")])


def build_xlsb(row, column):
    return build_archive({"xl/worksheets/sheet1.bin": struct.pack("<BBIBBI12x", 0, 4, row - 1, 5, 16, column - 1)})


def build_xlsx(rows):
    return build_archive({"xl/data.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>"})


@pytest.mark.parametrize(
    ("data", "address"),
    [
        (build_ods(build_ods_rows(100_000, 1000)), "ALL100000"),
        (build_ods(*[build_ods_rows(1500, 1000)] * 2), "ALL1500"),
        (build_xls((65_536, 16_384)), "XFD65536"),
        (build_xls((65_536, 256)), "IV65536"),
        (build_xlsb(1_048_576, 16_384), "XFD1048576"),
        (build_xlsx("<row><c r='XFD1048576'><v>1</v></c></row>"), "XFD1048576"),
        (build_xlsx(f'<row r="1000000">{"<c/>" * 25}<c><v>1</v></c></row>'), "Z1000000"),
    ],
    ids=["ods", "ods-sheets", "xls", "xls-sparse", "xlsb", "xlsx-single-quotes", "xlsx-no-addresses"],
)
def test_far_cell_is_refused(data, address):
    with pytest.raises(InputError, match=f"^book: a sheet reaches to {address},"):
        check_workbook_size(data, "book")


def test_blank_cells_to_the_edge_of_the_grid_do_not_count():
    assert read_sheets(build_ods(build_ods_rows(1_048_576, 16_384, last_cell="")), "book") == {"S0": [["x"]]}


def test_repeated_spaces_are_refused():
    cell = ODS_VALUE.replace(">x<", '><text:s text:c="600000000"/><')
    with pytest.raises(InputError, match="repeated spaces"):
        read_sheets(build_ods(build_ods_rows(3, 2, cell)), "book")


@pytest.mark.parametrize("data", [build_xls((1, 1))[:600], build_archive({"content.xml": "<a"})], ids=["xls", "ods"])
def test_damaged_workbook_is_reported(data):
    with pytest.raises(InputError, match=r"^book: is not a workbook that can be read"):
        read_sheets(data, "book")
