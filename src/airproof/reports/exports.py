"""Rows as CSV or JSON Lines, encoded in chunks so that memory use is constant."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import msgspec

from airproof.reports.finding_rows import build_finding_row
from airproof.reports.recording_urls import get_advertiser_reference
from airproof.schemas.bookings import Finding
from airproof.text.escaping import format_csv_rows

ExportRows: TypeAlias = Iterable[Mapping[str, Any]]

_ROWS_PER_CHUNK = 500


def encode_csv(rows: ExportRows, columns: Sequence[str]) -> Iterator[bytes]:
    """Yield a CSV file in chunks. It starts with a byte order mark, without which Excel does not assume UTF-8."""
    yield f"{','.join(columns)}\n".encode("utf-8-sig")
    for chunk in _split_into_chunks(rows):
        yield format_csv_rows(chunk, columns)


def encode_json_lines(rows: ExportRows) -> Iterator[bytes]:
    """Yield a JSON Lines file in chunks."""
    return map(msgspec.json.Encoder().encode_lines, _split_into_chunks(rows))


def build_advertiser_rows(findings: Iterable[Finding]) -> ExportRows:
    """Return one row per finding, with no credential or server directory in `audio_url`."""
    return (
        cells | {"audio_url": get_advertiser_reference(cells["audio_url"])}
        for cells in map(build_finding_row, findings)
    )


def _split_into_chunks(rows: ExportRows) -> Iterator[list[Mapping[str, Any]]]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, _ROWS_PER_CHUNK)):
        yield chunk
