"""HTTP responses that the browser saves as files."""

import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import quote

from fastapi.responses import StreamingResponse

from airproof.reports.exports import ExportRows, encode_csv, encode_json_lines


def build_attachment_headers(file_name: str) -> dict[str, str]:
    safe_name = re.sub(r"[^\w.]+", "-", file_name).lstrip(".-")
    return {"content-disposition": f"attachment; filename*=UTF-8''{quote(safe_name)}"}


def stream_rows(
    file_stem: str, rows: ExportRows, columns: Sequence[str], file_format: Literal["csv", "jsonl"]
) -> StreamingResponse:
    headers = build_attachment_headers(f"{file_stem}.{file_format}")
    if file_format == "csv":
        return StreamingResponse(encode_csv(rows, columns), media_type="text/csv", headers=headers)
    return StreamingResponse(encode_json_lines(rows), media_type="application/jsonl", headers=headers)
