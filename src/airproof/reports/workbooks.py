"""A reconciliation as an Excel workbook: a summary by booking, and every finding.

Workbooks are sent to advertisers, so they omit server directories, and warnings, which name other clients' keywords.
"""

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any, TypeAlias

from rustpy_xlsxwriter import Format, write_worksheets

from airproof.errors import InputError
from airproof.reconciliation.local_time import format_utc_offset, to_wall_time
from airproof.reports.finding_rows import COLUMNS, build_finding_row
from airproof.reports.recording_urls import get_advertiser_reference, get_http_url
from airproof.reports.totals import sum_findings_by
from airproof.schemas.bookings import Finding, Reconciliation, Status

SheetRow: TypeAlias = dict[str, Any]

WORKBOOK_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_MAX_ROWS = 1_048_575
_MAX_LINKS = 65_000
_MAX_CELL_CHARACTERS = 32_767
_UTC_OFFSET_INDEX = COLUMNS.index("aired_at") + 1
_EMPTY_FINDING_ROW: SheetRow = dict.fromkeys((*COLUMNS[:_UTC_OFFSET_INDEX], "utc_offset", *COLUMNS[_UTC_OFFSET_INDEX:]))
_SUMMARY_COLUMNS = (
    *("advertiser", "booking", "station", "keyword", "booked"),
    *map(str, Status),
    *("breaches", "to_make_good"),
)
_COLUMN_WIDTHS = {
    **dict.fromkeys(("advertiser", "aired_at", "reviewed_at", "decided_by", "audio_url", "missing_phrases"), 24),
    **dict.fromkeys(("booking", "station", "keyword", "status"), 16),
    **{"date": 11, "remarks": 45, "context": 70},
}
_STATUS_COLOURS = {
    Status.AIRED: "DFF4E8",
    Status.MISSED: "FDE7E9",
    Status.WRONG_TIME: "F0E8FC",
    Status.PENDING_REVIEW: "FFF1CF",
    Status.UNMONITORED: "E2E5EC",
    Status.EXTRA: "E9EDFD",
}


def build_findings_workbook(reconciliation: Reconciliation) -> bytes:
    """Return an .xlsx file. Times are date cells in the station's time zone, and no text becomes a formula."""
    findings = reconciliation.findings
    if len(findings) > _MAX_ROWS:
        raise InputError(f"a sheet holds {_MAX_ROWS:,} rows and there are {len(findings):,} findings; use CSV")
    summary_rows, finding_rows = list(_build_summary_rows(findings)), list(map(_build_finding_row, findings))
    return build_workbook({"Summary": summary_rows, "Spots": finding_rows})


def build_workbook(sheets: Mapping[str, list[SheetRow]]) -> bytes:
    """Return an .xlsx file whose sheets have a frozen, filterable header. Text too long for a cell is truncated."""
    try:
        return _write_sheets(sheets)
    except RuntimeError:  # The library detects an oversized cell faster than a scan of every cell would.
        return _write_sheets({title: list(map(_truncate_cells, rows)) for title, rows in sheets.items()})


def _write_sheets(sheets: Mapping[str, list[SheetRow]]) -> bytes:
    columns = {title: list(rows[0]) if rows else [] for title, rows in sheets.items()}
    status_formats = [
        {"type": "text", "criteria": "begins_with", "value": status, "format": Format().set_background_color(colour)}
        for status, colour in _STATUS_COLOURS.items()
    ]
    date_format = {"date": Format().set_num_format("yyyy-mm-dd")}
    file = BytesIO()
    write_worksheets(
        [*sheets.items()],
        file,
        datetime_format="yyyy-mm-dd hh:mm:ss",
        freeze_panes={"general": {"row": 1, "col": 0}},
        autofilter=dict.fromkeys(sheets, True),
        header_format=dict.fromkeys(sheets, Format().set_bold().set_border_bottom("thin")),
        column_widths={title: [_COLUMN_WIDTHS.get(name, len(name) + 4) for name in columns[title]] for title in sheets},
        column_formats={title: date_format for title in sheets if "date" in columns[title]},
        conditional_formats={title: {"status": status_formats} for title in sheets if "status" in columns[title]},
        url_columns={title: ["audio_url"] for title, rows in sheets.items() if _can_link_audio(rows)},
    )
    return file.getvalue()


def _can_link_audio(rows: list[SheetRow]) -> bool:
    """Return whether every `audio_url` can be a hyperlink. The library links a whole column, file URLs included."""
    urls = [url for cells in rows if (url := cells.get("audio_url"))]
    return 0 < len(urls) <= _MAX_LINKS and all(map(get_http_url, urls))


def _truncate_cells(cells: SheetRow) -> SheetRow:
    return {name: cell[:_MAX_CELL_CHARACTERS] if isinstance(cell, str) else cell for name, cell in cells.items()}


def _build_summary_rows(findings: Sequence[Finding]) -> Iterable[SheetRow]:
    def get_booking_key(finding: Finding) -> tuple[str | None, ...]:
        return finding.advertiser, finding.slot.booking.name if finding.slot else None, finding.station, finding.keyword

    for key, total in sum_findings_by(findings, get_booking_key).items():
        cells = (*key, total.booked, *(total.counts[status] for status in Status), total.breaches, total.owed)
        yield dict(zip(_SUMMARY_COLUMNS, cells, strict=True))


def _build_finding_row(finding: Finding) -> SheetRow:
    cells, aired_at = build_finding_row(finding, to_wall_time, _EMPTY_FINDING_ROW), finding.aired_at
    cells["date"] = finding.day
    cells["utc_offset"] = None if aired_at is None else format_utc_offset(aired_at, finding.zone)
    cells["audio_url"] = get_advertiser_reference(cells["audio_url"])
    return cells
